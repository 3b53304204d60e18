"""How weights move: the user's optimiser, and row-wise Adagrad for the table of terms."""

import math
from typing import Any

import keras
from keras import ops, optimizers

from nepcli.models.neural.layers import ON_TENSORFLOW
from nepcli.models.settings import TrainSettings

WARM_UP = 0.05  # the share of all steps in which the rate rises
_CLASSES = {
    "sgd": optimizers.SGD,
    "adam": optimizers.Adam,
    "rmsprop": optimizers.RMSprop,
    "adagrad": optimizers.Adagrad,
}


class RowAdagrad(keras.Optimizer):
    """Adagrad with one sum a row. A row without a gradient stays as it is, so a step need only
    visit the terms in its batch, where Adam would visit the whole table."""

    def build(self, variables: list[Any]) -> None:
        super().build(variables)
        (table,) = variables
        self._sums = self.add_variable((table.shape[0], 1), name="sums")

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        def rule(sums: Any, gradient: Any) -> tuple[Any, Any]:
            sums = sums + ops.mean(ops.square(gradient), 1, keepdims=True)
            return sums, gradient * (learning_rate * ops.rsqrt(sums + 1e-8))

        if ON_TENSORFLOW:
            from nepcli.models.neural.tensorflow_paths import update_touched_rows

            update_touched_rows(variable, self._sums, gradient, rule)
        else:
            sums, change = rule(self._sums, gradient)
            self.assign(self._sums, sums)
            self.assign_sub(variable, change)


class Optimizer:
    """The Keras optimiser of a network, and its learning rates."""

    def __init__(self, settings: TrainSettings, table_rate: float) -> None:
        assert settings.optimizer and settings.lr
        self.keras = rest = _CLASSES[settings.optimizer](settings.lr, global_clipnorm=settings.clip)
        self._peaks = [] if settings.plain else [(rest, settings.lr)]
        if not settings.plain and not settings.freeze_embeddings:
            table = RowAdagrad(table_rate)
            self._peaks.append((table, table_rate))
            self.keras = optimizers.MultiOptimizer(lambda variable: table if variable.name == "vectors" else rest)

    def schedule(self, done: float, scale: float = 1) -> None:
        """Set the rates for when this share of the steps is done: a short warm-up, and then a cosine decay."""
        decay = 0.51 + 0.49 * math.cos(math.pi * (done - WARM_UP) / (1 - WARM_UP))
        for optimizer, peak in self._peaks:
            optimizer.learning_rate = peak * scale * (0.1 + 0.9 * done / WARM_UP if done < WARM_UP else decay)
