"""Batches for a network, in plain NumPy.

A document is a weighted sum of its terms' rows in one table, and so is a word. So a batch is one
sparse matrix, with a row for each document and then for each distinct word, and sequences that
point at the words' rows.
"""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
import scipy.sparse as sp

from nepcli.arrays import Array, Sparse, owners, positions, run_sums, scale_to_unit_rows
from nepcli.features.featurizer import Inputs
from nepcli.features.vocabulary import Vocabulary
from nepcli.models.settings import TrainSettings
from nepcli.text.tokens import Tokens

Batch: TypeAlias = dict[str, Array]

STEP_MULTIPLE = 4  # sequences are padded to this, the stride of pooling after a convolution
BATCHES_SORTED_TOGETHER = 8
TERM_DROPOUT = 0.3  # the share of a bag's terms that a training step leaves out
WORD_DROPOUT = 0.25  # and of a sequence's words
TRAINING_WINDOWS = 8  # a training step reads this many windows of a long document, from random places
USUAL_IDF = 4.0  # a word this rare keeps the length of its vector


def table_rows(vocabulary: Vocabulary, settings: TrainSettings) -> int:
    """Bigrams come last among the terms, and only a bag holds them. A model of columns alone still has one row."""
    has_bigrams = not (settings.max_length and settings.reads_all)
    return max(1, len(vocabulary) if has_bigrams else vocabulary.span("bigram").start)


def word_rows(inputs: Inputs, settings: TrainSettings) -> Sparse:
    """Words by terms: a word is made of its pieces, or in a plain network is itself alone."""
    view, terms = inputs.featurizer.terms, inputs.words.terms
    if settings.plain and "word" in view.vocabulary.pieces:
        return _unit_rows(terms, (np.arange(len(view.vocabulary)) < view.vocabulary.sizes["word"]).astype(np.float32))
    rows = _unit_rows(terms, view.weights)
    if settings.reads_all:  # as in TF-IDF, a rare word counts for more than a common one
        idf = run_sums(np.square(rows.data) * view.idf[rows.indices], rows.indptr)
        rows.data *= np.repeat((idf / USUAL_IDF) ** 0.75, np.diff(rows.indptr))
    return rows


def _unit_rows(matrix: Sparse, weights: Array) -> Sparse:
    matrix = matrix.copy()
    scale_to_unit_rows(matrix, weights)
    matrix.eliminate_zeros()
    return matrix


def document_rows(inputs: Inputs, settings: TrainSettings) -> Sparse:
    if settings.max_length and not settings.with_bag:  # a sequence network
        return sp.csr_array((len(inputs), len(inputs.featurizer.vocabulary)), dtype="float32")
    if settings.plain:  # as the user weighed it
        return inputs.bag
    if inputs.featurizer.settings.weighting == "tfidf":
        return inputs.bag
    return _unit_rows(inputs.bag, np.ones(inputs.bag.shape[1], np.float32))


def empty_batch(columns: int) -> Batch:
    """One empty document, which is enough to build a network's layers."""
    whole, real, steps = np.zeros(1, np.int32), np.zeros(1, np.float32), np.zeros((1, STEP_MULTIPLE), np.int32)
    batch = {"columns": np.zeros((1, columns), np.float32), "sequence": steps, "repeats": steps}
    return batch | {"rows": whole, "terms": whole, "values": real, "height": real}


class Batcher:
    def __init__(self, inputs: Inputs, settings: TrainSettings, steady_shapes: bool) -> None:
        """`steady_shapes` pads batches to sizes that seldom change, for backends that compile each shape."""
        self._documents, self._columns = document_rows(inputs, settings), inputs.columns
        self._tokens = inputs.words.tokens.head(settings.max_length or 0)
        self._words = word_rows(inputs, settings) if settings.max_length else None
        self._window = settings.window and _rounded_up(settings.window, STEP_MULTIPLE)
        self._reads_all = bool(settings.max_length) and settings.reads_all
        self._steady = steady_shapes
        self._sizes: dict[tuple[str, bool], int] = {}

    def shuffled(self, rows: Array, size: int, rng: np.random.Generator) -> list[Array]:
        """An epoch's batches. Rows of like length go together, so that few steps are padding, but only
        within a few batches, because length often goes with the label."""
        rows, lengths = rng.permutation(rows), self._tokens.lengths
        if self._reads_all and self._window:
            lengths = np.minimum(lengths, TRAINING_WINDOWS * self._window)
        pools = np.arange(len(rows)) // (size * BATCHES_SORTED_TOGETHER)
        batches = np.array_split(rows[np.lexsort((lengths[rows], pools))], -(-len(rows) // size))
        return [batches[number] for number in rng.permutation(len(batches))]

    def by_length(self, rows: Array, most_steps: int = 32_768) -> Iterator[Array]:
        """Places in `rows`, in batches for scoring. The longer the documents, the fewer a batch holds."""
        lengths = self._tokens.lengths[rows]
        order = np.argsort(-lengths, kind="stable")
        while len(order):
            size = int(np.clip(most_steps // _power_of_two(int(lengths[order[0]])), 1, 512))
            yield order[:size]
            order = order[size:]

    def batch(self, rows: Array, rng: np.random.Generator | None = None) -> Batch:
        """Training passes `rng`, to leave out a part of each document, so that the network cannot memorise it."""
        matrix, training = self._documents[rows], rng is not None
        if rng and matrix.nnz:
            matrix.data *= (rng.random(matrix.nnz, np.float32) >= TERM_DROPOUT) / np.float32(1 - TERM_DROPOUT)
            matrix.eliminate_zeros()
        batch = {"columns": self._columns[rows]}
        if self._words is not None:
            tokens = self._tokens.take(rows)
            repeats = _repeats(tokens) if self._reads_all else np.ones(len(tokens.ids), np.int32)
            if rng and self._reads_all:
                chosen = rng.random(len(tokens.ids)) >= WORD_DROPOUT
                chosen &= _random_windows(tokens, self._window, rng) if self._window else True
                tokens, repeats = tokens.keep(chosen), repeats[chosen]
            words, places = np.unique(tokens.ids, return_inverse=True)
            batch |= {"sequence": self._padded(tokens, len(rows) + places), "repeats": self._padded(tokens, repeats)}
            matrix = sp.vstack([matrix, self._words[words]], format="csr")
        spare = (0, self._size("entries", training, max(matrix.nnz, 1)) - matrix.nnz)
        height = np.zeros(self._size("height", training, matrix.shape[0]), np.float32)
        return batch | {
            "rows": np.pad(owners(matrix.indptr), spare),
            "terms": np.pad(matrix.indices.astype(np.int32), spare),
            "values": np.pad(matrix.data, spare),
            "height": height,  # only its length is used, since a plain number would not compile
        }

    def _padded(self, tokens: Tokens, values: Array) -> Array:
        """A value for each token, with a row for each window. Every document has as many, and 0 pads the end."""
        longest = int(tokens.lengths.max(initial=1))
        steps = _rounded_up(_power_of_two(longest) if self._steady else longest, STEP_MULTIPLE)
        width = min(steps, self._window or steps)
        padded = np.zeros((len(tokens), _rounded_up(steps, width)), np.int32)
        padded[owners(tokens.offsets), positions(tokens.offsets)] = values
        return padded.reshape(-1, width)

    def _size(self, name: str, training: bool, needed: int) -> int:
        if not self._steady:
            return needed
        self._sizes[name, training] = max(self._sizes.get((name, training), 0), _power_of_two(needed))
        return self._sizes[name, training]


def _rounded_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


def _power_of_two(least: int) -> int:
    return 1 << max(least - 1, 0).bit_length()


def _repeats(tokens: Tokens) -> Array:
    """For each token, how often its word stands in its document."""
    cells = owners(tokens.offsets) * np.int64(len(tokens.words)) + tokens.ids
    _, places, counts = np.unique(cells, return_inverse=True, return_counts=True)
    repeats: Array = counts[places]
    return repeats


def _random_windows(tokens: Tokens, window: int, rng: np.random.Generator) -> Array:
    """A mask of the tokens to read: all of a short document, and a window from each equal part of a long one."""
    part = np.maximum(tokens.lengths // TRAINING_WINDOWS, window)
    starts = rng.integers(part[:, None], size=(len(tokens), TRAINING_WINDOWS))
    document = owners(tokens.offsets)
    number, place = np.divmod(positions(tokens.offsets), part[document])
    # A window that runs past the end of its part goes on at the start, so that every token is as likely to be read.
    chosen: Array = (number < TRAINING_WINDOWS) & (
        (place - starts[document, number % TRAINING_WINDOWS]) % part[document] < window
    )
    return chosen
