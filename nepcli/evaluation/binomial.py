"""Intervals and a test for counts of right answers. Importing SciPy's would take longer than all of `eval`."""

import math
from statistics import NormalDist
from typing import TypeAlias

Interval: TypeAlias = tuple[float, float]
TAIL = 0.025  # the chance that the truth lies beyond one end of a 95% interval


def critical_value(comparisons: int = 1) -> float:
    """The z-value for a two-sided test at the 5% level, with the Bonferroni correction for several comparisons."""
    return NormalDist().inv_cdf(1 - TAIL / comparisons)


def _at_least(hits: int, trials: int, rate: float) -> float:
    """The binomial probability of at least this many hits. The count must be no lower than the expected one."""
    ways = math.lgamma(trials + 1) - math.lgamma(hits + 1) - math.lgamma(trials - hits + 1)
    total = term = math.exp(ways + hits * math.log(rate) + (trials - hits) * math.log1p(-rate))
    while term > 1e-12 * total:
        term *= (trials - hits) / (hits + 1) * rate / (1 - rate)
        total, hits = total + term, hits + 1
    return total


def _lowest_rate(hits: int, trials: int) -> float:
    if not hits:
        return 0.0
    low, high = 0.0, hits / trials
    for _ in range(36):
        middle = (low + high) / 2
        low, high = (middle, high) if _at_least(hits, trials, middle) < TAIL else (low, middle)
    return low


def rate_interval(hits: int, trials: int) -> Interval:
    """Clopper and Pearson's interval, which holds the true rate at least 95% of the time at any size."""
    return _lowest_rate(hits, trials), 1 - _lowest_rate(trials - hits, trials)


def sign_test(wins: int, losses: int) -> float:
    """The two-sided p-value of McNemar's exact test."""
    return 1.0 if wins == losses else min(1.0, 2 * _at_least(max(wins, losses), wins + losses, 0.5))


def gap_interval(wins: int, losses: int, rows: int) -> Interval:
    """The 95% interval of (wins - losses) / rows. It excludes 0 exactly when `sign_test` is below 0.05.

    The gap is the share of rows where two models differ, times the lead on those rows. Each factor has an exact
    interval, and their errors are combined as if they were independent.
    """
    differing = wins + losses
    share, (fewest, most) = differing / rows, rate_interval(differing, rows)

    def lower_end(ours: int, theirs: int) -> float:
        gap, lead = (ours - theirs) / rows, 2 * _lowest_rate(ours, differing) - 1
        return max(-1.0, gap - math.hypot(gap - share * lead, lead * (share - (fewest if lead > 0 else most))))

    return lower_end(wins, losses), -lower_end(losses, wins)
