"""Nearest neighbours by cosine similarity."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from nepcli.arrays import (
    Array,
    Sparse,
    Strings,
    as_float16,
    blocks,
    offsets_of,
    run_sums,
    scale_to_unit_rows,
    strings,
    to_list,
)
from nepcli.features.corpus import read_id
from nepcli.features.featurizer import Featurizer, Inputs
from nepcli.features.labels import Label
from nepcli.features.vectors import load_matrix
from nepcli.models.estimator import Fitted, Task
from nepcli.models.linear import COLUMN_SCALE, term_importance
from nepcli.models.settings import TrainSettings
from nepcli.options import with_defaults
from nepcli.parallel import thread_map
from nepcli.streams.archives import Arrays, compact, expect, string_arrays

BLOCK_CELLS = 1 << 22  # similarities that a thread holds at once
COMMON_SHARE = 0.1  # terms in more documents than this go through a dense product
MAX_COMMON_CELLS = 1 << 25
PLACES = 5  # to which similarities are rounded
IMPORTANCE_POWER = 0.4
# A large label's votes are reduced, since it has more rows, but not fully, since it is also more likely.
SIZE_POWER = 0.35


def _unit_vectors(inputs: Inputs, importance: Array) -> Sparse:
    """The rows as vectors of length 1, so that a dot product is a cosine similarity."""
    matrix = inputs.bag.copy()
    scale_to_unit_rows(matrix, importance)
    if inputs.columns.shape[1]:
        matrix = sp.hstack([matrix, sp.csr_array(inputs.columns * COLUMN_SCALE)], format="csr")
        scale_to_unit_rows(matrix)
    return matrix


@dataclass(frozen=True)
class Neighbors:
    settings: TrainSettings
    importance: Array
    documents: Sparse  # the training rows, of length one
    labels: Array
    ids: Strings
    label_count: int
    weights: Array  # how much each one's vote counts

    @cached_property
    def _index(self) -> tuple[Array, Array, Array, Sparse]:
        """The inverted index, in two parts: a dense matrix for the common terms, and a sparse one for the rare terms.

        The few common terms would be most of the work of a sparse product, and a dense product is many times faster.
        """
        by_term = self.documents.T.tocsr()
        counts = np.diff(by_term.indptr)
        commonest = np.argsort(-counts, kind="stable")[: MAX_COMMON_CELLS // len(self.labels)]
        common = commonest[counts[commonest] > COMMON_SHARE * len(self.labels)]
        rare = np.setdiff1d(np.arange(len(counts)), common)
        return common, by_term[common].toarray(), rare, by_term[rare]

    def nearest(self, inputs: Inputs) -> Iterator[tuple[Array, Array]]:
        """For each block of rows, yield the indices and similarities of their neighbours, nearest first."""
        queries = _unit_vectors(inputs, self.importance)
        common, dense, rare, sparse = self._index
        count = min(self.settings.neighbors or 1, len(self.labels))
        step = max(1, BLOCK_CELLS // len(self.labels))

        def search(start: int) -> tuple[Array, Array]:
            block = queries[start : start + step]
            similarities = block[:, common].toarray() @ dense
            _add_product(similarities, block[:, rare], sparse)
            found = np.array([_highest(row, count) for row in similarities])
            return found, np.take_along_axis(similarities, found, 1).round(PLACES)

        return thread_map(search, range(0, len(inputs), step))

    def scores(self, inputs: Inputs) -> Array:
        sizes = np.maximum(np.bincount(self.labels, None, self.label_count), 1)
        shares = []
        for found, similarities in self.nearest(inputs):
            weights = similarities.clip(0)
            if self.settings.vote == "majority":
                weights = (weights > 0) + weights * 1e-4  # similarity only breaks ties
            else:
                weights = weights**2 * (sizes.mean() / sizes)[self.labels[found]] ** SIZE_POWER
            weights *= self.weights[found]
            votes = np.zeros((len(found), self.label_count))
            np.add.at(votes, (np.arange(len(found))[:, None], self.labels[found]), weights)
            shares.append(votes / np.maximum(votes.sum(1, keepdims=True), 1e-12))
        scores: Array = np.log(np.concatenate(shares) + 0.1 / self.label_count)
        return scores

    def term_parts(self, inputs: Inputs, labels: Array) -> Sparse:
        """Each term's part of a row's summed similarity to its neighbours of one label."""
        found = np.concatenate([numbers for numbers, _ in self.nearest(inputs)])
        rows, places = np.nonzero(self.labels[found] == labels[:, None])
        chosen = sp.csr_array(
            (np.ones(len(rows), np.float32), (rows, found[rows, places])), (len(found), len(self.labels))
        )
        queries = _unit_vectors(inputs, self.importance)
        parts = (
            queries[start : start + 64].multiply(chosen[start : start + 64] @ self.documents)
            for start in range(0, len(found), 64)
        )
        return sp.vstack(list(parts), format="csr")

    def describe(self, inputs: Inputs, names: list[Label], most: int) -> list[list[dict[str, Any]]]:
        def neighbor(row: int, similarity: float) -> dict[str, Any]:
            known = self.ids[row].as_py()
            return {
                "id": read_id(known),
                "label": names[self.labels[row]],
                "similarity": round(similarity, 4),
            }

        return [
            [neighbor(row, similarity) for row, similarity in zip(rows, values, strict=True) if similarity > 0]
            for found, similarities in self.nearest(inputs)
            for rows, values in zip(found[:, :most].tolist(), similarities[:, :most].tolist(), strict=True)
        ]

    def arrays(self) -> dict[str, Array]:
        return {
            "emphasis": self.importance.astype(np.float16),
            "data": self.documents.data.astype(np.float16),
            "indices": compact(self.documents.indices),
            "indptr": self.documents.indptr,
            "labels": self.labels,
            "weights": self.weights,
            **string_arrays("ids", self.ids),
        }


def _add_product(totals: Array, left: Sparse, right: Sparse) -> None:
    """`totals += left @ right`. The product is nearly dense, so its parts are added where they belong, and
    never gathered into a sparse matrix first."""
    for rows in blocks(offsets_of(run_sums(np.diff(right.indptr)[left.indices], left.indptr)), 1 << 18):
        offsets = left.indptr[rows.start : rows.stop + 1]
        parts = right[left.indices[offsets[0] : offsets[-1]]]
        parts.data *= np.repeat(left.data[offsets[0] : offsets[-1]], np.diff(parts.indptr))
        summed = (parts.data, parts.indices, parts.indptr[offsets - offsets[0]])
        totals[rows] += sp.csr_array(summed, totals[rows].shape).toarray()


def _highest(values: Array, count: int) -> Array:
    """The indices of the highest values, best first.

    The values are rounded, and a tie goes to the lower index, so the result is the same in any batch and on any
    processor.
    """
    # The best of a sample bounds the best of all from below, and leaves few candidates to sort.
    sample = values[:: max(1, int((len(values) / count) ** 0.5))]
    candidates = np.flatnonzero(values >= np.partition(sample, -count)[-count] - 2 * 10**-PLACES)
    return candidates[np.argsort(-values[candidates].round(PLACES), kind="stable")[:count]]


def fit(task: Task) -> Fitted:
    inputs, targets = task.inputs.take(task.rows), task.targets[task.rows]
    typical_label = len(task.rows) / targets.shape[1]
    settings = with_defaults(task.settings, neighbors=int(np.clip(2 * typical_label**0.5, 3, 30)), vote="weighted")
    # A majority vote is the textbook model, on the vectors just as the user weighed them.
    importance = term_importance(inputs.bag, targets, IMPORTANCE_POWER * (settings.vote == "weighted"))
    documents = _unit_vectors(inputs, importance)
    documents.data = as_float16(documents.data)
    # A neighbour without an id is named by its place in the training data, from 1.
    ids = [
        known or str(row + 1)
        for known, row in zip(to_list(task.inputs.corpus.ids.take(task.rows)), task.rows.tolist(), strict=True)
    ]
    labels, weights = targets.argmax(1).astype(np.int32), task.supervision.hard_weights[task.rows]
    return Fitted(Neighbors(settings, importance, documents, labels, strings(ids), targets.shape[1], weights), [])


def load(kind: str, settings: TrainSettings, arrays: Arrays, featurizer: Featurizer, labels: int) -> Neighbors:
    known = arrays.indices("labels", labels, None)
    expect(len(known) and settings.neighbors, "it has no neighbours")
    documents = load_matrix(arrays, len(known), featurizer.width)
    ids = arrays.strings("ids", len(known))
    weights = arrays.floats("weights", len(known)) if "weights" in arrays else np.ones(len(known), np.float32)
    expect(weights.min() >= 0, "a neighbour's weight is negative")
    importance = arrays.floats("emphasis", len(featurizer.vocabulary))
    return Neighbors(settings, importance, documents, known, ids, labels, weights)
