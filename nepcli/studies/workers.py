"""Where a sweep's runs go: this machine's cores, or a Dask cluster."""

import logging
import os
import signal
import threading
import time
import warnings
from collections.abc import Generator, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, contextmanager
from multiprocessing import resource_tracker
from typing import Any

import joblib

from nepcli import parallel
from nepcli.arrays import Array
from nepcli.errors import NepError, import_extra
from nepcli.studies.runs import Run
from nepcli.studies.trial import Outcome, Terms, attempt

log = logging.getLogger(__name__)

GRACE = 8  # seconds past the deadline for a network to be scored and saved


class Workers:
    def __init__(self, stack: ExitStack, cluster: str | None) -> None:
        self._client: Any = None
        if cluster:
            distributed = import_extra("distributed", "cluster")
            try:
                self._client = stack.enter_context(distributed.Client(cluster, timeout=10))
                self._client.wait_for_workers(1, timeout=30)
            except (OSError, ValueError) as error:
                raise NepError(f"{cluster}: no Dask scheduler with workers answers there ({error}).") from None
            log.info(f"running on {len(self._client.nthreads())} workers at {cluster}")

    def attempt_all(
        self, runs: list[Run], data: Array, test: Array | None, terms: Terms
    ) -> Generator[Outcome | None, None, None]:
        """Outcomes as they come. Each process gets its share of the cores, and no more."""
        count = min(parallel.jobs(), len(runs))
        threads = parallel.jobs() // count
        options: dict[str, Any] = {"backend": "loky", "inner_max_num_threads": threads, "n_jobs": count}
        options |= {"initializer": _end_with_parent, "initargs": (os.getpid(),)}
        if self._client:
            options, threads = {"backend": "dask", "n_jobs": -1, "scatter": [data] if test is None else [data, test]}, 1
        # joblib warns when its results are abandoned, as they are at a deadline.
        with joblib.parallel_config(**options), warnings.catch_warnings(action="ignore"):
            pool = joblib.Parallel(return_as="generator_unordered", batch_size=1)
            try:
                if count > 1 and not self._client:
                    _start_deaf(count)
                yield from pool(joblib.delayed(attempt)(run, data, test, terms, threads) for run in runs)
            except BrokenExecutor:
                raise NepError("a worker was killed, probably for lack of memory. Lower --jobs.") from None


def _start_deaf(count: int) -> None:
    """Start the pool's processes with Ctrl-C blocked, so that none answers it with a traceback.
    They inherit the mask, and this process stops them."""
    with _quiet_trackers():
        resource_tracker.ensure_running()  # its start unblocks Ctrl-C, so it must not come later
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            joblib.Parallel()(joblib.delayed(os.getpid)() for _ in range(count))
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])


@contextmanager
def _quiet_trackers() -> Iterator[None]:
    """The pool's resource trackers tidy up after a signal, and would warn of each thing that they remove."""
    before = os.environ.get("PYTHONWARNINGS")
    os.environ["PYTHONWARNINGS"] = ",".join(filter(None, [before, "ignore:resource_tracker"]))
    try:
        yield
    finally:
        del os.environ["PYTHONWARNINGS"]
        if before is not None:
            os.environ["PYTHONWARNINGS"] = before


def _end_with_parent(parent: int) -> None:
    """A worker that outlived a killed sweep would keep its pipe open for ever."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


class _TimeIsUp(BaseException):
    pass


@contextmanager
def abandoned_after(deadline: float) -> Iterator[None]:
    """Networks watch the clock themselves. This is for fits that do not, such as a forest's."""

    def ring(*_: object) -> None:
        raise _TimeIsUp

    previous = signal.signal(signal.SIGALRM, ring)
    if deadline < time.time() + 1e8:
        signal.setitimer(signal.ITIMER_REAL, max(deadline - time.time(), 0) + GRACE)
    try:
        yield
    except _TimeIsUp:
        pass
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
