from typing import Any

import click

from nepcli.cli import shared
from nepcli.cli.console import training_progress
from nepcli.cli.outputs import Guard
from nepcli.features.settings import FeatureSettings
from nepcli.models.settings import TrainSettings
from nepcli.options import parse_settings, whole
from nepcli.text.settings import CleanSettings, TokenizeSettings


@click.command("crossval")
@click.option("--folds", type=shared.Parsed(whole(2)), default=5, help="How many folds. Default: 5.")
@click.option("--group", metavar="FIELD", help="Hold out whole groups, such as publishers.")
@shared.score_options
@shared.settings_options(TrainSettings, FeatureSettings, CleanSettings, TokenizeSettings)
@shared.stream_options
def command(paths: tuple[str, ...], output: str | None, skip_bad: bool, **options: Any) -> None:
    """Predict every row with a model trained on the others.

    Takes the options of nep train, and writes the records with "pred", "score" and "fold". Folds
    are stratified, copies and near-copies stay together, and the vocabulary is learnt afresh in
    each fold. --max-time bounds each fold.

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
        from nepcli.pipeline.prediction import Request
        from nepcli.studies.crossval import cross_validate, read_rows

        reader = shared.reader(paths, skip_bad)
        clean, tokenize = parse_settings(CleanSettings, options), parse_settings(TokenizeSettings, options)
        rows = read_rows(reader, parse_settings(FeatureSettings, options), options["group"], clean, tokenize)
        cross_validate(rows, options["folds"], settings, Request(options["scores"], options["top_k"]), Watch(show))
        out.write(rows.records)
