"""Networks as estimators. Keras is loaded only to train, or to score a sequence network."""

import logging
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from nepcli.arrays import Array, as_float16
from nepcli.errors import NepError, UsageError
from nepcli.features.featurizer import Featurizer, Inputs
from nepcli.models.estimator import Fitted, Task
from nepcli.models.neural import backend, devices, memory, mlp
from nepcli.models.neural.batches import Batcher, empty_batch, table_rows
from nepcli.models.neural.defaults import resolve
from nepcli.models.neural.devices import Device
from nepcli.models.settings import TrainSettings
from nepcli.streams import limits
from nepcli.streams.archives import Arrays, expect

if TYPE_CHECKING:
    from nepcli.models.neural.network import Network

log = logging.getLogger(__name__)

TABLE = "table.vectors"
LARGEST_HALF = 6e4


@dataclass(frozen=True)
class NeuralModel:
    settings: TrainSettings
    weights: dict[str, Array]
    network: "Network | None" = None  # an MLP needs none
    device: Device | None = None  # where that network's weights are

    def scores(self, inputs: Inputs) -> Array:
        with memory.predicting(self.device):
            if self.network is None or self.device is None:
                return mlp.forward(self.weights, self.settings, inputs)
            from nepcli.models.neural.network import STEADY_SHAPES

            with backend.running_on(self.device):
                return self.network.score(Batcher(inputs, self.settings, STEADY_SHAPES), np.arange(len(inputs)))

    def arrays(self) -> dict[str, Array]:
        return self.weights | {TABLE: self.weights[TABLE].astype(np.float16)}


def fit(task: Task) -> Fitted:
    featurizer = task.inputs.featurizer
    if task.kind != "mlp" and not featurizer.vocabulary.pieces:
        raise UsageError(f"-m {task.kind} reads words, so --features needs word, prefix or char.")
    device = backend.start(task.settings.device or "auto")
    with memory.training(task.kind, device), backend.running_on(device), backend.seeded(task.seed):
        return _train(task, device)


def _train(task: Task, device: Device) -> Fitted:
    from nepcli.models.neural.initial import initial_table, read_pretrained
    from nepcli.models.neural.network import Network
    from nepcli.models.neural.training import Trainer, diverged

    path = task.settings.embeddings
    pretrained = read_pretrained(path, task.inputs, bool(task.settings.plain)) if path else None
    settings = resolve(task, device.gpu is not None, None if pretrained is None else pretrained.shape[1])
    if (
        len(task.inputs.featurizer.vocabulary) * (settings.embedding_dim or (settings.hidden or (0,))[0])
        > limits.WEIGHTS
    ):
        raise NepError("the first layer would be too large. Lower --max-features, --hidden or --embedding-dim.")
    task = replace(task, settings=settings)
    log.info(f"training {task.kind} on {device}")
    _note_cut(task)

    table = initial_table(task, pretrained)
    shape = (task.inputs.columns.shape[1], task.targets.shape[1])
    network = Network(task.kind, settings, table, *shape, mixed=device.fast_bfloat16)
    devices.adapt(network, device)
    trainer = Trainer(network, task)
    trainer.run()
    held_scores = trainer.learn_held_out_rows()

    weights = {name: np.asarray(weight.numpy()) for name, weight in network.named_weights().items()}
    if not all(np.abs(values).max() < (LARGEST_HALF if name == TABLE else 1e15) for name, values in weights.items()):
        raise diverged(settings, "the weights grew to NaN or beyond use")
    weights[TABLE] = as_float16(weights[TABLE])
    network.table.vectors.assign(weights[TABLE])
    # The file must not name a path on this machine, or tie the model to a device.
    settings = replace(settings, device=None, embeddings=settings.embeddings and settings.embeddings.rpartition("/")[2])
    model = NeuralModel(settings, weights) if task.kind == "mlp" else NeuralModel(settings, weights, network, device)
    return Fitted(model, trainer.history, held_scores)


def _note_cut(task: Task) -> None:
    lengths, limit = task.inputs.words.tokens.lengths[task.rows], task.settings.max_length
    if limit and (lengths > limit).any():
        share = (lengths - limit).clip(0).sum() / lengths.sum()
        fate = "count without their order" if task.settings.with_bag else "are not read"
        log.info(f"--max-length {limit} cuts {(lengths > limit).mean():.0%} of documents; {share:.0%} of tokens {fate}")


def load(kind: str, settings: TrainSettings, arrays: Arrays, featurizer: Featurizer, labels: int) -> NeuralModel:
    terms = len(featurizer.vocabulary)
    columns = featurizer.width - terms
    expect(settings.hidden and settings.dropout is not None, "its settings are incomplete")
    if kind == "mlp":
        shapes = mlp.shapes(settings, terms, columns, labels)
        with memory.predicting(None):
            return NeuralModel(settings, {name: arrays.floats(name, *shape) for name, shape in shapes.items()})

    expect(settings.embedding_dim and settings.max_length and settings.pool, "its settings are incomplete")
    if settings.with_bag is None:  # format version 1, where every network but a plain one had the bag
        settings = replace(settings, with_bag=not settings.plain)
    with memory.predicting(None):
        table = arrays.floats(TABLE, table_rows(featurizer.vocabulary, settings), settings.embedding_dim)
    device = backend.start(devices.wanted_for_loading())
    from nepcli.models.neural.network import Network

    with memory.predicting(device), backend.running_on(device), backend.seeded(0):
        network = Network(kind, settings, table, columns, labels)
        devices.adapt(network, device)
        network(empty_batch(columns))
        weights = {TABLE: table}
        for name, weight in network.named_weights().items():
            if name != TABLE:
                weights[name] = arrays.floats(name, *weight.shape)
                weight.assign(weights[name])
    return NeuralModel(settings, weights, network, device)
