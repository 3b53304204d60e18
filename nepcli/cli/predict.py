from typing import Any

import click

from nepcli.cli import shared
from nepcli.errors import UsageError
from nepcli.options import FRACTION, NAME, list_of, whole


@click.command("predict")
@click.argument("model", type=shared.ANY_PATH)
@shared.score_options
@click.option(
    "--min-score", type=shared.Parsed(FRACTION), default=0, metavar="X", help="Give a null where the score is below X."
)
@click.option(
    "--reject-rate",
    type=shared.Parsed(FRACTION),
    default=0,
    help="Give a null to the least familiar documents, at a bar that turns away this share of ordinary ones.",
)
@click.option("--explain", type=shared.Parsed(whole()), help='Add "why": the N words that most drove the answer.')
@click.option(
    "--format",
    "style",
    type=click.Choice(["jsonl", "csv"]),
    help="csv opens in a spreadsheet. Default: jsonl, or csv if -o ends in .csv.",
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
    shared.refuse_overwrite(output, [model])
    as_csv = style == "csv" or (style is None and str(output).lower().endswith(".csv"))
    with shared.record_output(output, paths, in_place=not as_csv and not fields) as sink:
        from nepcli.pipeline.classifier import Classifier
        from nepcli.pipeline.prediction import Request, only_fields, predict
        from nepcli.streams.archives import Archive
        from nepcli.streams.records import write_records
        from nepcli.streams.sources import open_source
        from nepcli.streams.spreadsheet import write_table

        classifier = Classifier.load(Archive(open_source(model), "model"))
        reader = shared.reader(paths, skip_bad)
        shared.refuse_overwrite(output, paths, in_place=not reader.sources.first.is_archive)
        batches = predict(classifier, reader, Request(**asked))
        if fields:
            batches = only_fields(batches, fields)
        if as_csv:
            write_table(sink, batches, fields)
            return
        for batch in batches:
            write_records(sink, batch)
