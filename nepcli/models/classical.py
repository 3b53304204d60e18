"""The textbook linear classifiers, on the vectors as they are."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from nepcli.arrays import Array, as_float16
from nepcli.features.labels import check_size
from nepcli.models import solver
from nepcli.models.estimator import Fitted, Task
from nepcli.models.linear import LOGITS_PER_MARGIN, LinearModel, bayes_ratios, load, one_against_rest
from nepcli.options import with_defaults

__all__ = ["fit", "load"]

NEVER = -20.0  # the logit of a label that no training row has


def fit(task: Task) -> Fitted:
    check_size(task.inputs.featurizer.width, task.targets.shape[1], "terms", "Lower --max-features.")
    if task.kind == "nb":
        weights, bias = _bayes(task, task.supervision.targets[task.rows] * task.supervision.weights[task.rows, None])
        return Fitted(LinearModel(task.settings, as_float16(weights), bias.astype(np.float32)), [])
    cost = 0.5 if task.kind == "svm" or task.inputs.featurizer.columns else 20.0
    settings = with_defaults(task.settings, cost=cost, class_weight="soft")
    rows = np.random.default_rng(task.seed).permutation(task.rows)
    matrix, targets = task.inputs.matrix[rows], task.targets[rows]
    share = float(targets.mean())
    if task.kind == "svm":
        loss, offset, scale = solver.squared_hinge, 2 * share - 1, LOGITS_PER_MARGIN
    else:
        loss, offset, scale = solver.logistic, float(np.log((share + 1e-6) / (1 - share + 1e-6))), 1
    problem = solver.Problem(loss, offset, intercept=0.3, tolerance=0.01)
    if task.inputs.featurizer.settings.weighting == "count":  # rows differ in length, so no one offset suits them
        problem = replace(problem, offset=0, intercept=1)
    costs = np.where(targets, task.class_weights(), 1) * settings.cost  # as in liblinear, "the rest" weighs 1
    costs *= task.supervision.hard_weights[rows, None]
    weights, bias = one_against_rest(task, matrix, targets, costs, problem)
    return Fitted(LinearModel(settings, as_float16(weights * scale), bias * scale), [])


def _bayes(task: Task, targets: Array) -> tuple[Array, Array]:
    """Multinomial naive Bayes on the terms, and Gaussian naive Bayes on the columns.

    The labels are weighted to an equal size, or smoothing alone would favour the large ones. The Gaussians of a column
    share one variance, which keeps the model linear.
    """
    labels, sizes = targets.argmax(1), targets.sum(0)
    bag, columns = task.inputs.bag[task.rows], task.inputs.columns[task.rows]
    weights, bias = np.zeros((task.inputs.matrix.shape[1], len(sizes)), np.float32), np.where(sizes, 0, NEVER)
    if bag.nnz:
        weights[: bag.shape[1]] = bayes_ratios(bag, targets, smoothing=0.4 * float(bag.data.mean()))
    if columns.size:
        means = (sp.csr_array(targets.T.astype(np.float32)) @ columns) / np.maximum(sizes, 1)[:, None]
        spread = (columns - means[labels]).var(0) + 0.05
        weights[bag.shape[1] :] = (means / spread).T
        bias = bias + np.log(np.maximum(sizes, 1) / len(labels)) - (means**2 / spread).sum(1) / 2
    return weights, bias
