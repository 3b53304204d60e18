"""Figures of how training went: learning curves, and accuracy against time."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from nepcli.arrays import Array
from nepcli.errors import shorten
from nepcli.reports.canvas import BLUE, INK, LINE, MUTED, RED, Canvas, wrapped
from nepcli.reports.figures import FigureOptions, NothingToDraw
from nepcli.reports.results import RunResult
from nepcli.reports.study import name_rows

MAX_RUNS = 40
GREY = "#9aa5b1"
SHORTEST = 0.001  # seconds; a log scale has no zero
WIDTH, HEIGHT = 5.2, 3.8  # inches, of the scatter plot


def curves(options: FigureOptions) -> Canvas:
    if options.run is not None:
        runs = [options.study.choose(options.run)]
    else:
        runs = [run for run in options.study.runs if run.curve or run.status == "diverged"]
    if not any(run.curve for run in runs):
        who = "no run has a" if options.run is None else f"the run {shorten(options.run)} has no"
        raise NothingToDraw(f"{who} learning curve. They come from nep sweep, for networks that finish.")
    runs, notes = options.some(runs, MAX_RUNS)
    notes += options.study.explain_marks()
    subtitle = " ".join(["By epoch. Dashed grey is on training rows, and solid blue on validation rows.", *notes])
    canvas = Canvas("Learning curves", subtitle)
    across, width, height = (1, 3.4, 2.3) if len(runs) == 1 else (2, 1.75, 1.15)
    accuracies = [
        100 * value for run in runs for value in _series(run, "accuracy") + _series(run, "validation_accuracy")
    ]
    lowest = 10 * (min((value for value in accuracies if not math.isnan(value)), default=0) // 10)
    top = 0.0
    for first in range(0, len(runs), across):
        names = [wrapped(options.name(run), 100 // across) for run in runs[first : first + across]]
        top += LINE * max(name.count("\n") + 1 for name in names)
        for place, name in enumerate(names):
            run, left = runs[first + place], place * (2 * width + 1.35)
            canvas.write(left, top, name, size=10, va="bottom")
            loss, accuracy = (canvas.axes(left + k * (width + 0.55), top + 0.3, width, height) for k in (0, 1))
            _curve(loss, run, "loss", "loss", 1)
            _curve(accuracy, run, "accuracy", "accuracy, %", 100)
            accuracy.set_ylim(min(lowest, 90) - 2, 102)  # the same for all, so that they compare at a glance
        top += height + 0.75
    return canvas


def _series(run: RunResult, key: str) -> list[float]:
    return [math.nan if (value := getattr(epoch, key)) is None else value for epoch in run.curve]


def _curve(axes: Axes, run: RunResult, key: str, title: str, scale: int) -> None:
    axes.set_title(title, size=8, color=MUTED, pad=4)
    if not run.curve:
        axes.set(xticks=[], yticks=[])
        axes.text(0.5, 0.5, f"× {run.status}", color=RED, ha="center", va="center", transform=axes.transAxes)
        return
    epochs = [epoch.epoch for epoch in run.curve]
    marker = "o" if len(epochs) <= 20 else ""
    for name, colour, dashes in ((key, GREY, "--"), (f"validation_{key}", BLUE, "-")):
        axes.plot(epochs, np.multiply(_series(run, name), scale), dashes, color=colour, marker=marker, markersize=2.5)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.4g}"))
    axes.tick_params(labelsize=8)
    axes.grid(axis="y")


def time(options: FigureOptions) -> Canvas:
    study, metric = options.study, options.study.metric("accuracy")
    timed = [run for run in study.runs if "seconds" in run.facts and (run.scores_on(options.test) or not run.scores)]
    if not any(run.scores for run in timed):
        raise NothingToDraw("no run has both a score and a training time. Those come from nep sweep.")
    runs, notes = options.some(timed, MAX_RUNS)
    if len(timed) < len(study.runs):
        notes.append("Runs that lack a time or a score are left out.")
    rows = name_rows(run.scores_on(options.test) for run in runs)
    title = f"{metric.title.capitalize()} against time"
    canvas = Canvas(title, " ".join([f"On {rows}.", *notes, *study.explain([metric])]))
    axes = canvas.axes(0, 0, WIDTH, HEIGHT)
    axes.set(xlabel="training time, seconds", ylabel=f"{metric.title}, %")
    axes.grid()

    # A run that could not start took no time worth showing; it is marked in the key alone.
    placed = [run for run in runs if run.status != "failed"]
    seconds = np.array([max(run.facts["seconds"], SHORTEST) for run in placed])
    values = np.array([math.nan if (value := metric.of(run, options.test)) is None else 100 * value for run in placed])
    gaps = np.isnan(values)
    _scale(axes, seconds, values[~gaps], bool(gaps.any()))
    values[gaps] = np.interp(0.04, [0, 1], axes.get_ylim())
    axes.scatter(seconds[gaps], values[gaps], 36, RED, marker="x")
    axes.scatter(seconds[~gaps], values[~gaps], 40, BLUE, edgecolors="white", linewidths=0.6, zorder=3)
    spots = axes.transData.transform(np.column_stack([seconds, values])) / canvas.figure.dpi
    _number(axes, spots, [runs.index(run) + 1 for run in placed])

    top = 0.0
    for number, run in enumerate(runs, 1):
        name = wrapped(options.name(run) + ("" if run.scores else f" (× {run.status})"), 44)
        canvas.write(WIDTH + 0.45, top + 0.11, str(number), ha="right", va="baseline", size=8, color=MUTED)
        for line in name.split("\n"):
            canvas.write(WIDTH + 0.55, top + 0.11, line, va="baseline", size=8, color=INK if run.scores else RED)
            top += 0.155
        top += 0.03
    return canvas


def _scale(axes: Axes, seconds: Array, values: Array, has_gaps: bool) -> None:
    if seconds.max() > 20 * seconds.min():
        axes.set(
            xscale="log", xlim=(seconds.min() / 1.6, seconds.max() * 1.6), xlabel="training time, seconds (log scale)"
        )
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if seconds.max() < 3000 * seconds.min() else (1,)))
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        axes.set_xlim(0, 1.1 * seconds.max())
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    low, high = float(values.min()), float(values.max())
    margin = max(0.5, 0.1 * (high - low))
    ticks = np.asarray(MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low - margin, high + margin))
    axes.set_yticks(ticks[(ticks >= max(0, low - margin)) & (ticks <= 100)])
    axes.set_ylim(low - margin * (2.5 if has_gaps else 1), high + margin)
    if has_gaps:  # a strip of their own, off the scale
        axes.axhspan(axes.get_ylim()[0], float(np.interp(0.08, [0, 1], axes.get_ylim())), color="#fdf0ec", zorder=0.7)


def _number(axes: Axes, spots: Array, numbers: list[int]) -> None:
    """Write each run's number at the nearest free place to its point, since good runs are often close together."""
    turns = np.exp(2j * np.pi * (np.arange(12) + 2) / 12)
    offsets = np.concatenate([radius * turns for radius in np.arange(0.13, 1.5, 0.09)])
    taken = points = spots[:, 0] + 1j * spots[:, 1]
    inches = axes.figure.dpi_scale_trans
    for point, number in zip(points, numbers, strict=True):
        places = point + offsets
        inside = (abs(places.real - WIDTH / 2) < WIDTH / 2 - 0.08) & (abs(places.imag + HEIGHT / 2) < HEIGHT / 2 - 0.06)
        others = points[abs(points - point) > 0]
        clear = np.abs(places[:, None] - others).min(1, initial=1) > 0.19  # or it could be read as theirs
        apart = np.abs(places[:, None] - taken[len(points) :]).min(1, initial=1) > 0.17
        place = places[np.argmax(inside & clear & apart)]
        taken = np.append(taken, place)
        x, y = axes.transData.inverted().transform(inches.transform((place.real, place.imag)))
        axes.text(x, y, str(number), size=8, ha="center", va="center_baseline")
        if (distance := abs(place - point)) > 0.14:
            end = place + (point - place) * 0.08 / distance
            ends = axes.transData.inverted().transform(inches.transform([(z.real, z.imag) for z in (point, end)]))
            axes.plot(*ends.T, color=GREY, linewidth=0.5)
