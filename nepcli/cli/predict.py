from typing import Any

import click

from nepcli.cli import shared
from nepcli.cli.outputs import INPUT, RECORD_FORMATS, Guard
from nepcli.errors import UsageError


@click.command("predict")
@click.argument("model", type=INPUT)
@shared.prediction_options
@click.option(
    "--format",
    "style",
    type=click.Choice(RECORD_FORMATS),
    help="csv and tsv open in a spreadsheet. Default: by the suffix of -o, or else jsonl.",
)
@shared.stream_options
def command(
    model: str, paths: tuple[str, ...], output: str | None, skip_bad: bool, style: str | None, **asked: Any
) -> None:
    """Label records with a model.

    Adds "pred" and its probability, "score". Send raw text: the model replays its own recipe. A
    document with nothing that the model knows gets a null. MODEL may be - for stdin. Memory stays
    flat, and a slow producer gets each answer at once.

    \b
    Example:
      nep train < samples/news.jsonl > model.npz
      echo '{"text": "सेयर बजार आज बढ्यो"}' | nep predict model.npz --top-k 3
    """
    if model == "-" and "-" in (paths or "-"):
        raise UsageError("the model and the records cannot both come from stdin. Name a file for one.")
    if skip_bad and asked["report_bad"]:
        raise UsageError("--skip-bad leaves bad records out, and --report-bad answers them. Choose one of the two.")
    with Guard() as guard:
        from nepcli.pipeline.request import Request

        request = Request(**asked)
        expected = request.expected_fields if request.report_bad else ()
        out = guard.records(output, style, request.kept_fields, in_place=not request.fields, expected=expected)
        from nepcli.pipeline.prediction import load_classifier, predict

        classifier = load_classifier(model, request.device)
        for batch in predict(classifier, shared.reader(paths, skip_bad, request.report_bad), request):
            out.write(batch)
