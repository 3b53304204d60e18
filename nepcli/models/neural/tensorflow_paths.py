"""All that is particular to TensorFlow: quicker ways to do what the portable code also does."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

# On a GPU, TensorFlow refuses a sparse product whose entries times columns reach 2^31.
LARGEST_GPU_PRODUCT = 1 << 30


def sparse_product(batch: Any, table: Any) -> Any:
    """A batch's matrix times the table. Its gradient names each touched row of the table once."""
    terms, slots = tf.unique(batch["terms"])
    cells = tf.cast(tf.stack([batch["rows"], slots], 1), tf.int64)
    shape = tf.cast([tf.size(batch["height"]), tf.size(terms)], tf.int64)
    multiply = product_in_parts if tf.config.get_visible_devices("GPU") else tf.sparse.sparse_dense_matmul
    return multiply(tf.SparseTensor(cells, batch["values"], shape), tf.gather(table.value, terms))


def product_in_parts(matrix: Any, dense: Any) -> Any:
    """A sparse matrix times a dense one, summed over as many of its entries at a time as a GPU accepts.
    The gradient is such a product too, so it is computed in the same way."""
    size, entries = LARGEST_GPU_PRODUCT // dense.shape[1], tf.size(matrix.values, tf.int64)

    def multiply(right: Any, transposed: bool) -> Any:
        def part(start: Any) -> Any:
            chosen = slice(start, start + size)
            left = tf.SparseTensor(matrix.indices[chosen], matrix.values[chosen], matrix.dense_shape)
            return tf.sparse.sparse_dense_matmul(left, right, adjoint_a=transposed)

        return tf.while_loop(
            lambda start, _: start < entries,
            lambda start, total: (start + size, total + part(start)),
            (tf.constant(size, tf.int64), part(0)),
        )[1]

    product = tf.custom_gradient(lambda right: (multiply(right, False), lambda gradient: multiply(gradient, True)))
    return product(dense)


def update_touched_rows(table: Any, sums: Any, gradient: Any, rule: Callable[[Any, Any], tuple[Any, Any]]) -> None:
    new_sums, change = rule(tf.gather(sums.value, gradient.indices), gradient.values)
    sums.value.scatter_update(tf.IndexedSlices(new_sums, gradient.indices))
    table.scatter_sub(tf.IndexedSlices(change, gradient.indices))  # thrice as quick as scatter_nd_sub


def traced(function: Callable[[Any], Any], example: Any) -> Callable[[Any], Any]:
    """One graph for every batch size and sequence length, so that length buckets never retrace."""

    def spec(array: Any) -> Any:
        is_sequence = array.ndim == 2 and array.dtype == np.int32
        return tf.TensorSpec([None, *([None] if is_sequence else array.shape[1:])], array.dtype)

    graph = tf.function(function, autograph=False).get_concrete_function(tf.nest.map_structure(spec, example))
    return lambda data: graph(tf.nest.map_structure(tf.constant, data))
