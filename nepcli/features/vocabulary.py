"""Terms, and how to count them in documents.

Every term but a bigram is a piece of one word. Pieces are cut once for each distinct word, and
documents get theirs by a sparse product: (documents x words) @ (words x terms).
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from nepcli.arrays import (
    UNKNOWN,
    Array,
    Sparse,
    Strings,
    blocks,
    joined_map,
    lengths_of,
    offsets_of,
    owners,
    positions,
    run_sums,
    string_parts,
    strings,
    strings_from_parts,
    to_list,
    to_numpy,
)
from nepcli.features.indexes import NumberIndex, StringIndex
from nepcli.parallel import thread_map
from nepcli.streams.archives import Arrays, compact, expect, string_arrays
from nepcli.text.tokens import BLOCK_TOKENS, Tokens

# The groups of pieces that each kind of feature brings. Bigrams follow them in the matrix.
GROUPS = {"word": ("word",), "prefix": ("prefix3", "prefix5"), "char": ("char",)}
LONGEST_GRAM = 5
GRAM_REACH = 40  # N-grams cover only this many characters of a word, so that a very long word stays cheap.
SIZEABLE_GRAM = 4  # Character n-grams that are shorter than this turn up in any gibberish.
WORDS_FOR_THREADS = 2_000  # Fewer words than this are looked up in less time than it takes to start threads.


def _cut_pieces(words: Strings, group: str) -> tuple[Array, Strings]:
    """Every piece of every word, with the number of the word that it came from."""
    numbers = np.arange(len(words), dtype=np.int32)
    if group == "word":
        return numbers, words
    if group.startswith("prefix"):
        return numbers, pc.utf8_slice_codeunits(words, 0, int(group[-1]))
    return _character_grams(words)


def _character_grams(words: Strings) -> tuple[Array, Strings]:
    """The n-grams of each word with a space on either side, and the number of the word that each came from."""
    space, nothing = strings([" ", ""])
    padded = pc.binary_join_element_wise(space, pc.utf8_slice_codeunits(words, 0, GRAM_REACH), space, nothing)
    offsets = offsets_of(to_numpy(pc.utf8_length(padded)))

    # The words are laid end to end. Row n - 1 of `grams` holds the n characters from each character onwards.
    data = np.append(string_parts(padded)[0], np.zeros(LONGEST_GRAM, np.uint8))
    starts = np.flatnonzero(data & 0xC0 != 0x80)  # In UTF-8, the other bytes continue a character.
    characters = strings_from_parts(data, starts)
    count = int(offsets[-1])
    grams = [characters[:count]]
    for extra in range(1, LONGEST_GRAM):
        grams.append(pc.binary_join_element_wise(grams[-1], characters[extra : extra + count], nothing))

    # Keep those that end within their own word. Sort them by where they start in it, and then by size.
    places, extras = positions(offsets).astype(np.uint8), np.arange(LONGEST_GRAM, dtype=np.uint8)[:, None]
    lengths, sources = lengths_of(offsets).astype(np.uint8), owners(offsets)
    fits = places + extras < lengths.take(sources)
    keys = np.where(fits, places * LONGEST_GRAM + extras, np.uint8(255))  # Those that do not fit sort last.
    kept = keys.ravel().argsort(kind="stable")[: np.count_nonzero(fits)]
    return sources.take(kept, mode="wrap"), pc.take(pa.concat_arrays(grams), kept, boundscheck=False)


def _sort_order(terms: Strings) -> Array:
    is_sorted = not pc.greater(terms[:-1], terms[1:]).true_count
    return np.arange(len(terms)) if is_sorted else to_numpy(pc.sort_indices(terms))


def _bigram_keys(tokens: Tokens, numbers: Array, base: int) -> Array:
    """For each token, a number for the bigram that it starts. It is UNKNOWN at a document's end or an unknown word."""
    found = numbers.take(tokens.ids)
    keys = found.astype(np.int64)
    keys[:-1] *= base
    keys[:-1] += found[1:]
    keys[:-1][np.minimum(found[:-1], found[1:]) == UNKNOWN] = UNKNOWN
    keys[tokens.offsets[1:][tokens.lengths > 0] - 1] = UNKNOWN
    return keys


def _frequent_pairs(tokens: Tokens, window: int | None, least: int) -> Array:
    numbers = np.arange(len(tokens.words), dtype=np.int32)
    found = thread_map(lambda block: _bigram_keys(block.head(window), numbers, len(numbers)), tokens.blocks())
    keys = np.concatenate([[UNKNOWN], *found])
    keys.sort()
    # The keys are sorted, so a key is frequent if it is still the same `least - 1` places after its first place.
    firsts = keys[1 : max(1, len(keys) - least + 1)]
    frequent: Array = firsts[(firsts != keys[: len(firsts)]) & (firsts == keys[least:])]
    return frequent


@dataclass(frozen=True)
class Vocabulary:
    pieces: dict[str, Strings]
    pair_words: Strings
    pairs: Array  # first * len(pair_words) + second
    pair_window: int | None  # bigrams come from this many opening tokens, or from all

    @classmethod
    def gather(cls, tokens: Tokens, kinds: tuple[str, ...], window: int | None, least: int) -> "Vocabulary":
        """Collect all pieces, and the bigrams that occur at least `least` times. Rarer ones are too many to keep."""
        groups = [group for kind in GROUPS if kind in kinds for group in GROUPS[kind]]
        words = tokens.words
        pieces = thread_map(lambda group: words if group == "word" else _cut_pieces(words, group)[1].unique(), groups)
        pairs = _frequent_pairs(tokens, window, least) if "bigram" in kinds else np.zeros(0, np.int64)
        return cls(dict(zip(groups, pieces, strict=True)), words, pairs, window)

    def __len__(self) -> int:
        return sum(self.sizes.values())

    @cached_property
    def sizes(self) -> dict[str, int]:
        return {group: len(terms) for group, terms in self.pieces.items()} | {"bigram": len(self.pairs)}

    @cached_property
    def _spans(self) -> dict[str, slice]:
        edges = pairwise(accumulate(self.sizes.values(), initial=0))
        return {group: slice(start, stop) for group, (start, stop) in zip(self.sizes, edges, strict=True)}

    def span(self, group: str) -> slice:
        """A group's columns in the matrix."""
        return self._spans.get(group, slice(0, 0))

    @cached_property
    def _indexes(self) -> dict[str, StringIndex]:
        return {name: StringIndex(table) for name, table in (self.pieces | {"pair_words": self.pair_words}).items()}

    @cached_property
    def _pair_index(self) -> NumberIndex:
        return NumberIndex(self.pairs)

    @cached_property
    def _is_sizeable(self) -> Array:
        """Which terms are large enough to show that a word is known. Only short character n-grams are not."""
        sizeable = np.ones(len(self), bool)
        if "char" in self.pieces:
            grams = self.pieces["char"]
            is_whole_word = to_numpy(pc.and_(pc.starts_with(grams, " "), pc.ends_with(grams, " ")))
            sizes = to_numpy(pc.utf8_length(grams))
            sizeable[self.span("char")] = (sizes >= SIZEABLE_GRAM) | (is_whole_word & (sizes > 1))
        return sizeable

    def knows(self, words: Strings, terms_of_words: Sparse, ignored: Array) -> Array:
        """Which words the vocabulary knows, whole or by a sizeable piece. The `ignored` terms do not count."""
        is_evidence = self._is_sizeable.copy()
        is_evidence[ignored] = False
        known: Array = run_sums(is_evidence[terms_of_words.indices], terms_of_words.indptr, np.int32) > 0
        if "word" not in self.pieces:
            known |= self._indexes["pair_words"].find(words) != UNKNOWN
        return known

    def keep(self, wanted: Array) -> tuple["Vocabulary", Array]:
        """A vocabulary of the wanted terms, and the old index of each one.

        Each group is sorted, because words in the order in which they were first seen would reveal the first texts.
        """
        pieces, places = {}, []
        for group, terms in self.pieces.items():
            kept = np.flatnonzero(wanted[self.span(group)])
            kept = kept[_sort_order(terms.take(kept))]
            pieces[group] = terms.take(kept)
            places.append(kept + self.span(group).start)
        kept = np.flatnonzero(wanted[self.span("bigram")])
        first, second = np.divmod(self.pairs[kept], max(1, len(self.pair_words)))
        numbers = np.zeros(len(self.pair_words), np.int64)
        numbers[first] = numbers[second] = 1
        used = np.flatnonzero(numbers)
        used = used[_sort_order(self.pair_words.take(used))]
        numbers[used] = np.arange(len(used))
        pairs = numbers[first] * len(used) + numbers[second]
        order = np.argsort(pairs)
        places.append(kept[order] + self.span("bigram").start)
        return Vocabulary(pieces, self.pair_words.take(used), pairs[order], self.pair_window), np.concatenate(places)

    def names(self) -> Iterator[str]:
        for group, terms in self.pieces.items():
            for term in to_list(terms):
                yield term if group == "word" else f"{group}:{term.replace(' ', '␣')}"
        words = to_list(self.pair_words)
        for key in self.pairs.tolist():
            yield f"{words[key // len(words)]} {words[key % len(words)]}"

    def terms_of_words(self, words: Strings) -> Sparse:
        """Words by terms: how often each word holds each piece."""

        width = max(1, len(self))

        def look_up(group: str) -> Array:
            """For each piece that is found, its cell in the matrix: row * width + column."""
            sources, pieces = _cut_pieces(words, group)
            found = self._indexes[group].find(pieces)
            cells: Array = sources.astype(np.int64) * width + found + self.span(group).start
            known: Array = cells[found != UNKNOWN]
            return known

        by_group = thread_map(look_up, self.pieces) if len(words) > WORDS_FOR_THREADS else map(look_up, self.pieces)
        cells, counts = np.unique(np.concatenate([np.zeros(0, np.int64), *by_group]), return_counts=True)
        offsets = cells.searchsorted(np.arange(len(words) + 1) * width).astype(np.int32)
        columns = (cells % width).astype(np.int32)
        return sp.csr_array((counts.astype(np.float32), columns, offsets), (len(words), len(self)))

    def pairs_at(self, tokens: Tokens) -> Tokens:
        """Each document's opening, with every token replaced by the bigram that it starts, or UNKNOWN."""
        window = self.pair_window if len(self.pairs) else 0
        offsets = tokens.offsets if window is None else offsets_of(np.minimum(tokens.lengths, window))
        numbers, index = self._indexes["pair_words"].find(tokens.words), self._pair_index

        def look_up(block: Tokens) -> Array:
            return index.find(_bigram_keys(block.head(window), numbers, len(self.pair_words)))

        return Tokens(tokens.words[:0], joined_map(look_up, tokens.blocks()), offsets)

    def count(self, tokens: Tokens, terms_of_words: Sparse) -> Iterator[Sparse]:
        """Documents by terms, in blocks of rows."""
        # A unit is a word or a bigram. The counts are (documents x units) @ (units x terms).
        pairs = self.pairs_at(tokens)
        bigrams, bigram_ids = _in_use(pairs.ids, len(self.pairs))
        pairs = replace(pairs, ids=bigram_ids)
        terms_of_units = _with_unit_rows(terms_of_words, bigrams + self.span("bigram").start)

        def count_block(rows: slice) -> Sparse:
            starts = pairs.take(rows)
            units = _occurrences(tokens.take(rows), starts.keep(starts.ids != UNKNOWN), terms_of_units.shape[0])
            return units @ terms_of_units

        return thread_map(count_block, blocks(tokens.offsets, 2 * BLOCK_TOKENS))

    def arrays(self) -> dict[str, Array]:
        arrays = {"pairs": compact(self.pairs), **string_arrays("pair_words", self.pair_words)}
        for group, terms in self.pieces.items():
            arrays |= string_arrays(group, terms)
        return arrays

    @classmethod
    def load(cls, arrays: Arrays, kinds: tuple[str, ...], window: int | None) -> "Vocabulary":
        expect(window is None or (type(window) is int and 0 < window < 2**31), "its bigram window is malformed")
        pieces = {group: arrays.strings(group) for kind in GROUPS if kind in kinds for group in GROUPS[kind]}
        words = arrays.strings("pair_words")
        return cls(pieces, words, arrays.indices("pairs", len(words) ** 2, None).astype(np.int64), window)


def _in_use(ids: Array, count: int) -> tuple[Array, Array]:
    """A list that has every number in `ids`, and the ids as places in that list. UNKNOWN stays as it is.

    The numbers are below `count`. Leaving out the unused ones is worth the time only when most are unused.
    """
    if len(ids) * 16 > count:
        return np.arange(count, dtype=np.int32), ids
    used = np.sort(ids[ids != UNKNOWN])
    return used, np.where(ids == UNKNOWN, ids, used.searchsorted(ids))


def _with_unit_rows(matrix: Sparse, columns: Array) -> Sparse:
    """The matrix with one more row for each of these columns, which holds a 1 in that column."""
    data = np.concatenate([matrix.data, np.ones(len(columns), np.float32)])
    ends = np.arange(1, len(columns) + 1, dtype=matrix.indptr.dtype) + matrix.indptr[-1]
    parts = (data, np.concatenate([matrix.indices, columns]), np.concatenate([matrix.indptr, ends]))
    return sp.csr_array(parts, (matrix.shape[0] + len(columns), matrix.shape[1]))


def _occurrences(words: Tokens, bigrams: Tokens, width: int) -> Sparse:
    """Documents by units, with one entry for each word and then each bigram. The product adds up the repeats."""
    lengths = np.empty((len(words), 2), np.int64)
    lengths[:, 0], lengths[:, 1] = words.lengths, bigrams.lengths
    is_word = (np.arange(lengths.size) % 2 == 0).repeat(lengths.ravel())
    units = np.empty(len(is_word), np.int32)
    units[is_word], units[~is_word] = words.ids, bigrams.ids + len(words.words)
    offsets = (words.offsets + bigrams.offsets).astype(np.int32)
    return sp.csr_array((np.ones(len(units), np.float32), units, offsets), (len(words), width))
