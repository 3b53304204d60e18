"""Write a man page for `nep` and for each command, from their help. Run it with `make man`."""

import inspect
import re
import textwrap
from pathlib import Path

import click
from click_man.man import ManPage

from nepcli import __version__
from nepcli.cli.group import COMMANDS, nep
from nepcli.cli.headings import DEFAULT_HEADING, options_by_heading

DATE = "2027-01-02"  # This is the date of the release, so that a page changes only when its help does.


def _summary(command: click.Command) -> str:
    return command.get_short_help_str(limit=100)


def _options(context: click.Context) -> str:
    """The OPTIONS section. click-man knows no headings, so it writes each heading's options separately."""
    text = ".SH OPTIONS\n"
    for heading, rows in options_by_heading(context).items():
        part = ManPage(context.command_path)
        part.options = rows
        text += "" if heading == DEFAULT_HEADING else f".SS {heading}\n"
        text += str(part).partition(".SH OPTIONS\n")[2]
    return text


def _with_exact_examples(page: str) -> str:
    """Keep examples line for line, with the ASCII hyphens and quotes that a shell needs."""

    def example(match: re.Match[str]) -> str:
        lines = textwrap.dedent(match[1]).replace("\\", "\\e").replace("-", "\\-").replace("'", "\\(aq")
        return f".SH EXAMPLES\n.nf\n{lines}.fi\n"

    return re.sub(r"\.PP\n\x08\nExample:\n((?: .*\n)+)", example, page)


def _page(context: click.Context) -> str:
    page, command = ManPage(context.command_path), context.command
    page.version, page.date, page.short_help = __version__, DATE, _summary(command)
    page.synopsis = " ".join(command.collect_usage_pieces(context))
    page.description = inspect.cleandoc(command.help)
    if command is nep:
        page.commands = [(name, _summary(nep.get_command(context, name))) for name in COMMANDS]
    return '.\\" -*- coding: UTF-8 -*-\n' + _with_exact_examples(str(page)) + _options(context)


def pages() -> dict[str, str]:
    root = click.Context(nep, info_name="nep", **nep.context_settings)
    contexts = {"nep": root}
    for name in COMMANDS:
        contexts[f"nep-{name}"] = click.Context(nep.get_command(root, name), root, name)
    return {f"{name}.1": _page(context) for name, context in contexts.items()}


if __name__ == "__main__":
    for name, page in pages().items():
        Path(__file__).with_name(name).write_text(page, "utf-8")
