import signal
import time
from typing import Any

import click

from nepcli.cli import shared
from nepcli.cli.console import log, training_progress
from nepcli.cli.headings import CommandWithHeadings
from nepcli.cli.outputs import Guard
from nepcli.errors import Stopped
from nepcli.features.settings import FeatureSettings
from nepcli.models.settings import TrainSettings
from nepcli.options import parse_settings
from nepcli.streams.sinks import open_sink
from nepcli.text.settings import CleanSettings, TokenizeSettings


@click.command("train", cls=CommandWithHeadings)
@shared.settings_options(TrainSettings, FeatureSettings, CleanSettings, TokenizeSettings)
@shared.stream_options
def command(paths: tuple[str, ...], output: str | None, skip_bad: bool, **options: Any) -> None:
    """Train a model on vectors or records.

    Start with the default model, linear. It trains in seconds, and other models are seldom much
    more accurate. Networks use a GPU if there is one.

    Given records, this command also does the work of nep clean, nep tokenize and nep vectorize,
    and takes their options. If you press Ctrl-C while a network trains with -o PATH, its best
    weights so far are saved as PATH.interrupted.

    \b
    Example:
      nep train < samples/news.jsonl > model.npz
      nep train -m mlp --hidden 128,64 samples/news.jsonl | nep eval
    """
    started = time.monotonic()
    settings = parse_settings(TrainSettings, options)
    settings.check()
    with Guard() as guard:
        sink = guard.open(output, "npz")
        guard.protect(settings.embeddings)
        from nepcli.features.vectors import Vectors
        from nepcli.models.estimator import Watch
        from nepcli.pipeline.training import train

        features = parse_settings(FeatureSettings, options)
        clean, tokenize = parse_settings(CleanSettings, options), parse_settings(TokenizeSettings, options)
        with training_progress() as show:
            watch = Watch(show, started + (settings.max_time or float("inf")), survives_interrupt=not sink.direct)
            classifier = train(Vectors.read(shared.reader(paths, skip_bad), features, clean, tokenize), settings, watch)
        log.info(classifier)
        if watch.interrupted:
            with open_sink(f"{output}.interrupted", guard.side_mode) as side_file:
                classifier.save(side_file)
            log.info(f"interrupted: the best model so far is in {side_file.name}")
            raise Stopped(signal.SIGINT)
        classifier.save(sink)
