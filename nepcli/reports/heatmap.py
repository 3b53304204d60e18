"""The confusion matrix of one run, as a heat map."""

from typing import Any

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap

from nepcli.arrays import Array
from nepcli.reports.canvas import BLUE, INK, MUTED, RED, RULE, Canvas, elided
from nepcli.reports.figures import FigureOptions, NothingToDraw

MAX_LABELS = 30
LABEL_WIDTH = 32
_RIGHT = LinearSegmentedColormap.from_list("right", ["#eaf2fb", BLUE])
_WRONG = LinearSegmentedColormap.from_list("wrong", ["#fdf0ec", RED])


def _most_mistaken(mistakes: Array) -> Array:
    return np.sort(np.argsort(-mistakes, kind="stable")[:MAX_LABELS])


def _worst_confusions(matrix: Array) -> Array:
    """Each label's largest mix-up with another. Both labels of a pair get it, so pairs are kept together."""
    size = len(matrix)
    mistakes = matrix.copy()
    np.fill_diagonal(mistakes, 0)
    worst: Array = np.maximum(mistakes.max(1), mistakes[:, :size].max(0))
    return worst


def confusion(options: FigureOptions) -> Canvas:
    whose, scores = options.chosen()
    if not scores.confusion:
        raise NothingToDraw('the line of this run has no "confusion". Name another with --run.')
    matrix, size = np.array(scores.confusion, np.int64), len(scores.labels)
    if scores.multilabel:
        kept = _most_mistaken(matrix[:, 1] + matrix[:, 2])
        counts = matrix[kept][:, [3, 2, 1, 0]]
        totals = counts.reshape(-1, 2, 2).sum(2).repeat(2, 1)
        right = np.tile([True, False, False, True], (len(kept), 1))
        columns = ["found (TP)", "missed (FN)", "wrongly given (FP)", "rightly left (TN)"]
        shade = "Shade is the share of the rows that have the label (TP, FN) or lack it (FP, TN)."
    else:
        kept = _most_mistaken(_worst_confusions(matrix))
        rows, columns = matrix[kept], [scores.labels[k] for k in kept]
        parts = [rows[:, kept]]
        if len(kept) < size:
            parts.append(np.delete(rows[:, :size], kept, 1).sum(1, keepdims=True))
            columns.append("(other labels)")
        counts, totals = np.hstack([*parts, rows[:, size:]]), rows.sum(1, keepdims=True)
        columns += ["(no answer)"] * (matrix.shape[1] > size)
        right = np.eye(len(kept), len(columns), dtype=bool)
        shade = "Shade is the share of each true label."
    cut = f" The {len(kept)} of {size:,} labels that are most often mistaken." * (len(kept) < size)
    canvas = Canvas("Confusion", f"{whose}{cut} {shade}")
    names = [scores.labels[k] for k in kept]
    _draw(canvas, counts, counts / np.maximum(totals, 1), right, names, columns, scores.multilabel)
    return canvas


def _draw(
    canvas: Canvas, counts: Array, shares: Array, right: Array, names: list[str], columns: list[str], multilabel: bool
) -> None:
    roomy = len(names) <= 10
    tall = float(np.clip(3 / len(names), 0.25, 0.8))
    wide = max(1.3 if multilabel else 1.7 * tall if roomy else 0.27, 0.072 * len(str(counts.max())) + 0.08)
    axes = canvas.axes(0, 0, wide * len(columns), tall * len(names))
    axes.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(names) - 0.5, -0.5))
    axes.spines[:].set(visible=True, color=RULE)
    axes.hlines(np.arange(1, len(names)) - 0.5, -0.5, len(columns) - 0.5, color=RULE, linewidth=0.5, zorder=0)
    axes.vlines(np.arange(1, len(columns)) - 0.5, -0.5, len(names) - 0.5, color=RULE, linewidth=0.5, zorder=0)

    corners = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])
    cells, colours = [], []
    for row, column in np.argwhere(counts):
        # Mistakes are small shares, which would be almost white on a linear colour scale.
        depth = float(shares[row, column] if right[row, column] else np.sqrt(shares[row, column]))
        cells.append(np.add(corners, (column, row)))
        colours.append((_RIGHT if right[row, column] else _WRONG)(depth))
        ink = "white" if depth > 0.7 else INK
        axes.text(
            column,
            row,
            str(counts[row, column]),
            ha="center",
            va="center_baseline",
            size=9 if roomy else 7.5,
            color=ink,
        )
    axes.add_collection(PolyCollection(cells, facecolors=colours, edgecolors="white", linewidths=0.8), autolim=False)

    headers = [elided(name, LABEL_WIDTH) for name in columns]
    level = multilabel or all(elided(name, int(wide * 13)) == name for name in headers)
    slant: dict[str, Any] = (
        {"va": "baseline"} if level else {"rotation": 45, "ha": "right", "rotation_mode": "anchor", "va": "center"}
    )
    axes.set_xticks(range(len(columns)), headers, **slant)
    axes.set_yticks(range(len(names)), [elided(name, LABEL_WIDTH) for name in names])
    axes.tick_params(labelcolor=INK, pad=7)
    axes.tick_params("x", pad=15 if level else 7)
    if not multilabel:
        axes.set_xlabel("predicted label", color=MUTED, labelpad=8)
        axes.set_ylabel("true label", color=MUTED, labelpad=8)
