"""How far to believe a metric: bootstrap intervals, and a paired test of two models."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from nepcli.arrays import Array
from nepcli.evaluation.metrics import headline
from nepcli.evaluation.predictions import Predictions

RESAMPLES = 1_000


def _resampled(models: Sequence[Predictions]) -> dict[str, Array]:
    """Headline metrics, resamples by models, with every model seeing the same resampled rows.

    Rows with the same truth and decisions are interchangeable, so a resample is only a weight for
    each distinct outcome, and costs the same for a million rows as for a thousand. The weights are those
    of the Bayesian bootstrap, under which a rare label never drops out of a macro average.
    """
    parts = [models[0].truth, *(part for model in models for part in (model.decided, model.answered))]
    outcomes = np.hstack([np.ascontiguousarray(part).reshape(len(part), -1).view(np.uint8) for part in parts])
    _, examples, counts = np.unique(outcomes.view(f"V{outcomes.shape[1]}"), return_index=True, return_counts=True)
    distinct = [model.take(examples) for model in models]
    rng = np.random.default_rng(0)
    draws = (rng.gamma(counts) for _ in range(RESAMPLES))
    results = [[headline(model, weights) for model in distinct] for weights in draws]
    return {name: np.array([[figures[name] for figures in row] for row in results]) for name in results[0][0]}


def _interval(values: Array) -> list[float]:
    return [float(end) for end in np.quantile(values, [0.025, 0.975])]


def intervals(predictions: Predictions) -> dict[str, list[float]]:
    return {name: _interval(values[:, 0]) for name, values in _resampled([predictions]).items()}


def compare(ours: Predictions, theirs: Predictions) -> dict[str, Any]:
    """Two models on the same rows: the gaps with their intervals, and McNemar's exact test."""
    our_figures, their_figures = headline(ours), headline(theirs)
    gaps = {
        name: {
            "other": their_figures[name],
            "difference": our_figures[name] - their_figures[name],
            "interval": _interval(values[:, 0] - values[:, 1]),
        }
        for name, values in _resampled([ours, theirs]).items()
    }
    wins, losses = int((ours.correct & ~theirs.correct).sum()), int((theirs.correct & ~ours.correct).sum())
    return gaps | {"wins": wins, "losses": losses, "p_value": _sign_test(wins, losses)}


def _sign_test(wins: int, losses: int) -> float:
    total = wins + losses
    scale = math.lgamma(total + 1) - total * math.log(2)
    tail = (math.exp(scale - math.lgamma(k + 1) - math.lgamma(total - k + 1)) for k in range(min(wins, losses) + 1))
    return min(1.0, 2 * math.fsum(tail))
