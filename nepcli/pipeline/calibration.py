"""From estimators' raw scores to honest probabilities, learnt on validation rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nepcli.arrays import Array
from nepcli.streams.archives import Arrays, expect

TINY = 1e-12
MOST_CELLS = 2_000_000  # a few parameters need no more rows than this many scores


def softmax(logits: Array) -> Array:
    powers: Array = np.exp(logits - logits.max(-1, keepdims=True))
    powers /= powers.sum(-1, keepdims=True)
    return powers


def sigmoid(logits: Array) -> Array:
    probabilities: Array = 0.5 + 0.5 * np.tanh(logits / 2)  # this form cannot overflow
    return probabilities


@dataclass(frozen=True)
class Calibration:
    """Each member's scores are rescaled and made probabilities, and those are blended."""

    multilabel: bool
    slopes: Array  # members by labels
    offsets: Array  # members by labels
    shares: Array  # members
    sharpness: float = 1.0  # a blend is less sure than it should be; this power mends that

    @classmethod
    def fit(cls, scores: Sequence[Array], targets: Array, multilabel: bool) -> "Calibration":
        members, labels = len(scores), targets.shape[1]
        slopes, offsets = np.ones((members, labels)), np.zeros((members, labels))
        shares = np.full(members, 1 / members)
        if not len(targets):
            return cls(multilabel, slopes, offsets, shares)
        rows = slice(None, None, -(-targets.size // MOST_CELLS))
        scores, targets = [member[rows].astype(np.float64) for member in scores], targets[rows]
        for number, member in enumerate(scores):
            if multilabel:
                slopes[number], offsets[number] = _platt(member, targets)
            else:
                slopes[number] = _sharpness(member, targets)
        alone = cls(multilabel, slopes, offsets, shares)
        if members == 1:
            return alone
        each = alone._each(scores)
        shares = _shares(np.where(targets, each, 1 - each).reshape(members, -1) if multilabel else each[:, targets])
        blend = np.tensordot(shares, each, 1)
        return cls(
            multilabel, slopes, offsets, shares, 1.0 if multilabel else _sharpness(np.log(blend + TINY), targets)
        )

    def logits(self, scores: Sequence[Array]) -> Array:
        logits: Array = np.stack(scores) * self.slopes[:, None] + self.offsets[:, None]
        return logits

    def _each(self, scores: Sequence[Array]) -> Array:
        return (sigmoid if self.multilabel else softmax)(self.logits(scores))

    def probabilities(self, scores: Sequence[Array]) -> Array:
        blend: Array = np.einsum("m,mnk->nk", self.shares, self._each(scores))
        return blend if self.sharpness == 1 else softmax(np.log(blend + TINY) * self.sharpness)

    def arrays(self) -> dict[str, Array]:
        numbers = {"slopes": self.slopes, "offsets": self.offsets, "shares": self.shares, "sharpness": self.sharpness}
        return {name: np.asarray(values, np.float64) for name, values in numbers.items()}

    @classmethod
    def load(cls, arrays: Arrays, members: int, labels: int, multilabel: bool) -> "Calibration":
        slopes, offsets = (arrays.floats(name, members, labels, dtype=np.float64) for name in ("slopes", "offsets"))
        shares = arrays.floats("shares", members, dtype=np.float64)
        expect((shares >= 0).all() and abs(shares.sum() - 1) < 1e-6, "its members' shares do not add up")
        return cls(multilabel, slopes, offsets, shares, arrays.floats("sharpness", dtype=np.float64).item())


def _sharpness(scores: Array, targets: Array) -> float:
    """The factor on the scores that gives the least log-loss, by bisection on its convex slope.

    The targets are softened by half a row's worth, or a few easy rows would be met with certainty.
    """
    doubt = 0.5 / (len(targets) + 1)
    wanted = (1 - doubt) * scores[targets].mean() + doubt * scores.mean()
    low, high = np.log(1e-3), np.log(1e3)
    for _ in range(18):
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
