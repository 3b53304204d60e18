"""All that is particular to TensorFlow: quicker ways to do what the portable code also does."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf


def sparse_product(batch: Any, table: Any) -> Any:
    """A batch's matrix times the table. Its gradient names each touched row of the table once."""
    terms, slots = tf.unique(batch["terms"])
    cells = tf.cast(tf.stack([batch["rows"], slots], 1), tf.int64)
    shape = tf.cast([tf.size(batch["height"]), tf.size(terms)], tf.int64)
    return tf.sparse.sparse_dense_matmul(tf.SparseTensor(cells, batch["values"], shape), tf.gather(table.value, terms))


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
