"""Near-copies: texts that share most of their bigrams, once punctuation and boilerplate are set aside.

No step compares all pairs. A bigram that is not boilerplate is in few texts, and only texts that share such
bigrams are compared. A text that is nearly all boilerplate is compared with a few others like it.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nepcli.arrays import Array, blocks, offsets_of, owners, run_sums, to_numpy
from nepcli.text.tokens import BLOCK_TOKENS, Tokens

ALIKE = 0.5  # the share of their bigrams that near-copies have in common
MAX_TEXTS = 20  # a bigram that occurs more often is boilerplate, and a longer chain of texts is a template
SAMPLE_SIZE = 12  # the bigrams by which a text is looked up
SENTENCE = 10  # bigrams; texts do not share this many rare ones by chance
DATELINE = 5  # This many bigrams can be a dateline or a byline. A longer passage is the text's own content.
ROUNDS = 8  # A text with very many near-copies gets this many tries to find its group.


@dataclass(frozen=True)
class Bigrams:
    """Text `i` has `hashes[offsets[i]:offsets[i + 1]]`: one for each word with the next, or with the end."""

    hashes: Array
    offsets: Array

    @property
    def lengths(self) -> Array:
        return np.diff(self.offsets)

    def take(self, rows: Array) -> "Bigrams":
        lengths = self.offsets[rows + 1] - self.offsets[rows]
        return Bigrams(self.hashes.take(_ranges(self.offsets[rows], lengths)), offsets_of(lengths))

    def keep(self, wanted: Array) -> "Bigrams":
        return Bigrams(self.hashes.compress(wanted), offsets_of(run_sums(wanted, self.offsets, np.int32)))

    def blocks(self, rows: Array | None = None) -> Iterator["Bigrams"]:
        """All texts, or some, a few at a time."""
        if rows is not None:
            yield from (self.take(rows[some]) for some in blocks(offsets_of(self.lengths[rows]), BLOCK_TOKENS))
            return
        for some in blocks(self.offsets, BLOCK_TOKENS):
            offsets = self.offsets[some.start : some.stop + 1]
            yield Bigrams(self.hashes[offsets[0] : offsets[-1]], offsets - offsets[0])

    def emptied(self, texts: Array) -> "Bigrams":
        hashes = self.hashes[np.repeat(~texts, self.lengths)] if texts.any() else self.hashes
        return Bigrams(hashes, offsets_of(self.lengths * ~texts))

    def keys(self) -> Array:
        """Each bigram with the number of its text."""
        keys: Array = owners(self.offsets).astype(np.int64) << 32 | self.hashes
        return keys


def near_copy_groups(tokens: Tokens) -> Array:
    """A group number for each row, which copies and near-copies share. An empty text is alone in its group."""
    bigrams, wordings = _bigrams(tokens)
    _, firsts, texts = np.unique(wordings, return_index=True, return_inverse=True)
    count, firsts = len(tokens), firsts[texts]
    is_first = firsts == np.arange(count)
    bigrams = bigrams.emptied(~is_first)  # or a text's own copies would make it boilerplate
    most = int(np.clip(is_first.sum() // 4, 5, MAX_TEXTS))
    is_rare = _rarity_table(bigrams.hashes, most)
    samples, rare_counts = _samples(bigrams, is_rare)

    pairs = _candidates(samples)
    pairs = _without_templates(pairs, _similarities(bigrams, is_rare, rare_counts, pairs), count, most)
    pairs = np.hstack([pairs, _much_copied(bigrams, is_rare, rare_counts, wordings)])
    return to_numpy(pa.array(components(pairs, count)[firsts]).dictionary_encode().indices)


def components(pairs: Array, count: int) -> Array:
    """The connected components of a graph: for each of `count` nodes, the lowest node that it is connected to.

    Each column of `pairs` is an edge. SciPy's `csgraph` takes longer to import than this module takes to run.
    """
    roots = np.arange(count)
    while (pairs := pairs[:, pairs[0] != pairs[1]]).size:
        np.minimum.at(roots, pairs.max(0), pairs.min(0))
        while not np.array_equal(roots, higher := roots[roots]):
            roots = higher
        pairs = roots[pairs]
    return roots


def _bigrams(tokens: Tokens) -> tuple[Bigrams, Array]:
    """The hashed bigrams of each text, and a hash of each text's words that ignores its punctuation."""
    # A user's own token may start with a sign, as #nepal does.
    is_word = tokens.is_word | (to_numpy(pc.utf8_length(tokens.words)) > 1)
    word_hashes = tokens.word_hashes()  # not their numbers, so that the order of the rows changes nothing
    hashes, filled = np.empty(len(tokens.ids), np.uint32), 0
    lengths, wordings = [], []
    for block in tokens.blocks():
        wanted = is_word.take(block.ids)
        counts = run_sums(wanted, block.offsets, np.int32)
        if not counts.all():  # a text of signs alone, such as :-), keeps them
            wanted |= np.repeat(counts == 0, block.lengths)
            counts = np.where(counts, counts, block.lengths)
        words, offsets = word_hashes.take(block.ids.compress(wanted)), offsets_of(counts)
        following = np.roll(words, -1)
        following[offsets[1:][counts > 0] - 1] = 0
        for _ in range(2):  # not a plain sum, or the order of a text's words would not count
            words *= 0x9E3779B97F4A7C15
            words ^= following
            words ^= words >> 32
        hashes[filled : filled + len(words)] = words
        filled += len(words)
        lengths.append(counts)
        wordings.append(run_sums(words, offsets))
    own_numbers = np.arange(len(tokens), dtype=np.uint64)
    bigrams = Bigrams(hashes[:filled], offsets_of(np.concatenate(lengths)))
    return bigrams, np.where(tokens.lengths, np.concatenate(wordings), own_numbers)


def _rarity_table(hashes: Array, most: int) -> Array:
    """A table that says whether a hash occurs at most `most` times. It is indexed by the lowest bits of the hash.

    Because of collisions, about one rare hash in 200 is counted as common.
    """
    ordered = np.sort(hashes)
    steps = ordered[:: most // 2]  # a long run shows in these, and they are far fewer
    suspects = np.unique(steps[1:][steps[1:] == steps[:-1]])
    common = suspects[np.searchsorted(ordered, suspects, "right") - np.searchsorted(ordered, suspects) > most]
    table = np.ones(1 << min(max(len(common).bit_length() + 7, 20), 28), bool)
    table[common & (len(table) - 1)] = False
    return table


def _look_up(table: Array, hashes: Array) -> Array:
    found: Array = table.take(hashes & (len(table) - 1))
    return found


def _samples(bigrams: Bigrams, is_rare: Array) -> tuple[Bigrams, Array]:
    """A sample of each text's rare bigrams, and how many rare bigrams it has in all.

    The sample holds the lowest hashes, so near-copies get nearly the same sample.
    """
    samples, counts = [], []
    for block in bigrams.blocks():
        rare = _look_up(is_rare, block.hashes)
        counts.append(run_sums(rare, block.offsets, np.int32))
        limits = ((2**32 - 1) * (SAMPLE_SIZE / np.maximum(counts[-1], SAMPLE_SIZE))).astype(np.uint32)
        samples.append(block.keep(rare & (block.hashes <= np.repeat(limits, block.lengths))))
    offsets = offsets_of(np.concatenate([sample.lengths for sample in samples]))
    return Bigrams(np.concatenate([sample.hashes for sample in samples]), offsets), np.concatenate(counts)


def _candidates(samples: Bigrams) -> Array:
    """The pairs of texts that share enough of their samples to be worth comparing."""
    sizes = samples.lengths
    index = np.sort(samples.hashes.astype(np.int64) << 31 | owners(samples.offsets))
    texts, edges = (index & 2**31 - 1).astype(np.int32), _edges(index >> 31)
    # How many later texts have each entry's bigram.
    later = np.repeat(edges[1:], np.diff(edges)) - np.arange(1, len(index) + 1)
    entries = np.flatnonzero(later)
    entries = np.sort(texts[entries].astype(np.int64) << 32 | entries) & 2**32 - 1  # text by text
    starts = _edges(texts[entries])
    found = []
    for some in blocks(offsets_of(later[entries])[starts], BLOCK_TOKENS):
        ours = entries[starts[some.start] : starts[some.stop]]
        keys = np.repeat(texts[ours].astype(np.int64) << 32, later[ours]) | texts.take(_ranges(ours + 1, later[ours]))
        keys.sort()
        keys, repeats = np.unique(keys[1:][keys[1:] == keys[:-1]], return_counts=True)
        pairs = np.stack([keys >> 32, keys & 2**32 - 1])
        found.append(pairs[:, (pairs[0] < pairs[1]) & (4 * (repeats + 1) >= sizes[pairs].max(0))])
    return np.hstack(found)


def _edges(ordered: Array) -> Array:
    """Where each run of equal values starts, and where the last one ends."""
    return np.append(np.flatnonzero(np.diff(ordered, prepend=-1)), len(ordered))


def _ranges(starts: Array, lengths: Array) -> Array:
    """The numbers of several ranges, end to end."""
    offsets = offsets_of(lengths)
    numbers: Array = np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])
    return numbers


def _compare(bigrams: Bigrams, pairs: Array) -> Iterator[tuple[Bigrams, Array]]:
    """In blocks: the longer text of each pair, and which of its bigrams the shorter one has."""
    lengths = bigrams.lengths[pairs]
    longer, shorter = np.where(lengths[0] >= lengths[1], pairs, pairs[::-1])
    for some in blocks(offsets_of(lengths.max(0)), BLOCK_TOKENS // 8):
        texts = bigrams.take(longer[some])
        yield texts, to_numpy(pc.is_in(pa.array(texts.keys()), pa.array(bigrams.take(shorter[some]).keys())))


def _similarities(bigrams: Bigrams, is_rare: Array, rare_counts: Array, pairs: Array) -> Array:
    """The share of the longer text that the shorter one has, both with boilerplate and without it."""
    counts = [
        run_sums(np.stack([found, found & _look_up(is_rare, texts.hashes)], 1), texts.offsets, np.int32)
        for texts, found in _compare(bigrams, pairs)
    ]
    shared, shared_rare = np.concatenate(counts).T
    # One less, since two or three words in common say little.
    whole = (shared - 1) / bigrams.lengths[pairs].max(0)
    rare = shared_rare / rare_counts[pairs].max(0)
    similarities: Array = np.where(shared_rare >= SENTENCE, rare, np.minimum(rare, whole))
    return similarities


def _without_templates(pairs: Array, similarities: Array, count: int, most: int) -> Array:
    """Keep the similar pairs, but break up large groups by dropping their least similar pairs.

    Texts made from one template form a long chain of pairs, although the two ends of the chain are not alike.
    """
    kept = similarities >= ALIKE
    for least in (0.6, 0.7, 0.8, 0.9):
        groups = components(pairs[:, kept], count)
        kept &= (np.bincount(groups)[groups[pairs[0]]] <= most) | (similarities >= least)
    return pairs[:, kept]


def _much_copied(bigrams: Bigrams, is_rare: Array, rare_counts: Array, wordings: Array) -> Array:
    """Find the pairs of a text that has so many near-copies that it looks like boilerplate itself.

    Such copies differ by a few scattered words, while texts that only share a footer differ by a whole passage. In each
    round, MinHash puts the texts in buckets, and each is compared only with the most typical text of its bucket.
    """
    lengths = bigrams.lengths
    rows = np.flatnonzero((4 * rare_counts <= lengths) & (lengths > DATELINE))
    rows = rows[np.lexsort((wordings[rows], rare_counts[rows]))]
    longest = [_longest_runs(_look_up(is_rare, block.hashes), block.offsets) for block in bigrams.blocks(rows)]
    is_waiting, is_joined = np.concatenate(longest) <= DATELINE, np.zeros(len(rows), bool)
    allowed = lengths[rows] // 4
    found = [np.zeros((2, 0), np.int64)]
    for salts in np.random.default_rng(0).integers(2**32, size=(ROUNDS, 3), dtype=np.uint32) | 1:
        if not is_waiting.any():
            break
        keys = [
            sum(np.minimum.reduceat(block.hashes * salt, block.offsets[:-1]) for salt in salts)
            for block in bigrams.blocks(rows)
        ]
        _, firsts, buckets = np.unique(np.hstack(keys), return_index=True, return_inverse=True)
        pairs = np.stack([rows[firsts[buckets]], rows])
        is_near = is_waiting & (pairs[0] != pairs[1])
        is_near[is_near] = _differences(bigrams, pairs[:, is_near]) <= allowed[is_near]
        sizes = np.bincount(buckets)
        is_mixed = 2 * np.bincount(buckets, is_near | is_joined) < sizes
        is_near &= ~is_mixed[buckets]
        allowed[(is_mixed & (sizes > MAX_TEXTS))[buckets]] = 2  # under a footer, only one word may differ
        found.append(pairs[:, is_near])
        is_joined |= is_near
        is_waiting &= ~is_near
    return np.hstack(found)


def _differences(bigrams: Bigrams, pairs: Array) -> Array:
    """How many bigrams of the longer text the shorter one lacks. If it lacks a passage, all count."""
    counts = [
        np.where(
            _longest_runs(~found, texts.offsets) <= DATELINE, run_sums(~found, texts.offsets, np.int32), texts.lengths
        )
        for texts, found in _compare(bigrams, pairs)
    ]
    return np.concatenate(counts)


def _longest_runs(marked: Array, offsets: Array) -> Array:
    """For each text, the most marked bigrams in a row. No text may be empty."""
    places = np.arange(1, len(marked) + 1)
    breaks = np.where(marked, 0, places)
    breaks[offsets[:-1]] = np.maximum(breaks[offsets[:-1]], offsets[:-1])
    longest: Array = np.maximum.reduceat(places - np.maximum.accumulate(breaks), offsets[:-1])
    return longest
