"""How well nep classifies, with default settings, beside its peers."""

import random
import shlex
import statistics
from collections.abc import Iterator

import word_order
from harness import Bench, percent, table

SETS = [
    "nepali16",
    "nepali20",
    "nepali3",
    "nepali-sib",
    "agnews",
    "hindi",
    "tamil",
    "telugu",
    "kannada",
    "langid",
    "sst2",
]
LINEAR_PEERS = ["sklearn-word", "sklearn-bigram", "sklearn-char", "fasttext-tuned"]
NETWORKS = ["mlp", "lstm", "gru", "cnn", "rnn", "transformer", "lstm --with-bag", "lstm --max-length 1"]
BLEND = "nep -m linear -m knn -m cnn --with-bag"
TITANIC_COLUMNS = "Pclass,Sex,Age,SibSp,Parch,Fare,Embarked"


def accuracy(bench: Bench) -> None:
    leads = []

    def row(name: str) -> list[str]:
        trials = [bench.trial(tool, name) for tool in ["nep", *LINEAR_PEERS]]
        ours = trials[0][0]
        leads.append(ours["accuracy"] - max(metrics["accuracy"] for metrics, _ in trials[1:]))
        cells = [f"{percent(metrics['accuracy'])} ({cost.seconds:.1f} s)" for metrics, cost in trials]
        return [name, *cells, f"{100 * leads[-1]:+.1f}", percent(ours["macro_f1"]), f"{ours['calibration_error']:.3f}"]

    table("Test accuracy and time", ["Set", "nep", *LINEAR_PEERS, "Lead", "Macro-F1", "ECE"], map(row, SETS))
    print(f"\nMean lead over the best peer of each set: {100 * statistics.mean(leads):+.2f}")


def _grid(bench: Bench, title: str, tools: list[str], sets: list[str]) -> None:
    def row(tool: str) -> list[str]:
        trials = (bench.trial(tool, name) for name in sets)
        return [f"`{tool}`", *(f"{percent(metrics['accuracy'])} ({cost.seconds:.1f} s)" for metrics, cost in trials)]

    table(title, ["Model", *sets], map(row, tools))


def keras(bench: Bench) -> None:
    _grid(bench, "Hand-written Keras", ["keras-mlp", "keras-lstm"], ["nepali20", "agnews", "sst2"])


def networks(bench: Bench) -> None:
    _grid(bench, "Networks", [f"nep -m {kind}" for kind in NETWORKS], ["nepali20", "agnews", "sst2"])
    records = word_order.records(5_000)
    bench.write("order.train", records[:4_000])
    bench.write("order.test", records[4_000:])
    _grid(
        bench, "Word order", [f"nep -m {kind}" for kind in ("linear", "lstm", "gru", "cnn", "transformer")], ["order"]
    )


def embeddings(bench: Bench) -> None:
    bench.unpack("nepali20")
    print(f"\nnep embed on nepali20's training text: {bench.time('nep embed nepali20.train > words.vec')}")
    records = bench.read("nepali20.train")

    def row(kind: str) -> list[str]:
        scores: dict[str, list[float]] = {"": [], "--embeddings words.vec": []}
        for seed in range(3):
            bench.write("few.train", random.Random(seed).sample(records, 500))
            for option, found in scores.items():
                script = f"nep train -m {kind} {option} few.train | nep predict - nepali20.test | nep eval"
                found.append(bench.json(script)["accuracy"])
        return [kind, *(percent(statistics.mean(found)) for found in scores.values())]

    table("500 labelled rows, mean of three draws", ["Model", "Alone", "With vectors"], map(row, ["mlp", "cnn"]))


def kinds(bench: Bench) -> None:
    tools = [f"nep -m {kind}" for kind in ("svm", "logreg", "nb", "forest", "knn", "knn --vote majority")]
    _grid(bench, "Classical models and a blend", [*tools, BLEND], ["nepali20", "agnews"])
    _grid(bench, "Languages", ["nep -m knn"], ["langid"])


def tasks(bench: Bench) -> None:
    table("Other tasks", ["Task", "Result"], _tasks(bench))


def _rare_sports(bench: Bench, draw: int) -> float:
    """One row in a hundred is Sports, in training and in the test."""
    for part, count, skipped in (("train", 30, draw), ("test", 57, 0)):
        records = bench.read(f"agnews.{part}")
        sports = [record for record in records if record["label"] == "Sports"][skipped * count :][:count]
        others = [record for record in records if record["label"] != "Sports"][99 * skipped * count :][: 99 * count]
        bench.write(f"rare.{part}", sports + others)
    return bench.trial("nep", "rare")[0]["per_label"]["Sports"]["f1"]


def _unseen_topics(bench: Bench, draw: int) -> float:
    records = bench.read("nepali20.train")
    unseen = random.Random(draw).sample(sorted({record["label"] for record in records}), 4)
    bench.write("known.train", (record for record in records if record["label"] not in unseen))
    script = "nep train known.train | nep predict - nepali20.test --reject-rate 0.05 | nep eval"
    return bench.json(script)["unseen_rejected"]


def _tasks(bench: Bench) -> Iterator[list[str]]:
    for name in ("goemotions", "cooking"):
        metrics, _ = bench.trial("nep", name)
        yield [name, f"macro-F1 {percent(metrics['macro_f1'])}, micro-F1 {percent(metrics['micro_f1'])}"]

    bench.unpack("agnews", "nepali20")
    draws = [_rare_sports(bench, draw) for draw in range(5)]
    yield ["agnews, 30 Sports rows in 3,000", f"Sports F1 {', '.join(map(percent, draws))} in five draws"]
    draws = [_unseen_topics(bench, draw) for draw in range(5)]
    yield ["nepali20 without four labels, `--reject-rate 0.05`", f"{', '.join(map(percent, draws))}% of them refused"]

    bench.unpack("clinc150", "nepali20")
    bench.write("known.train", (record for record in bench.read("clinc150.train") if record["label"] != "oos"))
    metrics = bench.json("nep train known.train | nep predict - clinc150.test --reject-rate 0.05 | nep eval")
    turned_away = percent(metrics["unseen_rejected"])
    yield [
        "clinc150, `--reject-rate 0.05`",
        f"{percent(metrics['seen_accuracy'])} in scope, {turned_away}% of oos refused",
    ]

    rng, records = random.Random(0), bench.read("nepali20.train")
    labels = sorted({record["label"] for record in records})
    planted = rng.sample(records, len(records) // 20)
    for record in planted:
        record |= {"label": rng.choice([label for label in labels if label != record["label"]]), "planted": True}
    bench.write("spoiled", records)
    bench.time("nep crossval spoiled | nep eval --errors > errors")
    found = ["planted" in record for record in bench.read("errors")]
    tops = ", ".join(f"{sum(found[:top])} in the first {top}" for top in (100, len(planted), 500, len(found)))
    yield [f"nepali20, {len(planted)} wrong labels planted", tops]

    cost = bench.time("nep sweep --max-time 60 nepali20.train --best-out best.npz > runs")
    metrics = bench.json("nep predict best.npz nepali20.test | nep eval")
    runs = len(bench.read("runs"))
    yield [
        "nepali20, `sweep --max-time 60`",
        f"{percent(metrics['accuracy'])}, from {runs} runs in {cost.seconds:.0f} s",
    ]


def titanic(bench: Bench) -> None:
    source = shlex.quote(str(bench.data / "titanic" / "titanic.csv"))
    for name, text in (("plain", "--no-text"), ("named", "--text Name")):
        bench.time(f"nep import {source} --label Survived {text} > {name}")

    def mean_accuracy(kind: str, records: str) -> str:
        # The five folds are five 80/20 splits that between them test every row.
        script = f"nep crossval -m {kind} --columns {TITANIC_COLUMNS} {records} | nep eval"
        return percent(bench.json(script)["folds"]["accuracy"]["mean"])

    rows = (
        [kind, mean_accuracy(kind, "plain"), mean_accuracy(kind, "named")]
        for kind in ("logreg", "forest", "knn", "mlp", "lstm", "gru")
    )
    table("Titanic, mean of five 80/20 splits", ["Model", "Seven columns", "With the name as text"], rows)
