"""Predictions: truth, decisions and what the scores say of each row. The only input to metrics."""

import logging
from array import array
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import numpy as np

from nepcli.arrays import Array
from nepcli.errors import BadRecord, NepError
from nepcli.features.labels import NO_LABEL, Label, LabelTable, indicator, label_key, label_keys
from nepcli.streams.archives import Arrays, expect
from nepcli.streams.records import Record, note_of

log = logging.getLogger(__name__)

FIELDS = frozenset(["pred", "score", "scores", "top", "why", "neighbors", "fold"])  # that a prediction may write
SCORED_AT_ONCE = 1 << 16
LEAST_PROBABILITY = 1e-7  # scores are written to six places, so a zero means "less than this"


@dataclass(frozen=True)
class Predictions:
    """`truth` and `decided` hold a label's number a row, or a row of booleans for multi-label data."""

    labels: list[Label]
    truth: Array
    decided: Array
    answered: Array
    # What is known of every row, among: confidence, loss, squared_error, and unseen (the model
    # was not trained on the true label).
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


def is_probability(value: Any) -> bool:
    return type(value) in (Decimal, float, int) and 0 <= value <= 1


def check_prediction(record: Record) -> None:
    if "pred" not in record:
        raise BadRecord('the record has no "pred", so it is no prediction. Pipe it through nep predict first.')
    label_keys(record.get("label"))
    label_keys(record["pred"], "pred")
    scores = record.get("scores")
    if scores is not None and not (type(scores) is dict and all(map(is_probability, scores.values()))):
        raise BadRecord('"scores" must map each label to a probability from 0 to 1.')


def is_labelled(record: Record) -> bool:
    """An empty list says that no label applies, unless the model gives one label a row."""
    label, pred = record.get("label"), record["pred"]
    return bool(label_keys(label)) or (label == [] and (pred is None or type(pred) is list))


class Tally:
    """Gathers prediction records into a few numbers a row."""

    def __init__(self, table: LabelTable | None = None) -> None:
        """Two tallies that share a table number their labels alike."""
        self._table = table or LabelTable()
        self._truth: list[int | list[int]] = []
        self._decided: list[int | list[int]] = []
        self._measures = {name: array("d") for name in ("confidence", "loss", "squared_error", "unseen")}
        self._unlabelled = 0
        self._probabilities: list[float] = []
        self._targets: list[bool] = []
        self._scored_shape = (1, False)  # how many scores a row, and whether its label is a list

    def add(self, record: Record) -> bool:
        """Count a record that passed `check_prediction`, unless it is unlabelled."""
        if not is_labelled(record):
            self._unlabelled += 1
            return False
        label, pred = record["label"], record["pred"]
        self._truth.append(self._table.add(label))
        self._decided.append(self._table.add(pred, votes=0))  # the truth says how a label is spelled
        self._measures["unseen"].append(bool(note_of(record).get("unseen")))
        if is_probability(score := record.get("score")):
            self._measures["confidence"].append(float(score or 0))
        if scores := record.get("scores"):
            shape = (len(scores), type(label) is list)
            if shape != self._scored_shape or len(self._probabilities) > SCORED_AT_ONCE:
                self._score()
                self._scored_shape = shape
            keys = label_keys(label)
            self._targets.extend([key in keys for key in map(label_key, scores)])
            self._probabilities.extend(map(float, scores.values()))
        return True

    def _score(self) -> None:
        """Measure the rows of scores that have gathered, which are all of one shape."""
        width, multilabel = self._scored_shape
        probabilities, targets = np.array(self._probabilities, float), np.array(self._targets, bool)
        for name, values in score_errors(
            probabilities.reshape(-1, width), targets.reshape(-1, width), multilabel
        ).items():
            self._measures[name].extend(values.tolist())
        self._probabilities, self._targets = [], []

    def finish(self, name: str, spelled: tuple[list[Label], Array] | None = None) -> Predictions:
        rows = len(self._truth)
        if not rows:
            raise NepError(
                f'{name}: none of the {self._unlabelled:,} predictions has a "label" to be compared with. '
                "Predict on labelled records."
                if self._unlabelled
                else f"{name}: there are no predictions. Did an earlier command fail?"
            )
        if self._unlabelled:
            log.info(f"left out {self._unlabelled:,} rows without a label")
        self._score()
        labels, places = spelled or self._table.finish()
        if any(isinstance(row, list) for rows in (self._truth, self._decided) for row in rows):
            truth, decided = indicator(self._truth, places), indicator(self._decided, places)
        else:
            truth, decided = places[np.array(self._truth)], places[np.array(self._decided)]
        answered = np.array([row != NO_LABEL for row in self._decided])
        measures = {key: np.array(values) for key, values in self._measures.items() if len(values) == rows}
        return Predictions(labels, truth, decided, answered, measures)
