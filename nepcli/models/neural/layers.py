"""The blocks that every network is built from.

Sequences are padded on the right, and each block takes and returns `(steps, mask)`. No block
lets a padded step reach a real one, so a document scores the same in any batch.
"""

from typing import Any, TypeAlias

import keras
from keras import layers, ops

from nepcli.arrays import Array
from nepcli.models.neural.batches import STEP_MULTIPLE
from nepcli.models.neural.mlp import NORM_EPSILON

Tensor: TypeAlias = Any
ON_TENSORFLOW = keras.backend.backend() == "tensorflow"
_CELLS = {"rnn": layers.SimpleRNN, "lstm": layers.LSTM, "gru": layers.GRU}
FAR_BELOW = -1e4


class Block(keras.Layer):
    """Its parts are built by the first batch, so Keras need not trace it to learn their shapes."""

    def build(self, *shapes: Any) -> None:
        pass


class Table(Block):
    """A vector for each term, summed into documents and words by a batch's sparse matrix."""

    def __init__(self, initial: Array, trainable: bool) -> None:
        super().__init__(name="table", trainable=trainable)
        self.vectors = self.add_weight(initial.shape, lambda *_, **__: initial, name="vectors")

    def call(self, batch: dict[str, Tensor]) -> Tensor:
        if ON_TENSORFLOW:
            from nepcli.models.neural.tensorflow_paths import sparse_product

            return sparse_product(batch, self.vectors)
        weighted = ops.take(self.vectors, batch["terms"], 0) * batch["values"][:, None]
        return ops.segment_sum(weighted, batch["rows"], ops.shape(batch["height"])[0])


def batch_norm(name: str) -> Any:
    # Keras's momentum of 0.99 leaves the averages far behind after a few hundred steps.
    return layers.BatchNormalization(momentum=0.9, epsilon=NORM_EPSILON, name=name)


def relu_dense(width: int, name: str) -> Any:
    return layers.Dense(width, "relu", kernel_initializer="he_normal", name=name)


def zero_padding(steps: Tensor, mask: Tensor) -> Tensor:
    return steps * ops.cast(mask, steps.dtype)[:, :, None]


def _lengths(mask: Tensor) -> Tensor:
    return ops.sum(ops.cast(mask, "int32"), 1)


def _pick(steps: Tensor, places: Tensor) -> Tensor:
    """For each document, the steps at its own places."""
    count, length = ops.shape(steps)[0], ops.shape(steps)[1]
    flat = ops.reshape(steps, (-1, steps.shape[-1]))
    return ops.take(flat, ops.maximum(places, 0) + ops.arange(count, dtype="int32")[:, None] * length, 0)


def _reversed(steps: Tensor, mask: Tensor) -> Tensor:
    """Each document backwards, with its padding still on the right."""
    return _pick(steps, _lengths(mask)[:, None] - 1 - ops.arange(ops.shape(steps)[1], dtype="int32")[None, :])


class Recurrent(Block):
    """The cells get no mask and no inner dropout: padding on the right cannot reach back, and so
    they stay eligible for cuDNN."""

    def __init__(self, kind: str, width: int, bidirectional: bool, passes_words: bool, name: str) -> None:
        """`passes_words` starts the weights between steps small, so that at first each state shows its own word."""
        super().__init__(name=name)
        between_steps = {"class_name": "Orthogonal", "config": {"gain": 0.1 if passes_words else 1.0}}
        names = ["forward", "backward"][: 1 + bidirectional]
        self.cells = [
            _CELLS[kind](width, recurrent_initializer=between_steps, return_sequences=True, name=direction)
            for direction in names
        ]

    def call(self, steps: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
        states = self.cells[0](steps)
        if len(self.cells) > 1:
            states = ops.concatenate([states, _reversed(self.cells[1](_reversed(steps, real)), real)], -1)
        return states, real


def _middle_word(shape: tuple[int, int, int], dtype: str) -> Tensor:
    """Filters come in opposite pairs, so that ReLU loses nothing of the word."""
    width, incoming, filters = shape
    half = keras.initializers.Orthogonal()((incoming, (filters + 1) // 2), dtype)
    middle = ops.concatenate([half, -half], 1)[None, :, :filters]
    return 0.1 * keras.initializers.HeNormal()(shape, dtype) + ops.pad(middle, [[width // 2] * 2, [0, 0], [0, 0]])


class Convolution(Block):
    def __init__(self, filters: int, pools: bool, passes_words: bool, name: str) -> None:
        """`passes_words` starts the filters on their middle word, and lets training widen their view."""
        super().__init__(name=name)
        start = _middle_word if passes_words else "he_normal"
        self.pools = pools
        self.filters = layers.Conv1D(
            filters, 5, padding="same", activation="relu", kernel_initializer=start, name="filters"
        )

    def call(self, steps: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
        found = self.filters(zero_padding(steps, real))
        if not self.pools:
            return found, real
        # After a ReLU, the zeros of padding never win a maximum.
        groups = ops.reshape(zero_padding(found, real), (ops.shape(found)[0], -1, STEP_MULTIPLE, found.shape[-1]))
        return ops.max(groups, 2), real[:, ::STEP_MULTIPLE]


class Attention(Block):
    """A pre-norm transformer layer. Order enters through a learnt bias on each head's attention for
    every signed distance, as in T5, so that the first few hundred steps can already use it."""

    HEADS, REACH = 4, 16

    def __init__(self, width: int, incoming: int, name: str) -> None:
        super().__init__(name=name)
        self.head_width = max(1, width // self.HEADS)
        self.resize = layers.Dense(width, name="resize") if incoming != width else None
        self.norms = [layers.LayerNormalization(name=f"norm{number}") for number in (1, 2)]
        self.project = layers.Dense(3 * self.HEADS * self.head_width, name="project")
        gentle = keras.initializers.RandomNormal(0, 0.02)  # at first, the layer passes its words through
        self.merge = layers.Dense(width, kernel_initializer=gentle, name="merge")
        self.expand, self.contract = (
            relu_dense(width, "expand"),
            layers.Dense(width, kernel_initializer=gentle, name="contract"),
        )
        # The heads start out looking just before, just after, anywhere before and anywhere after.
        offsets = ops.arange(-self.REACH, self.REACH + 1)
        views = ops.stack([offsets == -1, offsets == 1, offsets < 0, offsets > 0], 1)
        self.distance = self.add_weight(views.shape, lambda *_, **__: 4 * ops.cast(views, "float32"), name="distance")

    def call(self, steps: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
        steps = self.resize(steps) if self.resize else steps
        count, length = ops.shape(steps)[0], ops.shape(steps)[1]
        projected = ops.reshape(self.project(self.norms[0](steps)), (count, length, 3 * self.HEADS, self.head_width))
        query, key, value = ops.split(ops.transpose(projected, (0, 2, 1, 3)), 3, 1)
        places = ops.arange(length, dtype="int32")
        offsets = ops.clip(places[None, :] - places[:, None], -self.REACH, self.REACH) + self.REACH
        logits = ops.matmul(query * self.head_width**-0.5, ops.swapaxes(key, 2, 3))
        # Never +=, which PyTorch would do in place, under its gradients.
        logits = logits + ops.transpose(ops.take(self.distance, offsets, 0), (2, 0, 1))
        logits = logits + ops.cast(ops.logical_not(real), logits.dtype)[:, None, None, :] * FAR_BELOW
        read = ops.transpose(ops.matmul(ops.softmax(logits), value), (0, 2, 1, 3))
        steps = steps + self.merge(ops.reshape(read, (count, length, self.HEADS * self.head_width)))
        return steps + self.contract(self.expand(self.norms[1](steps))), real


def pool(steps: Tensor, real: Tensor, how: str, bidirectional: bool) -> list[Tensor]:
    """One vector a document for each way of pooling. An empty document gets zeros."""
    steps, lengths = zero_padding(ops.cast(steps, "float32"), real), _lengths(real)[:, None]
    parts = []
    if how == "last":
        last = _pick(steps, lengths - 1)[:, 0]
        half = steps.shape[-1] // 2  # a backward cell ends at the first step
        parts.append(ops.concatenate([last[:, :half], steps[:, 0, half:]], 1) if bidirectional else last)
    if how in ("mean", "both"):
        parts.append(ops.sum(steps, 1) / ops.cast(ops.maximum(lengths, 1), "float32"))
    if how in ("max", "both"):
        highest = ops.max(steps + ops.cast(ops.logical_not(real), "float32")[:, :, None] * FAR_BELOW, 1)
        parts.append(highest * ops.cast(lengths > 0, "float32"))
    return parts


def standardised(pooled: Tensor) -> Tensor:
    """With a mean of 0 and a deviation of 1, or the mean of a long document would be far smaller."""
    centred = pooled - ops.mean(pooled, 1, keepdims=True) if pooled.shape[-1] > 2 else pooled
    return centred * ops.rsqrt(ops.mean(ops.square(centred), 1, keepdims=True) + 1e-5)


def mean_position(steps: Tensor, real: Tensor) -> Tensor:
    """Each filter's output, weighted by its place in the document, from early (negative) to late (positive).

    Pooling forgets places, and a convolution alone sees the order of two words only when they are close together.
    """
    lengths = ops.cast(ops.maximum(_lengths(real), 1), "float32")[:, None]
    places = (2 * ops.cast(ops.arange(ops.shape(steps)[1]), "float32")[None, :] + 1) / lengths - 1
    return ops.sum(zero_padding(ops.cast(steps, "float32"), real) * (places * 8 / lengths)[:, :, None], 1)
