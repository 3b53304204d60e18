"""Metrics as one JSON object. A rate with nothing to divide by is 0, as in scikit-learn."""

import logging
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from nepcli.arrays import Array
from nepcli.errors import NepError, shorten
from nepcli.evaluation.predictions import Predictions
from nepcli.features.labels import Label, label_key, label_text

log = logging.getLogger(__name__)

Metrics: TypeAlias = dict[str, Any]
CALIBRATION_BINS = 10


def _ratio(part: Any, whole: Any) -> Any:
    return np.divide(part, whole, out=np.zeros(np.shape(part)), where=np.asarray(whole) > 0)


@dataclass(frozen=True)
class Counts:
    """The true and false positives and negatives of each label."""

    tp: Array
    fp: Array
    fn: Array
    tn: Array

    @classmethod
    def of(cls, predictions: Predictions) -> "Counts":
        truth, decided, width = predictions.truth, predictions.decided, len(predictions.labels)
        if predictions.multilabel:
            tp, actual, chosen = (matrix.sum(0) for matrix in (truth & decided, truth, decided))
        else:
            tp, actual, chosen = (
                np.bincount(numbers, minlength=width)
                for numbers in (truth[truth == decided], truth, decided[decided >= 0])
            )
        return cls(tp, chosen - tp, actual - tp, len(truth) - actual - chosen + tp)

    @property
    def occurs(self) -> Array:
        """The labels that averages cover: those that are true of a row, or predicted for one."""
        occurs: Array = self.tp + self.fp + self.fn > 0
        return occurs

    def pooled(self) -> "Counts":
        return Counts(self.tp.sum(), self.fp.sum(), self.fn.sum(), self.tn.sum())

    def f_score(self, beta: float = 1) -> Any:
        share = 1 / (1 + beta * beta)  # This is the weight of precision. In this form, no beta can overflow.
        return _ratio(self.tp, self.tp + (1 - share) * self.fn + share * self.fp)

    def macro(self, values: Array) -> float:
        return float(_ratio(values[self.occurs].sum(), self.occurs.sum()))

    def rates(self, beta: float | None) -> dict[str, Any]:
        rates = {
            "precision": _ratio(self.tp, self.tp + self.fp),
            "recall": _ratio(self.tp, self.tp + self.fn),
            "f1": self.f_score(),
        }
        return rates if beta is None else rates | {"fbeta": self.f_score(beta)}

    def two_way_rates(self) -> dict[str, Any]:
        tpr, tnr = _ratio(self.tp, self.tp + self.fn), _ratio(self.tn, self.tn + self.fp)
        return {"tpr": tpr, "tnr": tnr, "g_mean": np.sqrt(tpr * tnr)}


def headline(predictions: Predictions) -> dict[str, float]:
    counts = Counts.of(predictions)
    return {"accuracy": float(predictions.correct.mean()), "macro_f1": counts.macro(counts.f_score())}


def measure(predictions: Predictions, beta: float | None = None, positive: str | None = None) -> Metrics:
    counts = Counts.of(predictions)
    support = counts.tp + counts.fn
    rates, two_way = counts.rates(beta), counts.two_way_rates()
    metrics: Metrics = {"n": len(predictions), **headline(predictions)}
    metrics |= {f"macro_{name}": counts.macro(values) for name, values in (rates | two_way).items()}
    metrics |= {f"micro_{name}": float(value) for name, value in counts.pooled().rates(beta).items()}
    metrics |= {f"weighted_{name}": float(_ratio(values @ support, support.sum())) for name, values in rates.items()}
    if beta is not None:
        metrics["beta"] = beta
    if predictions.multilabel:
        metrics["exact_match"] = metrics["accuracy"]
        metrics["hamming_loss"] = float(_ratio((counts.fp + counts.fn).sum(), predictions.truth.size))
    metrics |= _open_world(predictions) | _of_scores(predictions)

    tallies = {"support": support, **vars(counts)}
    per_label = {
        label_text(label): {name: float(values[k]) for name, values in (rates | two_way).items()}
        | {name: int(values[k]) for name, values in tallies.items()}
        for k, label in enumerate(predictions.labels)
    }
    if positive is not None:
        name = find_label(predictions.labels, positive)
        metrics["positive"] = {"label": name, **per_label[name]}
    return metrics | {
        "labels": predictions.labels,
        "confusion": _confusion(predictions, counts),
        "per_label": per_label,
    }


def label_named(labels: list[Label], typed: str) -> str | None:
    """A label's key in `per_label`, from how a user typed it: 1.0 may be typed as 1 or as 1.0."""
    found = (label for label in labels if label_key(typed) in (label_key(label), label_key(label_text(label))))
    return next(map(label_text, found), None)


def find_label(labels: list[Label], wanted: str) -> str:
    if name := label_named(labels, wanted):
        return name
    names = [label_text(label) for label in labels]
    raise NepError(
        f"there is no label {shorten(wanted)}. Give --positive one of: {', '.join(map(shorten, names[:30]))}"
    )


def _confusion(predictions: Predictions, counts: Counts) -> Any:
    if predictions.multilabel:
        return np.stack([counts.tn, counts.fp, counts.fn, counts.tp], 1).astype(int).reshape(-1, 2, 2).tolist()
    width = len(predictions.labels)
    matrix = np.zeros((width, width + (not predictions.answered.all())), np.int32)
    np.add.at(matrix, (predictions.truth, predictions.decided), 1)  # a null is -1, the last column
    return matrix.tolist()


def _open_world(predictions: Predictions) -> Metrics:
    answered, correct = predictions.answered, predictions.correct
    metrics = {"coverage": float(answered.mean()), "answered_accuracy": float(_ratio(correct.sum(), answered.sum()))}
    unseen = predictions.measures.get("unseen", np.zeros(0)) > 0
    if unseen.any():
        metrics["unseen"] = int(unseen.sum())
        metrics["unseen_rejected"] = float((~answered)[unseen].mean())
        metrics["seen_accuracy"] = float(_ratio(correct.sum(), (~unseen).sum()))
    return metrics


def _having(values: Array, wanted: Array, name: str, figures: str) -> Array:
    """Those of the wanted rows that have a value, with a note if some have none."""
    known: Array = wanted & ~np.isnan(values)
    if lacking := int(wanted.sum() - known.sum()):
        log.info(f'{lacking:,} of {wanted.sum():,} rows have no "{name}", and are left out of {figures}')
    return known


def _of_scores(predictions: Predictions) -> Metrics:
    measures, metrics = predictions.measures, {}
    if "loss" in measures:
        rows = _having(measures["loss"], np.ones(len(predictions), bool), "scores", "log-loss and RMSE")
        metrics["log_loss"] = float(measures["loss"][rows].mean())
        metrics["rmse"] = float(np.sqrt(measures["squared_error"][rows].mean()))
    if "confidence" in measures and not predictions.multilabel:
        rows = _having(measures["confidence"], predictions.answered, "score", "the calibration error")
        if rows.any():
            confidence = measures["confidence"][rows]
            bins = (confidence * CALIBRATION_BINS).astype(int).clip(0, CALIBRATION_BINS - 1)
            gaps = np.bincount(bins, predictions.correct[rows] - confidence)
            metrics["calibration_error"] = float(np.abs(gaps).sum() / len(confidence))
    return metrics
