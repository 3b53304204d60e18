from typing import Any

import click

from nepcli.cli import shared
from nepcli.cli.outputs import INPUT, RECORD_FORMATS, Guard
from nepcli.errors import UsageError
from nepcli.options import FRACTION, NAME, list_of, whole


@click.command("predict")
@click.argument("model", type=INPUT)
@shared.score_options
@click.option(
    "--min-score", type=shared.Parsed(FRACTION), default=0, metavar="X", help="Give a null where the score is below X."
)
@click.option(
    "--reject-rate",
    type=shared.Parsed(FRACTION),
    default=0,
    help="Give a null to documents unlike the training data. 0.05 refuses about 5% of normal documents.",
)
@click.option("--explain", type=shared.Parsed(whole()), help='Add "why": the N words that most drove the answer.')
@click.option(
    "--format",
    "style",
    type=click.Choice(RECORD_FORMATS),
    help="csv and tsv open in a spreadsheet. Default: by the suffix of -o, or else jsonl.",
)
@click.option(
    "--fields", type=shared.Parsed(list_of(NAME, "FIELDS")), help="Write only these, such as id,text,pred,score."
)
@shared.stream_options
def command(
    model: str,
    paths: tuple[str, ...],
    output: str | None,
    skip_bad: bool,
    style: str | None,
    fields: tuple[str, ...] | None,
    **asked: Any,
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
    with Guard() as guard:
        out = guard.records(output, style, fields, in_place=not fields)
        from nepcli.pipeline.classifier import Classifier
        from nepcli.pipeline.prediction import Request, only_fields, predict
        from nepcli.streams.archives import Archive
        from nepcli.streams.sources import open_source

        classifier = Classifier.load(Archive(open_source(model), "model"))
        batches = predict(classifier, shared.reader(paths, skip_bad), Request(**asked))
        for batch in only_fields(batches, fields) if fields else batches:
            out.write(batch)
