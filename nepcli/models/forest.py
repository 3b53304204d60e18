"""A random forest, fitted by scikit-learn and kept as plain arrays."""

import math
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from nepcli import parallel
from nepcli.arrays import Array, Sparse, joined_map, offsets_of
from nepcli.features.featurizer import Featurizer, Inputs
from nepcli.features.vectors import load_matrix
from nepcli.models.estimator import Fitted, Task
from nepcli.models.settings import TrainSettings
from nepcli.options import with_defaults
from nepcli.streams.archives import Arrays, expect

LEAF = -1
MAX_TERMS = 2_000
MAX_ROWS = 10_000  # drawn for one tree; time and size would otherwise outgrow the corpus
BLOCK_CELLS = 1 << 21


@dataclass(frozen=True)
class Forest:
    """The nodes of all trees in one list. A node's children come after it, so no path can loop."""

    settings: TrainSettings
    used: Array  # the columns of the matrix that trees may test
    roots: Array
    tests: Array  # for each node, a place in `used`
    thresholds: Array
    children: Array  # nodes by two, or LEAF
    shares: Sparse  # nodes by labels, filled at the leaves

    def scores(self, inputs: Inputs) -> Array:
        matrix = inputs.matrix[:, self.used]
        step = max(1, BLOCK_CELLS // max(len(self.used), 4 * len(self.roots)))
        votes = joined_map(
            lambda start: self._votes(matrix[start : start + step].toarray()), range(0, len(inputs), step)
        )
        scores: Array = np.log(votes + 0.01 / self.shares.shape[1])
        return scores

    def _votes(self, rows: Array) -> Array:
        """Walk every row down every tree at once, a level at a time."""
        count, trees = len(rows), len(self.roots)
        leaves, values, children = np.tile(self.roots, count), rows.ravel(), self.children.ravel()
        walkers = np.flatnonzero(self.children[leaves, 0] != LEAF)
        nodes, starts = leaves[walkers], walkers // trees * rows.shape[1]
        while len(walkers):
            nodes = children.take(
                2 * nodes + (values.take(starts + self.tests.take(nodes)) > self.thresholds.take(nodes))
            )
            going = children.take(2 * nodes) != LEAF
            if not going.all():
                leaves[walkers] = nodes
                walkers, nodes, starts = walkers[going], nodes[going], starts[going]
        reached = sp.csr_array(
            (np.full(len(leaves), 1 / trees), leaves, np.arange(count + 1) * trees), (count, len(self.tests))
        )
        votes: Array = (reached @ self.shares).toarray()
        return votes

    def arrays(self) -> dict[str, Array]:
        nodes = {name: getattr(self, name) for name in ("used", "roots", "tests", "thresholds", "children")}
        return nodes | {name: getattr(self.shares, name) for name in ("data", "indices", "indptr")}


def fit(task: Task) -> Fitted:
    from sklearn.ensemble import RandomForestClassifier

    sizes = task.targets[task.rows].sum(0)
    # With small leaves, a forest already treats rare labels fairly, unless the labels are very imbalanced.
    settings = with_defaults(task.settings, trees=200, class_weight="soft" if sizes.max() > 3 * sizes.min() else "none")
    matrix, targets = task.inputs.matrix[task.rows], task.targets[task.rows]
    labels, row_weights = targets.argmax(1), task.class_weights(settings.class_weight or "")[targets.argmax(1)]
    row_weights *= task.supervision.hard_weights[task.rows]
    terms = task.inputs.bag.shape[1]
    used = np.concatenate([_informative_terms(task.inputs.bag[task.rows], targets), np.arange(terms, matrix.shape[1])])
    # Among informative terms, trying four at each split is more accurate than the usual square root of their number,
    # and four times as quick. But a column would then seldom be tried. A table without text has so few features that
    # half of them must be tried.
    tried = 0.5 if not terms else "sqrt" if task.inputs.columns.size else min(4, len(used))
    shape = {"min_samples_leaf": 2 if terms else 3, "max_features": tried}
    drawn = min(len(labels), MAX_ROWS)
    model = RandomForestClassifier(
        settings.trees, **shape, max_samples=drawn, n_jobs=parallel.jobs(), random_state=task.seed
    )
    chosen = matrix[:, used]
    is_dense = 0.04 * math.prod(chosen.shape) < chosen.nnz  # the splitter for dense data is then quicker
    model.fit(chosen.toarray(order="F") if is_dense else chosen.tocsc(), labels, row_weights)

    trees = [estimator.tree_ for estimator in model.estimators_]
    roots = offsets_of([tree.node_count for tree in trees])[:-1]
    children = [np.stack([tree.children_left, tree.children_right], 1) for tree in trees]
    shares = sp.vstack(
        [sp.csr_array(t.value[:, 0] * (t.children_left == LEAF)[:, None], dtype=np.float32) for t in trees],
        format="csr",
    )
    forest = Forest(
        settings,
        used.astype(np.int32),
        roots.astype(np.int32),
        np.concatenate([tree.feature for tree in trees]).clip(0).astype(np.int32),
        np.concatenate([tree.threshold for tree in trees]).astype(np.float32),
        np.concatenate(
            [np.where(pair == LEAF, LEAF, pair + root) for pair, root in zip(children, roots, strict=True)]
        ).astype(np.int32),
        sp.csr_array((shares.data, model.classes_[shares.indices], shares.indptr), (shares.shape[0], targets.shape[1])),
    )
    return Fitted(forest, [])


def _informative_terms(bag: Sparse, targets: Array) -> Array:
    """Feature selection: the most typical terms of each label.

    A split tries only a few random terms. Among all terms, it would seldom find a useful one.
    """
    if bag.shape[1] <= MAX_TERMS:
        return np.arange(bag.shape[1])
    sizes = targets.sum(0)
    totals = bag.T @ targets.astype(np.float32)
    expected = totals.sum(1, keepdims=True) * (sizes / sizes.sum()).astype(np.float32)
    excess = totals * np.log((totals + 0.05) / (expected + 0.05))
    each = max(1, MAX_TERMS // len(sizes))
    return np.unique(np.argpartition(-excess, each, axis=0)[:each])


def load(kind: str, settings: TrainSettings, arrays: Arrays, featurizer: Featurizer, labels: int) -> Forest:
    used = arrays.indices("used", featurizer.width, None)
    tests = arrays.indices("tests", len(used), None)
    count = len(tests)
    roots, children = arrays.indices("roots", count, None), arrays.indices("children", count, count, 2, start=LEAF)
    leads_on = (children > np.arange(count)[:, None]).all(1) | (children == LEAF).all(1)
    expect(len(roots) and leads_on.all(), "its trees are malformed")
    shares = load_matrix(arrays, count, labels)
    expect(shares.data.min(initial=0) >= 0, "its trees are malformed")
    return Forest(settings, used, roots, tests, arrays.floats("thresholds", count), children, shares)
