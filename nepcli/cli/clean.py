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
    """Normalise the text of each record.

    This repairs wrongly decoded text, removes HTML, and replaces each URL with one sign. It gives
    each word one spelling, by normalising the Unicode form, Devanagari characters that look alike,
    zero-width joiners, digits, letter case, repeated characters and spaces.

    Other fields are copied unchanged. Memory use does not grow with the size of the input.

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
