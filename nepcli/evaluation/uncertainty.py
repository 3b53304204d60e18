"""95% confidence intervals for a metric, and for the difference between two models."""

import logging
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nepcli.arrays import Array
from nepcli.evaluation.binomial import TAIL, Interval, critical_value, gap_interval, rate_interval, sign_test
from nepcli.evaluation.metrics import Counts, headline
from nepcli.evaluation.predictions import Predictions

log = logging.getLogger(__name__)

# A kind of row that a sample lacks can still have this expected count, as in the rule of three.
UNSEEN_ROWS = -math.log(TAIL)
# Where many labels have few rows, others have none, and nothing tells how those would move a macro average.
FEW_ROWS, MAX_RARE_SHARE = 3, 0.25
BLOCKS = 100


def _f1_influence(predictions: Predictions) -> Array:
    """For each row, how much macro-F1 would fall without it."""
    counts, size = Counts.of(predictions), len(predictions)
    f1, truth, decided = counts.f_score(), predictions.truth, predictions.decided
    is_last = counts.tp + counts.fp + counts.fn == 1  # such a label leaves the average with its row
    if predictions.multilabel:
        cells = [np.nonzero(kind) for kind in (truth & decided, decided & ~truth, truth & ~decided)]
    else:
        right = truth == decided
        kinds = ((right, truth), (~right & (decided >= 0), decided), (~right, truth))
        cells = [(np.flatnonzero(kind), labels[kind]) for kind, labels in kinds]
    total, labels_left = np.full(size, f1.sum()), np.full(size, float(counts.occurs.sum()))
    for name, (rows, labels) in zip(("tp", "fp", "fn"), cells, strict=True):
        without = replace(counts, **{name: getattr(counts, name) - 1}).f_score()
        total += np.bincount(rows, (without - f1)[labels], size)
        labels_left -= np.bincount(rows, is_last[labels], size)
    influence: Array = counts.macro(f1) - total / labels_left.clip(1)
    return influence


@dataclass(frozen=True)
class _Estimate:
    """A macro-F1, or the difference of two."""

    value: float
    influence: Array
    # The jackknife sees no spread in a label that is always right or always wrong. These are how far
    # the value would move with a few rows of a kind that the sample happens to lack.
    fall: float
    rise: float

    @classmethod
    def of(cls, predictions: Predictions) -> "_Estimate":
        counts = Counts.of(predictions)
        f1, labels = counts.f_score(), max(1, counts.occurs.sum())
        falls = (f1 - replace(counts, fn=counts.fn + UNSEEN_ROWS).f_score())[counts.occurs]
        rises = (replace(counts, tp=counts.tp + UNSEEN_ROWS).f_score() - f1)[counts.occurs]
        fall, rise = np.sort(falls)[-2:].sum(), rises.max(initial=0)  # a wrong answer counts against two labels
        return cls(counts.macro(f1), _f1_influence(predictions), float(fall / labels), float(rise / labels))

    def minus(self, other: "_Estimate") -> "_Estimate":
        fall, rise = max(self.fall, other.rise), max(self.rise, other.fall)
        return _Estimate(self.value - other.value, self.influence - other.influence, fall, rise)

    def interval(self, least: float) -> Interval:
        """The jackknife interval, widened to hold both the value and the bias-corrected value."""
        rows = len(self.influence)
        spread = critical_value() * math.sqrt(rows * self.influence.var()) + 0.5 / rows  # counts move by whole rows
        unbiased = self.value + float(self.influence.sum())
        low = min(self.value, unbiased) - math.hypot(spread, self.fall)
        high = max(self.value, unbiased) + math.hypot(spread, self.rise)
        return max(least, low), min(1.0, high)


def _too_few_rows(*models: Predictions) -> str | None:
    """Why macro-F1 can have no interval, if it cannot."""
    counts = [Counts.of(model) for model in models]
    rows = (counts[0].tp + counts[0].fn)[np.any([each.occurs for each in counts], 0)]
    rare = int((rows < FEW_ROWS).sum())
    if rare > max(1, MAX_RARE_SHARE * len(rows)):
        return f"{rare:,} of the {len(rows):,} labels have fewer than {FEW_ROWS} rows"
    # With one label a row, the first wrong answer would bring a second label, and halve the average.
    return "the rows have too few different labels" if len(rows) < (1 if models[0].multilabel else 2) else None


def _f1_interval(ours: Predictions, theirs: Predictions | None = None) -> Interval | None:
    if reason := _too_few_rows(ours, *([theirs] if theirs else [])):
        what = "the difference in macro-F1" if theirs else "macro-F1"
        log.info(f"{what} has no interval, because {reason}. Score more rows to get one")
        return None
    estimate = _Estimate.of(ours)
    return estimate.minus(_Estimate.of(theirs)).interval(-1.0) if theirs else estimate.interval(0.0)


def intervals(predictions: Predictions) -> dict[str, Interval | None]:
    accuracy = rate_interval(int(predictions.correct.sum()), len(predictions))
    return {"accuracy": accuracy, "macro_f1": _f1_interval(predictions)}


def compare(ours: Predictions, theirs: Predictions) -> dict[str, Any]:
    """Two models on the same rows: the gaps with their intervals, and McNemar's exact test of accuracy."""
    our_figures, their_figures = headline(ours), headline(theirs)
    wins, losses = int((ours.correct & ~theirs.correct).sum()), int((theirs.correct & ~ours.correct).sum())
    ends = {"accuracy": gap_interval(wins, losses, len(ours)), "macro_f1": _f1_interval(ours, theirs)}
    gaps = {
        name: {"other": other, "difference": our_figures[name] - other, "interval": ends[name]}
        for name, other in their_figures.items()
    }
    return gaps | {"wins": wins, "losses": losses, "p_value": sign_test(wins, losses)}


def block_influences(predictions: Predictions) -> dict[str, list[float]]:
    """How far each random block of rows moves each metric that can rank runs.

    This is all that a paired test of two runs needs, and its size does not grow with the rows.
    """
    size = len(predictions)
    blocks = np.random.default_rng(0).permutation(size) % BLOCKS
    influences = {"accuracy": predictions.correct / size, "macro_f1": _f1_influence(predictions)}
    if "loss" in predictions.measures:
        influences["log_loss"] = predictions.measures["loss"].astype(float) / size
    return {
        name: [float(f"{value:.4g}") for value in np.bincount(blocks, rows - rows.mean())]
        for name, rows in influences.items()
    }
