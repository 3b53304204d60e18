"""The rule that picks a winner among runs, and finds those that cannot be told apart from it.

It reads nothing but the runs' lines, so `sweep` and `report` always agree.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeAlias, TypeVar

from nepcli.evaluation.binomial import critical_value

Line: TypeAlias = Mapping[str, Any]
Key = TypeVar("Key")


@dataclass(frozen=True)
class Entry:
    """One run's result on the metric that ranks the runs."""

    merit: float  # higher is better
    rows: float
    is_default: bool
    sample: str | None  # names the validation rows
    blocks: list[float]  # see `block_influences`
    error: float | None  # a standard error, for lines that cannot be paired

    @classmethod
    def of(cls, line: Line, metric: str) -> "Entry":
        figures, paired = line.get("validation") or line, line.get("paired") or {}
        value, rows = float(figures[metric]), float(figures.get("n") or 0)
        error = None
        if metric == "accuracy" and rows:
            # This is Agresti and Caffo's adjustment, since no sample proves a rate of 1.
            rate = (value * rows + 1) / (rows + 2)
            error = math.sqrt(rate * (1 - rate) / (rows + 2))
        elif ends := (figures.get("interval") or {}).get(metric):
            error = max(abs(float(end) - value) for end in ends) / critical_value()
        return cls(
            merit=-value if metric == "log_loss" else value,
            rows=rows,
            is_default=line.get("default") is True,
            sample=paired.get("rows"),
            blocks=[float(block) for block in paired.get(metric) or ()],
            error=error,
        )

    def beats(self, other: "Entry", comparisons: int = 1) -> bool | None:
        """Whether this run is significantly better, given the number of tries. None if no test is possible."""
        lead, bar = self.merit - other.merit, critical_value(comparisons)
        if self.sample and self.rows and self.sample == other.sample and 0 < len(self.blocks) == len(other.blocks):
            gaps = [ours - theirs for ours, theirs in zip(self.blocks, other.blocks, strict=True)]
            step = max(1 / self.rows, *map(abs, gaps))  # A lead that comes from one block alone is not significant.
            return lead - step > bar * math.hypot(*gaps)
        if self.error is None or other.error is None:
            return None
        return lead > bar * math.hypot(self.error, other.error)


@dataclass(frozen=True)
class Ranking(Generic[Key]):
    order: list[Key]  # by the metric alone, best first
    winner: Key | None
    tied: list[Key]  # with the winner
    untested: list[Key]  # those of the tied whose lines say too little for a test


def contenders(entries: Mapping[Key, Entry]) -> list[Key]:
    """The runs that can still win, whatever is added: the best so far (the first, in a tie), and then the default."""
    groups = (list(entries), [key for key, entry in entries.items() if entry.is_default])
    return [max(group, key=lambda key: entries[key].merit) for group in groups if group]


def rank(entries: Mapping[Key, Entry]) -> Ranking[Key]:
    if not entries:
        return Ranking([], None, [], [])
    order, finalists = sorted(entries, key=lambda key: -entries[key].merit), contenders(entries)
    # Among many equally good runs, one always beats the default by luck. So the winner must be significantly better.
    leader, default = finalists[0], finalists[-1]
    winner = leader if entries[leader].beats(entries[default]) else default
    verdicts = {key: entries[winner].beats(entries[key], len(order) - 1) for key in order if key != winner}
    tied = [key for key, beaten in verdicts.items() if not beaten]
    return Ranking(order, winner, tied, [key for key in tied if verdicts[key] is None])
