"""From probabilities to an answer: one label, several, or none."""

from dataclasses import dataclass, replace

import numpy as np

from nepcli.arrays import Array
from nepcli.evaluation.predictions import Predictions, score_errors
from nepcli.features.labels import NO_LABEL, Label
from nepcli.streams.archives import Arrays

QUANTILES = np.linspace(0, 1, 201)
# For each --class-weight, this is the weight of macro-F1 when micro-F1 has a weight of 1.
MACRO_WEIGHTS = {"none": 0.0, "soft": 0.25, "balanced": 1000.0}
MAX_ANSWERS = 2  # A label may be predicted at most this many times as often as it occurs.
ROUNDS = 8


@dataclass(frozen=True)
class Answers:
    """A classifier's answers for some rows."""

    probabilities: Array
    decided: Array  # For each row, this is the index of a label, or a row of booleans for multi-label data.
    answered: Array
    best: Array  # This is each row's first label, even if the row gets no answer.
    confidence: Array  # This is the probability of that label.

    def against(self, labels: list[Label], targets: Array) -> Predictions:
        multilabel = self.decided.ndim == 2
        measures = {"confidence": self.confidence, **score_errors(self.probabilities, targets, multilabel)}
        measures = {name: values.astype(np.float32) for name, values in measures.items()}
        truth = targets if multilabel else targets.argmax(1).astype(np.int32)
        return Predictions(labels, truth, self.decided, self.answered, measures)


@dataclass(frozen=True)
class DecisionRule:
    """Chooses labels by their gain, which is `weight * (probability - threshold)`.

    A row gets the label with the highest gain. In multi-label data, it gets every label that reaches its threshold.
    """

    multilabel: bool
    weights: Array | None  # without them, the likeliest label comes first
    thresholds: Array
    never_empty: bool  # every training row had a label, so every answer has one
    # These are the quantiles of the best label's logit on the validation rows, if there were any.
    best_logit_quantiles: Array

    @classmethod
    def fit(
        cls, probabilities: Array, best_logits: Array, training: Array, multilabel: bool, balance: str
    ) -> "DecisionRule":
        """Fit on the probabilities of the validation rows, and the training labels. `balance` is a --class-weight."""
        shares = np.maximum(training.sum(0), 1) / len(training)
        quantiles = np.quantile(best_logits, QUANTILES) if len(best_logits) else np.zeros(0)
        plain = cls(multilabel, None, np.full(len(shares), 0.5 * multilabel), bool(training.any(1).all()), quantiles)
        if balance == "balanced" and not multilabel:  # every label's recall counts the same
            return replace(plain, weights=1 / shares)
        if not len(probabilities) or (balance == "none" and not multilabel):
            return plain
        return _capped(_for_f1(plain, probabilities, shares, MACRO_WEIGHTS[balance]), probabilities, shares)

    def choose(self, probabilities: Array, min_score: float = 0) -> Array:
        """A matrix of rows by labels, which is true for each chosen label."""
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
        self, probabilities: Array, best_logits: Array, known_share: Array, min_score: float = 0, reject_rate: float = 0
    ) -> Answers:
        """Choose the answers. The less of a row the model knows, the closer to chance its probabilities are moved."""
        chance = 0 if self.multilabel else 1 / probabilities.shape[1]
        shown = known_share[:, None] * probabilities + (1 - known_share[:, None]) * chance
        shown = shown.round(6)  # as written, so that --min-score agrees with what is seen
        # Weights would favour the rarest label when the probabilities are near chance, so they use the original ones.
        chosen = self.choose(shown if self.multilabel or self.weights is None else probabilities, min_score)
        ranked = np.where(known_share[:, None] > 0, shown, probabilities)  # An unknown row still has a best guess.
        best = (ranked if self.weights is None else ranked + chosen).argmax(1)
        confidence = shown[np.arange(len(best)), best] * (known_share > 0)
        answered = (known_share > 0) & (confidence >= min_score)
        if reject_rate:
            answered &= best_logits >= np.interp(reject_rate, QUANTILES, self.best_logit_quantiles)
        decided = chosen & answered[:, None] if self.multilabel else np.where(answered, best, NO_LABEL).astype(np.int32)
        return Answers(shown, decided, answered, best, confidence)

    def arrays(self) -> dict[str, Array]:
        arrays = {"never_empty": np.array(self.never_empty), "familiarity": self.best_logit_quantiles}
        return arrays | {"thresholds": self.thresholds} | ({} if self.weights is None else {"weights": self.weights})

    @classmethod
    def load(cls, arrays: Arrays, labels: int, multilabel: bool, validated: bool) -> "DecisionRule":
        weights = arrays.floats("weights", labels, dtype=np.float64) if "weights" in arrays else None
        needs_thresholds = multilabel or weights is not None
        return cls(
            multilabel,
            weights,
            arrays.floats("thresholds", labels, dtype=np.float64) if needs_thresholds else np.zeros(labels),
            bool(arrays.read("never_empty", "b")),
            arrays.floats("familiarity", len(QUANTILES) * validated, dtype=np.float64),
        )


def _for_f1(rule: DecisionRule, probabilities: Array, shares: Array, macro_weight: float) -> DecisionRule:
    """The rule with the highest expected sum of micro-F1 (for one label a row, accuracy) and weighted macro-F1.

    One more answer of probability p changes an F1 by (2p - F1) / (rows that have the label + rows that are given
    it); see Lipton et al., 2014. Those counts depend on the rule, so the two are found in turns. They are expected
    counts, from the probabilities, since a rare label has too few validation rows to count its hits.
    """
    rows, labels = probabilities.shape
    hits, answers, expected = np.zeros(labels), np.zeros(labels), probabilities.sum(0)
    for done in range(ROUNDS):
        chosen = rule.choose(probabilities)
        # These are running means, because the counts of single rounds would oscillate.
        hits += (probabilities.sum(0, where=chosen) - hits) / (done + 1)
        answers += (chosen.sum(0) - answers) / (done + 1)
        # One pseudo-count keeps this defined for a label that is never predicted.
        f1 = (2 * hits + 0.5) / (answers + expected + 1)
        micro_f1 = 2 * hits.sum() / max((answers + expected).sum(), 1)
        sizes = shares + answers / rows
        own, pooled = macro_weight / (labels * sizes), 1 / sizes.sum()
        rule = replace(rule, weights=own + pooled, thresholds=(own * f1 + pooled * micro_f1) / (own + pooled) / 2)
    return rule


def _capped(rule: DecisionRule, probabilities: Array, shares: Array) -> DecisionRule:
    """Raise the threshold of any label that is predicted far more often than it occurs.

    For a label that cannot be learnt, F1 is highest when it is predicted for every row, which helps no user.
    """
    chosen, thresholds = rule.choose(probabilities), rule.thresholds.copy()
    most = np.ceil(MAX_ANSWERS * shares * len(probabilities)).astype(int)
    for label in np.flatnonzero(chosen.sum(0) > most):
        first_too_many = np.sort(probabilities[chosen[:, label], label])[-most[label] - 1]
        thresholds[label] = max(thresholds[label], first_too_many + 1e-6)
    return replace(rule, thresholds=thresholds)
