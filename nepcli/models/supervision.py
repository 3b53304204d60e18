"""The targets and sample weights that a model learns from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nepcli.arrays import Array
from nepcli.features.labels import Labels


@dataclass(frozen=True)
class Supervision:
    """A row's label comes from a person, or it is a pseudo-label that a model has guessed.

    Only the labels from people are used to validate, calibrate and rank a model.
    """

    targets: Array  # rows by labels: true where a row has the label, or for a guess, its probability
    weights: Array  # how much each row counts; a row of weight 0 is not learnt from
    by_person: Array
    multilabel: bool

    @classmethod
    def of(cls, labels: Labels) -> "Supervision":
        return cls(labels.matrix, labels.labelled.astype(np.float32), labels.labelled, labels.multilabel)

    @cached_property
    def hard_targets(self) -> Array:
        """Each row's likeliest label or labels, for a model that cannot learn probabilities."""
        if self.targets.dtype == bool:
            return self.targets
        likeliest = self.targets.argmax(1)[:, None] == np.arange(self.targets.shape[1])
        hard: Array = self.targets >= 0.5 if self.multilabel else likeliest
        return hard

    @cached_property
    def hard_weights(self) -> Array:
        """The weights that go with `hard_targets`: a doubtful guess counts for less."""
        if self.targets.dtype == bool:
            return self.weights
        sureness = np.maximum(self.targets, 1 - self.targets).min(1) if self.multilabel else self.targets.max(1)
        weights: Array = (self.weights * sureness).astype(np.float32)
        return weights
