"""The true labels, the predicted labels and the errors of the scores. Metrics are computed from these alone."""

import logging
import math
from array import array
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any

import numpy as np

from nepcli.arrays import Array
from nepcli.errors import BadRecord, NepError, shorten
from nepcli.features.labels import NO_LABEL, Label, LabelTable, indicator, label_key, label_keys
from nepcli.streams import jsonl
from nepcli.streams.archives import Arrays, expect
from nepcli.streams.records import Record, note_of

log = logging.getLogger(__name__)

FIELDS = frozenset(["pred", "score", "scores", "top", "why", "neighbors", "fold"])  # that a prediction may write
SCORED_AT_ONCE = 1 << 16
LEAST_PROBABILITY = 1e-7  # scores are written to six places, so a zero means "less than this"
ROUNDING = 0.02  # how far from 1 the scores of a single-label model may sum


@dataclass(frozen=True)
class Predictions:
    """`truth` and `decided` hold the index of each row's label, or a row of booleans for multi-label data."""

    labels: list[Label]
    truth: Array
    decided: Array
    answered: Array
    # Among: confidence, loss, squared_error, and unseen (the model was not trained on the true label).
    # A row that lacks one has NaN.
    measures: dict[str, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.truth)

    @property
    def multilabel(self) -> bool:
        return self.truth.ndim == 2

    @property
    def correct(self) -> Array:
        same: Array = self.truth == self.decided
        return same.all(1) & self.answered if self.multilabel else same

    def take(self, rows: Array) -> "Predictions":
        measures = {name: values[rows] for name, values in self.measures.items()}
        return Predictions(self.labels, self.truth[rows], self.decided[rows], self.answered[rows], measures)

    def as_multilabel(self) -> "Predictions":
        if self.multilabel:
            return self
        truth, decided = (numbers[:, None] == np.arange(len(self.labels)) for numbers in (self.truth, self.decided))
        return replace(self, truth=truth, decided=decided)

    def with_labels(self, kept: Array) -> "Predictions":
        """Without the labels that are false in `kept`, which no row may have."""
        places = np.append(np.cumsum(kept) - 1, NO_LABEL)
        truth, decided = (part[:, kept] if self.multilabel else places[part] for part in (self.truth, self.decided))
        return replace(self, labels=[self.labels[k] for k in np.flatnonzero(kept)], truth=truth, decided=decided)

    def arrays(self) -> dict[str, Array]:
        return {"truth": self.truth, "decided": self.decided, "answered": self.answered, **self.measures}

    @classmethod
    def load(cls, arrays: Arrays, labels: list[Label], multilabel: bool) -> "Predictions":
        answered = arrays.read("answered", "b", None)
        rows = len(answered)
        if multilabel:
            truth, decided = (arrays.read(name, "b", rows, len(labels)) for name in ("truth", "decided"))
        else:
            truth = arrays.indices("truth", len(labels), rows)
            decided = arrays.indices("decided", len(labels), rows, start=NO_LABEL)
        measures = {name: arrays.floats(name, rows) for name in ("confidence", "loss", "squared_error")}
        expect(all(values.min(initial=0) >= 0 for values in measures.values()), "a validation figure is negative")
        return cls(labels, truth, decided, answered, measures)


def score_errors(probabilities: Array, targets: Array, multilabel: bool) -> dict[str, Array]:
    """Each row's log-loss and mean squared error. A label that the model lacks has no column."""
    squared = np.square(probabilities - targets).sum(1)
    if multilabel:
        loss = -np.log(np.where(targets, probabilities, 1 - probabilities).clip(LEAST_PROBABILITY)).mean(1)
    else:
        loss = -np.log((probabilities * targets).sum(1).clip(LEAST_PROBABILITY))
        squared += ~targets.any(1)
    return {"loss": loss, "squared_error": squared / targets.shape[1]}


def _decoded(value: Any) -> Any:
    """CSV gives every value back as a string, and a missing one as a blank."""
    if type(value) is str:
        with suppress(BadRecord):
            return jsonl.decode(value.encode()) if value.strip() else None
    return value


def _probabilities(values: Iterable[Any]) -> list[float] | None:
    """The values as probabilities, or None if any is not a number from 0 to 1 or a string that spells one."""
    try:
        numbers = [math.nan if type(value) is bool else float(value) for value in values]
    except (TypeError, ValueError, OverflowError):
        return None
    return numbers if all(0 <= number <= 1 for number in numbers) else None


def score_of(record: Record) -> float:
    """The record's score, or NaN if it has none."""
    value = record.get("score")
    if type(value) is Decimal and 0 <= value <= 1:  # the usual case, twice for every record
        return float(value)
    if numbers := _probabilities([value]):
        return numbers[0]
    if _decoded(value) is None:
        return math.nan
    raise BadRecord(f'"score" must be a probability from 0 to 1, not {shorten(value)}. If it is not one, rename it.')


def _scores_of(record: Record) -> dict[str, float]:
    """The record's score for each label. The result is empty if it has none."""
    scores = _decoded(record.get("scores"))
    if scores is None:
        return {}
    if type(scores) is dict and (numbers := _probabilities(scores.values())) is not None:
        return dict(zip(scores, numbers, strict=True))
    raise BadRecord('"scores" must map each label to a probability from 0 to 1.')


def check_prediction(record: Record) -> None:
    if "pred" not in record:
        raise BadRecord('the record has no "pred", so it is no prediction. Pipe it through nep predict first.')
    label_keys(record.get("label"))
    label_keys(record["pred"], "pred")
    score_of(record)
    if "scores" in record:
        _scores_of(record)


def is_labelled(record: Record) -> bool:
    """An empty list says that no label applies, unless the model gives one label a row."""
    label, pred = record.get("label"), record["pred"]
    return bool(label_keys(label)) or (label == [] and (pred is None or type(pred) is list))


class Tally:
    """Collects prediction records, and keeps only a few numbers for each row."""

    def __init__(self, table: LabelTable | None = None) -> None:
        """Two tallies that share a table number their labels alike."""
        self._table = table or LabelTable()
        self._truth: list[int | list[int]] = []
        self._decided: list[int | list[int]] = []
        self._confidence, self._unseen = array("d"), array("d")
        self._unlabelled = 0
        self._multilabel = False
        # Only the last row may show that the data is multi-label, so scores are measured both ways.
        self._errors: dict[bool, list[dict[str, Array]]] = {False: [], True: []}
        self._scored_rows = array("q")
        self._probabilities: list[float] = []
        self._targets: list[bool] = []
        self._width = 1  # of the scores that wait to be measured

    def add(self, record: Record) -> bool:
        """Count a record that passed `check_prediction`, unless it is unlabelled."""
        if not is_labelled(record):
            self._unlabelled += 1
            return False
        label, pred, note = record["label"], record["pred"], note_of(record)
        # A label is named by its spelling among the true labels.
        truth, decided = self._table.add(label), self._table.add(pred, votes=0)
        self._truth.append(self._unwrapped(truth) if type(truth) is list else truth)
        self._decided.append(self._unwrapped(decided) if type(decided) is list else decided)
        self._unseen.append(bool(note.get("unseen")))
        self._confidence.append(score_of(record))
        self._multilabel |= note.get("multilabel") is True
        if "scores" in record and (scores := _scores_of(record)):
            self._multilabel |= type(pred) is list and abs(sum(scores.values()) - 1) > ROUNDING
            if len(scores) != self._width or len(self._probabilities) > SCORED_AT_ONCE:
                self._score()
                self._width = len(scores)
            keys = label_keys(label)
            self._scored_rows.append(len(self._truth) - 1)
            self._targets.extend([key in keys for key in map(label_key, scores)])
            self._probabilities.extend(scores.values())
        return True

    def _unwrapped(self, numbers: list[int]) -> int | list[int]:
        """A list of one label is that label, and any other list makes the data multi-label."""
        if len(set(numbers)) == 1:
            return numbers[0]
        self._multilabel = True
        return numbers

    def _score(self) -> None:
        """Measure the rows of scores that have gathered, which are all of one width."""
        probabilities = np.array(self._probabilities, float).reshape(-1, self._width)
        targets = np.array(self._targets, bool).reshape(-1, self._width)
        for multilabel in {True, self._multilabel}:
            self._errors[multilabel].append(score_errors(probabilities, targets, multilabel))
        self._probabilities, self._targets = [], []

    def _measures(self) -> dict[str, Array]:
        self._score()
        measures = {"confidence": np.array(self._confidence), "unseen": np.array(self._unseen)}
        parts = self._errors[self._multilabel]
        for name in parts[0]:
            measures[name] = np.full(len(self._truth), np.nan)
            measures[name][np.array(self._scored_rows)] = np.concatenate([part[name] for part in parts])
        return {name: values for name, values in measures.items() if not np.isnan(values).all()}

    def finish(self, name: str, spelled: tuple[list[Label], Array] | None = None) -> Predictions:
        if not self._truth:
            raise NepError(
                f'{name}: none of the {self._unlabelled:,} predictions has a "label" to be compared with. '
                "Predict on labelled records."
                if self._unlabelled
                else f"{name}: there are no predictions. Did an earlier command fail?"
            )
        if self._unlabelled:
            log.info(f"left out {self._unlabelled:,} rows without a label")
        labels, places = spelled or self._table.finish()
        if self._multilabel:
            truth, decided = indicator(self._truth, places), indicator(self._decided, places)
        else:
            truth, decided = places[np.array(self._truth)], places[np.array(self._decided)]
        answered = np.array([row != NO_LABEL for row in self._decided])
        return Predictions(labels, truth, decided, answered, self._measures())
