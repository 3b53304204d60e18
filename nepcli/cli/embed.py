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
    """Train word vectors on the text of records.

    The records need no labels. The output is in word2vec's text format, which nep train
    --embeddings reads. By default this command uses one core, so that it always gives the same
    result. With --jobs N it is faster, but the result differs a little from run to run.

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
