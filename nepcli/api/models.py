"""Training, prediction, saving and loading. All calls from the Python interface to the core are here."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

from nepcli.api.documents import check_records, records_of
from nepcli.api.parameters import settings_from
from nepcli.api.targets import Targets, read_labels
from nepcli.api.wording import python_errors
from nepcli.features.corpus import CorpusBuilder
from nepcli.features.featurizer import Inputs
from nepcli.features.labels import Label
from nepcli.features.settings import FeatureSettings
from nepcli.features.vectors import Vectors
from nepcli.models.estimator import Progress, Watch
from nepcli.models.registry import unused
from nepcli.models.settings import TrainSettings
from nepcli.options import given
from nepcli.parallel import thread_map
from nepcli.pipeline.classifier import Classifier
from nepcli.pipeline.prediction import Predictor, answer_records, load_classifier
from nepcli.pipeline.request import Request
from nepcli.pipeline.training import train
from nepcli.streams.archives import Archive
from nepcli.streams.records import MAX_BATCH_RECORDS, NOTE, Record
from nepcli.streams.sinks import open_sink
from nepcli.streams.suffixes import check_name
from nepcli.text.settings import CleanSettings, TokenizeSettings

log = logging.getLogger(__name__)

Result = TypeVar("Result")
Path = str | os.PathLike[str]

BYTES_PER_CHARACTER = 3  # This is the size in UTF-8 of a letter in an Indian script.


def fit(X: Any, y: Any, parameters: Mapping[str, Any]) -> tuple[Classifier, Targets]:
    settings, features = settings_from(TrainSettings, parameters), settings_from(FeatureSettings, parameters)
    clean, tokenize = settings_from(CleanSettings, parameters), settings_from(TokenizeSettings, parameters)
    settings.check()
    builder = CorpusBuilder.fresh(features.columns, clean, tokenize)
    records = records_of(X, features.columns or ())
    if not records:
        raise ValueError("X is empty, so there is nothing to learn from.")
    labels, matrix_columns = read_labels([None] * len(records) if y is None else y, len(records))
    for record, label in zip(records, labels, strict=True):
        record["label"] = label
    check_records(records, builder.check)
    classifier = train(Vectors(builder.build([records]), features), settings, Watch(_note_epoch))
    log.info(classifier)
    return classifier, targets_of(classifier, matrix_columns)


def _note_epoch(progress: Progress) -> None:
    if progress.epoch_ended:
        figures = ", ".join(f"{name} {value:.3f}" for name, value in progress.figures.items())
        log.info(f"{progress.kind} epoch {progress.epoch}/{progress.epochs}: {figures}")


def targets_of(classifier: Classifier, matrix_columns: list[Label] | None = None) -> Targets:
    return Targets(classifier.labels, classifier.rule.multilabel or classifier.training.listed, matrix_columns)


def for_batches(classifier: Classifier, X: Any, work: Callable[[list[Record], Inputs], Result]) -> list[Result]:
    """The result of `work` for each batch of documents. Batches keep the memory small, however long X is."""
    predictor = Predictor(classifier, Request())
    records = records_of(X, [column.name for column in classifier.featurizer.columns])
    check_records(records, predictor.check)
    characters = predictor.batch_bytes // BYTES_PER_CHARACTER
    batches = list(_batches(records, characters, min(MAX_BATCH_RECORDS, predictor.batch_rows)))
    transform = predictor.transform
    prepared = thread_map(transform, batches, ahead=1) if len(batches) > 1 else map(transform, batches)
    return list(map(work, batches, prepared))


def _batches(records: list[Record], characters: int, rows: int) -> Iterator[list[Record]]:
    start = held = 0
    for end, record in enumerate(records, 1):
        held += len(record.get("text") or "")
        if held >= characters or end - start == rows or end == len(records):
            yield records[start:end]
            start, held = end, 0


def answer(classifier: Classifier, X: Any, request: Request) -> list[Record]:
    """The fields that `nep predict` adds to each record."""

    def work(records: list[Record], inputs: Inputs) -> list[Record]:
        answered = answer_records(classifier, [{"text": record.get("text")} for record in records], inputs, request)
        return [{name: value for name, value in each.items() if name not in ("text", NOTE)} for each in answered]

    return [record for batch in for_batches(classifier, X, work) for record in batch]


def parameters_of(classifier: Classifier) -> dict[str, Any]:
    """The settings of a model. If the members of an ensemble differ in a setting, it is left out."""
    values: dict[str, set[Any]] = {}
    for member in classifier.members:
        for name, value in given(member.estimator.settings).items():
            if not unused([member.kind], [name]):
                values.setdefault(name, set()).add(value)
    kinds, recipe = tuple(member.kind for member in classifier.members), classifier.featurizer.recipe
    return {
        **{name: found.pop() for name, found in values.items() if len(found) == 1},
        **given(classifier.featurizer.settings),
        "model": kinds if len(kinds) > 1 else kinds[0],
        "drop": recipe.clean.drop or None,
        "lang": None if recipe.tokenize.lang == "auto" else recipe.tokenize.lang,
        "stopwords": recipe.tokenize.path or recipe.tokenize.stopwords,
        "stem": recipe.tokenize.stem or None,
    }


def save(classifier: Classifier, path: Path) -> None:
    name = _file_name(path)
    with python_errors(name):
        check_name(name, "npz")
        with open_sink(name) as sink:
            classifier.save(sink)


def load(path: Path) -> Classifier:
    name = _file_name(path)
    with python_errors(name):
        return load_classifier(name)


def _file_name(path: Path) -> str:
    """To the commands, - means stdin or stdout. In Python it is a name like any other."""
    name = os.fsdecode(path)
    return "./-" if name == "-" else name


def from_bytes(content: bytes) -> Classifier:
    with python_errors():
        return Classifier.load(Archive.from_bytes("the pickle", content, "model"))
