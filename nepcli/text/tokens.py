"""Holds many documents as one table of distinct words, and arrays of numbers that point into it.

Words repeat: 4.5 million tokens of news hold only 300,000 distinct words. So the rules work on the table, and the
work that remains for each token is arithmetic.
"""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nepcli.arrays import (
    Array,
    Strings,
    as_lists,
    blocks,
    changed_where,
    distinct_strings,
    joined_map,
    lengths_of,
    offsets_of,
    positions,
    run_sums,
    string_parts,
    strings,
    to_list,
    to_numpy,
    with_bytes,
)
from nepcli.parallel import thread_map
from nepcli.streams import jsonl
from nepcli.text.spelling import LINK

BLOCK_TOKENS = 1 << 17
# `Tokens.scripts` gives these two names to the tokens that have no letters.
PUNCTUATION = ""
NO_SCRIPT = "COMMON"  # numbers and emoji


@dataclass(frozen=True)
class Tokens:
    """Document `i` is `words[ids[offsets[i]:offsets[i + 1]]]`.

    For example, the documents "a b a" and "c b" have the words [a, b, c], the ids [0, 1, 0, 2, 1] and the
    offsets [0, 3, 5].
    """

    words: Strings
    ids: Array
    offsets: Array

    @classmethod
    def from_lists(cls, lists: Any) -> "Tokens":
        """Make tokens from a Python or Arrow list of strings for each document. Words are numbered as they appear."""
        if not isinstance(lists, pa.Array):
            lists = pa.array(lists, pa.large_list(pa.large_string()))
        return cls(*distinct_strings(lists.flatten()), to_numpy(lists.offsets).astype(np.int64))

    @classmethod
    def concatenate(cls, parts: Iterable["Tokens"]) -> "Tokens":
        """All the documents of the parts, in order, with one table of words."""
        parts = list(parts) or [cls.from_lists([])]
        if len(parts) == 1:
            return parts[0]
        words, new_ids = distinct_strings(pa.concat_arrays([part.words for part in parts]))
        renumbering = np.split(new_ids, np.cumsum([len(part.words) for part in parts[:-1]]))
        offsets = offsets_of(np.concatenate([part.lengths for part in parts]))
        ids = np.empty(offsets[-1], np.int32)
        start = 0
        for part, new_id in zip(parts, renumbering, strict=True):
            ids[start : start + len(part.ids)] = new_id.take(part.ids)
            start += len(part.ids)
        return cls(words, ids, offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Array:
        return lengths_of(self.offsets)

    def _with_lists(self, lists: Any) -> "Tokens":
        return Tokens(self.words, to_numpy(lists.flatten()), to_numpy(lists.offsets))

    def take(self, rows: Array | slice) -> "Tokens":
        """Only these documents. The table of words stays the same."""
        if isinstance(rows, slice):
            offsets = self.offsets[rows.start : rows.stop + 1]
            return Tokens(self.words, self.ids[offsets[0] : offsets[-1]], offsets - offsets[0])
        return self._with_lists(as_lists(self.ids, self.offsets).take(rows))

    def blocks(self) -> Iterator["Tokens"]:
        """The documents in blocks that are small enough to fit in the processor's cache."""
        return map(self.take, blocks(self.offsets, BLOCK_TOKENS))

    def keep(self, wanted: Array) -> "Tokens":
        """Only the tokens for which `wanted` is true."""
        places = wanted.nonzero()[0]
        return Tokens(self.words, self.ids.take(places), places.searchsorted(self.offsets))

    def head(self, length: int | None) -> "Tokens":
        """Each document's first tokens. None keeps them all."""
        if length is None or self.lengths.max(initial=0) <= length:
            return self
        kept = np.minimum(self.lengths, length)
        offsets = offsets_of(kept)
        places = np.repeat(self.offsets[:-1] - offsets[:-1], kept)
        places += np.arange(len(places))
        return Tokens(self.words, self.ids.take(places), offsets)

    def rewrite(self, replacements: "Tokens") -> "Tokens":
        """Replace each word by any number of words. Document `w` of `replacements` holds those for word `w`."""

        def rewrite_block(block: Tokens) -> tuple[Array, Array]:
            written = replacements.take(block.ids)
            return written.ids, lengths_of(written.offsets[block.offsets])

        ids, lengths = zip(*thread_map(rewrite_block, self.blocks()), strict=True)
        return Tokens(replacements.words, np.concatenate(ids), offsets_of(np.concatenate(lengths)))

    def trimmed(self) -> "Tokens":
        """The same documents, without the words in the table that none of them uses."""
        used = pa.array(self.ids).dictionary_encode()
        return Tokens(self.words.take(used.dictionary), to_numpy(used.indices), self.offsets)

    def to_texts(self) -> list[str]:
        return [text.decode() for text in self._joined(self.words, " ")]

    def to_json(self, as_text: bool) -> list[jsonl.Encoded]:
        """Each document in JSON, as a list of its words or, with `as_text`, as one string.

        Few words need escaping, so this is several times quicker than passing Python strings to a JSON library.
        """
        special = with_bytes(self.words, lambda data: (data < ord(" ")) | (data == ord('"')) | (data == ord("\\")))
        escaped = changed_where(
            special, self.words, lambda some: strings([jsonl.encode(w)[1:-1] for w in to_list(some)])
        )
        if as_text:
            return [jsonl.Encoded(b'"%b"' % body) for body in self._joined(escaped, " ")]
        lists = zip(self._joined(escaped, '","'), self.lengths.tolist(), strict=True)
        return [jsonl.Encoded(b'["%b"]' % body if length else b"[]") for body, length in lists]

    def _joined(self, spellings: Strings, separator: str) -> Iterator[bytes]:
        for block in self.blocks():
            joined = pc.binary_join(as_lists(spellings.take(block.ids), block.offsets), strings([separator])[0])
            yield from joined.view(pa.large_binary()).to_pylist()

    def total(self, per_word: Array) -> Array:
        """Given a value for each word in the table, add up the values of each document's tokens."""
        return run_sums(per_word[self.ids], self.offsets, np.int64 if per_word.dtype == bool else None)

    def is_among(self, words: Sequence[str]) -> Array:
        """Which words of the table are among these."""
        return to_numpy(pc.is_in(self.words, strings(words)))

    @cached_property
    def scripts(self) -> tuple[list[str], Array]:
        """The names of the scripts in use, such as DEVANAGARI, and the index of each word's script among them."""
        initials = pc.utf8_slice_codeunits(self.words, 0, 1).dictionary_encode()
        names: dict[str, int] = {}
        numbers = [names.setdefault(_script(initial), len(names)) for initial in initials.dictionary.to_pylist()]
        return list(names), np.array(numbers, np.int32)[to_numpy(initials.indices)]

    @property
    def is_word(self) -> Array:
        """Which entries of the table are words, numbers or emoji, and not punctuation."""
        names, numbers = self.scripts
        return np.array([name != PUNCTUATION for name in names], bool)[numbers]

    def hashes(self) -> Array:
        """A 64-bit hash of each document's words, or 0 if it has none. `split --stable` needs it never to change."""
        per_word = self.word_hashes()
        return joined_map(lambda block: _hash_runs(per_word[block.ids], block.offsets), self.blocks())

    def word_hashes(self) -> Array:
        """A 64-bit hash of each entry of the table."""
        starts = range(0, len(self.words) + 1, BLOCK_TOKENS // 16)
        tables = (self.words[start : start + starts.step] for start in starts)
        return joined_map(lambda table: _hash_runs(*string_parts(table)), tables)


@lru_cache(maxsize=4096)
def _script(character: str) -> str:
    category = unicodedata.category(character or " ")
    if category[0] in "LM":
        return unicodedata.name(character, NO_SCRIPT).split()[0]
    is_emoji = category == "So" and character >= "\u2600" and character not in (LINK, "\ufffd")
    return NO_SCRIPT if category[0] == "N" or is_emoji else PUNCTUATION


def _hash_runs(values: Array, offsets: Array) -> Array:
    """Hash each run of values: mix every value with its position, as SplitMix64 does, and add up the results."""
    mixed = positions(offsets).view(np.uint64)
    mixed += 1
    mixed *= 0x9E3779B97F4A7C15
    mixed += values
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> shift
        mixed *= multiplier
    mixed ^= mixed >> 31
    return run_sums(mixed, offsets)
