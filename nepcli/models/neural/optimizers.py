"""How weights move: the user's optimiser, and row-wise Adagrad for the table of terms."""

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


def make_optimizer(settings: TrainSettings, table_rate: float, steps: int) -> Any:
    assert settings.optimizer and settings.lr
    kind = _CLASSES[settings.optimizer]
    if settings.plain:
        return kind(settings.lr, global_clipnorm=settings.clip)

    def cosine(peak: float) -> Any:
        warm_up = max(1, int(WARM_UP * steps))
        return optimizers.schedules.CosineDecay(
            peak / 10, max(1, steps - warm_up), 0.02, warmup_target=peak, warmup_steps=warm_up
        )

    rest = kind(cosine(settings.lr), global_clipnorm=settings.clip)
    if settings.freeze_embeddings:
        return rest
    table = RowAdagrad(cosine(table_rate))
    return optimizers.MultiOptimizer(lambda variable: table if variable.name == "vectors" else rest)
