from typing import Any

import click

from nepcli.cli import shared
from nepcli.cli.outputs import Guard
from nepcli.options import parse_settings
from nepcli.text.settings import CleanSettings


@click.command("clean")
@shared.settings_options(CleanSettings)
@shared.stream_options
def command(paths: tuple[str, ...], output: str | None, skip_bad: bool, **options: Any) -> None:
    """Normalise the text of records.

    Repairs mojibake, removes HTML, and gives each word one spelling: Unicode form, Devanagari
    look-alikes, joiners, digits, case, repeated characters and spacing. A URL becomes one sign.
    Other fields pass through. Memory stays flat.

    \b
    Example:
      nep clean --drop punctuation,digits < samples/news.jsonl | head -1
    """
    with Guard() as guard:
        out = guard.records(output, in_place=True)
        from nepcli.text import stages
        from nepcli.text.recipe import Cleaning

        cleaning = Cleaning.of(parse_settings(CleanSettings, options))
        for batch in stages.clean_records(shared.reader(paths, skip_bad), cleaning):
            out.write(batch)
