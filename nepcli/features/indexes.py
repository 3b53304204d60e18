"""Indexes for the tables that a vocabulary searches again and again. Threads may share them.

Each gives the same results as `arrays.find`, which reads the whole table on every call.
"""

from functools import cached_property
from itertools import repeat

import numpy as np

from nepcli.arrays import UNKNOWN, Array, Strings, find, to_list

GOLDEN_RATIO = 0x9E3779B97F4A7C15  # This is 2**64 divided by the golden ratio, as in Fibonacci hashing.
SCANS_BEFORE_INDEXING = 3
SCAN_SPEEDUP = 16  # Arrow reads about this many entries of a table in the time that Python looks up one string.


class StringIndex:
    """Reading the whole table is quickest for many strings, and a dictionary is quickest for a few.

    The dictionary is slow to build. So it is built only after a few short searches, and a single prediction never
    waits for it.
    """

    def __init__(self, table: Strings) -> None:
        self._table = table
        self._short_searches = 0

    def find(self, values: Strings) -> Array:
        """Each value's place in the table, or UNKNOWN."""
        if len(values) * SCAN_SPEEDUP < len(self._table):
            if self._short_searches >= SCANS_BEFORE_INDEXING:
                return np.fromiter(map(self._places.get, to_list(values), repeat(UNKNOWN)), np.int32, len(values))
            self._short_searches += 1
        return find(values, self._table)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {value: place for place, value in enumerate(to_list(self._table))}


class NumberIndex:
    """A hash table of 64-bit integers. Each slot holds one entry. Those that find their slot taken go to a second,
    smaller index with another hash function, and so on."""

    def __init__(self, table: Array, multiplier: int = GOLDEN_RATIO) -> None:
        self._table, self._multiplier = table, np.uint64(multiplier)
        self._bits = (4 * len(table) + 1).bit_length()  # Most slots stay empty, so collisions are rare.
        self._slots = np.full(1 << self._bits, UNKNOWN, np.int32)
        hashes = self._hash(table)
        self._slots[hashes] = np.arange(len(table), dtype=np.int32)
        left_out = np.flatnonzero(table.take(self._slots.take(hashes)) != table)
        self._overflow = NumberIndex(table[left_out], multiplier * GOLDEN_RATIO % 2**64) if len(left_out) else None
        self._overflow_places = np.append(left_out, UNKNOWN)  # UNKNOWN is -1, so it picks this last entry.

    def _hash(self, values: Array) -> Array:
        """Multiply by a large odd number, and keep the top bits."""
        hashes: Array = values.view(np.uint64) * self._multiplier
        hashes >>= 64 - self._bits
        return hashes.view(np.int64)

    def find(self, values: Array) -> Array:
        """Each value's place in the table, or UNKNOWN."""
        places: Array = self._slots.take(self._hash(values))
        if len(self._table):
            collided = ((self._table.take(places) != values) & (places != UNKNOWN)).nonzero()[0]
            if self._overflow and len(collided):
                places[collided] = self._overflow_places.take(self._overflow.find(values.take(collided)))
            else:
                places[collided] = UNKNOWN
        return places
