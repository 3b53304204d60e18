"""Each network's settings, where the user gave none."""

import math
from typing import Any

import numpy as np

from nepcli.errors import UsageError
from nepcli.features.views.terms import SHORT_DOCUMENT
from nepcli.models.estimator import Task
from nepcli.models.neural.batches import STEP_MULTIPLE
from nepcli.models.settings import LONGEST_READ, TrainSettings
from nepcli.options import with_defaults

RECURRENT = ("rnn", "lstm", "gru")
LEARNING_RATES = {"adam": 0.003, "rmsprop": 0.002, "adagrad": 0.03, "sgd": 0.1}
FEWEST_STEPS = 200  # a small corpus needs many epochs to make this many
FEWEST_READING_STEPS = 350  # a sequence network without the bag starts with no knowledge of the labels


def resolve(task: Task, on_gpu: bool, pretrained_width: int | None) -> TrainSettings:
    settings, rows = task.settings, len(task.rows)
    if pretrained_width and settings.embedding_dim not in (None, pretrained_width):
        raise UsageError(f"the word vectors have {pretrained_width} dimensions. Remove --embedding-dim.")
    aided, reads_all = not settings.plain, _reads_all(task)
    batch_size = settings.batch_size or int(np.clip(2 ** round(math.log2(rows**0.5)), 16, 512 if on_gpu else 256))
    steps = FEWEST_READING_STEPS if reads_all else FEWEST_STEPS
    width = 128 if reads_all and task.kind == "cnn" else 64  # convolutions are quick enough to be wider
    optimizer = settings.optimizer or "adam"
    defaults: dict[str, Any] = {
        "batch_size": batch_size,
        "epochs": int(np.clip(math.ceil(steps * batch_size / rows), 3 if reads_all else 2, 30)),
        "optimizer": optimizer,
        "lr": LEARNING_RATES[optimizer] * _rate_factor(task),
        "dropout": 0.2 if reads_all else 0.1 if aided else 0.0,
        "class_weight": "soft" if aided else "none",
        "clip": 1.0 if aided else None,
        # An MLP takes word vectors into its first layer, unless they must stay as they are.
        "embedding_dim": pretrained_width if settings.plain or settings.freeze_embeddings else None,
        "hidden": (128,) if task.kind == "mlp" else (width,),
    }
    if task.kind != "mlp":
        defaults |= {"embedding_dim": pretrained_width or width, "with_bag": False, **_reading(task)}
    return with_defaults(settings, **defaults)


def table_rate(task: Task) -> float:
    """The learning rate of the table, which follows --lr. The task's settings are complete.

    A table that a sequence network reads moves slowly, or the network would learn each rare word by heart.
    """
    assert task.settings.lr and task.settings.optimizer
    ratio = task.settings.lr / LEARNING_RATES[task.settings.optimizer]
    return ratio * (0.035 if _reads_all(task) else 0.15)


def label_smoothing(task: Task) -> float:
    """The share of each target that is spread over all labels, so that the network does not grow too sure."""
    return 0.0 if task.settings.plain or task.settings.with_bag else 0.1 if task.kind == "mlp" else 0.05


def _reads_all(task: Task) -> bool:
    return task.kind != "mlp" and task.settings.reads_all


def _rate_factor(task: Task) -> float:
    return 1 / 1.5 if task.kind == "mlp" else 2 if _reads_all(task) and task.kind != "transformer" else 1


def _reading(task: Task) -> dict[str, Any]:
    """How much of a document a sequence network reads, and how it sums that up."""
    settings, stride = task.settings, STEP_MULTIPLE if task.settings.conv else 1
    typical, longest = np.quantile(task.inputs.words.tokens.lengths[task.rows], [0.5, 0.98]).astype(int).tolist()
    if settings.plain:
        pool = "last" if task.kind in RECURRENT else "max" if task.kind == "cnn" else "mean"
        return {"max_length": min(max(longest, 16), 200 * stride), "pool": pool}
    span = (32 if typical > SHORT_DOCUMENT else 128) * stride
    if settings.with_bag:  # the bag holds the rest, and reading more than the opening costs accuracy as well as time
        return {"max_length": min(max(longest, 16), span), "pool": "both"}
    needs_one_window = settings.pool == "last" and task.kind in RECURRENT  # or only the last window would count
    return {"max_length": LONGEST_READ, "window": None if needs_one_window else span, "pool": "both"}
