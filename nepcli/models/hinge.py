"""A solver for one-against-rest linear SVMs that updates every label in one pass over the data.

It does dual coordinate ascent on the squared hinge loss, as liblinear does (Hsieh et al., 2008),
but on a few rows and all labels at a time, so that the work falls to compiled sparse products.
"""

from collections.abc import Callable

import numpy as np

# These are the kernels behind `X @ W` and `X.T @ D`. The operators would allocate the whole
# weight table for every small block; the kernels add to it in place.
from scipy.sparse._sparsetools import csc_matvecs, csr_matvecs

from nepcli.arrays import Array, Sparse

TOLERANCE = 0.06  # of the first epoch's gradient; solving more closely does not classify better
MOST_EPOCHS = 200


def solve(
    matrix: Sparse,
    targets: Array,
    costs: Array,
    offset: float,
    seed: int,
    tolerance: float = TOLERANCE,
    give_up: Callable[[], bool] = lambda: False,
) -> Array:
    """Weights, terms by labels, for scores of `matrix @ weights + offset`.

    The rows must come shuffled. `costs` is the C of each row, or of each row and label.
    """
    (count, width), labels = matrix.shape, targets.shape[1]
    indices, data = matrix.indices, matrix.data
    size = int(np.clip(8_000 * count // max(matrix.nnz, 1), 16, 48))
    blocks = [(slice(start, start + size), matrix.indptr[start : start + size + 1]) for start in range(0, count, size)]

    signs = np.where(targets, np.float32(1), np.float32(-1))
    ridge = (0.5 / costs).astype(np.float32)
    steps = 1 / (_curvature(matrix, blocks)[:, None] + ridge)
    # One dual step is: alpha <- max(0, alpha * keep + gain - scores * pull).
    keep, gain, pull = 1 - steps * ridge, steps * (1 - signs * np.float32(offset)), steps * signs
    alphas = np.zeros((count, labels), np.float32)
    weights = np.zeros(width * labels, np.float32)

    rng = np.random.default_rng(seed)
    first_gradient = 0.0
    for _ in range(MOST_EPOCHS):
        before = alphas.copy()
        for number in rng.permutation(len(blocks)).tolist():
            rows, pointers = blocks[number]
            old = alphas[rows]
            scores = np.zeros_like(old)
            csr_matvecs(len(old), width, labels, pointers, indices, data, weights, scores.ravel())
            new = np.maximum(old * keep[rows] + gain[rows] - scores * pull[rows], 0)
            change = (new - old) * signs[rows]
            csc_matvecs(width, len(old), labels, pointers, indices, data, change.ravel(), weights)
            old[:] = new
        gradient = float(np.abs((alphas - before) / steps).sum())
        first_gradient = first_gradient or gradient
        if gradient <= tolerance * first_gradient or give_up():
            break
    return weights.reshape(width, labels)


def _curvature(matrix: Sparse, blocks: list[tuple[slice, Array]]) -> Array:
    """How hard each row may be pushed while the rest of its block moves too.

    A row's summed overlap with its block bounds the curvature (Gershgorin), and any step under
    twice the inverse of that bound converges, however alike the rows are.
    """
    count, width = matrix.shape
    sizes = np.abs(matrix.data) if matrix.data.min(initial=0) < 0 else matrix.data
    overlaps = np.zeros(count, np.float32)
    totals, ones = np.zeros(width, np.float32), np.ones(count, np.float32)
    for rows, pointers in blocks:
        csc_matvecs(width, len(pointers) - 1, 1, pointers, matrix.indices, sizes, ones, totals)
        csr_matvecs(len(pointers) - 1, width, 1, pointers, matrix.indices, sizes, totals, overlaps[rows])
        totals[matrix.indices[pointers[0] : pointers[-1]]] = 0
    curvature: Array = np.maximum(1, overlaps / 1.9)
    return curvature
