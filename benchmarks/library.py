"""nep as a Python library, beside scikit-learn in the same process."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence

from harness import Bench, table
from peers import WORD, Sklearn

import nepcli

SHORT_CALLS = 300


def library(bench: Bench) -> None:
    table("From Python", ["Work", "nep", "sklearn-word"], _rows(bench))


def _rows(bench: Bench) -> Iterator[list[str]]:
    imports = ("nepcli", "sklearn.svm, sklearn.feature_extraction.text")
    medians = (statistics.median(_import_seconds(names) for _ in range(bench.repeats)) for names in imports)
    yield ["import", *map(_shown, medians)]
    for name in ("agnews", "nepali16"):
        bench.unpack(name)
        records = bench.read(f"{name}.train")
        texts, labels = [record["text"] for record in records], [record["label"] for record in records]
        models = {"nep": nepcli.TextClassifier(), "peer": Sklearn(token_pattern=WORD).pipeline()}
        for work, method, arguments in (
            (f"fit {len(texts):,} documents", "fit", [(texts, labels)] * bench.repeats),
            ("predict them", "predict", [(texts,)] * bench.repeats),
            (
                "predict one document of 12 words",
                "predict",
                [([" ".join(t.split()[:12])],) for t in texts[:SHORT_CALLS]],
            ),
        ):
            calls = {tool: getattr(model, method) for tool, model in models.items()}
            yield [f"{name}: {work}", *map(_shown, _race(calls, arguments))]


def _import_seconds(names: str) -> float:
    script = f"import time; started = time.perf_counter(); import {names}; print(time.perf_counter() - started)"
    return float(subprocess.check_output([sys.executable, "-c", script]))


def _race(calls: Mapping[str, Callable[..., object]], arguments: Sequence[tuple[object, ...]]) -> list[float]:
    """The median time of each call. They take turns, so that a busy moment falls on all of them."""
    seconds: dict[str, list[float]] = {tool: [] for tool in calls}
    for given in arguments:
        for tool, call in calls.items():
            started = time.perf_counter()
            call(*given)
            seconds[tool].append(time.perf_counter() - started)
    return [statistics.median(times) for times in seconds.values()]


def _shown(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 0.1 else f"{1000 * seconds:.2f} ms"
