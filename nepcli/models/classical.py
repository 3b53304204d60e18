"""scikit-learn's linear classifiers. They are fitted there, and kept as plain weights."""

import warnings
from typing import Any

import numpy as np
import scipy.sparse as sp

from nepcli.arrays import Array, Sparse, halved
from nepcli.features.labels import check_size
from nepcli.models.estimator import Fitted, Task
from nepcli.models.linear import LOGITS_PER_MARGIN, LinearModel, load
from nepcli.options import with_defaults

__all__ = ["fit", "load"]

NEVER = -20.0  # the logit of a label that no training row has


def fit(task: Task) -> Fitted:
    check_size(task.inputs.featurizer.width, task.targets.shape[1], "terms", "Lower --max-features.")
    matrix, targets = task.inputs.matrix[task.rows], task.targets[task.rows]
    if task.kind == "nb":
        settings, (weights, bias) = task.settings, _bayes(task, targets)
    else:
        cost = 0.5 if task.kind == "svm" or task.inputs.featurizer.columns else 20.0
        settings = with_defaults(task.settings, cost=cost, class_weight="soft")
        weights, bias = _one_against_rest(task, matrix.astype(np.float64), targets, settings.cost)
    return Fitted(LinearModel(settings, halved(weights), bias.astype(np.float32)), [])


def _one_against_rest(task: Task, matrix: Sparse, targets: Array, cost: float | None) -> tuple[Array, Array]:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression
    from sklearn.svm import LinearSVC

    weights = np.zeros((matrix.shape[1], targets.shape[1]), np.float32)
    bias = np.where(targets.any(0), -NEVER, NEVER)
    dual = not task.inputs.featurizer.columns  # the dual solver is quick on text, and slow on dense numbers
    # One at a time: liblinear shares its random generator between threads.
    for label, weight in enumerate(task.class_weights()):
        if 0 < targets[:, label].sum() < len(targets):
            options: dict[str, Any] = {"class_weight": {True: float(weight), False: 1}, "random_state": task.seed}
            options |= {"C": cost, "dual": dual, "tol": 0.1 if dual else 1e-4}
            model = LinearSVC(**options) if task.kind == "svm" else LogisticRegression(solver="liblinear", **options)
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                model.fit(matrix, targets[:, label])
            weights[:, label], bias[label] = model.coef_[0], model.intercept_[0]
    scale = LOGITS_PER_MARGIN if task.kind == "svm" else 1
    return weights * scale, bias * scale


def _bayes(task: Task, targets: Array) -> tuple[Array, Array]:
    """Multinomial naive Bayes on the terms, with labels weighed to one size, since otherwise large ones
    win by their smoothing alone. Columns get Gaussians of one spread, which keeps the model linear."""
    from sklearn.naive_bayes import MultinomialNB

    labels, sizes = targets.argmax(1), targets.sum(0)
    bag, columns = task.inputs.bag[task.rows], task.inputs.columns[task.rows]
    weights, bias = np.zeros((task.inputs.matrix.shape[1], len(sizes)), np.float32), np.where(sizes, 0, NEVER)
    if bag.nnz:
        model = MultinomialNB(alpha=0.4 * float(bag.data.mean()), fit_prior=False)
        model.partial_fit(bag, labels, np.arange(len(sizes)), (sizes.mean() / np.maximum(sizes, 1))[labels])
        weights[: bag.shape[1]] = (model.feature_log_prob_ - model.feature_log_prob_.mean(0)).T
    if columns.size:
        means = (sp.csr_array(targets.T.astype(np.float32)) @ columns) / np.maximum(sizes, 1)[:, None]
        spread = (columns - means[labels]).var(0) + 0.05
        weights[bag.shape[1] :] = (means / spread).T
        bias = bias + np.log(np.maximum(sizes, 1) / len(labels)) - (means**2 / spread).sum(1) / 2
    return weights, bias
