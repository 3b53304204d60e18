"""A sweep: many runs on the same validation rows, one line each, and the best model."""

import hashlib
import logging
import math
import os
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from typing import Any

from nepcli import __version__
from nepcli.errors import NepError, UsageError
from nepcli.evaluation.metrics import find_label
from nepcli.pipeline.training import check_labels, validation_folds
from nepcli.streams import jsonl
from nepcli.studies.journal import Journal
from nepcli.studies.material import Material
from nepcli.studies.runs import Preparation, Run
from nepcli.studies.trial import Outcome, Terms
from nepcli.studies.workers import Workers, abandoned_after

log = logging.getLogger(__name__)

Line = dict[str, Any]


@dataclass(frozen=True)
class Plan:
    runs: list[Run]
    rank_by: str = "accuracy"
    deadline: float = math.inf  # on the wall clock
    positive: str | None = None
    keeps_best: bool = False
    cluster: str | None = None
    favours_first: bool = False  # the first run is the default, and others must beat it by more than chance


class Sweep:
    def __init__(self, plan: Plan, material: Material, journal: Journal, write: Callable[[Line], None]) -> None:
        """`write` gets the lines in the plan's order, each as soon as those before it are in."""
        self._plan, self._material, self._journal, self._write = plan, material, journal, write
        self._lines: dict[Run, Line] = {}
        self._written = 0
        self._best: Run | None = None
        self.best_model: bytes | None = None
        self._terms = self._set_terms()
        self._folds = hashlib.sha256(b"|".join(fold.tobytes() for fold in self._terms.folds)).hexdigest()

    def _set_terms(self) -> Terms:
        plan, first = self._plan, self._plan.runs[0]
        corpus = self._material.corpus(first.preparation)
        check_labels(corpus.labels, replace(first.train, model=None))
        if plan.positive is not None:
            find_label(corpus.labels.names, plan.positive)
        kinds = tuple(kind for run in plan.runs for kind in run.train.kinds)
        folds = validation_folds(corpus, replace(first.train, model=kinds))
        if not folds:
            raise UsageError(
                "a sweep ranks its runs on validation rows, and none can be held out. "
                "Each label needs two distinct texts, and --validation-size must be above 0."
            )
        return Terms(folds, plan.deadline, plan.positive, plan.keeps_best)

    def _key(self, run: Run) -> str:
        """Names all that a result depends on, so that no stale one is resumed."""
        vectors = (
            run.train.embeddings and os.path.exists(run.train.embeddings) and os.stat(run.train.embeddings).st_mtime_ns
        )
        recipe = self._material.recipe(run.preparation)
        parts = [__version__, self._material.digest, self._folds, run.settings, recipe, vectors, self._plan.positive]
        return "run-" + hashlib.sha256(jsonl.encode(parts)).hexdigest()[:16]

    def run(self) -> bool:
        """Whether every run was finished."""
        runs = self._plan.runs
        self._resume()
        groups: dict[Preparation, list[Run]] = {}
        for run in runs:
            if run not in self._lines:
                groups.setdefault(run.preparation, []).append(run)
        with ExitStack() as stack:
            workers = Workers(stack, self._plan.cluster)
            with abandoned_after(self._plan.deadline):
                for preparation, group in groups.items():
                    if time.time() < self._plan.deadline:
                        self._run_group(preparation, group, workers)
        self._flush(skipping=True)
        finished = sum("cut_short" not in line for line in self._lines.values())
        if finished < len(runs):
            log.info(f"the time is up, with {finished} of {len(runs)} runs finished")
        if self._best:
            kept = self._plan.favours_first and self._best is runs[0]
            verdict = "no run is clearly better than" if kept else "the best on the validation rows is"
            log.info(f"{verdict} {self._describe(self._lines[self._best])}")
        return finished == len(runs)

    def _resume(self) -> None:
        for run in self._plan.runs:
            if line := self._journal.line(self._key(run)):
                self._enter(run, line | {"name": run.name, "ranked_by": self._plan.rank_by})
        while self._best and self._plan.keeps_best:
            self.best_model = self._journal.model(self._key(self._best))
            if self.best_model:
                break
            del self._lines[self._best]  # its model was not kept, so it must run again
            self._best = max(filter(self._succeeded, self._lines), key=self._merit, default=None)
        if self._lines:
            log.info(f"resuming: {len(self._lines)} of {len(self._plan.runs)} runs were finished before")
        self._flush()

    def _run_group(self, preparation: Preparation, runs: list[Run], workers: Workers) -> None:
        try:
            data, test = self._material.prepare(preparation)
        except UsageError:
            raise
        except NepError as error:
            for run in runs:
                self._record(Outcome(run, {"status": "failed", "error": str(error), "seconds": 0, "peak_mb": 0}))
            return
        with closing(workers.attempt_all(runs, data, test, self._terms)) as outcomes:
            for outcome in filter(None, outcomes):
                self._record(outcome)

    def _record(self, outcome: Outcome) -> None:
        run = next(run for run in self._plan.runs if run == outcome.run)
        line = {"name": run.name, "key": self._key(run), "settings": run.settings, "ranked_by": self._plan.rank_by}
        line |= outcome.figures
        self._enter(run, line)
        if run is self._best:
            self.best_model = outcome.model
        if line["status"] != "failed" and "cut_short" not in line:
            self._journal.add(line, outcome.model if run is self._best else None)
        log.info(f"{len(self._lines)}/{len(self._plan.runs)} {self._describe(line)}")
        self._flush()

    def _enter(self, run: Run, line: Line) -> None:
        self._lines[run] = line
        if self._succeeded(run) and (self._best is None or self._merit(run) > self._merit(self._best)):
            self._best = run

    def _succeeded(self, run: Run) -> bool:
        return bool(self._lines[run]["status"] == "ok")

    def _merit(self, run: Run) -> tuple[float, int]:
        """Of equals the earlier wins, whichever finished first."""
        validation, place = self._lines[run]["validation"], self._plan.runs.index(run)
        value = float(validation[self._plan.rank_by])
        if self._plan.rank_by == "log_loss":
            return -value, -place
        if self._plan.favours_first and not place:  # the luckiest of a dozen equals always looks better
            value += math.sqrt(value * (1 - value) / validation["n"])
        return value, -place

    def _flush(self, skipping: bool = False) -> None:
        for run in self._plan.runs[self._written :]:
            if run in self._lines:
                self._write(self._lines[run])
            elif not skipping:
                return
            self._written += 1

    def _describe(self, line: Line) -> str:
        if line["status"] != "ok":
            return f"{line['name']} {line['status']}: {line['error']}"
        metric = self._plan.rank_by
        return f"{line['name']}: {metric} {line['validation'][metric]:.4f} in {line['seconds']:.1f} s"

    @property
    def has_result(self) -> bool:
        """A run that diverged is a result; one that could not start is not."""
        return any(line["status"] != "failed" for line in self._lines.values())
