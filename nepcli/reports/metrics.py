"""Metrics as tables. Labels stand last in each row: terminals disagree on how wide Indic text is,
and there it cannot push the numbers out of line."""

from collections.abc import Iterator
from typing import Any

from rich.console import RenderableType

from nepcli.features.labels import label_text
from nepcli.reports.terminal import percent, plain, table, width

_RATES = {"precision": "precision", "recall": "recall", "f1": "F1", "fbeta": "F-beta", "tnr": "TNR", "g_mean": "G-mean"}
_SHARES = {
    "accuracy": "accuracy",
    "macro_f1": "macro-F1",
    "hamming_loss": "Hamming loss",
    "calibration_error": "calibration error",
    "coverage": "answered",
    "answered_accuracy": "accuracy where answered",
    "seen_accuracy": "accuracy on known labels",
    "unseen_rejected": "unknown labels turned away",
}
LABEL_ROOM = 16
MAX_CONFUSIONS = 15


def tables(metrics: dict[str, Any]) -> Iterator[RenderableType]:
    yield _overview(metrics)
    yield _per_label(metrics)
    if "hamming_loss" not in metrics:
        yield _confusion(metrics)
    if "positive" in metrics:
        yield from _two_way(metrics["positive"])
    yield from map(_comparison, metrics.get("comparisons", ()))
    if "by" in metrics:
        groups = metrics["by"]["groups"].items()
        rows = ([f"{of['n']:,}", percent(of["accuracy"]), percent(of["macro_f1"]), name] for name, of in groups)
        yield table("", ["rows", "accuracy", "macro-F1", metrics["by"]["field"]], rows, left=[3])


def _overview(metrics: dict[str, Any]) -> RenderableType:
    hidden = ("coverage", "answered_accuracy") if metrics["coverage"] == 1 else ()
    rows = [["rows", f"{metrics['n']:,}", "validation rows" if metrics.get("rows") == "validation" else ""]]
    for key, name in _SHARES.items():
        if key in metrics and key not in hidden:
            remarks = []
            if interval := metrics.get("interval", {}).get(key):
                remarks.append(f"95% interval {percent(interval[0])} to {percent(interval[1])}")
            if (deviation := metrics.get("folds", {}).get(key, {}).get("std")) is not None:
                remarks.append(f"standard deviation {percent(deviation)} over {metrics['folds']['n']} folds")
            is_exact_match = key == "accuracy" and "exact_match" in metrics
            rows.append(["exact match" if is_exact_match else name, f"{percent(metrics[key])}%", ", ".join(remarks)])
    rows += [
        [name, f"{metrics[key]:.4f}", ""]
        for key, name in (("log_loss", "log-loss"), ("rmse", "RMSE"))
        if key in metrics
    ]
    return table(metrics.get("name", ""), ["", "", ""], rows, left=[0, 2])


def _per_label(metrics: dict[str, Any]) -> RenderableType:
    keys = [key for key in _RATES if f"macro_{key}" in metrics]
    rows = [
        [*(percent(rates[key]) for key in keys), f"{rates['support']:,}", name]
        for name, rates in metrics["per_label"].items()
    ]
    result = table("Per label, in % (recall is TPR)", [*map(_RATES.get, keys), "rows", "label"], rows, [len(keys) + 1])
    for average in ("macro", "micro", "weighted"):
        cells = [percent(metrics[name]) if (name := f"{average}_{key}") in metrics else "" for key in keys]
        result.add_row(*cells, "", f"{average} average", style="italic")
    return result


def _confusion(metrics: dict[str, Any]) -> RenderableType:
    names, matrix = [label_text(label) for label in metrics["labels"]], metrics["confusion"]
    headers = [*map(str, range(1, len(names) + 1)), "none"][: len(matrix[0])]
    widths = [max(len(header), *(len(str(row[k])) for row in matrix)) for k, header in enumerate(headers)]
    if sum(widths) + len(widths) + LABEL_ROOM > width():
        cells = [(count, i, k) for i, row in enumerate(matrix) for k, count in enumerate(row) if count and i != k]
        worst = sorted(cells, key=lambda cell: -cell[0])[:MAX_CONFUSIONS]
        rows = [[f"{count:,}", f"{names[i]} → {[*names, 'none'][k]}"] for count, i, k in worst]
        return table("Commonest confusions (--format json has the matrix)", ["rows", "true → predicted"], rows, [1])

    text = plain("Confusion: rows are true labels, columns predictions", "bold") + "\n"
    text = plain("").append_text(text).append(" ".join(map(str.rjust, headers, widths)), "bold")
    for i, (row, name) in enumerate(zip(matrix, names, strict=True)):
        text.append("\n")
        for k, (count, size) in enumerate(zip(row, widths, strict=True)):
            text.append(f"{count or '·':>{size}} ", "dim" if not count else "green" if i == k else "red")
        text.append_text(plain(f" {i + 1:>{len(str(len(names)))}} {name}"))
    return text


def _two_way(view: dict[str, Any]) -> Iterator[RenderableType]:
    rows = [["is", f"TP {view['tp']:,}", f"FN {view['fn']:,}"], ["is not", f"FP {view['fp']:,}", f"TN {view['tn']:,}"]]
    yield table(f"{view['label']} against the rest", ["", "predicted", "not predicted"], rows)
    keys = {"tpr": "TPR"} | {key: name for key, name in _RATES.items() if key in view and key != "recall"}
    yield plain(", ".join(f"{name} {percent(view[key])}%" for key, name in keys.items()))


def _comparison(against: dict[str, Any]) -> RenderableType:
    rows = [
        [
            _SHARES[key],
            percent(against[key]["other"]),
            f"{100 * against[key]['difference']:+.1f}",
            " to ".join(f"{100 * end:+.1f}" for end in against[key]["interval"] or ()) or "too few rows",
        ]
        for key in ("accuracy", "macro_f1")
    ]
    verdict = "the models differ in accuracy" if against["p_value"] < 0.05 else "the gap in accuracy may be chance"
    title = f"Against {against['name']}: {verdict} (p = {against['p_value']:.3g})"
    return table(title, ["", "the other", "difference", "95% interval"], rows)
