"""The runs of a report, taken together: their names, the best, and what each metric means for them."""

import logging
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from nepcli.errors import NepError, UsageError, shorten
from nepcli.evaluation.ranking import Entry, rank
from nepcli.reports.results import LABEL_RATES, LOSSES, RATES, RunResult, Scores, parse_run
from nepcli.streams.records import RecordReader

log = logging.getLogger(__name__)

STAR, TIED = "★", "tied"
HEADLINE = ("accuracy", "precision", "recall", "f1")
FACTS = ("training_accuracy", "training_macro_f1", "loss", "epochs", "seconds", "peak_mb")
_WORDS = {"f1": "F1", "fbeta": "F-beta", "tpr": "TPR", "tnr": "TNR", "g_mean": "G-mean", "rmse": "RMSE"}
_WORDS |= {"log_loss": "log-loss", "hamming": "Hamming", "peak_mb": "peak MB"}


def title_of(key: str) -> str:
    for word, spelled in _WORDS.items():
        key = key.replace(word, spelled)
    return key.replace("macro_", "macro-").replace("micro_", "micro-").replace("_", " ")


@dataclass(frozen=True)
class Metric:
    key: str
    title: str
    label: str | None = None  # the positive label, for a rate of that label alone

    @property
    def is_rate(self) -> bool:
        return self.label is not None or self.key in RATES or self.key.startswith("training_")

    def of(self, run: RunResult, test: bool = False) -> float | None:
        if self.key in FACTS:
            return run.facts.get(self.key)
        if not (scores := run.scores_on(test)):
            return None
        if self.label is None:
            return scores.figures.get(self.key)
        return scores.per_label.get(self.label, {}).get(self.key.removeprefix("positive_"))


class Study:
    def __init__(self, runs: list[RunResult]) -> None:
        self.runs = runs
        _name_apart(runs)
        self.scored = [scores for run in runs for scores in (run.scores, run.test) if scores]
        self.has_test = any(run.test for run in runs)
        self.multilabel = any(scores.multilabel for scores in self.scored)
        positives = (scores.positive for scores in self.scored)
        self.positive = _agreed(positives, "their positive label, so rates are macro averages")
        default = "macro_f1" if self.multilabel else "accuracy"
        self.ranked_by = _agreed((run.ranked_by for run in runs), f"their ranking, so {default} decides") or default
        self.ranking = rank({run: Entry.of(run.line, self.ranked_by) for run in runs if self._competes(run)})
        self.best, self.tied = self.ranking.winner, set(self.ranking.tied)

    @classmethod
    def read(cls, reader: RecordReader) -> "Study":
        runs: list[RunResult] = []
        for _ in reader.batches(lambda record: runs.append(parse_run(record))):
            pass
        if not runs:
            raise NepError("there is nothing to report. Give it lines from nep eval or nep sweep.")
        return cls(runs)

    def _competes(self, run: RunResult) -> bool:
        """Whether a run can be ranked. Scores that may come from test rows are never used for ranking."""
        scores = run.scores
        return bool(scores and scores.rows in ("validation", "out-of-fold") and self.ranked_by in scores.figures)

    def leaders(self, most: int, among: list[RunResult]) -> list[RunResult]:
        """The runs that a crowded figure keeps, in their own order."""
        places = {run: place for place, run in enumerate(self.ranking.order)}
        ranked = sorted(among, key=lambda run: (run is not self.best, places.get(run, len(places))))
        kept = set(ranked[:most])
        return [run for run in among if run in kept]

    def is_starred(self, run: RunResult) -> bool:
        return run is self.best and len(self.runs) > 1

    def choose(self, name: str | None) -> RunResult:
        """The run for figures that show only one."""
        if name is None:
            return self.best or next((run for run in self.runs if run.scores), self.runs[0])
        for run in self.runs:
            if run.name == name:
                return run
        names = ", ".join(shorten(run.name, 200) for run in self.runs[:30])
        raise UsageError(f"there is no run {shorten(name, 200)}. Give --run one of: {names}")

    def metric(self, name: str) -> Metric:
        """A bare `precision` is that of the positive label if there is one, and else the macro average."""
        title = "exact match" if name == "accuracy" and self.multilabel else title_of(name)
        if name in LABEL_RATES:
            return Metric(f"{'macro' if self.positive is None else 'positive'}_{name}", title, self.positive)
        if name not in (*RATES, *LOSSES, *FACTS):
            known = ", ".join((*LABEL_RATES, *RATES, *LOSSES, *FACTS))
            raise UsageError(f"there is no metric {shorten(name)}. Give --metrics some of: {known}.")
        return Metric(name, title)

    def metrics(self, asked: str | None, extra: Iterable[str] = ()) -> list[Metric]:
        """The metrics in a comma-separated list. Without a list, the usual ones and `extra`, if any run has them."""
        names = [*HEADLINE, "fbeta", *extra] if asked is None else [name.strip() for name in asked.split(",")]
        metrics: dict[str, Metric] = {}
        for metric in map(self.metric, names):
            if any(metric.of(run, test) is not None for run in self.runs for test in (False, True)):
                metrics.setdefault(metric.key, metric)
            elif asked is not None:
                log.info(f"no run has {metric.key}, so it is left empty")
                metrics.setdefault(metric.key, metric)
        return list(metrics.values())

    def explain(self, metrics: list[Metric]) -> list[str]:
        """What a reader must know to read these metrics."""
        notes = []
        if bare := [metric.title for metric in metrics if metric.title in map(title_of, LABEL_RATES)]:
            whose = "macro averages over the labels" if self.positive is None else f"for the label “{self.positive}”"
            listed = in_words(bare)
            notes.append(f"{listed[0].upper()}{listed[1:]}: {whose}.")
        betas = sorted({scores.beta for scores in self.scored if scores.beta})
        if betas and any(metric.key.endswith("fbeta") for metric in metrics):
            notes.append(f"Beta is {in_words([f'{beta:g}' for beta in betas])}.")
        return notes + self.explain_marks()

    def explain_marks(self) -> list[str]:
        if not self.best or not self.is_starred(self.best):
            return []
        order, title = self.ranking.order, self.metric(self.ranked_by).title
        rows = in_words(sorted({run.scores.rows for run in order if run.scores}))
        if self.best is order[0]:
            notes = [f"{STAR} marks the best {title} on {rows} rows."]
        else:
            notes = [f"{STAR} marks the default, since no run is clearly better in {title} on {rows} rows."]
        if self.tied:
            notes.append("A tied run cannot be told apart from it: the gap may be chance.")
        if untested := len(self.ranking.untested):
            notes.append(f"For {untested:,} of the tied runs, the lines say too little to test the gap.")
        return notes

    def remarks(self, run: RunResult) -> str:
        """What stands beside a run's name."""
        return ", ".join(filter(None, [run.trouble, TIED * (run in self.tied)]))


def in_words(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def name_rows(scored: Iterable[Scores | None]) -> str:
    """Such as "240 validation rows". The count is left out where the runs differ in it."""
    counts: dict[str, set[int | None]] = {}
    for scores in filter(None, scored):
        counts.setdefault(scores.rows, set()).add(scores.n)
    parts = [f"{n:,} {rows}" if len(ns) == 1 and (n := ns.pop()) else rows for rows, ns in counts.items()]
    return f"{in_words(parts) or 'no'} rows"


def _agreed(values: Iterable[str | None], outcome: str) -> str | None:
    distinct = set(values) - {None}
    if len(distinct) > 1:
        log.info(f"the lines differ in {outcome}")
    return distinct.pop() if len(distinct) == 1 else None


def _name_apart(runs: list[RunResult]) -> None:
    taken: set[str] = set()
    copies: Counter[str] = Counter()
    for number, run in enumerate(runs, 1):
        run.name = name = run.name if run.name.strip() else f"run {number}"
        while run.name in taken:
            copies[name] += 1
            run.name = f"{name} ({copies[name] + 1})"
        taken.add(run.name)
