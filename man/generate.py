"""Write a man page for `nep` and for each command, from their help. Run it with `make man`."""

import re
import textwrap
from pathlib import Path

import click
from click_man.core import generate_man_page

from nepcli import __version__
from nepcli.cli.group import COMMANDS, nep

DATE = "2027-01-02"  # of the release, so that a page changes only when its help does


def _tidy(page: str) -> str:
    """Keep examples line for line, with the ASCII hyphens and quotes that a shell needs."""

    def example(match: re.Match[str]) -> str:
        lines = textwrap.dedent(match[1]).replace("\\", "\\e").replace("-", "\\-").replace("'", "\\(aq")
        return f".SH EXAMPLES\n.nf\n{lines}.fi\n"

    page = re.sub(r"\.PP\n\x08\nExample:\n((?: .*\n)+)", example, page)
    return '.\\" -*- coding: UTF-8 -*-\n' + page


def pages() -> dict[str, str]:
    root = click.Context(nep, info_name="nep")
    contexts = {"nep": root}
    for name in COMMANDS:
        contexts[f"nep-{name}"] = click.Context(nep.get_command(root, name), root, name)
    return {f"{name}.1": _tidy(generate_man_page(context, __version__, DATE)) for name, context in contexts.items()}


if __name__ == "__main__":
    for name, page in pages().items():
        Path(__file__).with_name(name).write_text(page, "utf-8")
