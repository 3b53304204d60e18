"""A solver for one-against-rest linear models that updates every label in one pass over the data.

It does dual coordinate ascent, as liblinear does (Hsieh et al., 2008), but on a few rows and all
labels at a time, so that the work falls to compiled sparse products.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

# These are the kernels behind `X @ W` and `X.T @ D`. The operators would allocate the whole
# weight table for every small block; the kernels add to it in place.
from scipy.sparse._sparsetools import csc_matvecs, csr_matvecs

from nepcli.arrays import Array, Sparse

MAX_EPOCHS = 200

# A loss takes the dual variables, margins, costs and curvatures of some rows, and returns their new dual variables.
Loss: TypeAlias = Callable[[Array, Array, Array, Array], Array]


def squared_hinge(duals: Array, margins: Array, costs: Array, curvature: Array) -> Array:
    moved: Array = np.maximum((duals * curvature + 1 - margins) / (curvature + 0.5 / costs), 0)
    return moved


def logistic(duals: Array, margins: Array, costs: Array, curvature: Array) -> Array:
    """At the optimum, a dual variable is the cost times the probability of the wrong answer.

    Each step moves towards that value. Its size is limited by the steepest slope of the sigmoid on the way.
    """
    now, wanted = duals / costs, 0.5 - 0.5 * np.tanh(margins / 2)
    steepest = np.minimum(np.maximum(np.minimum(now, wanted), 0.5), np.maximum(now, wanted))
    moved: Array = duals + (wanted - now) / (1 / costs + curvature * steepest * (1 - steepest))
    return moved


@dataclass(frozen=True)
class Problem:
    loss: Loss
    offset: float  # where the biases start
    intercept: float  # This is the value of the constant feature, like liblinear's intercept_scaling.
    tolerance: float  # the share of the first epoch's gradient at which to stop


def solve(
    matrix: Sparse,
    targets: Array,
    costs: Array,
    problem: Problem,
    seed: int,
    give_up: Callable[[], bool] = lambda: False,
) -> tuple[Array, Array]:
    """Return the weights, as a matrix of terms by labels, and the biases.

    The rows must be shuffled. `costs` is the parameter C of each row, or of each row and label.
    """
    (count, width), labels = matrix.shape, targets.shape[1]
    indices, data = matrix.indices, matrix.data
    size = int(np.clip(8_000 * count // max(matrix.nnz, 1), 16, 48))
    blocks = [(slice(start, start + size), matrix.indptr[start : start + size + 1]) for start in range(0, count, size)]

    signs = np.where(targets, np.float32(1), np.float32(-1))
    costs, curvature = costs.astype(np.float32), _curvature(matrix, blocks, size * problem.intercept**2)[:, None]
    duals = np.zeros((count, labels), np.float32)
    weights, bias = np.zeros(width * labels, np.float32), np.full(labels, problem.offset, np.float32)

    rng = np.random.default_rng(seed)
    first_gradient = 0.0
    for _ in range(MAX_EPOCHS):
        before = duals.copy()
        for number in rng.permutation(len(blocks)).tolist():
            rows, pointers = blocks[number]
            old, sign = duals[rows], signs[rows]
            scores = np.zeros(old.shape, np.float32)
            csr_matvecs(len(old), width, labels, pointers, indices, data, weights, scores.ravel())
            new = problem.loss(old, (scores + bias) * sign, costs[rows], curvature[rows])
            change = (new - old) * sign
            csc_matvecs(width, len(old), labels, pointers, indices, data, change.ravel(), weights)
            if problem.intercept:
                bias += problem.intercept**2 * change.sum(0)
            old[:] = new
        gradient = float((np.abs(duals - before) * (curvature + 0.5 / costs)).sum())
        first_gradient = first_gradient or gradient
        if gradient <= problem.tolerance * first_gradient or give_up():
            break
    return weights.reshape(width, labels), bias


def _curvature(matrix: Sparse, blocks: list[tuple[slice, Array]], shared: float) -> Array:
    """An upper bound on each row's curvature, which limits its step when a whole block is updated at once.

    The sum of a row's dot products with its block bounds the curvature, by Gershgorin's theorem. Any step under twice
    the inverse of that bound converges, however similar the rows are. `shared` is the intercept's part.
    """
    count, width = matrix.shape
    sizes = np.abs(matrix.data) if matrix.data.min(initial=0) < 0 else matrix.data
    overlaps = np.full(count, shared, np.float32)
    totals, ones = np.zeros(width, np.float32), np.ones(count, np.float32)
    for rows, pointers in blocks:
        csc_matvecs(width, len(pointers) - 1, 1, pointers, matrix.indices, sizes, ones, totals)
        csr_matvecs(len(pointers) - 1, width, 1, pointers, matrix.indices, sizes, totals, overlaps[rows])
        totals[matrix.indices[pointers[0] : pointers[-1]]] = 0
    curvature: Array = np.maximum(1, overlaps / 1.9)
    return curvature
