"""Turns the raw scores of models into calibrated probabilities. It is fitted on validation rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nepcli.arrays import Array, offsets_of, run_sums
from nepcli.streams.archives import Arrays, expect

TINY = 1e-12
PIECES = 3
COUNT_SLACK = 1.5  # A label's expected count may differ from its true count by this many standard errors.
CLEAR_GAIN = 2  # An extra parameter must gain this much log-likelihood. Chance does that once in 20 times.
LINE_PENALTY = np.array([4.0, 1.0])  # These L2 penalties keep a label's slope and offset near the shared ones.
MAX_CELLS = 1_500_000  # The rows are sampled down to about this many scores, which is enough for so few parameters.


def softmax(logits: Array) -> Array:
    powers: Array = np.exp(logits - logits.max(-1, keepdims=True))
    powers /= powers.sum(-1, keepdims=True)
    return powers


def sigmoid(logits: Array) -> Array:
    probabilities: Array = 0.5 + 0.5 * np.tanh(logits / 2)  # this form cannot overflow
    return probabilities


@dataclass(frozen=True)
class Calibration:
    """Maps each member's scores to logits and then to probabilities, and takes a weighted mean of the members.

    For single-label data, the map is an increasing function made of three straight pieces, and all labels share it. An
    SVM's low scores lie close together and its high scores far apart, which temperature scaling alone cannot correct.
    For multi-label data, each label has its own straight line, as in Platt scaling.
    """

    multilabel: bool
    lines: Array  # for each member: slopes and offsets by label, or the pieces' slopes and starts
    shares: Array  # These are the weights of the members, which add up to 1.
    # A mean of several members is underconfident, and this corrects it. Files call it "sharpness".
    inverse_temperature: float = 1.0
    by_label: Array | None = None  # A final power and offset for each label remove the bias against rare labels.

    @classmethod
    def fit(cls, scores: Sequence[Array], targets: Array, multilabel: bool, keeps_order: bool = False) -> "Calibration":
        """`keeps_order` treats all labels alike, so that the model's own first choice stays the likeliest."""
        members = len(scores)
        shares = np.full(members, 1 / members)
        if not len(targets):
            ones = np.ones((members, targets.shape[1] if multilabel else PIECES))
            return cls(multilabel, np.stack([ones, 0 * ones], 1), shares)
        rows = slice(None, None, -(-targets.size // MAX_CELLS))
        sample, truth = [member[rows].astype(np.float64) for member in scores], targets[rows]
        lines = (
            [_fit_platt(member, targets) for member in scores]
            if multilabel
            else [_fit_piecewise_line(s, truth) for s in sample]
        )
        fitted = cls(multilabel, np.array(lines), shares)
        if members > 1:
            each = fitted._member_probabilities(sample)
            shares = _fit_shares(np.where(truth, each, 1 - each).reshape(members, -1) if multilabel else each[:, truth])
            blend = np.tensordot(shares, each, 1)
            fitted = replace(
                fitted,
                shares=shares,
                inverse_temperature=1 if multilabel else _fit_inverse_temperature(np.log(blend + TINY), truth),
            )
        if multilabel or keeps_order:
            return fitted
        return replace(fitted, by_label=_fit_by_label(fitted.probabilities(sample), truth))

    def logits(self, scores: Sequence[Array]) -> Array:
        return np.stack(
            [
                member * slopes + starts if self.multilabel else np.einsum("p,pnk->nk", slopes, _pieces(member, starts))
                for member, (slopes, starts) in zip(scores, self.lines, strict=True)
            ]
        )

    def _member_probabilities(self, scores: Sequence[Array]) -> Array:
        return (sigmoid if self.multilabel else softmax)(self.logits(scores))

    def probabilities(self, scores: Sequence[Array]) -> Array:
        blend: Array = np.einsum("m,mnk->nk", self.shares, self._member_probabilities(scores))
        if self.inverse_temperature != 1:
            blend = softmax(np.log(blend + TINY) * self.inverse_temperature)
        return blend if self.by_label is None else softmax(np.log(blend + TINY) * self.by_label[0] + self.by_label[1])

    def best_logits(self, scores: Sequence[Array]) -> Array:
        """The best label's logit. Unlike a probability, it is low when no label fits at all."""
        best: Array = np.einsum("m,mn->n", self.shares, self.logits(scores).max(2))
        return best

    def arrays(self) -> dict[str, Array]:
        arrays = {"lines": self.lines, "shares": self.shares, "sharpness": np.array(self.inverse_temperature, float)}
        return arrays if self.by_label is None else arrays | {"by_label": self.by_label}

    @classmethod
    def load(cls, arrays: Arrays, members: int, labels: int, multilabel: bool) -> "Calibration":
        lines = arrays.floats("lines", members, 2, labels if multilabel else PIECES, dtype=np.float64)
        shares = arrays.floats("shares", members, dtype=np.float64)
        expect((shares >= 0).all() and abs(shares.sum() - 1) < 1e-6, "its members' shares do not add up")
        by_label = arrays.floats("by_label", 2, labels, dtype=np.float64) if "by_label" in arrays else None
        return cls(multilabel, lines, shares, arrays.floats("sharpness", dtype=np.float64).item(), by_label)


def _pieces(scores: Array, starts: Array) -> Array:
    """How much of each score lies below the middle piece, within it, and above it."""
    _, low, high = starts
    return np.stack([np.minimum(scores, low), scores.clip(low, high), np.maximum(scores, high)], dtype=np.float64)


def _smoothed(targets: Array) -> Array:
    """Label smoothing, by as much as half a row. Without it, a few easy rows would give probabilities of 1."""
    smoothing = 0.5 / (len(targets) + 1)
    softened: Array = targets * (1 - smoothing) + smoothing / targets.shape[1]
    return softened


def _fit_piecewise_line(scores: Array, targets: Array) -> tuple[Array, Array]:
    """Fit the map from scores to logits, and return the slope and the start of each of its three pieces.

    The pieces meet at the median second-best score and at the median best score. Damped Newton steps on the log-loss
    find the slopes. A penalty keeps them near one common slope when there are few rows.
    """
    starts = np.array([0, *np.median(np.sort(scores, 1)[:, -2:], 0)])
    pieces, wanted = _pieces(scores, starts), _smoothed(targets)
    common = _fit_inverse_temperature(scores, targets)
    slopes, penalty = np.full(PIECES, common), 8 / common**2
    for _ in range(12):
        probabilities = softmax(np.einsum("p,pnk->nk", slopes, pieces))
        weighted = pieces * probabilities
        means = np.einsum("pnk->pn", weighted)
        gradient = means.sum(1) - np.einsum("pnk,nk->p", pieces, wanted) + penalty * (slopes - common)
        curvature = np.einsum("pnk,qnk->pq", weighted, pieces) - means @ means.T + penalty * np.eye(PIECES)
        step = np.linalg.solve(curvature, gradient)
        step /= max(1, 2 * np.abs(step).max() / common)
        slopes = (slopes - step).clip(0.1 * common)  # always rising, so that the ranking stands
        if np.abs(step).max() < 0.01 * common:
            break
    return slopes, starts


def _fit_inverse_temperature(scores: Array, targets: Array) -> float:
    """Temperature scaling: find the factor on the scores that gives the lowest log-loss, by bisection."""
    wanted = np.einsum("ij,ij->", _smoothed(targets), scores) / len(scores)
    low, high = np.log(1e-3), np.log(1e3)
    for _ in range(12):
        middle = (low + high) / 2
        expected = np.einsum("ij,ij->", softmax(scores * np.exp(middle)), scores) / len(scores)
        low, high = (middle, high) if expected < wanted else (low, middle)
    return float(np.exp(middle))


def _fit_by_label(probabilities: Array, targets: Array) -> Array:
    """A model's scores for a rare label lie too close together, and often too high or too low. So each label's
    probability gets a power that grows with its rarity, and an offset, where the rows clearly call for them."""
    counts, logs = targets.sum(0), np.log(probabilities + TINY)
    rarity, typical = np.log((counts.max() + 1) / (counts + 1)), np.median(logs, 0)
    slack = COUNT_SLACK * np.sqrt((counts + 1) * (1 - counts / len(targets)))

    def stretched(stretch: float) -> tuple[float, Array]:
        powers = np.exp(stretch * rarity)
        offsets = typical * (1 - powers)
        raised, factors = softmax(logs * powers + offsets) + TINY, np.ones(len(counts))
        for _ in range(50):  # each label's expected count moves only to where chance could explain the rest
            expected = (1 / (raised @ factors)) @ raised
            before, factors = factors, expected.clip(counts - slack, counts + slack) / expected
            if np.allclose(factors, before, 0.002, 0):
                break
        loss = np.log(raised @ factors).sum() - np.log((raised * factors)[targets]).sum()
        return loss + CLEAR_GAIN * (stretch > 0), np.stack([powers, offsets + np.log(factors)])

    return min(map(stretched, (0, 0.07, 0.14, 0.21)), key=lambda tried: tried[0])[1]


def _fit_platt(scores: Array, targets: Array) -> tuple[Array, Array]:
    """Platt scaling: fit a slope and an offset for each label.

    A rare label has too few rows for a fit of its own. So each label is regularised towards a shared line, whose offset
    depends on how common the label is.
    """
    # Most cells are easy negatives, and a sample of them is enough. Every positive counts.
    stride = -(-2 * targets.size // MAX_CELLS)
    is_hard = targets | (scores > np.quantile(scores[::stride], 1 - 0.25 / stride))
    wanted = is_hard.copy()
    wanted[::stride] = True
    labels, rows = np.nonzero(wanted.T)
    values, truth, weights = scores[rows, labels], targets[rows, labels], np.where(is_hard[rows, labels], 1, stride)
    offsets = offsets_of(wanted.sum(0))
    commonness = np.log(targets.sum(0) + 0.5)
    commonness -= commonness.mean()

    def derivatives(lines: Array) -> tuple[Array, Array]:
        """The gradient and the 2 x 2 Hessian of each label's log-loss, with respect to its slope and offset."""
        probabilities = sigmoid(values * lines[labels, 0] + lines[labels, 1])
        error, spread = weights * (probabilities - truth), weights * probabilities * (1 - probabilities)
        parts = (error * values, error, spread * values**2, spread * values, spread)
        sums = np.stack([run_sums(part, offsets) for part in parts], 1)
        return sums[:, :2], sums[:, [[2, 3], [3, 4]]]

    # Three shared numbers make every label's line: a slope, an offset, and what commonness adds to the offset.
    design = np.tile(np.eye(2, 3), (len(commonness), 1, 1))
    design[:, 1, 2] = commonness
    shared = start = np.array([1.0, 0, 0])
    for _ in range(25):
        gradient, curvature = derivatives(design @ shared)
        step = np.linalg.solve(
            np.einsum("kip,kij,kjq->pq", design, curvature, design) + np.eye(3),
            np.einsum("kip,ki->p", design, gradient) + shared - start,
        )
        shared = shared - step / max(1, np.abs(step).max())
        if np.abs(step).max() < 0.05:
            break

    lines = usual = design @ shared
    for _ in range(25):
        gradient, curvature = derivatives(lines)
        step = np.linalg.solve(
            curvature + np.diag(LINE_PENALTY), (gradient + LINE_PENALTY * (lines - usual))[:, :, None]
        )
        lines = lines - step[:, :, 0] / np.maximum(1, np.abs(step).sum(1))
        lines[:, 0] = lines[:, 0].clip(0.01)
        if np.median(np.abs(step)) < 0.002 and np.abs(step[:, 1]).max() < 0.05:
            break
    return lines[:, 0], lines[:, 1]


def _fit_shares(likelihoods: Array) -> Array:
    """The weights of the members that make the true labels most likely, found by expectation-maximisation."""
    shares = np.full(len(likelihoods), 1 / len(likelihoods))
    for _ in range(50):
        responsibilities = shares[:, None] * (likelihoods + TINY)
        # Each member gets two pseudo-counts, so that a small sample cannot give it a weight of 0.
        shares = (responsibilities / responsibilities.sum(0)).sum(1) + 2
        shares /= shares.sum()
    return shares
