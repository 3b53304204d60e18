"""The summaries of `info` as tables."""

from collections.abc import Iterator
from typing import Any

from rich.console import RenderableType

from nepcli.options import flag, spell
from nepcli.reports.terminal import percent, table

BAR_WIDTH = 30
MAX_BARS = 200


def tables(summary: dict[str, Any]) -> Iterator[RenderableType]:
    yield table(summary["content"].capitalize(), ["", ""], _facts(summary), left=[0, 1])
    if isinstance(summary.get("labels"), dict) and summary["labels"]:
        yield _bars(summary["labels"], summary["n"])
    for member in summary.get("members", []):
        share = f", {percent(member['share'])}% of the blend" if len(summary["members"]) > 1 else ""
        rows = [["settings", _flags(member["settings"]) or "none"]]
        rows += [["epochs run", str(member["epochs"])]] * bool(member["epochs"])
        rows += [[name, " × ".join(f"{size:,}" for size in shape)] for name, shape in member["layers"].items()]
        yield table(f"{member['kind']}{share}", ["", ""], rows, left=[0, 1])
    if "strongest" in summary:
        lines = ([f"{label}: {', '.join(words)}"] for label, words in summary["strongest"].items())
        yield table("Each label's strongest words", [""], lines)
    if "nearest" in summary:
        lines = ([f"{other['similarity']:.3f}", other["word"]] for other in summary["nearest"])
        yield table(f"Nearest to {summary['word']}", ["cosine", "word"], lines, left=[1])


def _flags(settings: dict[str, Any]) -> str:
    typed = ((flag(name), value) for name, value in settings.items() if value is not False)
    return " ".join(name if value is True else f"{name} {spell(value)}" for name, value in typed)


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items())


def _validation(of: dict[str, Any]) -> str:
    rows = f"{of['n']:,} {'out-of-fold' if of['out_of_fold'] else 'held-out'} rows"
    return f"accuracy {percent(of['accuracy'])}%, macro-F1 {percent(of['macro_f1'])}% on {rows}"


def _overlap(of: dict[str, Any]) -> str:
    return (
        "{texts:,} texts: {rows:,} rows here, and {other_rows:,} of {other_n:,} in {file}; "
        "near-copies: {near_rows:,} more rows here, and {other_near_rows:,} there"
    ).format_map(of)


_FACTS: dict[str, tuple[str, Any]] = {
    "kind": ("kind", str),
    "n": ("rows", "{:,}".format),
    "words": ("words", "{:,}".format),
    "dimension": ("dimension", str),
    "shape": ("shape", lambda shape: "{:,} documents × {:,} columns".format(*shape)),
    "labels": ("labels", len),
    "multilabel": ("multi-label", lambda several: "yes" if several else ""),
    "unlabelled": ("unlabelled rows", "{:,}".format),
    "empty": ("empty texts", "{:,}".format),
    "copies": ("copies of other rows", "{:,}".format),
    "near_copies": ("near-copies of other rows", "{:,}".format),
    "conflicts": ("texts under two labels", "{:,}".format),
    "overlap": ("overlap", _overlap),
    "tokens": ("tokens a row", "median {median:,}, 95% up to {p95:,}, from {min:,} to {max:,}".format_map),
    "languages": ("languages", _counts),
    "fields": ("fields", _counts),
    "recipe": ("recipe", str),
    "features": ("features", _flags),
    "terms": ("terms", _counts),
    "columns": ("columns", lambda columns: ", ".join(f"{name} ({kind})" for name, kind in columns.items())),
    "bytes": ("size", lambda size: f"{size / 1e6:,.1f} MB"),
    "rows": ("labelled rows", "{:,}".format),
    "seconds": ("training time", "{:.1f} s".format),
    "validation": ("validation", _validation),
}


def _facts(summary: dict[str, Any]) -> Iterator[list[str]]:
    for key, (name, show) in _FACTS.items():
        if key in summary and (shown := str(show(summary[key]))):
            yield [name, shown]


def _bars(counts: dict[str, int], rows: int) -> RenderableType:
    largest = max(*counts.values(), 1)
    lines = [
        [f"{count:,}", percent(count / rows), "█" * round(BAR_WIDTH * count / largest) or "▏", name]
        for name, count in list(counts.items())[:MAX_BARS]
    ]
    if len(counts) > MAX_BARS:
        lines.append(["", "", "", f"and {len(counts) - MAX_BARS:,} more"])
    return table("", ["rows", "%", "", "label"], lines, left=[2, 3])
