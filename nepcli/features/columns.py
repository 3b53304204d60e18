"""Numeric and categorical fields beside the text."""

import logging
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import numpy as np

from nepcli.arrays import Array
from nepcli.errors import BadRecord, NepError, shorten
from nepcli.features.labels import value_key

log = logging.getLogger(__name__)

MAX_CATEGORIES = 200
# Values are clipped at this many standard deviations, so that an outlier cannot outweigh all other inputs.
FURTHEST = 6.0
_MISSING = frozenset(["", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?"])
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?")  # \d takes Devanagari digits too
_GROUPED = re.compile(r"[-+]?\d[\d ]*(,[\d., ]+|\.\d+\.[\d.]+)")


def cell(value: Any, name: str) -> str:
    """A field's value as text, so that 3 from JSON and "3" from a CSV file are the same."""
    if isinstance(value, list | dict):
        raise BadRecord(f"the column {shorten(name)} must hold a number, a string or a boolean.")
    if value is None:
        return ""
    if isinstance(value, float | Decimal) and not math.isfinite(value):
        raise BadRecord(f"the column {shorten(name)} holds a number that is too large.")
    return value_key(value[:200] if isinstance(value, str) else value)


def _number(text: str) -> float | None:
    """The number in a cell. It is NaN if the value is missing, and None if the value is not a number."""
    if text in _MISSING:
        return math.nan
    return float(text) if _NUMBER.fullmatch(text) and abs(float(text)) < 1e100 else None


@dataclass(frozen=True)
class Column:
    """A fitted column. It is categorical if it has categories, and otherwise numeric."""

    name: str
    categories: list[str] = field(default_factory=list)
    fill: float = 0.0
    mean: float = 0.0
    spread: float = 1.0
    marks_missing: bool = False

    def __post_init__(self) -> None:
        if not self.spread > 0:
            raise ValueError("a column has no spread")

    @property
    def names(self) -> list[str]:
        if self.categories:
            return [f"{self.name}={category}" for category in self.categories]
        return [f"{self.name}=number", *[f"{self.name}=missing"] * self.marks_missing]

    def check(self, text: str) -> None:
        if not self.categories and _number(text) is None:
            raise BadRecord(f"the column {shorten(self.name)} is numeric, but holds {shorten(text)}.")

    def knows(self, cells: Sequence[str]) -> Array:
        known = set(self.categories) - {""}
        return np.array([text in known if self.categories else text not in _MISSING for text in cells], bool)

    def encode(self, cells: Sequence[str]) -> Array:
        if self.categories:  # One-hot encoding. A category that training never saw gets all zeros.
            places = {category: place for place, category in enumerate(self.categories)}
            found = np.array([places.get(text, -1) for text in cells], np.int32)
            return np.equal(found[:, None], np.arange(len(places))).astype(np.float32)
        numbers = np.array([_number(text) for text in cells], np.float64)
        missing = np.isnan(numbers)
        standard = ((np.where(missing, self.fill, numbers) - self.mean) / self.spread).clip(-FURTHEST, FURTHEST)
        return np.stack([standard, missing][: 1 + self.marks_missing], 1).astype(np.float32)


def fit_columns(table: Mapping[str, Sequence[str]]) -> list[Column]:
    """Learn each column's encoding, and drop those that add nothing."""
    columns = []
    seen: dict[bytes, str] = {}
    for name, cells in table.items():
        column = _fit(name, cells)
        if column is None:
            log.info(f"dropped the column {shorten(name)}: {_why_useless(cells)}")
        elif (twin := seen.setdefault(column.encode(cells).round(5).tobytes(), name)) != name:
            log.info(f"dropped the column {shorten(name)}: it repeats {shorten(twin)}")
        else:
            columns.append(column)
    return columns


def check_columns(table: Mapping[str, Sequence[str]]) -> None:
    for name, cells in table.items():
        _fit(name, cells)


def _why_useless(cells: Sequence[str]) -> str:
    if len(set(cells)) > 2:
        return f"its values, such as {shorten(cells[0])}, are not plain numbers, and none repeats"
    return "it is constant"


def _fit(name: str, cells: Sequence[str]) -> Column | None:
    counts = Counter(cells)
    if len(counts) < 2:
        return None
    present = [text for text in counts if text not in _MISSING]
    words = [text for text in present if _number(text) is None]
    if not words and len(present) > 1:
        numbers = np.array([_number(text) for text in cells], np.float64)
        missing = np.isnan(numbers)
        numbers[missing] = fill = float(np.median(numbers[~missing]))
        if numbers.std() > 0:
            return Column(name, [], fill, float(numbers.mean()), float(numbers.std()), bool(missing.any()))
        return None
    strays = [text for text in words if not _GROUPED.fullmatch(text)]
    if words and len(present) > 10 and len(strays) <= 0.1 * len(present):
        # Read as categories, a column of numbers would quietly lose its meaning.
        raise NepError(
            f"the column {shorten(name)} is mostly numbers, but row {cells.index(words[0]) + 1} holds "
            f"{shorten(words[0])}. Write numbers like 1234.5, and leave a missing one empty."
        )
    categories = [text for text, count in counts.most_common(MAX_CATEGORIES) if count > 1]
    return Column(name, categories) if categories else None
