"""Where a sweep's runs go: processes on this machine, or a Dask cluster.

No run takes place in the sweep's own process. So the sweep outlives a run that the system kills, and can abandon
a run at the deadline from any thread.
"""

import logging
import math
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Protocol, TypeVar

import numpy as np

from nepcli import parallel
from nepcli.arrays import Array
from nepcli.errors import NepError, import_extra
from nepcli.models.neural import backend
from nepcli.models.registry import unused
from nepcli.studies.processes import Process
from nepcli.studies.runs import Run
from nepcli.studies.trial import Outcome, SweepSetup, failure, run_trial

log = logging.getLogger(__name__)

Result = TypeVar("Result")
GRACE = 8  # seconds past the deadline for a network to be scored and saved


class TimeIsUp(Exception):
    """The deadline and the grace period have passed. A network stops by itself, but a forest has to be abandoned."""


class Workers(Protocol):
    def run_trials(self, runs: list[Run], data: Array, test: Array | None) -> Iterator[Outcome]:
        """Yield the outcome of each run as it finishes. No run starts after the deadline."""


@contextmanager
def open_workers(cluster: str | None, setup: SweepSetup) -> Iterator[Workers]:
    """Runs that are unfinished at the end of the block are abandoned."""
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        # The first is about a worker that renews itself to free memory, and the second about the vectors.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs|Sending large graph")
        yield ClusterWorkers(stack, cluster, setup) if cluster else LocalWorkers(stack, setup)


def in_time(function: Callable[[], Result], deadline: float) -> Result:
    """Call a function on another thread, and stop waiting for it when the time is up."""
    if math.isinf(deadline):
        return function()
    future: Future[Result] = Future()

    def call() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=call, daemon=True).start()  # Python would wait for a pool's thread before it exits
    return _first_done([future], deadline).result()


def _first_done(futures: Iterable[Future[Result]], deadline: float) -> Future[Result]:
    waiting = list(futures)
    # A signal that reaches another thread does not end a wait, so each wait is short.
    while not (done := wait(waiting, 0.1, FIRST_COMPLETED).done):
        if time.time() > deadline + GRACE:
            raise TimeIsUp
    return done.pop()


@dataclass(frozen=True)
class _Job:
    run: Run
    started: float = field(default_factory=time.monotonic)

    def outcome(self, future: Future[Outcome | None], death: type[Exception]) -> Iterator[Outcome]:
        """Yield the outcome, or nothing if the run never began. `death` is the error that a killed worker causes."""
        try:
            yield from filter(None, [future.result()])
        except death:
            options = "--jobs" + ("" if _device_of(self.run) is None else ", --batch-size, --hidden")
            error = NepError(f"its worker was killed, probably for lack of memory. Lower {options} or --max-features.")
            yield Outcome(self.run, failure(error, time.monotonic() - self.started))


def _device_of(run: Run) -> str | None:
    """The device that a run asks for, or None if it trains no network."""
    return None if unused(run.train.kinds, ["device"]) else run.train.device or "auto"


def has_gpu() -> bool:
    """This runs in a worker, so that the sweep's own process needs neither Keras nor GPU memory."""
    with suppress(NepError):  # each run will report it
        return bool(backend.start("auto").gpu)
    return False


class LocalWorkers:
    """Up to one process for each core. Only the first sees the GPU, so the runs that use it take turns."""

    def __init__(self, stack: ExitStack, setup: SweepSetup) -> None:
        self._setup = setup
        self._processes = [Process(sees_gpu=number == 0) for number in range(parallel.jobs())]
        self._has_gpu: bool | None = None  # until a run needs to know
        for process in self._processes:
            stack.callback(process.stop)

    def _needs_gpu(self, run: Run) -> bool:
        device = _device_of(run)
        return device == "gpu" or (device == "auto" and self._has_gpu is not False)

    def _share_cores(self, runs: list[Run]) -> tuple[list[Process], int]:
        """The processes that these runs can keep busy, and the threads of each."""
        on_gpu = sum(map(self._needs_gpu, runs)) if self._has_gpu else 0
        processes = self._processes[: len(runs) - on_gpu + (on_gpu > 0)]
        return processes, len(self._processes) // len(processes)

    def run_trials(self, runs: list[Run], data: Array, test: Array | None) -> Iterator[Outcome]:
        waiting, first, deadline = list(runs), self._processes[0], self._setup.deadline
        processes, threads = self._share_cores(runs)
        busy: dict[Future[Any], tuple[Process, _Job | None]] = {}
        if self._has_gpu is None and len(processes) > 1 and any(map(self._needs_gpu, runs)):
            busy[first.submit(threads, has_gpu)] = first, None
        while True:
            taken = {process for process, _ in busy.values()}
            for process in processes:
                if process not in taken and time.time() < deadline and (run := self._next(waiting, process is first)):
                    waiting.remove(run)
                    busy[process.submit(threads, run_trial, run, data, test, self._setup, threads)] = process, _Job(run)
            if not busy:
                return
            future = _first_done(busy, deadline)
            if job := busy.pop(future)[1]:
                yield from job.outcome(future, BrokenExecutor)
            else:
                # If looking for a GPU crashed, networks stay in the first process, and each run reports its own error.
                self._has_gpu = isinstance(future.exception(), BrokenExecutor) or future.result()
                processes, threads = self._share_cores(runs)

    def _next(self, waiting: list[Run], sees_gpu: bool) -> Run | None:
        """The process that sees the GPU prefers the runs that no other can take."""
        if not sees_gpu:
            return next((run for run in waiting if not self._needs_gpu(run)), None)
        preferred = filter(self._needs_gpu, waiting) if self._has_gpu else ()
        return next(chain(preferred, waiting), None)


class ClusterWorkers:
    """One run at a time for each of a Dask scheduler's workers."""

    def __init__(self, stack: ExitStack, address: str, setup: SweepSetup) -> None:
        self._setup, self._distributed = setup, import_extra("distributed", "cluster")
        try:
            self._client = stack.enter_context(self._distributed.Client(address, timeout=10, set_as_default=False))
            self._client.wait_for_workers(1, timeout=30)
        except (OSError, ValueError) as error:
            raise NepError(f"{address}: no Dask scheduler with workers answers there ({error}).") from None
        log.info(f"running on {len(self._client.nthreads())} workers at {address}")

    def run_trials(self, runs: list[Run], data: Array, test: Array | None) -> Iterator[Outcome]:
        # The vectors go once, as a task's result. Scattered data would be lost with the workers that held it.
        sent = [None if part is None else self._client.submit(np.asarray, part, pure=False) for part in (data, test)]
        executor, waiting, deadline = self._client.get_executor(pure=False), deque(runs), self._setup.deadline
        busy: dict[Future[Any], _Job] = {}
        while True:
            while waiting and len(busy) < max(1, len(self._client.nthreads())) and time.time() < deadline:
                run = waiting.popleft()
                busy[executor.submit(run_trial, run, *sent, self._setup, 1)] = _Job(run)
            if not busy:
                return
            future = _first_done(busy, deadline)
            yield from busy.pop(future).outcome(future, self._distributed.KilledWorker)
