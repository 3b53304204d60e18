"""From probabilities to an answer: one label, several, or none."""

from dataclasses import dataclass, replace

import numpy as np

from nepcli.arrays import Array
from nepcli.evaluation.predictions import Predictions, score_errors
from nepcli.features.labels import NO_LABEL, Label
from nepcli.streams.archives import Arrays

QUANTILES = np.linspace(0, 1, 201)
MACRO_WEIGHTS = {"none": 0.0, "soft": 0.25, "balanced": 1000.0}  # of macro-F1, where micro-F1 weighs 1
MOST_ANSWERS = 2  # times as often as a label occurs
ROUNDS = 8


@dataclass(frozen=True)
class Answers:
    probabilities: Array
    decided: Array  # a label's number a row, or a row of booleans
    answered: Array
    best: Array  # the label that is answered first, or that would be
    confidence: Array  # its probability

    def against(self, labels: list[Label], targets: Array) -> Predictions:
        multilabel = self.decided.ndim == 2
        measures = {"confidence": self.confidence, **score_errors(self.probabilities, targets, multilabel)}
        measures = {name: values.astype(np.float32) for name, values in measures.items()}
        truth = targets if multilabel else targets.argmax(1).astype(np.int32)
        return Predictions(labels, truth, self.decided, self.answered, measures)


@dataclass(frozen=True)
class Rule:
    """Answering a label gains `weight * (probability - threshold)`. A row gets the label that gains most or,
    in multi-label data, every label that gains."""

    multilabel: bool
    weights: Array | None  # without them, the likeliest label comes first
    thresholds: Array
    never_empty: bool  # every training row had a label, so every answer has one
    usual_familiarity: Array  # its quantiles on the validation rows; empty without any

    @classmethod
    def fit(cls, probabilities: Array, familiarity: Array, training: Array, multilabel: bool, balance: str) -> "Rule":
        """From validation rows' probabilities, and the training rows' labels. `balance` is a --class-weight."""
        shares = np.maximum(training.sum(0), 1) / len(training)
        quantiles = np.quantile(familiarity, QUANTILES) if len(familiarity) else np.zeros(0)
        plain = cls(multilabel, None, np.full(len(shares), 0.5 * multilabel), bool(training.any(1).all()), quantiles)
        if balance == "balanced" and not multilabel:  # every label's recall counts the same
            return replace(plain, weights=1 / shares)
        if not len(probabilities) or (balance == "none" and not multilabel):
            return plain
        return _capped(_for_f1(plain, probabilities, shares, MACRO_WEIGHTS[balance]), probabilities, shares)

    def choose(self, probabilities: Array, min_score: float = 0) -> Array:
        """Rows by labels, true for each answer."""
        if self.multilabel:
            chosen: Array = probabilities >= np.maximum(self.thresholds, min_score)
            if self.never_empty:
                empty = np.flatnonzero(~chosen.any(1))
                chosen[empty, probabilities[empty].argmax(1)] = True
            return chosen
        gains = probabilities if self.weights is None else self.weights * (probabilities - self.thresholds)
        chosen = np.zeros(gains.shape, bool)
        chosen[np.arange(len(gains)), gains.argmax(1)] = True
        return chosen

    def decide(
        self, probabilities: Array, familiarity: Array, trust: Array, min_score: float = 0, reject_rate: float = 0
    ) -> Answers:
        ignorance = 0 if self.multilabel else 1 / probabilities.shape[1]
        shown = trust[:, None] * probabilities + (1 - trust[:, None]) * ignorance
        shown = shown.round(6)  # as written, so that --min-score agrees with what is seen
        # Probabilities that have sunk to chance would make the rarest label the best buy.
        chosen = self.choose(shown if self.multilabel or self.weights is None else probabilities, min_score)
        best = (shown if self.weights is None else shown + chosen).argmax(1)
        confidence = shown[np.arange(len(best)), best] * (trust > 0)
        answered = (trust > 0) & (confidence >= min_score)
        if reject_rate:
            answered &= familiarity >= np.interp(reject_rate, QUANTILES, self.usual_familiarity)
        decided = chosen & answered[:, None] if self.multilabel else np.where(answered, best, NO_LABEL).astype(np.int32)
        return Answers(shown, decided, answered, best, confidence)

    def arrays(self) -> dict[str, Array]:
        arrays = {"never_empty": np.array(self.never_empty), "familiarity": self.usual_familiarity}
        return arrays | {"thresholds": self.thresholds} | ({} if self.weights is None else {"weights": self.weights})

    @classmethod
    def load(cls, arrays: Arrays, labels: int, multilabel: bool, validated: bool) -> "Rule":
        weights = arrays.floats("weights", labels, dtype=np.float64) if "weights" in arrays else None
        needs_thresholds = multilabel or weights is not None
        return cls(
            multilabel,
            weights,
            arrays.floats("thresholds", labels, dtype=np.float64) if needs_thresholds else np.zeros(labels),
            bool(arrays.read("never_empty", "b")),
            arrays.floats("familiarity", len(QUANTILES) * validated, dtype=np.float64),
        )


def _for_f1(rule: Rule, probabilities: Array, shares: Array, macro_weight: float) -> Rule:
    """The rule with the highest expected sum of micro-F1 (for one label a row, accuracy) and weighted macro-F1.

    One more answer of probability p changes an F1 by (2p - F1) / (rows that have the label + rows that are given
    it); see Lipton et al., 2014. Those counts depend on the rule, so the two are found in turns. They are expected
    counts, from the probabilities, since a rare label has too few validation rows to count its hits.
    """
    rows, labels = probabilities.shape
    hits, answers, expected = np.zeros(labels), np.zeros(labels), probabilities.sum(0)
    for done in range(ROUNDS):
        chosen = rule.choose(probabilities)
        # Means over the rounds settle where the last round alone would swing to and fro.
        hits += (probabilities.sum(0, where=chosen) - hits) / (done + 1)
        answers += (chosen.sum(0) - answers) / (done + 1)
        f1 = (2 * hits + 0.5) / (answers + expected + 1)  # with one imagined row, for labels that are never answered
        micro_f1 = 2 * hits.sum() / max((answers + expected).sum(), 1)
        sizes = shares + answers / rows
        own, pooled = macro_weight / (labels * sizes), 1 / sizes.sum()
        rule = replace(rule, weights=own + pooled, thresholds=(own * f1 + pooled * micro_f1) / (own + pooled) / 2)
    return rule


def _capped(rule: Rule, probabilities: Array, shares: Array) -> Rule:
    """F1 is highest when a label that cannot be learnt is answered everywhere. No reader wants that."""
    chosen, thresholds = rule.choose(probabilities), rule.thresholds.copy()
    most = np.ceil(MOST_ANSWERS * shares * len(probabilities)).astype(int)
    for label in np.flatnonzero(chosen.sum(0) > most):
        first_too_many = np.sort(probabilities[chosen[:, label], label])[-most[label] - 1]
        thresholds[label] = max(thresholds[label], first_too_many + 1e-6)
    return replace(rule, thresholds=thresholds)
