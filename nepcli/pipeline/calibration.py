"""From estimators' raw scores to honest probabilities, learnt on validation rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nepcli.arrays import Array
from nepcli.streams.archives import Arrays, expect

TINY = 1e-12
PIECES = 3
MOST_CELLS = 1_500_000  # a few parameters need no more rows than this many scores


def softmax(logits: Array) -> Array:
    powers: Array = np.exp(logits - logits.max(-1, keepdims=True))
    powers /= powers.sum(-1, keepdims=True)
    return powers


def sigmoid(logits: Array) -> Array:
    probabilities: Array = 0.5 + 0.5 * np.tanh(logits / 2)  # this form cannot overflow
    return probabilities


@dataclass(frozen=True)
class Calibration:
    """Each member's scores are bent into logits and made probabilities, and those are blended.

    With one label a row, the bend is a rising line in three pieces, the same for all labels: an SVM
    crowds its losers together and spreads its winners, which no single temperature can undo. With
    several labels a row, each label has a straight line of its own.
    """

    multilabel: bool
    lines: Array  # for each member: slopes and offsets by label, or the pieces' slopes and starts
    shares: Array  # members
    sharpness: float = 1.0  # a blend is less sure than it should be; this power mends that

    @classmethod
    def fit(cls, scores: Sequence[Array], targets: Array, multilabel: bool) -> "Calibration":
        members = len(scores)
        shares = np.full(members, 1 / members)
        if not len(targets):
            ones = np.ones((members, targets.shape[1] if multilabel else PIECES))
            return cls(multilabel, np.stack([ones, 0 * ones], 1), shares)
        rows = slice(None, None, -(-targets.size // MOST_CELLS))
        scores, targets = [member[rows].astype(np.float64) for member in scores], targets[rows]
        lines = np.array([(_platt if multilabel else _bend)(member, targets) for member in scores])
        alone = cls(multilabel, lines, shares)
        if members == 1:
            return alone
        each = alone._each(scores)
        shares = _shares(np.where(targets, each, 1 - each).reshape(members, -1) if multilabel else each[:, targets])
        blend = np.tensordot(shares, each, 1)
        return cls(multilabel, lines, shares, 1.0 if multilabel else _sharpness(np.log(blend + TINY), targets))

    def logits(self, scores: Sequence[Array]) -> Array:
        return np.stack(
            [
                member * slopes + starts if self.multilabel else np.einsum("p,pnk->nk", slopes, _pieces(member, starts))
                for member, (slopes, starts) in zip(scores, self.lines, strict=True)
            ]
        )

    def _each(self, scores: Sequence[Array]) -> Array:
        return (sigmoid if self.multilabel else softmax)(self.logits(scores))

    def probabilities(self, scores: Sequence[Array]) -> Array:
        blend: Array = np.einsum("m,mnk->nk", self.shares, self._each(scores))
        return blend if self.sharpness == 1 else softmax(np.log(blend + TINY) * self.sharpness)

    def arrays(self) -> dict[str, Array]:
        return {"lines": self.lines, "shares": self.shares, "sharpness": np.array(self.sharpness)}

    @classmethod
    def load(cls, arrays: Arrays, members: int, labels: int, multilabel: bool) -> "Calibration":
        lines = arrays.floats("lines", members, 2, labels if multilabel else PIECES, dtype=np.float64)
        shares = arrays.floats("shares", members, dtype=np.float64)
        expect((shares >= 0).all() and abs(shares.sum() - 1) < 1e-6, "its members' shares do not add up")
        return cls(multilabel, lines, shares, arrays.floats("sharpness", dtype=np.float64).item())


def _pieces(scores: Array, starts: Array) -> Array:
    """How much of each score lies below the middle piece, within it, and above it."""
    _, low, high = starts
    return np.stack([np.minimum(scores, low), scores.clip(low, high), np.maximum(scores, high)], dtype=np.float64)


def _softened(targets: Array) -> Array:
    """Softened by half a row's worth, or a few easy rows would be met with certainty."""
    doubt = 0.5 / (len(targets) + 1)
    softened: Array = targets * (1 - doubt) + doubt / targets.shape[1]
    return softened


def _bend(scores: Array, targets: Array) -> tuple[Array, Array]:
    """The pieces meet at a typical runner-up's score and a typical winner's. Their slopes come from
    damped Newton steps on the log-loss, drawn towards one common slope when rows are few."""
    starts = np.array([0, *np.median(np.sort(scores, 1)[:, -2:], 0)])
    pieces, wanted = _pieces(scores, starts), _softened(targets)
    common = _sharpness(scores, targets)
    slopes, pull = np.full(PIECES, common), 8 / common**2
    for _ in range(12):
        probabilities = softmax(np.einsum("p,pnk->nk", slopes, pieces))
        weighted = pieces * probabilities
        means = np.einsum("pnk->pn", weighted)
        gradient = means.sum(1) - np.einsum("pnk,nk->p", pieces, wanted) + pull * (slopes - common)
        curvature = np.einsum("pnk,qnk->pq", weighted, pieces) - means @ means.T + pull * np.eye(PIECES)
        step = np.linalg.solve(curvature, gradient)
        step /= max(1, 2 * np.abs(step).max() / common)
        slopes = (slopes - step).clip(0.1 * common)  # always rising, so that the ranking stands
        if np.abs(step).max() < 0.01 * common:
            break
    return slopes, starts


def _sharpness(scores: Array, targets: Array) -> float:
    """The factor on the scores that gives the least log-loss, by bisection on its convex slope."""
    wanted = np.einsum("ij,ij->", _softened(targets), scores) / len(scores)
    low, high = np.log(1e-3), np.log(1e3)
    for _ in range(12):
        middle = (low + high) / 2
        expected = np.einsum("ij,ij->", softmax(scores * np.exp(middle)), scores) / len(scores)
        low, high = (middle, high) if expected < wanted else (low, middle)
    return float(np.exp(middle))


def _platt(scores: Array, targets: Array) -> tuple[Array, Array]:
    """A slope and an offset for each label, by damped Newton steps, drawn towards 1 and 0."""
    slope, offset = np.ones(scores.shape[1]), np.zeros(scores.shape[1])
    for _ in range(25):
        probabilities = sigmoid(scores * slope + offset)
        error, spread = probabilities - targets, probabilities * (1 - probabilities)
        by_slope, by_offset = (error * scores).sum(0) + slope - 1, error.sum(0) + 0.1 * offset
        a, b, c = (spread * scores**2).sum(0) + 1, (spread * scores).sum(0), spread.sum(0) + 0.1
        step = np.array([c * by_slope - b * by_offset, a * by_offset - b * by_slope]) / (a * c - b * b)
        step /= np.maximum(1, np.abs(step[0]) * np.abs(scores).mean(0) + np.abs(step[1]))
        slope, offset = (slope - step[0]).clip(0.01), offset - step[1]
        if np.abs(step).max() < 1e-3:
            break
    return slope, offset


def _shares(likelihoods: Array) -> Array:
    """The mixture of members under which the truth is likeliest, by expectation-maximisation."""
    shares = np.full(len(likelihoods), 1 / len(likelihoods))
    for _ in range(50):
        credit = shares[:, None] * (likelihoods + TINY)
        shares = (credit / credit.sum(0)).sum(1) + 2  # two imagined rows each keep a small sample from ruling one out
        shares /= shares.sum()
    return shares
