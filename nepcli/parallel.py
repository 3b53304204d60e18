"""Threads for work that NumPy, SciPy and Arrow do outside the interpreter lock."""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_requested: int | None = None
_this_thread = threading.local()


def set_jobs(count: int | None) -> None:
    """Set how many threads this process may use. None means one for each usable core."""
    global _requested
    _requested = count


def _limit() -> int | None:
    """This thread's own limit if it has one, or else the process's."""
    return getattr(_this_thread, "share", None) or _requested


def jobs(unless_asked: int | None = None) -> int:
    return _limit() or unless_asked or usable_cores()


@contextmanager
def limited_to(count: int) -> Iterator[None]:
    """Limit the parallel work that this thread starts. Other threads keep their own limits."""
    before = getattr(_this_thread, "share", None)
    _this_thread.share = count
    try:
        yield
    finally:
        _this_thread.share = before


@cache
def usable_cores() -> int:
    """The cores that the affinity mask and a container's quota allow. joblib knows too, but takes 0.1 s to import."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    try:
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return min(cores, math.ceil(int(quota) / int(period)))
    except (OSError, ValueError):  # no cgroup, or a quota of "max"
        return cores


def thread_map(
    function: Callable[[Item], Result], items: Iterable[Item], ahead: int | None = None, serial: bool = False
) -> Iterator[Result]:
    """Like `map`, but on several threads. The results come in order, and few are held at once, to save memory.

    `ahead` limits how many items are worked on while the caller is busy with an earlier result. With `serial`, a single
    background thread takes the items one after another.
    """
    workers, items = jobs(), iter(items)
    opening = [] if ahead else list(islice(items, 2))
    items = chain(opening, items)
    if workers == 1 or len(opening) == 1:
        yield from map(function, items)
        return
    ahead = ahead or 2 * workers
    threads = 1 if serial else min(workers, ahead + 1)
    # The function may start threads of its own. Under --jobs, each worker may use only its share of the limit.
    share = _limit() and max(1, workers // threads)
    pool = ThreadPoolExecutor(threads, initializer=setattr, initargs=(_this_thread, "share", share))
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C must not wait for a long fit
