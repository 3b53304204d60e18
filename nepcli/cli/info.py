from typing import Any

import click

from nepcli.cli import shared
from nepcli.cli.outputs import INPUT, Guard
from nepcli.errors import UsageError
from nepcli.reports.text import printable


@click.command("info")
@click.option(
    "--overlap",
    type=INPUT,
    metavar="FILE",
    help="Count the texts that the input records share with the records in FILE.",
)
@click.option("--vocab", is_flag=True, help="Print the name of each feature in vectors or a model, one on each line.")
@click.option(
    "--near", metavar="WORD", help="List the words that are most similar to WORD. The input must be word vectors."
)
@shared.summary_format
@shared.stream_options
def command(
    paths: tuple[str, ...],
    output: str | None,
    skip_bad: bool,
    style: str | None,
    overlap: str | None,
    vocab: bool,
    near: str | None,
) -> None:
    """Describe records, vectors, a model or word vectors.

    For records, this counts the labels, lengths, languages, empty texts, copies, near-copies, and
    texts that have conflicting labels. For vectors, it shows their shape and how the text was
    prepared. For a model, it shows the settings, layers and validation score. For a linear model,
    it also lists the words with the highest weights for each label.

    \b
    Example:
      nep info samples/news.jsonl --overlap samples/test.jsonl
      nep train samples/news.jsonl | nep info
    """
    with Guard() as guard:
        sink = shared.summary_sink(guard, output, "table" if vocab else style)
        from nepcli.features import word_vectors
        from nepcli.features.vectors import Vectors, load_featurizer
        from nepcli.pipeline import inspection
        from nepcli.pipeline.classifier import Classifier
        from nepcli.streams.archives import Archive

        reader = shared.reader(paths, skip_bad)
        first = reader.sources.first
        are_word_vectors = not first.is_archive and (near or first.magic[:1].isdigit())
        if (near and first.is_archive) or (overlap and (first.is_archive or are_word_vectors)):
            raise UsageError(
                f"--near is for word vectors and --overlap is for records, but {first.name} holds something else."
            )
        summary: dict[str, Any]
        if vocab:
            names = load_featurizer(reader.sources.only()).names()
            sink.write("".join(f"{printable(name)}\n" for name in names).encode())
            return
        if first.is_archive:
            archive = Archive(reader.sources.only(), "vectors", "model")
            if archive.content == "model":
                summary = inspection.of_model(Classifier.load(archive), archive.size)
            else:
                summary = inspection.of_vectors(Vectors.load(archive))
        elif are_word_vectors:
            summary = word_vectors.summarise(first, near)
        else:
            summary = inspection.of_records(reader, shared.reader([overlap], skip_bad) if overlap else None)
        shared.write_summary(sink, style, summary, "summaries")
