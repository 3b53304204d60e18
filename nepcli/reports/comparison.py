"""The comparison of runs, before any format: as cells for people, and as records for programs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from nepcli.reports.results import RunResult, Scores
from nepcli.reports.study import FACTS, Metric, Study, name_rows
from nepcli.reports.text import printable

GAP = "–"


@dataclass(frozen=True)
class ScoreColumn:
    group: str  # the rows that its figures come from
    title: str
    cells: list[str]


@dataclass(frozen=True)
class Comparison:
    """Every text is printable, but not yet escaped for any markup."""

    names: list[str]
    remarks: list[str]  # such as "diverged" or "tied"
    best: int | None
    columns: list[ScoreColumn]
    caption: str
    failures: list[str]

    @property
    def groups(self) -> list[tuple[str, list[ScoreColumn]]]:
        return [(group, list(columns)) for group, columns in groupby(self.columns, lambda column: column.group)]

    def cells(self, row: int) -> list[str]:
        return [column.cells[row] for column in self.columns]


def show(metric: Metric, value: float | None) -> str:
    if value is None:
        return GAP
    if metric.is_rate:
        return f"{100 * value:.1f}"
    if abs(value) >= 1e7:
        return f"{value:.2e}"
    digits = {"epochs": 0, "peak_mb": 0, "seconds": 2 if value < 1 else 1}.get(metric.key, 4)
    return f"{value:,.{digits}f}"


def _chosen(study: Study, asked: str | None) -> list[Metric]:
    return study.metrics(asked, [study.ranked_by, "seconds"])


def _score_columns(study: Study, metrics: list[Metric], test: bool) -> Iterator[ScoreColumn]:
    scored = [run.scores_on(test) for run in study.runs]
    kinds = {scores.rows for scores in scored if scores}
    group = next(iter(kinds)) if len(kinds) == 1 else ""

    def column(title: str, cell: Callable[[Scores], str | None]) -> Iterator[ScoreColumn]:
        cells = [scores and cell(scores) for scores in scored]
        if any(cells):
            yield ScoreColumn(group, title, [cell or GAP for cell in cells])

    if metrics and len({(scores.rows, scores.n) for scores in scored if scores}) > 1:
        yield from column(
            "rows", lambda of: " ".join(filter(None, [f"{of.n:,}" if of.n else "", of.rows * (not group)]))
        )
    for metric in metrics:
        yield ScoreColumn(group, metric.title, [show(metric, metric.of(run, test)) for run in study.runs])
        if metric.key == "accuracy":
            yield from column(
                "95% CI", lambda of: of.interval and "{:.1f}–{:.1f}".format(*(100 * x for x in of.interval))
            )
            yield from column("fold SD", lambda of: None if of.spread is None else f"{100 * of.spread:.1f}")


def compare(study: Study, asked: str | None) -> Comparison:
    runs, metrics = study.runs, _chosen(study, asked)
    of_rows = [metric for metric in metrics if metric.key not in FACTS]
    columns = [
        column for test in (False, True)[: 1 + study.has_test] for column in _score_columns(study, of_rows, test)
    ]
    columns += [
        ScoreColumn("training", metric.title.removeprefix("training "), [show(metric, metric.of(run)) for run in runs])
        for metric in metrics
        if metric.key in FACTS
    ]
    notes = [f"Rates in %, on {name_rows(study.scored)}." if study.scored else "No run was scored."]
    notes += study.explain(metrics)
    if not study.best and sum(run.scores is not None for run in runs) > 1:
        notes.append("No run is marked best, since only validation rows rank runs.")
    return Comparison(
        names=[printable(run.name) for run in runs],
        remarks=[study.remarks(run) for run in runs],
        best=next((number for number, run in enumerate(runs) if study.is_starred(run)), None),
        columns=columns,
        caption=printable(" ".join(notes)),
        failures=[printable(f"Run “{run.name}” {run.status}: {run.error}") for run in runs if run.error],
    )


def summarize(study: Study, asked: str | None) -> dict[str, Any]:
    """Every run has the same flat fields, and rates are fractions."""
    metrics = _chosen(study, asked)
    of_rows = [metric for metric in metrics if metric.key not in FACTS]
    has_interval = any(scores.interval for scores in study.scored)
    has_spread = any(scores.spread is not None for scores in study.scored)
    has_error = any(run.error for run in study.runs)

    def record(run: RunResult) -> dict[str, Any]:
        scores = run.scores
        fields: dict[str, Any] = {"name": run.name, "status": run.trouble or "ok", "best": run is study.best}
        fields |= {"rows": scores and scores.rows, "n": scores and scores.n}
        if study.positive is not None:
            fields["positive"] = study.positive
        fields |= {metric.key: metric.of(run) for metric in of_rows}
        if has_interval:
            fields["accuracy_low"], fields["accuracy_high"] = (scores and scores.interval) or (None, None)
        if has_spread:
            fields["accuracy_std"] = scores and scores.spread
        if study.has_test:
            fields["test_n"] = run.test and run.test.n
            fields |= {f"test_{metric.key}": metric.of(run, test=True) for metric in of_rows}
        fields |= {metric.key: metric.of(run) for metric in metrics if metric.key in FACTS}
        return fields | ({"error": run.error} if has_error else {}) | {"tied": run in study.tied}

    verdict = {"best": study.best and study.best.name, "tied": [run.name for run in study.ranking.tied]}
    return verdict | {"ranked_by": study.ranked_by, "runs": list(map(record, study.runs))}
