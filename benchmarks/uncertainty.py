"""Whether nep's intervals, tests and ties are right as often as they claim.

A model's predictions for a whole test set stand for the truth, and samples are drawn from them with replacement.
"""

import random
from collections.abc import Iterator
from functools import cache

import numpy as np
from harness import Bench, percent, table

from nepcli.evaluation.metrics import headline
from nepcli.evaluation.predictions import Predictions, Tally
from nepcli.evaluation.ranking import Entry, rank
from nepcli.evaluation.uncertainty import block_influences, compare, intervals
from nepcli.features.labels import LabelTable

SAMPLES, SWEEPS, CORPORA = 1_000, 400, 100
SIZES = {
    "nepali3": (30, 100, 1_000),
    "sst2": (30, 100),
    "agnews": (100, 1_000),
    "nepali20": (100, 200, 1_000),
    "nepali16": (100, 500, 1_500),
    "clinc150": (500, 1_000, 5_000),
    "goemotions": (100, 500, 2_000),
}
MODELS = ("", "-m svm --features word")
METRICS = ("accuracy", "macro_f1")


def uncertainty(bench: Bench) -> None:
    header = ["Set", "Rows", "Accuracy", "Macro-F1", "Given", "Accuracy gap", "Macro-F1 gap", "False p < 0.05"]
    rows = (_coverage(bench, name, size) for name, sizes in SIZES.items() for size in sizes)
    table(f"95% intervals that hold the truth, in % of {SAMPLES:,} samples (mean width in points)", header, rows)
    header = ["Set", "Rows", "Metric", "Test", "Best run shown as worse", "Default replaced", "Worse run found (gap)"]
    cases = (("nepali20", 1_000), ("agnews", 200), ("agnews", 5_000), ("goemotions", 1_000))
    table(f"Ties, in % of {SWEEPS} sweeps", header, (row for case in cases for row in _ties(bench, *case)))
    title = f"Accuracy's interval on held-out training rows, against the test set, in % of {CORPORA} corpora"
    table(title, ["Set", "Rows", "`crossval \\| eval`", "`eval MODEL`"], [_held_out(bench, "agnews", 500)])


@cache
def _predictions(bench: Bench, name: str) -> list[Predictions]:
    bench.unpack(name)
    labels = LabelTable()
    tallies = [Tally(labels) for _ in MODELS]
    for options, tally in zip(MODELS, tallies, strict=True):
        bench.time(f"nep train {options} {name}.train | nep predict - {name}.test --scores > predictions")
        for record in bench.read("predictions"):
            tally.add(record)
    spelled = labels.finish()
    return [tally.finish(name, spelled) for tally in tallies]


def _mixed(first: Predictions, second: Predictions, rng: np.random.Generator) -> Predictions:
    """A coin picks the model that answers each row, so any two mixtures are truly as good as each other."""
    rows = np.arange(len(first)) + len(first) * rng.integers(2, size=len(first))
    both = {name: np.concatenate([values, second.arrays()[name]]) for name, values in first.arrays().items()}
    return Predictions(first.labels, both.pop("truth"), both.pop("decided"), both.pop("answered"), both).take(rows)


def _held(found: list[tuple[float, float] | None], truth: float) -> str:
    """Of the intervals that were given. Too few of them measure nothing."""
    given = np.array([ends for ends in found if ends])
    if len(given) < 50:
        return "–"
    low, high = given.T
    return f"{percent(np.mean((low <= truth) & (truth <= high)))} ({percent(np.mean(high - low))})"


def _coverage(bench: Bench, name: str, size: int) -> list[str]:
    ours, theirs = _predictions(bench, name)
    truth, other, rng = headline(ours), headline(theirs), np.random.default_rng(0)
    alone, paired, alarms = [], [], []
    for rows in rng.integers(len(ours), size=(SAMPLES, size)):
        pair = ours.take(rows), theirs.take(rows)
        alone.append(intervals(pair[0]))
        paired.append(compare(*pair))
        alarms.append(compare(_mixed(*pair, rng), _mixed(*pair, rng))["p_value"] < 0.05)
    return [
        name,
        f"{size:,}",
        *(_held([found[key] for found in alone], truth[key]) for key in METRICS),
        percent(np.mean([found["macro_f1"] is not None for found in alone])),
        *(_held([found[key]["interval"] for found in paired], truth[key] - other[key]) for key in METRICS),
        percent(np.mean(alarms)),
    ]


def _figures(run: Predictions) -> dict[str, float]:
    return {"n": len(run), "log_loss": float(run.measures["loss"].mean()), **headline(run)}


def _ties(bench: Bench, name: str, size: int) -> Iterator[list[str]]:
    """A sweep of twelve equal runs, of which the first is the default; and one of two runs that differ."""
    ours, theirs = _predictions(bench, name)
    rng = np.random.default_rng(0)
    cases = [(metric, True) for metric in (*METRICS, "log_loss")] + [(metric, False) for metric in METRICS]
    events: dict[tuple[str, bool], list[list[bool]]] = {case: [] for case in cases}
    for rows in rng.integers(len(ours), size=(SWEEPS, size)):
        pair = ours.take(rows), theirs.take(rows)
        runs = [*pair, *(_mixed(*pair, rng) for _ in range(12))]
        alone = [_figures(run) | {"interval": intervals(run)} for run in runs]
        paired = [
            line | {"paired": {"rows": name, **block_influences(run)}} for line, run in zip(alone, runs, strict=True)
        ]
        for (metric, is_paired), found in events.items():
            lines = paired if is_paired else alone
            two = rank({k: Entry.of(line, metric) for k, line in enumerate(lines[:2])})
            equal = rank({k: Entry.of(line, metric) for k, line in enumerate(lines[2:])})
            searched = rank({k: Entry.of(line | {"default": not k}, metric) for k, line in enumerate(lines[2:])})
            found.append([0 not in (equal.winner, *equal.tied), searched.winner != 0, not two.tied])
    for (metric, is_paired), found in events.items():
        dropped, replaced, parted = map(percent, np.mean(found, 0))
        gap, test = abs(_figures(ours)[metric] - _figures(theirs)[metric]), "paired" if is_paired else "unpaired"
        yield [name, f"{size:,}", metric, test, dropped, replaced if is_paired else "–", f"{parted} ({gap:.3f})"]


def _held_out(bench: Bench, name: str, size: int) -> list[str]:
    """Rows that trained one another's models are not quite independent, as the interval takes them to be."""
    bench.unpack(name)
    records, holds = bench.read(f"{name}.train"), []
    for seed in range(CORPORA):
        bench.write("few.train", random.Random(seed).sample(records, size))
        truth = bench.json(f"nep train few.train -o few.npz; nep predict few.npz {name}.test | nep eval")["accuracy"]
        found = (bench.json(script) for script in ("nep crossval few.train | nep eval", "nep eval few.npz"))
        holds.append([low <= truth <= high for low, high in (line["interval"]["accuracy"] for line in found)])
    return [name, f"{size:,}", *map(percent, np.mean(holds, 0))]
