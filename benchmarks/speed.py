"""How long each command takes as a whole process, and how much memory."""

import csv
from collections.abc import Iterator

from growth import enlarged
from harness import Bench, end_to_end, predicting, table

# A small corpus, a usual one, and ten times that.
SIZES = {"small": "nepali-sib", "usual": "nepali20", "tenfold": "tenfold"}
COMMANDS = {
    "import": "nep import {}.csv",
    "split": "nep split --test-out held {}.train",
    "clean": "nep clean {}.train",
    "tokenize": "nep tokenize {}.train",
    "tokenize --stem --stopwords builtin": "nep tokenize --stem --stopwords builtin {}.train",
    "vectorize": "nep vectorize {}.train > x.npz",
    "info": "nep info {}.train",
    "train": "nep train {}.train > nep.model",
    "predict": "nep predict nep.model {}.train > predictions",
    "predict --explain 5": "nep predict --explain 5 nep.model {}.train",
    "eval": "nep eval predictions",
    "crossval": "nep crossval {}.train",
    "sweep (four runs)": "nep sweep --grid cost=0.5,1,2,4 x.npz > runs",
    "report": "nep report runs -o report.html",
    "embed --epochs 1": "nep embed --epochs 1 --method word2vec {}.train",
}
KINDS = ["svm", "logreg", "nb", "knn", "forest", "mlp", "cnn", "lstm", "gru", "rnn", "transformer"]


def races(bench: Bench) -> None:
    table("Beside the peers", ["Work", "nep", "Peer", "Its cost", "nep's share of its time"], _races(bench))


def _races(bench: Bench) -> Iterator[list[object]]:
    def race(work: str, scripts: dict[str, str]) -> Iterator[list[object]]:
        costs = bench.race(scripts)
        ours = costs.pop("nep")
        return ([work, ours, peer, cost, f"{ours.seconds / cost.seconds:.2f}"] for peer, cost in costs.items())

    bench.unpack("nepali16", "agnews")
    bench.write("one", bench.read("nepali16.test")[:1])
    for name, tools in (
        ("agnews", ["nep", "sklearn-word", "fasttext-paper"]),
        ("nepali16", ["nep", "sklearn-word", "fasttext-paper"]),
    ):
        yield from race(f"{name}: train, then predict", {tool: end_to_end(tool, name) for tool in tools})
        yield from race(
            f"{name}: predict the training text", {tool: predicting(tool, f"{name}.train") for tool in tools}
        )
    yield ["nepali16: the model file", f"{(bench.work / 'nep.model').stat().st_size / 1e6:.1f} MB", "", "", ""]
    yield from race("predict one document", {tool: predicting(tool, "one") for tool in ("nep", "sklearn-word")})
    piped = f"nep clean < nepali16.train | nep vectorize | nep train > nep.model; {predicting('nep', 'nepali16.test')}"
    yield from race(
        "nepali16: the same through three filters",
        {"nep": piped, "sklearn-word": end_to_end("sklearn-word", "nepali16")},
    )
    yield from race("nepali16: clean", {"nep": "nep clean nepali16.train", "jq -c .": "jq -c . nepali16.train"})


def _sizes(bench: Bench) -> None:
    bench.unpack("nepali-sib", "nepali20")
    usual = bench.read("nepali20.train")
    bench.write("tenfold.train", enlarged(usual, 10 * len(usual)))


def commands(bench: Bench) -> None:
    _sizes(bench)
    columns = []
    for name in SIZES.values():
        with (bench.work / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, ["id", "text", "label"])
            writer.writeheader()
            writer.writerows(bench.read(f"{name}.train"))
        columns.append([bench.time(script.format(name)) for script in COMMANDS.values()])
    table("Every command", ["Command", *SIZES], zip((f"`{name}`" for name in COMMANDS), *columns, strict=True))


def models(bench: Bench) -> None:
    _sizes(bench)
    for name in SIZES.values():
        bench.time(f"nep vectorize {name}.train > {name}.npz")

    def row(kind: str) -> Iterator[str]:
        yield kind
        for name in SIZES.values():
            trained = bench.time(f"nep train -m {kind} {name}.npz > nep.model")
            yield f"{trained}; {bench.time(predicting('nep', f'{name}.train'))}"

    table(
        "Every kind: training from vectors; predicting the same text",
        ["Kind", *SIZES],
        (list(row(kind)) for kind in KINDS),
    )


def scale(bench: Bench) -> None:
    bench.unpack("agnews", "nepali16")

    def row(name: str, count: int) -> list[object]:
        bench.write("large", enlarged(bench.read(f"{name}.train"), count))
        size = f"{count:,} of {name}'s, {(bench.work / 'large').stat().st_size / 1e6:,.0f} MB"
        scripts = [
            "nep train large > nep.model",
            "nep predict nep.model large",
            "nep clean large",
            "nep tokenize large",
        ]
        return [size, *map(bench.time, scripts)]

    plan = [("agnews", 1_000_000), ("nepali16", 182_000)]
    table("Large corpora", ["Documents", "train", "predict", "clean", "tokenize"], (row(*point) for point in plan))
