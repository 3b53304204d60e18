"""Labels: which ones are the same, how each is spelled, and which rows carry them."""

import logging
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, lru_cache
from itertools import compress
from typing import Any, TypeAlias

import numpy as np

from nepcli.arrays import Array
from nepcli.errors import BadRecord, NepError, shorten
from nepcli.features.similar_names import similar_pairs
from nepcli.streams import limits
from nepcli.text import markup
from nepcli.text.spelling import one_spelling

log = logging.getLogger(__name__)

Label: TypeAlias = str | int | float | bool
NO_LABEL = -1
LONGEST_LABEL = 1_000
_WHOLE = re.compile(r"-?(0|[1-9][0-9]*)\.0")  # how pandas writes whole numbers in a column with gaps
_PLAIN = re.compile("[ -%'-~]*")
_INVISIBLE = re.compile("[\0\xad\u200b-\u200f\u2060\ufeff]")


def label_text(label: Label | Decimal) -> str:
    """A label as it is shown, and as a key in JSON."""
    return str(label).lower() if isinstance(label, bool) else str(label)


@lru_cache(maxsize=1 << 14, typed=True)
def label_key(label: Label | Decimal) -> str:
    """Two labels are the same if they have the same key. A blank key means that there is no label.

    The key is the `value_key` of the label, after its spelling is normalised as cleaning would do it.
    """
    if not isinstance(label, str) or len(label) > LONGEST_LABEL or (label.isascii() and _PLAIN.fullmatch(label)):
        return value_key(label)
    return value_key(one_spelling(label if "<" in label else markup.repair(label)))  # a tag can be a label


@lru_cache(maxsize=1 << 14, typed=True)
def value_key(label: Label | Decimal) -> str:
    """A key that ignores spacing, case, invisible characters, Unicode form and JSON type.

    So 1, 1.0, "1" and "1.0" have the same key, but "01" has another. Saved columns and `split --stable` depend on these
    keys, so they must never change.
    """
    if isinstance(label, float | Decimal):
        number = float(label)
        if not math.isfinite(number):
            raise BadRecord("the label is too large a number.")
        label = int(number) if number.is_integer() else number
    text = label_text(label)
    if len(text) > LONGEST_LABEL:
        raise BadRecord(f"the label is longer than {LONGEST_LABEL:,} characters. Is it the text?")
    key = " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text).casefold()).split())
    return key.removesuffix(".0") if _WHOLE.fullmatch(key) else key


def label_keys(value: Any, field: str = "label") -> list[str]:
    """The keys in a field, which holds one label, a list of them or none. Anything else is a bad record."""
    try:
        if type(value) is str:  # the usual case, once for every record
            return [key] if (key := label_key(value)) else []
        items = value if type(value) is list else (value,)
        return [key for item in items if item is not None and (key := label_key(item))]
    except TypeError:  # unhashable, so a list or an object
        raise BadRecord(f'"{field}" must be a string, a number, a boolean or a list of those.') from None


class LabelTable:
    """Gives each new label a number. At the end, each label is named by its most common spelling."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._spellings: list[Counter[tuple[type, Any]]] = []

    def add(self, value: Any, votes: int = 1) -> int | list[int]:
        """The number of a label, or NO_LABEL for a blank one. A list of labels gives a list of numbers.

        The value must have passed `label_keys`. `votes` is how many times to count this spelling.
        """
        if type(value) is list:
            return [number for item in value if (number := self._add_one(item, votes)) != NO_LABEL]
        return self._add_one(value, votes)

    def add_all(self, values: list[Any]) -> list[int | list[int]]:
        if not all(type(value) is str for value in values):
            return [self.add(value) for value in values]
        numbers = {value: self.add(value, votes) for value, votes in Counter(values).items()}  # the usual case
        return [numbers[value] for value in values]

    def _add_one(self, value: Any, votes: int) -> int:
        if value is None or not (key := label_key(value)):
            return NO_LABEL
        number = self._numbers.setdefault(key, len(self._numbers))
        if number == len(self._spellings):
            if number == limits.LABELS:
                raise NepError(
                    f"there are more than {limits.LABELS:,} different labels, which is the limit; the last is "
                    f"{shorten(value)}. Is the label an id? Choose the field with: nep import --label"
                )
            self._spellings.append(Counter())
        self._spellings[number][type(value), value] += votes
        return number

    def finish(self) -> tuple[list[Label], Array]:
        """The sorted labels, and an array that maps each number to its index among them. NO_LABEL maps to itself."""
        names: list[Label] = []
        merges = []
        for spellings in self._spellings:
            ranked = [value for (_, value), _ in spellings.most_common()]
            names.append(float(ranked[0]) if isinstance(ranked[0], Decimal) else ranked[0])
            if len(ranked) > 1:
                merges.append(" = ".join(shorten(v) if isinstance(v, str) else label_text(v) for v in ranked[:5]))
        if merges:
            log.info(f"merged spellings of a label into the first: {_first_few(merges)}")
        order = sorted(range(len(names)), key=lambda number: _sort_key(names[number]))
        return [names[number] for number in order], np.append(np.argsort(order), NO_LABEL).astype(np.int32)


def _first_few(items: list[str]) -> str:
    return "; ".join(items[:5]) + (f"; and {len(items) - 5:,} more" if len(items) > 5 else "")


def _sort_key(label: Label) -> tuple[float, str]:
    key = label_key(label)
    return (float(key) if re.fullmatch(r"-?[0-9]{1,15}(\.[0-9]+)?", key) else math.inf), key


def indicator(numbers: list[int | list[int]], places: Array) -> Array:
    """Rows by labels, true where a row has the label. The arguments come from a LabelTable."""
    check_size(len(numbers), len(places) - 1, "rows", "Use fewer of either.")
    matrix = np.zeros((len(numbers), len(places)), bool)  # NO_LABEL is -1, so it goes to an extra last column.
    lists = [row if isinstance(row, list) else [row] for row in numbers]
    rows = np.repeat(np.arange(len(lists)), [len(row) for row in lists])
    matrix[rows, places[[number for row in lists for number in row]]] = True
    return np.ascontiguousarray(matrix[:, :-1])


def check_size(count: int, labels: int, what: str, remedy: str) -> None:
    if count * labels > limits.WEIGHTS:
        raise NepError(f"{count:,} {what} by {labels:,} labels is past the limit of {limits.WEIGHTS:,}. {remedy}")


@dataclass(frozen=True)
class Labels:
    """The labels of a corpus. `y` holds each row's index into `names`, or for multi-label data a row of booleans."""

    names: list[Label]
    y: Array
    labelled: Array
    listed: bool = False  # the labels came in lists of one, so the answers go in lists too

    @classmethod
    def from_values(cls, values: Iterable[Any]) -> "Labels":
        table = LabelTable()
        numbers = table.add_all(list(values))
        names, places = table.finish()
        lists = [row for row in numbers if isinstance(row, list)]
        if names and (uneven := sum(len(set(row)) != 1 for row in lists)):
            log.info(f"the data is multi-label: {uneven:,} of {len(numbers):,} rows have several labels, or none")
            labels = cls(names, indicator(numbers, places), np.array([row != NO_LABEL for row in numbers], bool))
        else:
            y = places[[row if isinstance(row, int) else max(row, default=NO_LABEL) for row in numbers]]
            labels = cls(names, y, y != NO_LABEL, listed=bool(lists))
        labels._note_similar_names()
        return labels

    @classmethod
    def from_matrix(cls, names: list[Label], matrix: Array, labelled: Array) -> "Labels":
        if not len(names) or (matrix[labelled].sum(1) != 1).any():
            return cls(names, matrix, labelled)
        return cls(names, np.where(labelled, matrix.argmax(1), NO_LABEL).astype(np.int32), labelled, listed=True)

    def _note_similar_names(self) -> None:
        if not self.names:
            return
        counts = self.counts.tolist()
        pairs = [
            " and ".join(f"{shorten(self.names[label])} ({counts[label]:,})" for label in pair)
            for pair in similar_pairs(list(map(label_key, self.names)), counts)
        ]
        if pairs:
            log.info(f"these labels look alike, but are kept apart (rows in brackets): {_first_few(pairs)}")

    @property
    def multilabel(self) -> bool:
        return self.y.ndim == 2

    @cached_property
    def counts(self) -> Array:
        counts: Array = self.y.sum(0) if self.multilabel else np.bincount(self.y[self.labelled], None, len(self.names))
        return counts

    @property
    def matrix(self) -> Array:
        check_size(len(self.y), len(self.names), "rows", "Use fewer of either.")
        return self.y if self.multilabel else self.y[:, None] == np.arange(len(self.names))

    @property
    def strata(self) -> Array:
        """One label for each row, for stratified splits. A row with several labels gets its rarest one."""
        if not self.multilabel:
            return self.y
        rarest_first = np.argsort(self.counts, kind="stable")
        return np.where(self.y.any(1), rarest_first[self.y[:, rarest_first].argmax(1)], NO_LABEL)

    def take(self, rows: Array) -> "Labels":
        """The labels of these rows. A label that none of them has is dropped, and the others are renumbered."""
        part = Labels(self.names, self.y[rows], self.labelled[rows])
        used = part.counts > 0
        y = part.y[:, used] if self.multilabel else np.append(np.cumsum(used) - 1, NO_LABEL)[part.y]
        return Labels(list(compress(self.names, used)), y, part.labelled, self.listed)

    def values(self) -> list[Any]:
        """Each row's label as a record would hold it."""
        if self.multilabel:
            rows = zip(self.y, self.labelled, strict=True)
            return [[self.names[k] for k in np.flatnonzero(row)] if known else None for row, known in rows]
        names = [*self.names, None]
        return [[names[k]] if self.listed and k != NO_LABEL else names[k] for k in self.y.tolist()]


def checked_names(names: Any) -> list[Label]:
    """Check the label names that were read from a file, and return them."""
    if not (type(names) is list and len(names) <= limits.LABELS and all(isinstance(n, Label) for n in names)):
        raise ValueError("its labels are malformed")
    # Labels that differ in either key are distinct: older files told labels apart by `value_key` alone.
    if len({(value_key(name), label_key(name)) for name in names if value_key(name)}) != len(names):
        raise ValueError("its labels repeat")
    return names
