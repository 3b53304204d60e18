"""Prediction on streams: records or vectors in, the same records with answers out."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nepcli.errors import BadRecord, NepError, shorten
from nepcli.evaluation.predictions import FIELDS
from nepcli.features.featurizer import Featurizer, Inputs
from nepcli.features.labels import label_key, label_keys, label_text
from nepcli.features.vectors import Vectors
from nepcli.options import flag, spell
from nepcli.pipeline.classifier import Classifier
from nepcli.pipeline.decisions import Answers
from nepcli.streams.records import NOTE, Record, RecordReader, note_of, set_aside
from nepcli.text.analysis import analyse
from nepcli.text.stages import BATCH_BYTES
from nepcli.text.tokens import Tokens

log = logging.getLogger(__name__)

# Later stages trust these names, so a user's own fields of these names move aside.
_TRUSTED = frozenset(["pred", "score", "scores"])
BATCH_CELLS = 1 << 21  # rows by labels


@dataclass(frozen=True)
class Request:
    """What the user asks of each answer."""

    scores: bool = False
    top_k: int | None = None
    min_score: float = 0
    reject_rate: float = 0
    explain: int | None = None


def predict(classifier: Classifier, reader: RecordReader, request: Request) -> Iterator[list[Record]]:
    read = _read_vectors if reader.sources.first.is_archive else _read_records
    most_rows = max(1, BATCH_CELLS // (len(classifier.labels) * (8 if request.scores else 1)))
    for records, inputs in read(classifier, reader):
        for start in range(0, len(records), most_rows):
            part = records[start : start + most_rows]
            own = inputs if len(part) == len(records) else inputs.take(start + np.arange(len(part)))
            yield answer_records(classifier, part, own, request)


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
    yield vectors.corpus.stubs(), wanted.transform(vectors.corpus, classifier.views)


def _read_records(classifier: Classifier, reader: RecordReader) -> Iterator[tuple[list[Record], Inputs]]:
    featurizer = classifier.featurizer
    builder = featurizer.builder("the model", labelled=False)
    absent = None
    # Character n-grams make a batch's matrix some ten times as large.
    size = BATCH_BYTES // (10 if "char" in featurizer.vocabulary.pieces else 1)
    for records, inputs in reader.process(
        builder.check, lambda b: (b, featurizer.transform(builder.build([b]), classifier.views)), size
    ):
        unseen = [column.name for column in featurizer.columns] if absent is None else absent
        absent = [name for name in unseen if not any(name in record for record in records)]
        yield records, inputs
    # Only at the end, since where a batch ends depends on how fast the records come.
    if absent:
        raise NepError(
            f"{reader.sources.first.name}: the model needs {', '.join(map(shorten, sorted(absent)))}, which these "
            "records lack. Where a value is missing, give the field a null."
        )


def answer_records(classifier: Classifier, records: list[Record], inputs: Inputs, request: Request) -> list[Record]:
    answers = classifier.answer(inputs, request.min_score, request.reject_rate)
    fields = answer_fields(answers, classifier, request)
    if request.explain:
        from nepcli.pipeline.explanation import explain

        fields |= explain(classifier, inputs, _unstemmed(records, inputs), answers, request.explain)
    annotate(records, fields, classifier)
    return records


def _unstemmed(records: list[Record], inputs: Inputs) -> Tokens:
    """The inputs' tokens as whole words. Vectors keep no text, so theirs stay stems."""
    featurizer, tokens = inputs.featurizer, inputs.words.tokens
    recipe, texts = featurizer.recipe, [[record.get("text") or "" for record in records]]
    if not recipe.tokenize.stem or not any(texts[0]):
        return tokens
    whole = analyse(texts, replace(recipe, tokenize=replace(recipe.tokenize, stem=False)))
    if not len(featurizer.terms.stop_words):
        return whole
    stems = analyse(texts, recipe)
    return whole.keep(~stems.is_among(featurizer.terms.stop_words.to_pylist())[stems.ids])


def answer_fields(answers: Answers, classifier: Classifier, request: Request) -> dict[str, list[Any]]:
    """Each field's value for every row."""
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


def only_fields(batches: Iterable[list[Record]], names: Sequence[str]) -> Iterator[list[Record]]:
    absent = dict.fromkeys(names)
    for batch in batches:
        kept = [{name: record[name] for name in names if name in record} for record in batch]
        absent = {name: None for name in absent if not any(name in record for record in kept)}
        yield kept
    if absent:
        log.info(f"--fields: no record has {', '.join(map(shorten, absent))}")


def _is_unseen(label: Any, known: set[str]) -> bool:
    """Only `eval` reads this, to tell how many documents of unknown kinds were turned away."""
    try:
        keys = label_keys(label)
    except BadRecord:
        return False
    return bool(keys) and known.isdisjoint(keys)


def _differences(found: Featurizer, wanted: Featurizer) -> list[str]:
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
