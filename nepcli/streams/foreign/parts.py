"""What every reader hands over: rows of named fields, and notes on what it met."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from nepcli.errors import BadRecord, shorten
from nepcli.streams.records import Record

log = logging.getLogger(__name__)

# An error is yielded and not raised, since raising would end the reader, and --skip-bad must be able to go on.
Row: TypeAlias = tuple[int, Record | BadRecord]
SHOWN = 5


@dataclass(frozen=True)
class Part:
    """The rows of one file or sheet, each with its number. A whole file as one row has the number 0."""

    name: str
    rows: Iterable[Row]
    columns: Sequence[str] | None = None  # None if each row has its own
    unit: str = "line"

    def place(self, number: int) -> str:
        return f"{self.name}, {self.unit} {number}" if number else self.name


class Notes:
    """Merges repeated notes, so that a thousand files or rows do not print a thousand notes."""

    def __init__(self) -> None:
        self._said: set[str] = set()
        self._counts: Counter[str] = Counter()
        self._places: dict[str, list[str]] = {}

    def once(self, place: str, what: str) -> None:
        if what not in self._said:
            self._said.add(what)
            log.info(f"{place}: {what}")

    def count(self, what: str, place: str) -> None:
        self._counts[what] += 1
        if self._counts[what] <= SHOWN:
            self._places.setdefault(what, []).append(place)

    def report(self) -> None:
        for what, count in self._counts.items():
            log.info(f"{what} ({count:,}): {'; '.join(self._places[what])}{'; …' * (count > SHOWN)}")


def listed(names: Sequence[str], most: int = 30) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(shorten(name, 40) for name in names[:most]) + more


def system_text(name: str) -> str:
    """A file name or an argument as UTF-8 text, whatever the locale."""
    return os.fsencode(name).decode(errors="backslashreplace")
