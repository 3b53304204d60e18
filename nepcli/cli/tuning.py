"""Settings of the whole process that suit a short run over large arrays. None changes a result."""

import ctypes
import gc
import os
import sys

from nepcli.imports import AfterImport, LazyImports, hide_pandas_from_arrow
from nepcli.parallel import usable_cores

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8  # from glibc's malloc.h


def tune() -> None:
    gc.set_threshold(200_000)  # imports and records make many objects, but few reference cycles
    # nep runs its own threads. OpenBLAS's threads would only compete with them, and would ignore --jobs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.meta_path.insert(0, LazyImports("numpy.f2py", "numpy.testing"))  # scipy.sparse imports all of NumPy
    sys.meta_path.insert(0, AfterImport("pyarrow", hide_pandas_from_arrow))
    _reuse_freed_memory()


def _reuse_freed_memory() -> None:
    """Let NumPy, Arrow and all threads reuse each other's freed memory.

    Each step frees arrays that are about as large as the next step needs, and getting new memory from the system
    takes longer than the work that is done in it.
    """
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):  # glibc has it
        mallopt(M_MMAP_THRESHOLD, 32 << 20)
        mallopt(M_TRIM_THRESHOLD, 256 << 20)
        mallopt(M_ARENA_MAX, (usable_cores() + 1) // 2)
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
