from typing import Any

import click

from nepcli.cli import shared
from nepcli.cli.outputs import Guard
from nepcli.options import parse_settings
from nepcli.text.settings import TokenizeSettings


@click.command("tokenize")
@shared.settings_options(TokenizeSettings)
@shared.stream_options
def command(paths: tuple[str, ...], output: str | None, skip_bad: bool, **options: Any) -> None:
    """Split the text of each record into tokens.

    The tokens are added to the record as "tokens". Words stay whole, with their vowel signs and
    viramas. Numbers and punctuation marks are tokens too. The tokens always come from cleaned
    text, so you do not need to run nep clean first. Memory use does not grow with the size of
    the input.

    \b
    Example:
      nep tokenize --stopwords builtin --stem < samples/news.jsonl | head -1
    """
    with Guard() as guard:
        out = guard.records(output, in_place=True, with_tokens=True)
        from nepcli.text import stages
        from nepcli.text.recipe import Tokenizing

        tokenizing = Tokenizing.of(parse_settings(TokenizeSettings, options))
        for batch in stages.tokenize_records(shared.reader(paths, skip_bad), tokenizing):
            out.write(batch)
