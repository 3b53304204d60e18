"""The default model: a linear SVM on terms that are weighted by how well they tell the labels apart.

For short documents, the weights of naive Bayes are added to it. `svm`, `logreg` and `nb` use `LinearModel` too.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from nepcli.arrays import Array, Sparse, as_float16, blocks, offsets_of, owners, scale_to_unit_rows
from nepcli.features.featurizer import Featurizer, Inputs
from nepcli.features.labels import check_size
from nepcli.features.views.terms import SHORT_DOCUMENT
from nepcli.models import solver
from nepcli.models.estimator import Fitted, Task
from nepcli.models.settings import TrainSettings
from nepcli.options import with_defaults
from nepcli.streams.archives import Arrays

COLUMN_SCALE = 0.5  # This is the weight of a standardised column, where the text's vector has length 1.
LOGITS_PER_MARGIN = 4.0


@dataclass(frozen=True)
class LinearModel:
    settings: TrainSettings
    weights: Array  # terms and columns, by labels
    bias: Array
    # Each term is multiplied by this before the rows are normalised. Files call it "emphasis".
    importance: Array | None = None

    def prepare(self, inputs: Inputs) -> Sparse:
        """The matrix that the weights multiply."""
        if self.importance is None:
            return inputs.matrix
        bag = inputs.bag
        return weigh_terms(
            sp.csr_array((bag.data.copy(), bag.indices, bag.indptr), bag.shape), self.importance, inputs.columns
        )

    def scores(self, inputs: Inputs) -> Array:
        scores: Array = self.prepare(inputs) @ self.weights + self.bias
        return scores

    def term_parts(self, inputs: Inputs, labels: Array, relative: bool) -> Sparse:
        """How much each term adds to the score of one label, which `labels` gives for each row.

        With `relative`, the mean over all labels is subtracted.
        """
        matrix = self.prepare(inputs)
        weights = self.weights[matrix.indices, labels[owners(matrix.indptr)]]
        if relative:
            weights -= self.weights.mean(1)[matrix.indices]
        return sp.csr_array((matrix.data * weights, matrix.indices, matrix.indptr), matrix.shape)

    def arrays(self) -> dict[str, Array]:
        arrays = {"weights": self.weights.astype(np.float16), "bias": self.bias}
        return arrays if self.importance is None else arrays | {"emphasis": self.importance.astype(np.float16)}


def load(kind: str, settings: TrainSettings, arrays: Arrays, featurizer: Featurizer, labels: int) -> LinearModel:
    importance = arrays.floats("emphasis", len(featurizer.vocabulary)) if "emphasis" in arrays else None
    weights = arrays.floats("weights", featurizer.width, labels)
    return LinearModel(settings, weights, arrays.floats("bias", labels), importance)


def fit(task: Task) -> Fitted:
    mean_length = float(task.inputs.words.tokens.lengths[task.rows].mean())
    has_articles = mean_length > SHORT_DOCUMENT
    settings = with_defaults(task.settings, cost=_default_cost(task, has_articles), class_weight="soft")
    labels = task.targets.shape[1]
    check_size(task.inputs.featurizer.width, labels, "terms", "Lower --max-features.")
    rows = np.random.default_rng(task.seed).permutation(task.rows)
    bag, columns, targets = task.inputs.bag[rows], task.inputs.columns[rows], task.targets[rows]
    importance = term_importance(bag, targets)
    if has_articles and task.inputs.featurizer.settings.weighting == "tfidf":
        # An article has hundreds of rare terms. At their full IDF, they outweigh its informative common terms.
        importance = as_float16(importance * task.inputs.featurizer.terms.idf**-0.35)
    matrix = weigh_terms(bag, importance, columns)

    # Every score starts at the mean target, which is negative since most labels do not apply. For text, this works
    # nearly as well as fitting an intercept, and needs fewer epochs. A lower tolerance does not improve accuracy.
    problem = solver.Problem(solver.squared_hinge, float(2 * targets.mean() - 1), intercept=0, tolerance=0.06)
    by_label = task.class_weights()
    costs = np.where(targets, by_label, 1) if task.multilabel else by_label[targets.argmax(1), None]
    row_weights = task.supervision.hard_weights[rows, None]
    weights, bias = one_against_rest(task, matrix, targets, costs * settings.cost * row_weights, problem)
    if not columns.size and not task.multilabel:
        _add_naive_bayes(weights, matrix, task.supervision.targets[rows] * row_weights, mean_length)
    weights *= LOGITS_PER_MARGIN
    return Fitted(LinearModel(settings, as_float16(weights), bias * LOGITS_PER_MARGIN, importance), [])


def one_against_rest(
    task: Task, matrix: Sparse, targets: Array, costs: Array, problem: solver.Problem
) -> tuple[Array, Array]:
    """Fit one binary classifier for each label, and return the weights and biases. The rows must be shuffled."""
    if task.inputs.columns.size:  # dense inputs need a free intercept, and a closer solution
        problem = replace(problem, intercept=1, tolerance=0.005)
    return solver.solve(matrix, targets, costs, problem, task.seed, lambda: task.watch.expired)


def _default_cost(task: Task, has_articles: bool) -> float:
    # Multi-label data is noisier, since people tag unevenly, so it gets more regularisation. Single-label data with
    # many labels has few rows for each label, so it gets less.
    cost = 0.2 if task.multilabel else 0.8 * max(1, task.targets.shape[1] / 20) ** 0.5
    return round(float(cost) * (1.5 if has_articles else 1), 2)


def weigh_terms(bag: Sparse, importance: Array, columns: Array) -> Sparse:
    """Weight the terms and normalise the rows, which changes `bag`. Then append the columns."""
    scale_to_unit_rows(bag, importance)
    return sp.hstack([bag, sp.csr_array(columns * COLUMN_SCALE)], format="csr") if columns.shape[1] else bag


def term_importance(bag: Sparse, targets: Array, power: float = 0.2) -> Array:
    """A weight for each term, which is higher when its distribution over the labels has a lower entropy.

    A term that these rows lack gets 0, so that held-out rows are scored just as new documents will be.
    """
    labels = targets.shape[1]
    shares = np.zeros((labels, bag.shape[1]), np.float32)
    for counts, has_label in zip(shares, targets.T, strict=True):  # a label at a time, so that its counts stay cached
        rows = np.flatnonzero(has_label)
        for part in blocks(offsets_of(bag.indptr[rows + 1] - bag.indptr[rows]), 1 << 19):
            np.add.at(counts, bag[rows[part]].indices, np.float32(1))
    seen = shares.any(0)
    totals = shares.sum(1, keepdims=True) + 1
    shares *= totals.mean() / totals  # as if the labels were of one size
    shares += 0.5
    shares /= shares.sum(0)
    information = np.log(labels) + sum(share * np.log(share) for share in shares)
    return as_float16(seen * (information.clip(0) + 0.02) ** power)


def _add_naive_bayes(weights: Array, matrix: Sparse, targets: Array, mean_length: float) -> None:
    """Add the log-ratios of naive Bayes to the SVM's weights, in place. Shorter documents get more of them.

    The words of a headline are nearly independent, as naive Bayes assumes. In an article they are not, and the SVM does
    better alone.
    """
    share = min(0.8, 16 / max(mean_length, 1))
    if share < 0.1:
        return
    ratios = bayes_ratios(matrix, targets, smoothing=0.03)
    sample = matrix[:2000]
    if (spread := (sample @ ratios).std()) > 1e-6:
        ratios *= share * (sample @ weights).std() / spread
        weights += ratios


def bayes_ratios(matrix: Sparse, targets: Array, smoothing: float) -> Array:
    """Terms by labels: the log of how much likelier each term is under each label than under the rest.

    `targets` says how much each row counts for each label.
    """
    sizes = np.maximum(targets.sum(0), 1)
    ratios: Array = matrix.T @ (targets * (sizes.mean() / sizes)).astype(np.float32)
    ratios += smoothing
    ratios /= np.einsum("ij->j", ratios)
    np.log(ratios, out=ratios)
    ratios -= ratios.mean(1, keepdims=True)
    return ratios
