"""What every model offers, and what it is given to learn from."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from nepcli.arrays import Array
from nepcli.features.featurizer import Featurizer, Inputs
from nepcli.models.settings import TrainSettings
from nepcli.models.supervision import Supervision
from nepcli.streams.archives import Arrays

CLASS_WEIGHT_POWERS = {"none": 0.0, "soft": 0.7, "balanced": 1.0}


@dataclass(frozen=True)
class Progress:
    """How far the training of a network has come."""

    kind: str
    epoch: int
    epochs: int
    done: float  # the share of all steps
    seconds_left: float
    figures: dict[str, float]  # loss and accuracy, and at an epoch's end those of the validation rows
    epoch_ended: bool


@dataclass
class Watch:
    """Lets the caller follow the progress of a long training run, and stop it at a deadline or with Ctrl-C."""

    on_progress: Callable[[Progress], None] = lambda _: None
    deadline: float = float("inf")  # on the monotonic clock
    # If this is set, Ctrl-C stops the training early, and the model is still returned.
    survives_interrupt: bool = False
    interrupted: bool = False

    @property
    def expired(self) -> bool:
        return time.monotonic() > self.deadline


@dataclass(frozen=True)
class Task:
    """Everything that is needed to fit one model."""

    kind: str
    settings: TrainSettings
    inputs: Inputs
    supervision: Supervision
    rows: Array  # These are the indices of the rows to learn from.
    validation: Array  # These rows may be used for early stopping, and for nothing else.
    watch: Watch
    chooses_epoch: bool = True  # otherwise the validation rows are only reported

    @property
    def targets(self) -> Array:
        """Rows by labels, true where a row has the label."""
        return self.supervision.hard_targets

    @property
    def multilabel(self) -> bool:
        return self.supervision.multilabel

    @property
    def seed(self) -> int:
        return self.settings.seed or 0

    def class_weights(self, default: str = "soft") -> Array:
        """A weight for each label: 1 for one of average size, and more for rarer ones."""
        counts = np.maximum(self.targets[self.rows].sum(0), 1)
        weights: Array = (counts.mean() / counts) ** CLASS_WEIGHT_POWERS[self.settings.class_weight or default]
        return weights.astype(np.float32)


class Estimator(Protocol):
    """A fitted model. It gives raw scores. Label names and probabilities are the job of `Classifier`."""

    @property
    def settings(self) -> TrainSettings:
        """The settings in effect, with the defaults filled in."""

    def scores(self, inputs: Inputs) -> Array:
        """A score for each row and label, roughly on the scale of logits."""

    def arrays(self) -> dict[str, Array]: ...


@dataclass(frozen=True)
class Fitted:
    estimator: Estimator
    history: list[dict[str, Any]]  # a network's figures for each epoch
    held_scores: Array | None = None  # If it went on to learn the validation rows, these are their scores before that.


class Family(Protocol):
    """A module that makes one or more kinds of estimator."""

    def fit(self, task: Task) -> Fitted: ...

    def load(
        self, kind: str, settings: TrainSettings, arrays: Arrays, featurizer: Featurizer, labels: int
    ) -> Estimator: ...
