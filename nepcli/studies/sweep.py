"""A sweep: many runs on the same validation rows, one line each, and the best model."""

import hashlib
import logging
import math
import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from nepcli import __version__
from nepcli.errors import NepError, UsageError
from nepcli.evaluation.metrics import find_label
from nepcli.evaluation.ranking import Entry, contenders, rank
from nepcli.pipeline.training import check_labels
from nepcli.pipeline.validation import validation_folds
from nepcli.streams import jsonl
from nepcli.studies.data import SweepData
from nepcli.studies.journal import Journal
from nepcli.studies.runs import Preparation, Run
from nepcli.studies.trial import Outcome, SweepSetup, failure
from nepcli.studies.workers import TimeIsUp, Workers, in_time, open_workers

log = logging.getLogger(__name__)

Line = dict[str, Any]
MAX_NAMED = 8  # tied runs in the last note


@dataclass(frozen=True)
class SweepPlan:
    """What the user asked of a sweep."""

    runs: list[Run]
    rank_by: str = "accuracy"
    deadline: float = math.inf  # on the wall clock
    positive: str | None = None
    keeps_best: bool = False
    cluster: str | None = None
    favours_first: bool = False  # the first run is the default, and others must beat it by more than chance


class Sweep:
    def __init__(self, plan: SweepPlan, data: SweepData, journal: Journal, write: Callable[[Line], None]) -> None:
        """`write` gets the lines in the plan's order, each as soon as those before it are in."""
        self._plan, self._data, self._journal, self._write = plan, data, journal, write
        self._lines: dict[Run, Line] = {}
        self._places = {run: place for place, run in enumerate(plan.runs)}
        self._written = 0
        self._entries: dict[int, Entry] = {}  # of the runs that succeeded, by their place in the plan
        self._models: dict[Run, bytes] = {}  # Only the models of runs that may still win are kept.
        self._notes: set[str] = set()  # These notes of runs have been shown already.
        self._setup = self._make_setup()

    def _make_setup(self) -> SweepSetup:
        plan, first = self._plan, self._plan.runs[0]
        corpus = self._data.corpus(first.preparation)
        check_labels(corpus.labels, replace(first.train, model=None))
        if plan.positive is not None:
            find_label(corpus.labels.names, plan.positive)
        kinds = tuple(kind for run in plan.runs for kind in run.train.kinds)
        folds = validation_folds(corpus, replace(first.train, model=kinds), for_ranking=True)
        if not folds:
            raise UsageError(
                "a sweep ranks its runs on validation rows, and none can be held out. "
                "Each label needs two distinct texts, and --validation-size must be above 0."
            )
        sample = hashlib.sha256(b"|".join([self._data.digest.encode(), *(fold.tobytes() for fold in folds)]))
        return SweepSetup(folds, sample.hexdigest()[:16], plan.deadline, plan.positive, plan.keeps_best)

    def _key(self, run: Run) -> str:
        """A hash of everything that a run's result depends on, so that an outdated result is never resumed."""
        vectors = (
            run.train.embeddings and os.path.exists(run.train.embeddings) and os.stat(run.train.embeddings).st_mtime_ns
        )
        recipe = self._data.recipe(run.preparation)
        parts = [__version__, self._setup.sample, run.settings, recipe, vectors, self._plan.positive]
        return "run-" + hashlib.sha256(jsonl.encode(parts)).hexdigest()[:16]

    def run(self) -> bool:
        """Do the runs, and return whether all of them finished."""
        runs = self._plan.runs
        self._resume()
        groups: dict[Preparation, list[Run]] = {}
        for run in runs:
            if run not in self._lines:
                groups.setdefault(run.preparation, []).append(run)
        with open_workers(self._plan.cluster, self._setup) as workers, suppress(TimeIsUp):
            for preparation, group in groups.items():
                if time.time() < self._plan.deadline:
                    self._run_group(preparation, group, workers)
        self._flush(skipping=True)
        finished = sum("cut_short" not in line for line in self._lines.values())
        if finished < len(runs):
            log.info(f"the time is up, with {finished} of {len(runs)} runs finished")
        self._announce()
        return finished == len(runs)

    def _entered(self) -> dict[int, Entry]:
        """The successful runs in the plan's order, which is also the order in which `report` reads them."""
        return dict(sorted(self._entries.items()))

    def _may_win(self) -> list[Run]:
        return [self._plan.runs[place] for place in contenders(self._entered())]

    def _is_default(self, run: Run) -> bool:
        return self._plan.favours_first and run == self._plan.runs[0]

    @property
    def best_model(self) -> bytes | None:
        winner = rank(self._entered()).winner
        return None if winner is None else self._models.get(self._plan.runs[winner])

    def _announce(self) -> None:
        ranking = rank(self._entered())
        if ranking.winner is None:
            return
        winner = self._plan.runs[ranking.winner]
        verdict = "no run is clearly better than" if self._is_default(winner) else "the best on the validation rows is"
        note = f"{verdict} {self._describe(self._lines[winner])}"
        if tied := ranking.tied:
            names = ", ".join(self._plan.runs[place].name for place in tied[:MAX_NAMED])
            more = f", and {len(tied) - MAX_NAMED:,} more" * (len(tied) > MAX_NAMED)
            note += f". These runs are tied with it, since the gap may be chance: {names}{more}"
        log.info(note)

    def _resume(self) -> None:
        for run in self._plan.runs:
            if line := self._journal.line(self._key(run)):
                self._enter(run, line)
        while self._plan.keeps_best and (lacking := [run for run in self._may_win() if run not in self._models]):
            run = lacking[0]
            if model := self._journal.model(self._key(run)):
                self._models[run] = model
            else:  # it was not kept, so the run must be done again
                del self._lines[run], self._entries[self._places[run]]
        if self._lines:
            log.info(f"resuming: {len(self._lines)} of {len(self._plan.runs)} runs were finished before")
        self._flush()

    def _run_group(self, preparation: Preparation, runs: list[Run], workers: Workers) -> None:
        try:
            data, test = in_time(lambda: self._data.prepare(preparation), self._plan.deadline)
        except UsageError:
            raise
        except (NepError, MemoryError) as error:
            for run in runs:
                self._record(Outcome(run, failure(error)))
            return
        for outcome in workers.run_trials(runs, data, test):
            self._record(outcome)

    def _record(self, outcome: Outcome) -> None:
        for note in outcome.notes:
            if note not in self._notes:
                self._notes.add(note)
                log.info(note)
        run = self._plan.runs[self._places[outcome.run]]
        line = self._enter(run, {"name": run.name, "key": self._key(run), "settings": run.settings} | outcome.figures)
        may_win = self._may_win()
        models = self._models | ({run: outcome.model} if outcome.model else {})
        self._models = {kept: models[kept] for kept in may_win if kept in models}
        if line["status"] != "failed" and "cut_short" not in line:
            self._journal.add(line, outcome.model if run in may_win[:1] else None)
        log.info(f"{len(self._lines)}/{len(self._plan.runs)} {self._describe(line)}")
        self._flush()

    def _enter(self, run: Run, line: Line) -> Line:
        """A resumed line may come from a sweep that named or ranked its runs in another way."""
        line = self._lines[run] = line | {"name": run.name, "ranked_by": self._plan.rank_by}
        line.pop("default", None)
        if self._is_default(run):
            line["default"] = True
        if line["status"] == "ok":
            self._entries[self._places[run]] = Entry.of(line, self._plan.rank_by)
        return line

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
