"""The code that all figures share, and the two bar charts: the scores of each run, and of each label."""

from dataclasses import dataclass, field

import numpy as np
from matplotlib.collections import PolyCollection

from nepcli.errors import NepError, shorten
from nepcli.reports.canvas import BLUE, INK, LINE, MUTED, ORANGE, RED, Canvas, elided, wrapped
from nepcli.reports.comparison import GAP
from nepcli.reports.results import RunResult, Scores
from nepcli.reports.study import STAR, Study, name_rows, title_of

MAX_RUNS = 60
MAX_LABELS = 200
NAME_WIDTH = 40
PANEL, GUTTER = 1.55, 0.3  # inches


class NothingToDraw(NepError):
    """The lines lack what this figure shows. A page leaves such a figure out."""


@dataclass(frozen=True)
class FigureOptions:
    """What the user asked to see."""

    study: Study
    metrics: str | None = None
    run: str | None = None
    rows: str | None = None

    @property
    def test(self) -> bool:
        return self.rows == "test"

    def name(self, run: RunResult) -> str:
        remarks = self.study.remarks(run) if run.scores else ""  # a run without scores is marked in their place
        return f"{STAR} " * self.study.is_starred(run) + run.name + (remarks and f" ({remarks})")

    def chosen(self) -> tuple[str, Scores]:
        """A caption for the one run that a figure shows, and that run's scores."""
        run = self.study.choose(self.run)
        if not (scores := run.scores_on(self.test)):
            fault = "has no test rows" if run.scores else run.status
            raise NothingToDraw(f"the run {shorten(run.name)} {fault}. Name another with --run.")
        return f"Run “{elided(run.name, 150)}”, on {name_rows([scores])}.", scores

    def some(self, runs: list[RunResult], most: int) -> tuple[list[RunResult], list[str]]:
        """As many runs as a figure has room for, and a note if that is not all."""
        kept = self.study.leaders(most, runs)
        which = "best" if self.study.best else "first"
        return kept, [f"The {which} {most} of {len(runs):,} runs."] * (len(kept) < len(runs))


@dataclass(frozen=True)
class Bar:
    row: int
    value: float | None
    colour: str = BLUE
    lane: int = 0
    interval: tuple[float, float] | None = None
    gap: str = ""  # why there is no value


@dataclass
class _Chart:
    """Panels of bars, side by side, with one row of each for a name."""

    canvas: Canvas
    names: list[str]
    lanes: int = 1
    panels: int = 0
    middles: list[float] = field(init=False)

    def __post_init__(self) -> None:
        heights = np.array([LINE * max(self.lanes, name.count("\n") + 1) + 0.08 for name in self.names])
        self.height, self.middles = float(heights.sum()), list(heights.cumsum() - heights / 2)
        for middle, name in zip(self.middles, self.names, strict=True):
            self.canvas.write(-0.1, middle, name, ha="right", va="center_baseline" if "\n" not in name else "center")

    @property
    def right(self) -> float:
        return self.panels * (PANEL + GUTTER)

    def add(self, title: str, bars: list[Bar]) -> None:
        axes = self.canvas.axes(self.right, 0, PANEL, self.height)
        self.panels += 1
        axes.set(xlim=(0, 100), ylim=(self.height, 0), xticks=[0, 50, 100], yticks=[], title=title)
        axes.spines["bottom"].set_visible(False)
        axes.grid(axis="x")
        shapes, colours, half = [], [], 0.46 * LINE
        for bar in bars:
            y = self.middles[bar.row] + (0 if bar.gap else LINE * (bar.lane - (self.lanes - 1) / 2))
            if bar.value is None:
                axes.text(
                    3, y, f"× {bar.gap}" if bar.gap else GAP, color=RED if bar.gap else MUTED, va="center", size=8
                )
                continue
            x = 100 * bar.value
            shapes.append([(0, y - half), (x, y - half), (x, y + half), (0, y + half)])
            colours.append(bar.colour)
            if bar.interval:
                ends = [100 * end for end in bar.interval]
                axes.plot(ends, [y, y], color=INK, linewidth=0.9, marker="|", markersize=4, clip_on=False)
            low, high = bar.interval or (bar.value, bar.value)
            inside = low > 0.3
            ink = "white" if inside and bar.colour == BLUE else INK
            axes.text(3 if inside else 100 * high + 3, y, f"{x:.1f}", va="center_baseline", size=8, color=ink)
        axes.add_collection(PolyCollection(shapes, facecolors=colours, linewidths=0), autolim=False)


def bars(options: FigureOptions) -> Canvas:
    study = options.study
    metrics = [metric for metric in study.metrics(options.metrics) if metric.is_rate]
    if not metrics:
        raise NothingToDraw("bars show rates, such as accuracy, and there are none. Check --metrics and the runs.")
    runs, notes = options.some(study.runs, MAX_RUNS)
    lanes = [options.test] if options.rows or not study.has_test else [False, True]
    scored = [[run.scores_on(test) for run in runs] for test in lanes]
    mixed = len({scores.rows for scores in scored[0] if scores}) > 1
    notes = [f"In %, on {name_rows(scores for lane in scored for scores in lane)}.", *notes, *study.explain(metrics)]
    if "accuracy" in (metric.key for metric in metrics) and any(scores and scores.interval for scores in scored[0]):
        notes.append("Whiskers are 95% intervals.")
    canvas = Canvas("Scores of each run", " ".join(notes))
    names = [
        wrapped(options.name(run) + (f" ({scores.rows})" if mixed and scores else ""), NAME_WIDTH)
        for run, scores in zip(runs, scored[0], strict=True)
    ]
    chart = _Chart(canvas, names, len(lanes))
    for metric in metrics:
        drawn = [Bar(row, None, gap=run.trouble) for row, run in enumerate(runs) if not run.scores]
        for lane, test in enumerate(lanes):
            for row, (run, scores) in enumerate(zip(runs, scored[lane], strict=True)):
                if run.scores and not (lane and metric.key.startswith("training_")):
                    interval = scores.interval if scores and metric.key == "accuracy" else None
                    drawn.append(Bar(row, metric.of(run, test), ORANGE if test else BLUE, lane, interval))
        chart.add(metric.title, drawn)
    if len(lanes) > 1:
        for left, colour, lane_scores in zip((0, PANEL + GUTTER), (BLUE, ORANGE), scored, strict=True):
            canvas.write(left, -0.47, "■", color=colour)
            canvas.write(left + 0.18, -0.47, "rows as named" if mixed and not left else name_rows(lane_scores))
    return canvas


def labels(options: FigureOptions) -> Canvas:
    whose, scores = options.chosen()
    if not scores.per_label:
        raise NothingToDraw('the line of this run has no "per_label". Name another with --run.')
    rates = scores.per_label
    names = sorted(rates, key=lambda name: -rates[name]["support"])[:MAX_LABELS]
    names.sort(key=lambda name: -rates[name].get("f1", 0))
    cut = f" The commonest {len(names)} of {len(rates):,} labels." * (len(names) < len(rates))
    chart = _Chart(
        Canvas("Scores of each label", f"{whose} In %, best F1 first.{cut}"),
        [wrapped(name, NAME_WIDTH, 3) for name in names],
    )
    for key in ("precision", "recall", "f1"):
        colour = ORANGE if options.test else BLUE
        chart.add(title_of(key), [Bar(row, rates[name].get(key), colour) for row, name in enumerate(names)])
    chart.canvas.write(chart.right + 0.25, -0.083, "rows", ha="right", va="baseline", size=10)
    for middle, name in zip(chart.middles, names, strict=True):
        support = f"{rates[name]['support']:,}"
        chart.canvas.write(chart.right + 0.25, middle, support, ha="right", va="center_baseline", size=8, color=MUTED)
    return chart.canvas
