"""Batches for a network, in plain NumPy.

A document is a weighted sum of its terms' rows in one table, and so is a word. So a batch is one
sparse matrix, with a row for each document and then for each distinct word, and sequences that
point at the words' rows.
"""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
import scipy.sparse as sp

from nepcli.arrays import Array, Sparse, owners, positions, scale_to_unit_rows
from nepcli.features.featurizer import Inputs
from nepcli.models.settings import TrainSettings

Batch: TypeAlias = dict[str, Array]

STEP_MULTIPLE = 4  # sequences are padded to this, the stride of pooling after a convolution
BATCHES_SORTED_TOGETHER = 8
TERM_DROPOUT = 0.3


def word_rows(inputs: Inputs, plain: bool) -> Sparse:
    """Words by terms: a word is made of its pieces, or in a plain network is itself alone."""
    vocabulary, weights = inputs.featurizer.vocabulary, inputs.featurizer.terms.weights
    if plain and "word" in vocabulary.pieces:
        weights = (np.arange(len(vocabulary)) < vocabulary.sizes["word"]).astype(np.float32)
    return _unit_rows(inputs.words.terms, weights)


def _unit_rows(matrix: Sparse, weights: Array) -> Sparse:
    matrix = matrix.copy()
    scale_to_unit_rows(matrix, weights)
    matrix.eliminate_zeros()
    return matrix


def document_rows(inputs: Inputs, settings: TrainSettings) -> Sparse:
    if settings.plain:  # as the user weighed it for an MLP; a sequence network gets no bag
        return sp.csr_array(inputs.bag.shape, dtype=np.float32) if settings.max_length else inputs.bag
    if inputs.featurizer.settings.weighting == "tfidf":
        return inputs.bag
    return _unit_rows(inputs.bag, np.ones(inputs.bag.shape[1], np.float32))


def empty_batch(columns: int) -> Batch:
    """One empty document, which is enough to build a network's layers."""
    whole, real = np.zeros(1, np.int32), np.zeros(1, np.float32)
    batch = {"columns": np.zeros((1, columns), np.float32), "sequence": np.zeros((1, STEP_MULTIPLE), np.int32)}
    return batch | {"rows": whole, "terms": whole, "values": real, "height": real}


class Batcher:
    def __init__(self, inputs: Inputs, settings: TrainSettings, steady_shapes: bool) -> None:
        """`steady_shapes` pads batches to sizes that seldom change, for backends that compile each shape."""
        self._documents, self._columns = document_rows(inputs, settings), inputs.columns
        self._tokens = inputs.words.tokens.head(settings.max_length or 0)
        self._words = word_rows(inputs, bool(settings.plain)) if settings.max_length else None
        self._steady = steady_shapes
        self._sizes: dict[str, int] = {}

    def shuffled(self, rows: Array, size: int, rng: np.random.Generator) -> list[Array]:
        """An epoch's batches. Rows of like length go together, so that few steps are padding, but only
        within a few batches, because length often goes with the label."""
        rows, lengths = rng.permutation(rows), self._tokens.lengths
        pools = np.arange(len(rows)) // (size * BATCHES_SORTED_TOGETHER)
        batches = np.array_split(rows[np.lexsort((lengths[rows], pools))], -(-len(rows) // size))
        return [batches[number] for number in rng.permutation(len(batches))]

    def by_length(self, rows: Array, most_steps: int = 32_768) -> Iterator[Array]:
        """Places in `rows`, in batches for scoring."""
        lengths = self._tokens.lengths[rows]
        order = np.argsort(lengths, kind="stable")
        size = int(np.clip(most_steps // max(lengths.max(initial=0), 1), 1, 512))
        return (order[start : start + size] for start in range(0, len(rows), size))

    def batch(self, rows: Array, dropping: np.random.Generator | None = None) -> Batch:
        """`dropping` leaves out some of each document's terms, as training does to keep from memorising."""
        matrix = self._documents[rows]
        if dropping:
            matrix.data *= (dropping.random(matrix.nnz, np.float32) >= TERM_DROPOUT) / np.float32(1 - TERM_DROPOUT)
            matrix.eliminate_zeros()
        batch = {"columns": self._columns[rows]}
        if self._words is not None:
            tokens = self._tokens.take(rows)
            words, places = np.unique(tokens.ids, return_inverse=True)
            steps = -(-self._size("steps", int(tokens.lengths.max(initial=1))) // STEP_MULTIPLE) * STEP_MULTIPLE
            batch["sequence"] = np.zeros((len(rows), steps), np.int32)  # 0 is padding, on the right
            batch["sequence"][owners(tokens.offsets), positions(tokens.offsets)] = len(rows) + places
            matrix = sp.vstack([matrix, self._words[words]], format="csr")
        spare = (0, self._size("entries", max(matrix.nnz, 1)) - matrix.nnz)
        return batch | {
            "rows": np.pad(owners(matrix.indptr), spare),
            "terms": np.pad(matrix.indices.astype(np.int32), spare),
            "values": np.pad(matrix.data, spare),
            "height": np.zeros(
                self._size("height", matrix.shape[0]), np.float32
            ),  # a shape, where a value would not compile
        }

    def _size(self, name: str, needed: int) -> int:
        if not self._steady:
            return needed
        if needed > self._sizes.get(name, 0):
            self._sizes[name] = 1 << (needed - 1).bit_length()
        return self._sizes[name]
