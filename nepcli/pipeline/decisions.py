"""From probabilities to an answer: one label, several, or none."""

from dataclasses import dataclass

import numpy as np

from nepcli.arrays import Array
from nepcli.evaluation.predictions import Predictions, score_errors
from nepcli.features.labels import NO_LABEL, Label
from nepcli.streams.archives import Arrays

QUANTILES = np.linspace(0, 1, 201)
FEWEST_POSITIVES = 5  # a threshold tuned on fewer would be noise


@dataclass(frozen=True)
class Answers:
    probabilities: Array
    decided: Array  # a label's number a row, or a row of booleans
    answered: Array
    confidence: Array  # the probability of the best label

    def against(self, labels: list[Label], targets: Array) -> Predictions:
        multilabel = self.decided.ndim == 2
        measures = {"confidence": self.confidence, **score_errors(self.probabilities, targets, multilabel)}
        measures = {name: values.astype(np.float32) for name, values in measures.items()}
        truth = targets if multilabel else targets.argmax(1).astype(np.int32)
        return Predictions(labels, truth, self.decided, self.answered, measures)


@dataclass(frozen=True)
class Rule:
    thresholds: Array | None  # one a label, for multi-label data
    never_empty: bool  # every training row had a label, so every answer has one
    usual_familiarity: Array  # its quantiles on the validation rows; empty without any

    @classmethod
    def fit(
        cls, probabilities: Array, familiarity: Array, targets: Array, multilabel: bool, never_empty: bool
    ) -> "Rule":
        thresholds = None
        if multilabel:
            thresholds = np.array([_best_threshold(*pair) for pair in zip(probabilities.T, targets.T, strict=True)])
        return cls(thresholds, never_empty, np.quantile(familiarity, QUANTILES) if len(familiarity) else np.zeros(0))

    def decide(
        self, probabilities: Array, familiarity: Array, trust: Array, min_score: float = 0, reject_rate: float = 0
    ) -> Answers:
        ignorance = 1 / probabilities.shape[1] if self.thresholds is None else 0
        probabilities = trust[:, None] * probabilities + (1 - trust[:, None]) * ignorance
        probabilities = probabilities.round(6)  # as written, so that --min-score agrees with what is seen
        confidence = probabilities.max(1) * (trust > 0)
        answered = (trust > 0) & (confidence >= min_score)
        if reject_rate:
            answered &= familiarity >= np.interp(reject_rate, QUANTILES, self.usual_familiarity)
        best = probabilities.argmax(1)
        if self.thresholds is None:
            return Answers(probabilities, np.where(answered, best, NO_LABEL).astype(np.int32), answered, confidence)
        decided = probabilities >= np.maximum(self.thresholds, min_score)
        if self.never_empty:
            decided[np.arange(len(best)), best] |= ~decided.any(1)
        return Answers(probabilities, decided & answered[:, None], answered, confidence)

    def arrays(self) -> dict[str, Array]:
        arrays = {"never_empty": np.array(self.never_empty), "familiarity": self.usual_familiarity}
        return arrays if self.thresholds is None else arrays | {"thresholds": self.thresholds}

    @classmethod
    def load(cls, arrays: Arrays, labels: int, multilabel: bool, validated: bool) -> "Rule":
        return cls(
            arrays.floats("thresholds", labels, dtype=np.float64) if multilabel else None,
            bool(arrays.read("never_empty", "b")),
            arrays.floats("familiarity", len(QUANTILES) * validated, dtype=np.float64),
        )


def _best_threshold(probabilities: Array, truth: Array) -> float:
    """The threshold for the best F1. For calibrated probabilities that is half of the best F1
    (Lipton et al., 2014), which is far steadier than the cut at which it was reached."""
    if truth.sum() < FEWEST_POSITIVES:
        return 0.5
    hits = np.cumsum(truth[np.argsort(-probabilities, kind="stable")])
    return float((hits / (np.arange(1, len(hits) + 1) + hits[-1])).max())
