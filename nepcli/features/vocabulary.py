"""Terms, and how to count them in documents.

Every term but a bigram is a piece of one word. Pieces are cut once for each distinct word, and
documents get theirs by a sparse product: (documents x words) @ (words x terms).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from nepcli.arrays import UNKNOWN, Array, Sparse, Strings, blocks, find, joined_map, offsets_of, strings, to_numpy
from nepcli.parallel import thread_map
from nepcli.streams.archives import Arrays, compact, expect, string_arrays
from nepcli.text.tokens import BLOCK_TOKENS, Tokens

# The groups of pieces that each kind of feature brings. Bigrams follow them in the matrix.
GROUPS = {"word": ("word",), "prefix": ("prefix3", "prefix5"), "char": ("char",)}
GRAM_SIZES = range(1, 6)
GRAM_REACH = 40  # characters of a word that n-grams cover, so that a freak word stays cheap


def _cut(words: Strings, group: str) -> tuple[Array, Strings]:
    """Every piece of every word, with the number of the word that it came from."""
    numbers = np.arange(len(words), dtype=np.int32)
    if group == "word":
        return numbers, words
    if group.startswith("prefix"):
        return numbers, pc.utf8_slice_codeunits(words, 0, int(group[-1]))
    space, nothing = strings([" ", ""])
    rest = pc.binary_join_element_wise(space, pc.utf8_slice_codeunits(words, 0, GRAM_REACH), space, nothing)
    lengths = to_numpy(pc.utf8_length(rest))
    sources, pieces = [numbers[:0]], [words[:0]]
    while len(rest):
        for size in GRAM_SIZES:
            sources.append(numbers[lengths >= size])
            pieces.append(pc.utf8_slice_codeunits(rest.filter(lengths >= size), 0, size))
        more = lengths > 1
        rest, numbers, lengths = pc.utf8_slice_codeunits(rest.filter(more), 1), numbers[more], lengths[more] - 1
    return np.concatenate(sources), pa.concat_arrays(pieces)


def _sorting(terms: Strings) -> Array:
    is_sorted = not pc.greater(terms[:-1], terms[1:]).true_count
    return np.arange(len(terms)) if is_sorted else to_numpy(pc.sort_indices(terms))


def _neighbours(tokens: Tokens, numbers: Array, base: int) -> Array:
    """For each token, one key for it and the next, or UNKNOWN where there is no such pair."""
    found = numbers[tokens.ids]
    keys = found.astype(np.int64)
    keys[:-1] *= base
    keys[:-1] += found[1:]
    keys[:-1][np.minimum(found[:-1], found[1:]) == UNKNOWN] = UNKNOWN
    keys[tokens.offsets[1:][tokens.lengths > 0] - 1] = UNKNOWN
    return keys


def _frequent_pairs(tokens: Tokens, window: int | None, least: int) -> Array:
    numbers = np.arange(len(tokens.words), dtype=np.int32)
    found = thread_map(lambda block: _neighbours(block.head(window), numbers, len(numbers)), tokens.blocks())
    keys = np.concatenate([[UNKNOWN], *found])
    keys.sort()
    starts = np.flatnonzero(keys[1:] != keys[:-1]) + 1
    frequent: Array = keys[starts[np.diff(starts, append=len(keys)) >= least]]
    return frequent


@dataclass(frozen=True)
class Vocabulary:
    pieces: dict[str, Strings]
    pair_words: Strings
    pairs: Array  # first * len(pair_words) + second
    pair_window: int | None  # bigrams come from this many opening tokens, or from all

    @classmethod
    def gather(cls, tokens: Tokens, kinds: tuple[str, ...], window: int | None, least: int) -> "Vocabulary":
        """All pieces, and the bigrams seen `least` times. Rarer ones are legion, and could not be kept."""
        groups = [group for kind in GROUPS if kind in kinds for group in GROUPS[kind]]
        words = tokens.words
        pieces = thread_map(lambda group: words if group == "word" else _cut(words, group)[1].unique(), groups)
        pairs = _frequent_pairs(tokens, window, least) if "bigram" in kinds else np.zeros(0, np.int64)
        return cls(dict(zip(groups, pieces, strict=True)), words, pairs, window)

    def __len__(self) -> int:
        return sum(self.sizes.values())

    @cached_property
    def sizes(self) -> dict[str, int]:
        return {group: len(terms) for group, terms in self.pieces.items()} | {"bigram": len(self.pairs)}

    def span(self, group: str) -> slice:
        """A group's columns in the matrix."""
        starts = dict(zip(self.sizes, offsets_of(list(self.sizes.values())).tolist(), strict=False))
        return slice(starts.get(group, 0), starts.get(group, 0) + self.sizes.get(group, 0))

    def keep(self, wanted: Array) -> tuple["Vocabulary", Array]:
        """The wanted terms, and where each one stood before. Each group is sorted, since words in the order in
        which they were first seen would spell out the first texts."""
        pieces, places = {}, []
        for group, terms in self.pieces.items():
            kept = np.flatnonzero(wanted[self.span(group)])
            kept = kept[_sorting(terms.take(kept))]
            pieces[group] = terms.take(kept)
            places.append(kept + self.span(group).start)
        kept = np.flatnonzero(wanted[self.span("bigram")])
        first, second = np.divmod(self.pairs[kept], max(1, len(self.pair_words)))
        numbers = np.zeros(len(self.pair_words), np.int64)
        numbers[first] = numbers[second] = 1
        used = np.flatnonzero(numbers)
        used = used[_sorting(self.pair_words.take(used))]
        numbers[used] = np.arange(len(used))
        pairs = numbers[first] * len(used) + numbers[second]
        order = np.argsort(pairs)
        places.append(kept[order] + self.span("bigram").start)
        return Vocabulary(pieces, self.pair_words.take(used), pairs[order], self.pair_window), np.concatenate(places)

    def names(self) -> Iterator[str]:
        for group, terms in self.pieces.items():
            for term in terms.to_pylist():
                yield term if group == "word" else f"{group}:{term.replace(' ', '␣')}"
        words = self.pair_words.to_pylist()
        for key in self.pairs.tolist():
            yield f"{words[key // len(words)]} {words[key % len(words)]}"

    def terms_of_words(self, words: Strings) -> Sparse:
        """Words by terms: how often each word holds each piece."""

        def look_up(group: str) -> tuple[Array, Array]:
            sources, pieces = _cut(words, group)
            found = find(pieces, self.pieces[group])
            return sources[found != UNKNOWN], found[found != UNKNOWN] + self.span(group).start

        nothing = np.zeros(0, np.int32)
        rows, columns = map(np.concatenate, zip((nothing, nothing), *thread_map(look_up, self.pieces), strict=True))
        return sp.csr_array((np.ones(len(rows), np.float32), (rows, columns)), (len(words), len(self)))

    def pairs_at(self, tokens: Tokens) -> Tokens:
        """Each document's opening, with every token replaced by the bigram that it starts, or UNKNOWN."""
        window = self.pair_window if len(self.pairs) else 0
        offsets = tokens.offsets if window is None else offsets_of(np.minimum(tokens.lengths, window))
        numbers = find(tokens.words, self.pair_words)

        def look_up(rows: slice) -> Array:
            return find(_neighbours(tokens.take(rows).head(window), numbers, len(self.pair_words)), self.pairs)

        # Each call builds a hash table of the pairs, so the blocks are large.
        return Tokens(None, joined_map(look_up, blocks(offsets, max(4 * len(self.pairs), 4 * BLOCK_TOKENS))), offsets)

    def count(self, tokens: Tokens, terms_of_words: Sparse) -> Iterator[Sparse]:
        """Documents by terms, in blocks of rows."""
        pairs = self.pairs_at(tokens)
        bigrams = self.span("bigram")
        terms_of_pairs = sp.eye_array(len(self.pairs), len(self), k=bigrams.start, dtype=np.float32, format="csr")
        terms_of_units = sp.vstack([terms_of_words, terms_of_pairs], format="csr")

        def count_block(rows: slice) -> Sparse:
            words = _occurrences(tokens.take(rows), len(tokens.words))
            starts = pairs.take(rows)
            units = sp.hstack([words, _occurrences(starts.keep(starts.ids != UNKNOWN), len(self.pairs))], format="csr")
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


def _occurrences(tokens: Tokens, width: int) -> Sparse:
    """One entry a token. Repeats are left for the product to add up."""
    ones = np.ones(len(tokens.ids), np.float32)
    return sp.csr_array((ones, tokens.ids, tokens.offsets.astype(np.int32)), (len(tokens), width))
