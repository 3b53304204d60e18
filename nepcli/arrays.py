"""Names for array types, and the array helpers that several packages share.

Lists of different lengths are kept as one flat array and an array of offsets. Each list is called a run. For example,
the runs [a, b], [] and [c] are the items [a, b, c] with the offsets [0, 2, 2, 3].
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from nepcli.parallel import Item, thread_map

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    Sparse: TypeAlias = csr_array[Any, tuple[int, int]]
else:
    Sparse = Any  # Only mypy needs the real type. Importing SciPy here would slow down `nep clean`.

Array: TypeAlias = NDArray[Any]
Strings: TypeAlias = pa.LargeStringArray
Mask: TypeAlias = pa.BooleanArray

UNKNOWN = -1


# Arrow's type stubs cannot tell that nep's arrays have no nulls, or that Arrow accepts NumPy arrays. The next few
# functions convert between Arrow, NumPy and Python, so that the casts for this stay in one place.


def strings(values: Iterable[str | bytes]) -> Strings:
    return pa.array(values, pa.large_string())


def to_list(values: Strings) -> list[str]:
    return cast(list[str], values.to_pylist())


def to_numpy(values: "pa.Array[Any]") -> Array:
    return values.to_numpy(zero_copy_only=False)


def distinct_strings(values: Strings) -> tuple[Strings, Array]:
    """The distinct strings in order of appearance, and the index of each value among them."""
    encoded = values.dictionary_encode()
    return cast(Strings, encoded.dictionary), to_numpy(encoded.indices)


def as_lists(values: Strings | Array, offsets: Array) -> "pa.LargeListArray[Any]":
    """An Arrow array of lists, where list `i` is `values[offsets[i]:offsets[i + 1]]`."""
    return pa.LargeListArray.from_arrays(cast(Any, offsets), cast(Any, values))


def strings_from_parts(data: Array, offsets: Array) -> Strings:
    """The reverse of `string_parts`. It copies nothing and checks nothing."""
    buffers = pa.py_buffer(cast(Any, offsets)), pa.py_buffer(cast(Any, data))
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, *buffers)


def string_parts(values: Strings) -> tuple[Array, Array]:
    """The UTF-8 bytes of all strings, and the offset at which each starts."""
    if not len(values):
        return np.zeros(0, np.uint8), np.zeros(1, np.int64)
    _, offsets, data = cast(list[bytes], values.buffers())
    starts = np.frombuffer(offsets, np.int64)[values.offset : values.offset + len(values) + 1]
    return np.frombuffer(data, np.uint8)[starts[0] : starts[-1]], starts - starts[0]


def find(values: Strings | Array, table: Strings | Array) -> Array:
    """The index of each value in a table of distinct values, or UNKNOWN if the table lacks it."""
    if values is table:  # This is so for a corpus's own words, until its vocabulary is pruned.
        return np.arange(len(table), dtype=np.int32)
    return _find(*(pa.array(side) if isinstance(side, np.ndarray) else side for side in (values, table)))


def _find(values: "pa.Array[Any]", table: "pa.Array[Any]") -> Array:
    if len(table) <= len(values):
        return to_numpy(pc.index_in(values, table).fill_null(UNKNOWN))
    # Most of the time goes into hashing the table, which Arrow does on every call. So the search is turned around:
    # the entries of the large table are looked up among the few values.
    distinct = values.dictionary_encode()
    # UNKNOWN is -1, so the entries that match no value all go to an extra last element.
    places = np.full(len(distinct.dictionary) + 1, UNKNOWN, np.int32)
    places[_find(table, distinct.dictionary)] = np.arange(len(table), dtype=np.int32)
    return places[to_numpy(distinct.indices)]


def with_bytes(values: Strings, mark: Callable[[Array], Array]) -> Mask:
    """Which strings have a byte that `mark` selects. `mark` is called once, with the bytes of all the strings."""
    data, offsets = string_parts(values)
    found = np.zeros(len(values), bool)
    found[np.searchsorted(offsets, np.flatnonzero(mark(data)), "right") - 1] = True
    return cast(Mask, pa.array(found))


def changed_where(mask: Mask, values: Strings, change: Callable[[Strings], Strings]) -> Strings:
    """Apply `change` only to the strings that the mask selects. This saves time when the change is slow."""
    return pc.replace_with_mask(values, mask, change(values.filter(mask))) if mask.true_count else values


def as_float16(values: Array) -> Array:
    """Round to float16, the precision of a model file, so that a model gives the same scores after it is saved.

    The result has the type float32, which is quicker to compute with.
    """
    # NumPy's own cast is five times slower, since it signals an underflow for each tiny weight.
    halves = pa.array(values.clip(-6e4, 6e4).ravel()).cast(pa.float16(), safe=False)
    return to_numpy(halves).astype(np.float32).reshape(values.shape)


def joined_map(function: Callable[[Item], Array], items: Iterable[Item]) -> Array:
    """Call the function for each item on threads, and concatenate the results. There must be at least one item."""
    return np.concatenate(list(thread_map(function, items)))


def offsets_of(lengths: Any) -> Array:
    """Where each run starts, and where the last one ends. The lengths [2, 0, 1] give [0, 2, 2, 3]."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.asarray(lengths).cumsum(dtype=np.int64, out=offsets[1:])
    return offsets


def lengths_of(offsets: Array) -> Array:
    """The length of each run. On short arrays, this is several times quicker than `np.diff`."""
    lengths: Array = offsets[1:] - offsets[:-1]
    return lengths


def owners(offsets: Array) -> Array:
    """For each item, the index of its run. The offsets [0, 2, 2, 3] give [0, 0, 2]."""
    return np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), lengths_of(offsets))


def positions(offsets: Array) -> Array:
    """For each item, its index within its run. The offsets [0, 2, 2, 3] give [0, 1, 0]."""
    places: Array = np.arange(offsets[-1]) - np.repeat(offsets[:-1], lengths_of(offsets))
    return places


def run_sums(values: Array, offsets: Array, dtype: Any = None) -> Array:
    """The sum of each run. `np.add.reduceat` alone gets empty runs wrong."""
    sums = np.zeros((len(offsets) - 1, *values.shape[1:]), dtype or values.dtype)
    filled = lengths_of(offsets).nonzero()[0]
    sums[filled] = np.add.reduceat(values, offsets[filled], dtype=sums.dtype)
    return sums


def blocks(offsets: Array, size: int) -> Iterator[slice]:
    """Divide the runs into blocks of about `size` items. There is at least one block, even if it is empty."""
    cuts = offsets.searchsorted(np.arange(size, offsets[-1], size)).tolist() if offsets[-1] > size else []
    edges = sorted({*cuts, len(offsets) - 1})
    return (slice(start, stop) for start, stop in pairwise([0, *edges]))


def scale_to_unit_rows(matrix: Sparse, column_weights: Array | None = None) -> None:
    """Multiply each column by its weight, and then scale each row to an L2 norm of 1. This changes the matrix."""
    for rows in blocks(matrix.indptr, 1 << 17):
        offsets = matrix.indptr[rows.start : rows.stop + 1]
        entries = slice(offsets[0], offsets[-1])
        values = matrix.data[entries]
        if column_weights is not None:
            values *= column_weights.take(matrix.indices[entries])
        _scale_runs(values, offsets - offsets[0])


def _scale_runs(values: Array, offsets: Array) -> None:
    lengths = np.sqrt(run_sums(np.square(values), offsets))
    values /= np.repeat(np.maximum(lengths, 1e-12), lengths_of(offsets))


def keep_columns(matrix: Sparse, kept: Array, rescales: bool) -> Sparse:
    """Compute `matrix[:, kept]` in the matrix's own memory, so the old matrix cannot be used afterwards.

    With `rescales`, each row is scaled to an L2 norm of 1 again.
    """
    places, is_kept = np.zeros(matrix.shape[1], matrix.indices.dtype), np.zeros(matrix.shape[1], np.float32)
    places[kept], is_kept[kept] = np.arange(len(kept)), 1

    def renumber(rows: slice) -> None:
        offsets = matrix.indptr[rows.start : rows.stop + 1]
        indices, values = (part[offsets[0] : offsets[-1]] for part in (matrix.indices, matrix.data))
        values *= is_kept.take(indices)
        indices[:] = places.take(indices)
        if rescales:
            _scale_runs(values, offsets - offsets[0])

    list(thread_map(renumber, blocks(matrix.indptr, 1 << 17)))
    matrix.eliminate_zeros()
    return type(matrix)((matrix.data, matrix.indices, matrix.indptr), (matrix.shape[0], len(kept)))
