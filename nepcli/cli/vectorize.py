from typing import Any

import click

from nepcli.cli import shared
from nepcli.cli.console import log
from nepcli.cli.outputs import INPUT, Guard
from nepcli.errors import UsageError
from nepcli.features.settings import FeatureSettings
from nepcli.options import flag, given, parse_settings


@click.command("vectorize")
@shared.settings_options(FeatureSettings)
@click.option(
    "--like",
    type=INPUT,
    metavar="FILE",
    help="Use the same text options and vocabulary as these vectors or this model, for example for a test set.",
)
@shared.stream_options
def command(paths: tuple[str, ...], output: str | None, skip_bad: bool, like: str | None, **options: Any) -> None:
    """Turn records into a file of feature vectors.

    Every kind of model can train on this NPZ file. It holds a sparse document-term matrix, which
    scipy.sparse.load_npz can open, with the labels and the tokens of each document. If you skip
    nep clean or nep tokenize, they run here with their default options.

    \b
    Example:
      nep clean < samples/news.jsonl | nep vectorize > x.npz
      nep vectorize --like x.npz < samples/test.jsonl > test.npz
    """
    settings = parse_settings(FeatureSettings, options)
    for name in given(settings) if like else ():
        raise UsageError(f"{flag(name)} cannot go with --like, which takes every setting from {like}.")
    with Guard() as guard:
        # Without the failure line, predict would read an empty stream as zero records, and report no error.
        sink = guard.open(output, "npz", failure="anywhere")
        from nepcli.features.vectors import Vectors, load_featurizer
        from nepcli.streams.sources import open_source

        reader = shared.reader(paths, skip_bad)
        if like:
            source = open_source(like)
            vectors = Vectors.like(load_featurizer(source), source.name, reader)
        else:
            vectors = Vectors.read(reader, settings)
        log.info(f"{vectors}, as in {source.name}" if like else vectors)
        vectors.save(sink)
