from typing import Any

import click

from nepcli.cli import shared
from nepcli.cli.console import log
from nepcli.cli.outputs import INPUT, Guard
from nepcli.errors import NepError, UsageError
from nepcli.evaluation.requirements import Requirement
from nepcli.options import POSITIVE


@click.command("eval")
@click.option(
    "--beta",
    type=shared.Parsed(POSITIVE),
    help="Also report F-beta with this beta. Above 1, recall counts more than precision.",
)
@click.option("--positive", metavar="LABEL", help="Also report binary metrics, with this label as the positive class.")
@click.option(
    "--require",
    multiple=True,
    metavar="METRIC=X",
    help="Exit with status 1 unless the metric is X or better, as in macro_f1=0.7. May be repeated.",
)
@click.option("--by", metavar="FIELD", help="Also report separate scores for each value of this field.")
@click.option(
    "--against",
    type=INPUT,
    multiple=True,
    metavar="FILE",
    help="Compare with another model's predictions for the same rows, and test whether the difference is "
    "significant. May be repeated.",
)
@click.option("--name", help="The name that nep report shows for this result.")
@click.option(
    "--errors", is_flag=True, help="Write the wrong predictions instead of metrics. The most confident come first."
)
@shared.summary_format
@shared.stream_options
def command(paths: tuple[str, ...], output: str | None, skip_bad: bool, errors: bool, **asked: Any) -> None:
    """Compare predictions with the true labels.

    The input is the output of nep predict or nep crossval. It can also be a model file, which is
    then scored on its validation rows.

    The metrics are accuracy, precision, recall, F1, the true positive and true negative rates
    (TPR and TNR), G-mean and the confusion matrix. Predictions that were made with --scores also
    give log-loss and RMSE. A null answer counts as wrong, and rows without a label are left out.

    \b
    Example:
      nep train < samples/news.jsonl > model.npz
      nep predict model.npz samples/test.jsonl | nep eval --require macro_f1=0.7
    """
    if not errors:
        _write_metrics(paths, output, skip_bad, **asked)
        return
    if any(asked.values()):
        raise UsageError("--errors writes records and no metrics. Remove the options that are only for metrics.")
    with Guard() as guard:
        out = guard.records(output, may_be_empty=True)
        from nepcli.evaluation.assessment import mistakes

        reader = shared.reader(paths, skip_bad)
        wrong = mistakes(reader)
        reader.require_records()
        out.write(wrong)


def _write_metrics(
    paths: tuple[str, ...],
    output: str | None,
    skip_bad: bool,
    style: str | None,
    require: tuple[str, ...],
    against: tuple[str, ...],
    name: str | None,
    **asked: Any,
) -> None:
    requirements = [Requirement.parse(text) for text in require]
    with Guard() as guard:
        # Users append each day's scores to one file, and a failure line there would make all of it unreadable.
        sink = shared.summary_sink(guard, output, style, failure="in a pipe")
        from nepcli.evaluation.assessment import EvalOptions, assess, assess_stream

        reader, questions = shared.reader(paths, skip_bad), EvalOptions(**asked)
        if not reader.sources.first.is_archive:
            others = [shared.reader([path], skip_bad) for path in against]
            metrics = assess_stream(reader, questions, others)
        elif against or questions.by:
            raise UsageError("--by and --against need predictions, not a model. Run nep predict first.")
        else:
            from nepcli.pipeline.classifier import load_validation

            metrics = assess(load_validation(reader.sources.only()), questions) | {"rows": "validation"}
            log.info("these validation rows guided stopping and calibration, so a test set may score a little lower")
        if name:
            metrics = {"name": name} | metrics
        failures = [failure for requirement in requirements if (failure := requirement.failure(metrics))]
        shared.write_summary(sink, style, metrics, "metrics")
        if failures:
            if sink.direct:  # the scores are too low, but the output is complete
                guard.commit()
            raise NepError("; ".join(failures) + ".")
