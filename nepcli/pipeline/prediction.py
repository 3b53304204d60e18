"""Prediction on streams: records or vectors in, the same records with answers out."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from nepcli.arrays import to_list
from nepcli.errors import BadRecord, NepError, shorten
from nepcli.evaluation.predictions import FIELDS
from nepcli.features.featurizer import Featurizer, Inputs
from nepcli.features.labels import label_key, label_keys, label_text
from nepcli.features.vectors import Vectors
from nepcli.models.neural.devices import loading_on
from nepcli.options import flag, spell
from nepcli.pipeline.classifier import Classifier
from nepcli.pipeline.decisions import Answers
from nepcli.pipeline.request import Request
from nepcli.streams.archives import Archive
from nepcli.streams.records import ERROR, NOTE, ErrorRecord, Record, RecordReader, note_of, set_aside
from nepcli.streams.sources import open_source
from nepcli.text.analysis import analyse
from nepcli.text.stages import BATCH_BYTES
from nepcli.text.tokens import Tokens

log = logging.getLogger(__name__)

# Later stages trust these names, so a user's own fields of these names move aside.
_TRUSTED = frozenset(["pred", "score", "scores"])
BATCH_CELLS = 1 << 21  # This limits the number of rows times the number of labels in a batch.


class Predictor:
    """Checks the records of one stream, or of one HTTP request, and answers those that passed."""

    def __init__(self, classifier: Classifier, request: Request) -> None:
        self._classifier = classifier
        self._request = request
        self._builder = classifier.featurizer.builder("the model", labelled=False)
        self._columns = [column.name for column in classifier.featurizer.columns]
        self._absent: list[str] | None = None  # the columns that no record has had, once there was a record

    @property
    def batch_bytes(self) -> int:
        """How much text to put in one batch. Character n-grams make a batch's matrix about ten times as large."""
        return BATCH_BYTES // (10 if "char" in self._classifier.featurizer.vocabulary.pieces else 1)

    @property
    def batch_rows(self) -> int:
        """How many rows to answer at once. An answer that lists every label's score takes more memory."""
        return max(1, BATCH_CELLS // (len(self._classifier.labels) * (8 if self._request.scores else 1)))

    def check(self, record: Record) -> None:
        self._builder.check(record)
        if self._request.report_bad:
            # The caller is waiting, so there is no time to see whether a later record has the column.
            if absent := [name for name in self._columns if name not in record]:
                raise BadRecord(_needs_columns(absent, "this record lacks"))
            if ERROR in record:
                set_aside(record, ERROR)
        elif self._absent != []:
            self._absent = [name for name in self._absent or self._columns if name not in record]

    def finish(self, name: str) -> None:
        """Call this after the last record. A column may be absent from some records, but not from all."""
        if self._absent:
            raise NepError(f"{name}: {_needs_columns(self._absent, 'these records lack')}")

    def inputs(self, records: list[Record]) -> Inputs | None:
        """A row for each good record, or None if all are bad. Several threads may call this at once."""
        good = _without_errors(records)
        return self.transform(good) if good else None

    def transform(self, records: list[Record]) -> Inputs:
        """The model's inputs for records that have all passed `check`."""
        return self._classifier.featurizer.transform(self._builder.build([records]), self._classifier.views)

    def answer(self, records: list[Record], inputs: Inputs | None) -> Iterator[list[Record]]:
        """Write the answers into the records, and yield them in parts that are small enough for memory."""
        first_row = 0
        for start in range(0, len(records), self.batch_rows):
            part = records[start : start + self.batch_rows]
            if inputs is not None and (good := _without_errors(part)):
                own = inputs if len(part) == len(records) else inputs.take(first_row + np.arange(len(good)))
                answer_records(self._classifier, good, own, self._request)
                first_row += len(good)
            yield part


def _without_errors(records: list[Record]) -> list[Record]:
    return [record for record in records if type(record) is not ErrorRecord]


def _needs_columns(names: list[str], lacking: str) -> str:
    return (
        f"the model needs {', '.join(map(shorten, sorted(names)))}, which {lacking}. "
        "Where a value is missing, give the field a null."
    )


def load_classifier(path: str, device: str | None = None) -> Classifier:
    with open_source(path) as source, loading_on(device), Archive(source, "model") as archive:
        return Classifier.load(archive)


def predict(classifier: Classifier, reader: RecordReader, request: Request) -> Iterator[list[Record]]:
    predictor = Predictor(classifier, request)
    batches: Iterator[tuple[list[Record], Inputs | None]]
    if reader.sources.first.is_archive:
        batches = _read_vectors(classifier, reader)
    else:
        batches = reader.process(predictor.check, lambda batch: (batch, predictor.inputs(batch)), predictor.batch_bytes)
    absent = list(request.fields or ())
    for records, inputs in batches:
        for part in predictor.answer(records, inputs):
            absent = [name for name in absent if not any(name in record for record in part)]
            yield request.trimmed(part)
    predictor.finish(reader.sources.first.name)
    if absent:
        log.info(f"--fields: no record has {', '.join(map(shorten, absent))}")


def _read_vectors(classifier: Classifier, reader: RecordReader) -> Iterator[tuple[list[Record], Inputs]]:
    vectors = Vectors.open(reader)
    found, wanted = vectors.inputs.featurizer, classifier.featurizer
    differences = _differences(found, wanted)
    is_source = found.fingerprint == classifier.training.vectors and found.recipe == wanted.recipe
    if differences and not (is_source and all(column.name in vectors.corpus.columns for column in wanted.columns)):
        raise NepError(
            f"{reader.sources.first.name}: these vectors do not suit the model: they were made with "
            f"{'; '.join(differences)}. Send the records themselves, or use: nep vectorize --like MODEL"
        )
    yield vectors.corpus.minimal_records(), wanted.transform(vectors.corpus, classifier.views)


def answer_records(classifier: Classifier, records: list[Record], inputs: Inputs, request: Request) -> list[Record]:
    answers = classifier.answer(inputs, request.min_score, request.reject_rate)
    fields = answer_fields(answers, classifier, request)
    if request.explain:
        from nepcli.pipeline.explanation import explain

        fields |= explain(classifier, inputs, _unstemmed(records, inputs), answers, request.explain)
    annotate(records, fields, classifier)
    return records


def _unstemmed(records: list[Record], inputs: Inputs) -> Tokens:
    """The inputs' tokens as whole words. Records from a vectors file have no text, so their tokens stay stems."""
    featurizer, tokens = inputs.featurizer, inputs.words.tokens
    recipe, texts = featurizer.recipe, [[record.get("text") or "" for record in records]]
    if not recipe.tokenize.stem or not any(texts[0]):
        return tokens
    whole = analyse(texts, replace(recipe, tokenize=replace(recipe.tokenize, stem=False)))
    if not len(featurizer.terms.stop_words):
        return whole
    stems = analyse(texts, recipe)
    return whole.keep(~stems.is_among(to_list(featurizer.terms.stop_words))[stems.ids])


def answer_fields(answers: Answers, classifier: Classifier, request: Request) -> dict[str, list[Any]]:
    """The fields that `predict` writes, each with a list of its values for all rows."""
    probabilities, labels = answers.probabilities, classifier.labels
    pred: list[Any]
    if answers.decided.ndim == 2:
        pred = [[] if answered else None for answered in answers.answered.tolist()]
        rows, chosen = np.nonzero(answers.decided)
        best_first = np.argsort(-probabilities[rows, chosen], kind="stable")
        for row, number in zip(rows[best_first].tolist(), chosen[best_first].tolist(), strict=True):
            pred[row].append(labels[number])
    else:
        names = [*([label] if classifier.training.listed else label for label in labels), None]
        pred = [names[number] for number in answers.decided.tolist()]
    fields: dict[str, list[Any]] = {"pred": pred, "score": answers.confidence.tolist()}
    if request.top_k:
        ranked = np.argsort(-probabilities, axis=1, kind="stable")[:, : request.top_k]
        pairs = zip(
            ranked.tolist(), np.take_along_axis(probabilities, ranked, 1).tolist(), fields["score"], strict=True
        )
        fields["top"] = [
            [{"label": labels[number], "score": score} for number, score in zip(numbers, scores, strict=True) if best]
            for numbers, scores, best in pairs
        ]
    if request.scores:
        keys = [label_text(label) for label in labels]
        fields["scores"] = [dict(zip(keys, row, strict=True)) for row in probabilities.tolist()]
    return fields


def annotate(records: list[Record], fields: dict[str, list[Any]], classifier: Classifier) -> None:
    """Write the fields, in place of any earlier prediction."""
    known = {label_key(label) for label in classifier.labels}
    fresh = {"predicted": list(fields)} | ({"multilabel": True} if classifier.rule.multilabel else {})
    needed = _TRUSTED | set(fields)
    for record in records:
        note: Record = fresh
        if NOTE in record:
            note = dict(note_of(record))
            earlier = note.pop("predicted", None)
            for name in FIELDS.intersection(map(str, earlier if isinstance(earlier, list) else ())):
                record.pop(name, None)
            note.pop("unseen", None)
            note.pop("multilabel", None)
            note |= fresh
            del record[NOTE]
        if not needed.isdisjoint(record):
            for name in [name for name in record if name in needed]:
                set_aside(record, name)
        record[NOTE] = note | {"unseen": True} if _is_unseen(record.get("label"), known) else note
    for name, values in fields.items():
        for record, value in zip(records, values, strict=True):
            record[name] = value
    for record in records:
        record[NOTE] = record.pop(NOTE)  # last, where it is least in the way


def _is_unseen(label: Any, known: set[str]) -> bool:
    """Whether the true label is one that the model never saw. `eval` counts how many such rows were refused."""
    try:
        keys = label_keys(label)
    except BadRecord:
        return False
    return bool(keys) and known.isdisjoint(keys)


def _differences(found: Featurizer, wanted: Featurizer) -> list[str]:
    """Describe how two featurizers differ, for an error message. The list is empty if they are the same."""
    ours, theirs = wanted.terms.arrays(), found.terms.arrays()
    differences = [
        f"{flag(setting)} {spell(value)}, not {spell(getattr(wanted.settings, setting))}"
        for setting, value in vars(found.settings).items()
        if setting in ("features", "weighting") and value != getattr(wanted.settings, setting)
    ]
    if found.recipe != wanted.recipe:
        differences.insert(0, f'"{found.recipe}", not "{wanted.recipe}"')
    if found.columns != wanted.columns:
        differences.append("other columns")
    same_terms = ours.keys() == theirs.keys() and all(np.array_equal(ours[key], theirs[key]) for key in ours)
    if not same_terms or found.vocabulary.pair_window != wanted.vocabulary.pair_window:
        differences.append("another vocabulary")
    return differences
