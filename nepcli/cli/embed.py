from typing import Any

import click

from nepcli import parallel
from nepcli.cli import shared
from nepcli.cli.outputs import Guard
from nepcli.features.settings import EmbedSettings
from nepcli.options import parse_settings


@click.command("embed")
@shared.settings_options(EmbedSettings)
@shared.stream_options
def command(paths: tuple[str, ...], output: str | None, skip_bad: bool, **options: Any) -> None:
    """Train word vectors on records, labelled or not.

    Writes word2vec's text format, for nep train --embeddings. It uses one core, so that the result
    is repeatable; --jobs N is quicker, and differs a little from run to run.

    \b
    Example:
      nep embed samples/news.jsonl > words.vec
      nep info words.vec --near खेल
    """
    with Guard() as guard:
        sink = guard.open(output, "vec")
        from nepcli.features.corpus import CorpusBuilder
        from nepcli.features.embedding import embed
        from nepcli.features.word_vectors import write_vectors
        from nepcli.text.stages import RecipeFollower

        corpus = CorpusBuilder(RecipeFollower(), (), labelled=False).read(shared.reader(paths, skip_bad))
        write_vectors(
            sink, *embed(corpus.tokens, parse_settings(EmbedSettings, options), parallel.jobs(unless_asked=1))
        )
