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
    help="The output format. A spreadsheet can open csv and tsv. Default: the suffix of -o, or else jsonl.",
)
@shared.stream_options
def command(
    model: str, paths: tuple[str, ...], output: str | None, skip_bad: bool, style: str | None, **asked: Any
) -> None:
    """Label records with a model.

    This adds the predicted label as "pred", and its probability as "score". Give it raw text,
    because the model cleans and tokenizes the text just as it did in training. If a document has
    nothing that the model knows, "pred" is null. To read the model from stdin, give - as MODEL.

    Memory use does not grow with the size of the input. When records arrive slowly, each one is
    answered at once.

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
