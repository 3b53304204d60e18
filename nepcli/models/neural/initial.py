"""What the table of terms holds before training."""

import numpy as np

from nepcli.arrays import Array
from nepcli.models.estimator import Task
from nepcli.models.neural.batches import document_rows
from nepcli.models.settings import TrainSettings

MODE, SCALE = "random", 0.05


def initial_table(task: Task, settings: TrainSettings) -> Array:
    width = settings.embedding_dim or (settings.hidden or (1,))[0]
    bag = document_rows(task.inputs, settings)
    terms = max(bag.shape[1], 1)  # a model of columns alone still has one row to look up
    rng = np.random.default_rng(task.seed)
    table = rng.random((terms, width), np.float32)
    table -= 0.5
    if MODE == "svd":
        b = bag[task.rows[:: max(1, len(task.rows) // 20000)]]
        q = np.linalg.qr(b @ table)[0]
        q = np.linalg.qr(b @ (b.T @ q))[0]
        t = b.T @ q
        w, v = np.linalg.eigh(t.T @ t)
        t = t @ (v / np.sqrt(w))
        return (t * (SCALE / (b @ t).std())).astype(np.float32)
    if MODE == "nb":
        y = task.targets[task.rows].astype("f")
        r = bag[task.rows].T @ (y * y.sum(0).mean() / y.sum(0)) + 0.1
        r = np.log(r / r.sum(0))
        r -= r.mean(1, keepdims=True)
        t = r @ rng.standard_normal((y.shape[1], width), "f")
        return (t * (SCALE / (bag[:2000] @ t).std()) + table * 0.02).astype(np.float32)
    return table * np.float32(SCALE * 12**0.5)
