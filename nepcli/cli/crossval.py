from typing import Any

import click

from nepcli.cli import shared
from nepcli.cli.console import training_progress
from nepcli.cli.headings import CommandWithHeadings
from nepcli.cli.outputs import Guard
from nepcli.features.settings import FeatureSettings
from nepcli.models.settings import TrainSettings
from nepcli.options import parse_settings, whole
from nepcli.text.settings import CleanSettings, TokenizeSettings


@click.command("crossval", cls=CommandWithHeadings)
@click.option("--folds", type=shared.Parsed(whole(2)), default=5, help="The number of folds. Default: 5.")
@click.option(
    "--group", metavar="FIELD", help="Keep rows with the same value of this field, such as a publisher, in one fold."
)
@shared.score_options
@shared.settings_options(TrainSettings, FeatureSettings, CleanSettings, TokenizeSettings)
@shared.stream_options
def command(paths: tuple[str, ...], output: str | None, skip_bad: bool, **options: Any) -> None:
    """Predict every row by cross-validation.

    The rows are divided into folds, and each fold is predicted by a model that was trained on the
    other folds. The records are written with "pred", "score" and "fold" added.

    Each label has about the same share in every fold, and copies and near-copies of a text stay
    in one fold. The vocabulary is learnt again for each fold. This command takes the options of
    nep train, and --max-time applies to each fold.

    \b
    Example:
      nep crossval samples/news.jsonl | nep eval
      nep crossval samples/news.jsonl | nep eval --errors | head -3
    """
    settings = parse_settings(TrainSettings, options)
    settings.check()
    with Guard() as guard, training_progress() as show:
        out = guard.records(output, in_place=True)
        from nepcli.models.estimator import Watch
        from nepcli.pipeline.request import Request
        from nepcli.studies.crossval import cross_validate, read_rows

        reader = shared.reader(paths, skip_bad)
        clean, tokenize = parse_settings(CleanSettings, options), parse_settings(TokenizeSettings, options)
        rows = read_rows(reader, parse_settings(FeatureSettings, options), options["group"], clean, tokenize)
        cross_validate(rows, options["folds"], settings, Request(options["scores"], options["top_k"]), Watch(show))
        out.write(rows.records)
