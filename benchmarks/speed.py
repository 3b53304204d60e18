"""How long each command takes as a whole process, and how much memory."""

import csv
import math
from collections.abc import Iterator, Mapping

from growth import enlarged
from harness import PEER_LIMIT, PEERS, Bench, Cost, end_to_end, model_file, predicting, table, training

# A small corpus, a usual one, and ten times that.
SIZES = {"small": "nepali-sib", "usual": "nepali20", "tenfold": "tenfold"}
# In an order in which each finds the files that it needs. A name that is not in backquotes is a peer's.
COMMANDS = {
    "`import`": "nep import {}.csv",
    "Python's csv and json": f"{PEERS} csv < {{}}.csv",
    "`split`": "nep split --test-out held {}.train",
    "`clean`": "nep clean {}.train",
    "`tokenize`": "nep tokenize {}.train",
    "`tokenize --stem --stopwords builtin`": "nep tokenize --stem --stopwords builtin {}.train",
    "jq -c .": "jq -c . {}.train",
    "`vectorize`": "nep vectorize {}.train > x.npz",
    "`info`": "nep info {}.train",
    "`train`": training("nep", "{}"),
    "sklearn-word, training": training("sklearn-word", "{}"),
    "`predict`": f"nep predict {model_file('nep')} {{}}.train > answers",
    "`predict --explain 5`": f"nep predict --explain 5 {model_file('nep')} {{}}.train",
    "sklearn-word, predicting": predicting("sklearn-word", "{}.train"),
    "`eval`": "nep eval answers",
    "`crossval`": "nep crossval {}.train",
    "sklearn-word, five folds": f"timeout {PEER_LIMIT} {PEERS} sklearn-word crossval < {{}}.train",
    "`sweep`, four runs": "nep sweep --grid cost=0.5,1,2,4 x.npz > runs",
    "`report`": "nep report runs -o report.html",
    "`embed --epochs 1`": "nep embed --epochs 1 --method word2vec {}.train",
}
# Each peer, and the kinds that do its job.
KINDS = {
    "sklearn-word": ["linear", "svm"],
    "sklearn-logreg": ["logreg"],
    "sklearn-nb": ["nb"],
    "sklearn-knn": ["knn"],
    "sklearn-forest": ["forest"],
    "keras-mlp": ["mlp"],
    "keras-lstm": ["lstm", "gru", "rnn", "cnn", "transformer"],
}


def races(bench: Bench) -> None:
    table("Beside the peers", ["Work", "nep", "Peer", "Its cost", "nep's share of its time"], _races(bench))


def _races(bench: Bench) -> Iterator[list[object]]:
    def race(work: str, scripts: dict[str, str]) -> Iterator[list[object]]:
        costs = bench.race(scripts)
        ours = costs.pop("nep")
        return ([work, ours, peer, cost, f"{ours.seconds / cost.seconds:.2f}"] for peer, cost in costs.items())

    bench.unpack("nepali16", "agnews")
    bench.write("one", bench.read("nepali16.test")[:1])
    for name, slow in (("agnews", ["fasttext-tuned"]), ("nepali16", ["fasttext-tuned", "sklearn-char"])):
        tools = ["nep", "sklearn-word", "fasttext-paper", *slow]
        yield from race(f"{name}: train, then predict", {tool: end_to_end(tool, name) for tool in tools})
        yield from race(
            f"{name}: predict the training text", {tool: predicting(tool, f"{name}.train") for tool in tools[:4]}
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
    for part in ("train", "test"):
        usual = bench.read(f"nepali20.{part}")
        bench.write(f"tenfold.{part}", enlarged(usual, 10 * len(usual)))


def commands(bench: Bench) -> None:
    _sizes(bench)
    columns = []
    for name in SIZES.values():
        with (bench.work / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, ["id", "text", "label"])
            writer.writeheader()
            writer.writerows(bench.read(f"{name}.train"))
        columns.append(bench.race({title: script.format(name) for title, script in COMMANDS.items()}).values())
    table("Every command", ["Command or peer", *SIZES], zip(COMMANDS, *columns, strict=True))


def models(bench: Bench) -> None:
    _sizes(bench)

    def cells(tools: Mapping[str, str], name: str) -> Iterator[str]:
        """`tools` maps each tool to what goes before its commands."""
        trained = bench.race({tool: before + training(tool, name) for tool, before in tools.items()})
        finished = [tool for tool in tools if trained[tool].seconds < math.inf]
        used = bench.race({tool: tools[tool] + predicting(tool, f"{name}.test") for tool in finished})
        return (f"{trained[tool]}; {used[tool]}" if tool in used else str(trained[tool]) for tool in tools)

    def rows() -> Iterator[tuple[str, ...]]:
        for peer, kinds in KINDS.items():
            tools = {f"nep -m {kind}": "" for kind in kinds} | {peer: f"timeout {PEER_LIMIT} "}
            titles = [*(f"`{kind}`" for kind in kinds), peer]
            yield from zip(titles, *(cells(tools, name) for name in SIZES.values()), strict=True)

    table("Every kind: training on raw text; predicting the test text", ["Kind or peer", *SIZES], rows())


def scale(bench: Bench) -> None:
    bench.unpack("agnews", "nepali16")
    scripts = {"train": training("nep", "large"), "predict": predicting("nep", "large.train")}

    def row(name: str, count: int) -> list[str | Cost]:
        bench.write("large.train", enlarged(bench.read(f"{name}.train"), count))
        size = f"{count:,} of {name}'s, {(bench.work / 'large.train').stat().st_size / 1e6:,.0f} MB"
        return [size, *bench.race(scripts | {"clean": "nep clean large.train"}).values()]

    plan = [("agnews", 250_000), ("agnews", 1_000_000), ("nepali16", 45_500), ("nepali16", 182_000)]
    table("Large corpora", ["Documents", *scripts, "clean"], (row(*point) for point in plan))
