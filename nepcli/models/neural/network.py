"""The networks: one Keras model, whose blocks the kind and settings choose."""

from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from nepcli.arrays import Array
from nepcli.models.neural import layers as blocks
from nepcli.models.neural.batches import Batch, Batcher
from nepcli.models.neural.defaults import RECURRENT
from nepcli.models.neural.layers import ON_TENSORFLOW, Tensor
from nepcli.models.settings import TrainSettings

COLUMN_WIDTH = 64
OTHER_POOLS = 0.3  # the weight of the maximum beside the mean; it rests on single steps, and overfits sooner
STEADY_SHAPES = keras.backend.backend() == "jax"


class Network(keras.Model):
    """Gives logits. The softmax or sigmoid belongs to the loss, and later to calibration."""

    def __init__(
        self, kind: str, settings: TrainSettings, table: Array, columns: int, labels: int, mixed: bool = False
    ) -> None:
        """`mixed` runs convolutions and attention in bfloat16, which needs no loss scaling."""
        super().__init__(name="network")
        self.kind, self.options = kind, settings
        hidden = settings.hidden or ()
        self.table = blocks.Table(table, trainable=not settings.freeze_embeddings)
        self.drop = layers.Dropout(settings.dropout)
        if kind == "mlp":
            # The table is the first layer's kernel, unless it holds word vectors.
            self.first_is_table = not settings.embedding_dim
            self.bias = self.add_weight((table.shape[1],), "zeros", name="bias")
            self.columns = (
                layers.Dense(table.shape[1], use_bias=False, kernel_initializer="he_normal", name="columns")
                if columns
                else None
            )
            self.stack = [
                blocks.relu_dense(width, f"layer{n}") for n, width in enumerate(hidden) if n or not self.first_is_table
            ]
            depth = len(hidden)
        else:
            self.columns = blocks.relu_dense(COLUMN_WIDTH, "columns") if columns else None
            keras.config.set_dtype_policy("mixed_bfloat16" if mixed and kind not in RECURRENT else "float32")
            self.stack = list(_encoder(kind, settings))
            keras.config.set_dtype_policy("float32")
            depth = len(self.stack)
        self.norms = [blocks.batch_norm(f"norm{n}") for n in range(depth)] if settings.batch_norm else []
        self.logits = layers.Dense(labels, name="logits")
        self.logit_offsets = np.zeros(labels, np.float32)  # added to the logits in training
        self._forward: Callable[[Batch], Any] | None = None

    def build(self, shapes: Any) -> None:
        """The first batch builds the layers."""

    def call(self, batch: dict[str, Tensor], training: bool = False) -> Tensor:
        rows = self.table(batch)
        documents = rows[: ops.shape(batch["columns"])[0]]
        columns = [self.columns(batch["columns"])] if self.columns else []
        if self.kind == "mlp":
            summary = self._perceive(sum(columns, documents + self.bias), training)
        else:
            parts = [self._read(rows, batch, training), *columns, *[documents] * bool(self.options.with_bag)]
            summary = self.drop(ops.concatenate(parts, 1), training=training)
        return ops.add(self.logits(summary), self.logit_offsets) if training else self.logits(summary)

    def _perceive(self, values: Tensor, training: bool) -> Tensor:
        for number, layer in enumerate([*[ops.relu] * self.first_is_table, *self.stack]):
            values = layer(values)
            values = self.drop(
                self.norms[number](values, training=training) if self.norms else values, training=training
            )
        return values

    def _read(self, rows: Tensor, batch: dict[str, Tensor], training: bool) -> Tensor:
        sequence, reads_all = batch["sequence"], self.options.reads_all
        # Dropout falls on the batch's distinct words, which are far fewer than its steps.
        steps, real = ops.take(self.drop(rows, training=training), sequence, 0), sequence > 0
        if reads_all:  # as in TF-IDF, a word that stands ten times counts for far less than ten words
            repeats = ops.cast(ops.maximum(batch["repeats"], 1), "float32")
            steps = steps * ((1 + ops.log(repeats)) / repeats)[:, :, None]
        for number, block in enumerate(self.stack):
            steps, real = block(steps, real)
            if number < len(self.stack) - 1:
                if self.norms:  # the statistics leave out padding; an all-empty batch still needs one step
                    counted = ops.logical_or(real, ops.arange(ops.shape(real)[1])[None, :] == 0)
                    steps = blocks.zero_padding(self.norms[number](steps, training=training, mask=counted), real)
                steps = self.drop(steps, training=training)
        # Each document's windows are put end to end again.
        count = ops.shape(batch["columns"])[0]
        steps, real = ops.reshape(steps, (count, -1, steps.shape[-1])), ops.reshape(real, (count, -1))
        parts = blocks.pool(steps, real, self.options.pool or "", bool(self.options.bidirectional))
        if self.kind == "cnn" and not self.options.plain:
            parts.append(blocks.mean_position(steps, real))
        if reads_all:
            parts = [blocks.standardised(part) * (OTHER_POOLS if number else 1) for number, part in enumerate(parts)]
        pooled = ops.concatenate(parts, 1)
        return self.norms[-1](pooled, training=training) if self.norms else pooled

    def named_weights(self) -> dict[str, Any]:
        """By nep's own names, such as layer0.forward.kernel, which no backend or Keras release changes."""
        names = (weight.path.split("/") for weight in self.weights)
        kept = ([part for part in path if part != self.name and not part.endswith("_cell")] for path in names)
        return {".".join(path): weight for path, weight in zip(kept, self.weights, strict=True)}

    def score(self, batcher: Batcher, rows: Array) -> Array:
        scores = np.zeros((len(rows), self.logits.units), np.float32)
        for places in batcher.by_length(rows):
            batch = batcher.batch(rows[places])
            self._forward = self._forward or compiled(self, self.predict_on_batch, batch)
            scores[places] = self._forward(batch)
        return scores


def compiled(
    on_tensorflow: Callable[[Any], Any], elsewhere: Callable[[Any], Any], example: Any
) -> Callable[[Any], Any]:
    if not ON_TENSORFLOW:
        return elsewhere
    from nepcli.models.neural.tensorflow_paths import traced

    return traced(on_tensorflow, example)


def _encoder(kind: str, settings: TrainSettings) -> Iterator[Any]:
    if settings.conv:
        yield blocks.Convolution(settings.conv, pools=True, passes_words=settings.reads_all, name="front")
    incoming = settings.embedding_dim or 0
    for number, width in enumerate(settings.hidden or ()):
        name = f"layer{number}"
        if kind in RECURRENT:
            yield blocks.Recurrent(kind, width, bool(settings.bidirectional), settings.reads_all, name)
        elif kind == "cnn":
            yield blocks.Convolution(width, pools=False, passes_words=settings.reads_all, name=name)
        else:
            yield blocks.Attention(width, incoming, name)
        incoming = width
