"""The training loop: progress, early stopping, time limits, and the guard against NaN."""

import logging
import math
import time
from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from nepcli.arrays import Array
from nepcli.errors import Diverged
from nepcli.interrupts import CtrlC
from nepcli.models.estimator import Progress, Task
from nepcli.models.neural.batches import Batch, Batcher
from nepcli.models.neural.defaults import label_smoothing, table_rate
from nepcli.models.neural.network import STEADY_SHAPES, Network, compiled
from nepcli.models.neural.optimizers import Optimizer
from nepcli.parallel import thread_map

log = logging.getLogger(__name__)

FEWEST_TO_CHOOSE_BY = 20  # fewer validation rows would pick an epoch by luck
WORTH_LEARNING = 0.06  # validation rows, as a share of the training rows; fewer would teach too little


class Trainer:
    def __init__(self, network: Network, task: Task) -> None:
        """The task's settings are complete."""
        self._network, self._task, self._settings = network, task, task.settings
        self._batcher = Batcher(task.inputs, task.settings, STEADY_SHAPES)
        self._rng = np.random.default_rng(task.seed)
        self._epochs, self._batch_size = task.settings.epochs or 1, task.settings.batch_size or 1
        self._steps = self._epochs * math.ceil(len(task.rows) / self._batch_size)
        self._steps_done = 0
        self._ctrl_c = CtrlC()
        self._row_weights = task.supervision.weights.astype(np.float32)
        if not task.multilabel and task.settings.plain:  # with several labels, thresholds look after rare ones
            self._row_weights *= task.class_weights()[task.targets.argmax(1)]
            self._row_weights /= self._row_weights[task.rows].mean()
        elif not task.multilabel:
            # A network that fits every row ignores their weights. An offset on rare labels' logits has
            # the same optimum, and still works then (Menon et al., 2021).
            network.logit_offsets = -np.log(task.class_weights())
        self._optimizer = Optimizer(task.settings, table_rate(task))
        self._step = self._compile()
        self._started = time.monotonic()
        self.history: list[dict[str, float]] = []

    def _example(self, rows: Array) -> tuple[Batch, Array, Array]:
        batch = self._batcher.batch(rows, None if self._settings.plain else self._rng)
        return batch, self._task.supervision.targets[rows].astype(np.float32), self._row_weights[rows]

    def _compile(self) -> Callable[[Any], Any]:
        network, example = self._network, self._example(self._task.rows[:2])
        logits = network(example[0])
        if self._task.multilabel:
            loss, accuracy = (
                keras.losses.BinaryCrossentropy(True),
                keras.metrics.BinaryAccuracy("accuracy", threshold=0),
            )
        else:
            loss, accuracy = (
                keras.losses.CategoricalCrossentropy(True, label_smoothing(self._task)),
                keras.metrics.CategoricalAccuracy("accuracy"),
            )
        optimizer = self._optimizer.keras
        # XLA slows recurrent layers on a CPU, and would compile again for every length.
        network.compile(optimizer, loss, metrics=[accuracy], jit_compile=STEADY_SHAPES, auto_scale_loss=False)
        optimizer.build(network.trainable_variables)
        network.compute_metrics(example[0], example[1], logits)  # builds them, so that they can be reset

        def step(data: Any) -> Any:
            network.reset_metrics()  # as train_on_batch does
            return network.train_step(data)

        return compiled(step, lambda data: network.train_on_batch(*data, return_dict=True), example)

    def run(self) -> None:
        """Leave the network with its best weights, or with its last if it is plain."""
        watch, network = self._task.watch, self._network
        chooses = self._task.chooses_epoch and not self._settings.plain
        chooses &= len(self._task.validation) >= FEWEST_TO_CHOOSE_BY
        best_weights, best, lowest_loss, stale = None, (-math.inf, 0.0), math.inf, 0
        # JAX hands the weights over to each step, so a step that is cut short would lose them.
        with self._ctrl_c.postponed(survives=lambda: watch.survives_interrupt and self._steps_done > 0):
            for epoch in range(1, self._epochs + 1):
                figures = self._train_epoch(epoch) | self._validate(epoch)
                self.history.append({"epoch": epoch, **figures, "seconds": time.monotonic() - self._started})
                self._report(epoch, figures, ended=True)
                if chooses:
                    # A network grows overconfident, and its loss rises, while its answers still improve.
                    loss = figures["validation_loss"]
                    merit = (0 if self._task.multilabel else figures["validation_accuracy"], -loss)
                    stale = 0 if merit > best or loss < lowest_loss else stale + 1
                    lowest_loss = min(loss, lowest_loss)
                    if merit > best:
                        best, best_weights = merit, network.get_weights() if epoch < self._epochs else None
                if stale >= max(3, min(self._epochs // 3, 10)) and epoch < self._epochs:
                    log.info(f"stopped early: no gain on the validation rows in {stale} epochs")
                    break
                if watch.expired and self._steps_done < self._steps:
                    log.info("stopped: the time is up")
                    break
        watch.interrupted |= self._ctrl_c.survived
        if best_weights is not None and (self._steps_done < self._steps or self._is_clearly_better(best[0])):
            network.set_weights(best_weights)

    def _is_clearly_better(self, accuracy: float) -> bool:
        """Whether an earlier epoch beats the last by a standard error. The last has settled, and is usually best."""
        error = math.sqrt(accuracy * (1 - accuracy) / len(self._task.validation))
        return self._task.multilabel or accuracy > self.history[-1]["validation_accuracy"] + error

    def learn_held_out_rows(self) -> Array | None:
        """Learn from the validation rows too, and return the scores that they had before. None if they are not learnt.

        Other models are fitted again on all rows, which for a network would double the time. So it makes a few more
        passes over those rows at a lower rate, each with as many training rows, so that it does not forget those.
        """
        task, held = self._task, self._task.validation
        is_wanted = task.chooses_epoch and not (self._settings.plain or self._settings.with_bag)
        if not is_wanted or len(held) < WORTH_LEARNING * len(task.rows) or task.watch.interrupted or task.watch.expired:
            return None
        scores, batches = self._network.score(self._batcher, held), []
        for _ in range(min(len(self.history), 4)):
            rows = np.concatenate([held, self._rng.permutation(task.rows)[: len(held)]])
            batches += self._batcher.shuffled(rows, self._batch_size, self._rng)
        with self._ctrl_c.postponed(survives=lambda: task.watch.survives_interrupt):
            for number, example in enumerate(thread_map(self._example, batches, serial=True)):
                self._optimizer.schedule(number / len(batches), scale=0.5)
                self._finite(float(self._step(example)["loss"]), len(self.history))
                self._ctrl_c.check()
                if task.watch.expired:
                    break
        task.watch.interrupted |= self._ctrl_c.survived
        return scores

    def _train_epoch(self, epoch: int) -> dict[str, float]:
        batches = self._batcher.shuffled(self._task.rows, self._batch_size, self._rng)
        totals, figures = np.zeros(2), {}
        # Batches are made ahead on another thread, so a step is one call into the compiled graph.
        for number, example in enumerate(thread_map(self._example, batches, serial=True), 1):
            self._optimizer.schedule(self._steps_done / self._steps)
            logs = self._step(example)
            totals += [self._finite(float(logs["loss"]), epoch), float(logs["accuracy"])]
            figures = dict(zip(("loss", "accuracy"), (totals / number).tolist(), strict=True))
            self._ctrl_c.check()
            self._steps_done += 1
            self._report(epoch, figures)
            if self._task.watch.expired:
                break
        return figures

    def _validate(self, epoch: int) -> dict[str, float]:
        rows = self._task.validation
        if not len(rows):
            return {}
        logits, targets = self._network.score(self._batcher, rows), self._task.targets[rows]
        self._finite(float(np.abs(logits).max()), epoch)
        if self._task.multilabel:
            loss, right = np.logaddexp(0, np.where(targets, -logits, logits)), (logits > 0) == targets
        else:
            loss, right = np.logaddexp.reduce(logits, 1) - logits[targets], logits.argmax(1) == targets.argmax(1)
        return {"validation_loss": float(loss.mean(dtype=float)), "validation_accuracy": float(right.mean())}

    def _finite(self, value: float, epoch: int) -> float:
        if not math.isfinite(value):
            raise diverged(self._settings, f"the loss became NaN or infinite in epoch {epoch}")
        return value

    def _report(self, epoch: int, figures: dict[str, float], ended: bool = False) -> None:
        now, done = time.monotonic(), self._steps_done / self._steps
        left = max(0, min((now - self._started) * (1 / done - 1), self._task.watch.deadline - now))
        self._task.watch.on_progress(Progress(self._task.kind, epoch, self._epochs, done, left, figures, ended))


def diverged(settings: Any, what: str) -> Diverged:
    clip = "" if settings.clip else ", add --clip 1"
    return Diverged(f"{what}, so there is no model. Lower --lr from {settings.lr:g}{clip}, or use fewer layers.")
