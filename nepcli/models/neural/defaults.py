"""Each network's settings, where the user gave none."""

import math
from typing import Any

import numpy as np

from nepcli.errors import UsageError
from nepcli.features.views.terms import SHORT_DOCUMENT
from nepcli.models.estimator import Task
from nepcli.models.neural.batches import STEP_MULTIPLE
from nepcli.models.settings import TrainSettings
from nepcli.options import with_defaults

RECURRENT = ("rnn", "lstm", "gru")
LEARNING_RATES = {"adam": 0.003, "rmsprop": 0.002, "adagrad": 0.03, "sgd": 0.1}
FEWEST_STEPS = 200  # a small corpus needs many epochs to make this many


def resolve(task: Task, on_gpu: bool, pretrained_width: int | None) -> TrainSettings:
    settings, rows = task.settings, len(task.rows)
    if pretrained_width and settings.embedding_dim not in (None, pretrained_width):
        raise UsageError(f"the word vectors have {pretrained_width} dimensions. Remove --embedding-dim.")
    aided = not settings.plain
    batch_size = settings.batch_size or int(np.clip(2 ** round(math.log2(rows**0.5)), 16, 512 if on_gpu else 256))
    optimizer = settings.optimizer or "adam"
    defaults: dict[str, Any] = {
        "batch_size": batch_size,
        "epochs": int(np.clip(math.ceil(FEWEST_STEPS * batch_size / rows), 2, 30)),
        "optimizer": optimizer,
        "lr": LEARNING_RATES[optimizer] / (1.5 if task.kind == "mlp" else 1),
        "dropout": 0.1 if aided else 0.0,
        "class_weight": "soft" if aided else "none",
        "clip": 1.0 if aided else None,
        # An MLP takes word vectors into its first layer, unless they must stay as they are.
        "embedding_dim": pretrained_width if settings.plain or settings.freeze_embeddings else None,
        "hidden": (128,) if task.kind == "mlp" else (64,),
    }
    if task.kind != "mlp":
        typical, longest = np.quantile(task.inputs.words.tokens.lengths[task.rows], [0.5, 0.98]).astype(int).tolist()
        # All of an article reaches an aided network as a bag, and reading more than its opening in order
        # costs accuracy as well as time.
        most_steps = 200 if not aided else 32 if typical > SHORT_DOCUMENT else 128
        defaults |= {
            "embedding_dim": pretrained_width or 64,
            "max_length": min(max(longest, 16), most_steps * (STEP_MULTIPLE if settings.conv else 1)),
            "pool": "both" if aided else "last" if task.kind in RECURRENT else "max" if task.kind == "cnn" else "mean",
        }
    return with_defaults(settings, **defaults)
