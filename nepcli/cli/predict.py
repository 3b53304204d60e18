from typing import Any

import click

from nepcli.cli import shared
from nepcli.errors import UsageError
from nepcli.options import whole


@click.command("predict")
@click.argument("model", type=shared.ANY_PATH)
@click.option("--scores", is_flag=True, help='Add "scores": every label\'s probability.')
@click.option("--top-k", type=shared.Parsed(whole()), help='Add "top": the N likeliest labels, best first.')
@shared.stream_options
def command(model: str, paths: tuple[str, ...], output: str | None, skip_bad: bool, **asked: Any) -> None:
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
    with shared.record_output(output, paths) as sink:
        from nepcli.pipeline.classifier import Classifier
        from nepcli.pipeline.prediction import Request, predict
        from nepcli.streams.archives import Archive
        from nepcli.streams.records import write_records
        from nepcli.streams.sources import open_source

        classifier = Classifier.load(Archive(open_source(model), "model"))
        for batch in predict(classifier, shared.reader(paths, skip_bad), Request(**asked)):
            write_records(sink, batch)
