"""A worker process of a sweep. Each has a pool of its own, so that its death costs no other worker's run."""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from multiprocessing import resource_tracker
from typing import Any

from joblib.externals.loky import ProcessPoolExecutor

from nepcli import parallel
from nepcli.environment import variables
from nepcli.imports import hide_pandas_from_arrow
from nepcli.models.neural import backend, devices

THREAD_VARIABLES = (*backend.THREAD_VARIABLES, "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


class Process:
    """A worker process. It starts with its first job, and restarts if it has died or its thread count changes."""

    def __init__(self, sees_gpu: bool) -> None:
        self._environment = {} if sees_gpu else devices.NO_GPU
        self._pool: Any = None
        self._threads = 0

    def submit(self, threads: int, function: Callable[..., Any], *arguments: object) -> Future[Any]:
        if self._pool and threads == self._threads:
            with suppress(BrokenExecutor):
                return self._send(function, *arguments)
        self.stop()
        environment = self._environment | dict.fromkeys(THREAD_VARIABLES, str(threads))
        environment["OPENBLAS_NUM_THREADS"] = "1"  # its threads would only spin beside nep's own
        # The resource trackers tidy up after a signal, and would warn of each thing that they remove.
        filters = ",".join(filter(None, [os.environ.get("PYTHONWARNINGS"), "ignore:resource_tracker"]))
        with variables({"PYTHONWARNINGS": filters}):
            resource_tracker.ensure_running()  # its start unblocks Ctrl-C, so it must not come later
            self._pool = ProcessPoolExecutor(1, initializer=_begin, initargs=(os.getpid(), threads), env=environment)
        self._threads = threads
        return self._send(function, *arguments)

    def _send(self, function: Callable[..., Any], *arguments: object) -> Future[Any]:
        """A process that starts here inherits a blocked Ctrl-C, and so never answers it with a traceback."""
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            future: Future[Any] = self._pool.submit(function, *arguments)
            return future
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def stop(self) -> None:
        if self._pool:
            self._pool.shutdown(kill_workers=True)
            self._pool = None


def _begin(parent: int, threads: int) -> None:
    backend.claim_process(keeps_gpu=True)
    parallel.set_jobs(threads)
    hide_pandas_from_arrow()
    log = logging.getLogger("nepcli")  # a run's notes go back with its outcome
    log.setLevel(logging.INFO)
    log.addHandler(logging.NullHandler())
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()


def _end_with(parent: int) -> None:
    """A worker that outlived a killed sweep would keep its pipe open for ever."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)
