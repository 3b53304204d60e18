"""Whole processes, timed and scored."""

import gzip
import json
import math
import os
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PEERS = f"{shlex.quote(sys.executable)} {shlex.quote(str(Path(__file__).with_name('peers.py').resolve()))}"
ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
PATIENCE = 25  # seconds in a race after which a contestant is not run again
PEER_LIMIT = 120  # seconds after which a peer is stopped, in the tables by size
TIMED_OUT = 124  # the status of `timeout`


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: int  # the peak of the largest process

    def __str__(self) -> str:
        if self.seconds == math.inf:
            return f"over {PEER_LIMIT} s"
        return f"{self.seconds:.{2 if self.seconds < 10 else 1}f} s, {self.megabytes:,} MB"


class Bench:
    """Commands run in `work`, where a set named N has N.train and N.test as plain JSON Lines."""

    def __init__(self, data: Path, work: Path, repeats: int) -> None:
        self.data, self.work, self.repeats = data.resolve(), work, repeats

    def unpack(self, *names: str) -> None:
        for name in names:
            for part in ("train", "test"):
                if not (target := self.work / f"{name}.{part}").exists():
                    with gzip.open(self.data / name / f"{part}.jsonl.gz") as packed, target.open("wb") as plain:
                        shutil.copyfileobj(packed, plain)

    def read(self, name: str) -> list[dict[str, Any]]:
        with (self.work / name).open("rb") as file:
            return [json.loads(line) for line in file]

    def write(self, name: str, records: Iterable[Mapping[str, Any]]) -> None:
        with (self.work / name).open("w", encoding="utf-8") as file:
            file.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in records)

    def time(self, script: str) -> Cost:
        # A child of this process would start out with this process's peak memory; GNU time's does not.
        command = ["time", "-f", "%M", "-o", "peak", "bash", "-eo", "pipefail", "-c", script]
        started = time.perf_counter()
        result = subprocess.run(
            command, cwd=self.work, env=ENVIRONMENT, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        )
        seconds = time.perf_counter() - started
        if result.returncode == TIMED_OUT:
            return Cost(math.inf, 0)
        if result.returncode:
            raise SystemExit(f"{script}\n{result.stderr.decode()[-2000:]}")
        return Cost(seconds, int((self.work / "peak").read_text()) >> 10)

    def race(self, scripts: Mapping[str, str]) -> dict[str, Cost]:
        """Medians of alternating runs, so that a busy moment falls on every contestant."""
        runs: dict[str, list[Cost]] = {name: [] for name in scripts}
        for _ in range(self.repeats):
            for name, script in scripts.items():
                if sum(cost.seconds for cost in runs[name]) < PATIENCE:
                    runs[name].append(self.time(script))
        return {
            name: Cost(statistics.median(cost.seconds for cost in costs), max(cost.megabytes for cost in costs))
            for name, costs in runs.items()
        }

    def json(self, script: str) -> Any:
        self.time(f"{{ {script}; }} > result")
        return json.loads((self.work / "result").read_bytes())

    def trial(self, tool: str, name: str) -> tuple[dict[str, Any], Cost]:
        """Test metrics, and the cost from raw text to test predictions."""
        self.unpack(name)
        cost = self.time(end_to_end(tool, name))
        return self.json("nep eval predictions"), cost


def model_file(tool: str) -> str:
    return re.sub(r"\W+", "-", tool) + ".model"


def training(tool: str, name: str) -> str:
    """`tool` is a peer's name, or `nep` and its options."""
    if tool.startswith("nep"):
        return f"nep train {tool.removeprefix('nep')} < {name}.train > {model_file(tool)}"
    return f"{PEERS} {tool} train {model_file(tool)} < {name}.train"


def predicting(tool: str, records: str) -> str:
    program = "nep" if tool.startswith("nep") else f"{PEERS} {tool}"
    return f"{program} predict {model_file(tool)} < {records} > predictions"


def end_to_end(tool: str, name: str) -> str:
    return f"{training(tool, name)}; {predicting(tool, f'{name}.test')}"


def percent(rate: float) -> str:
    return f"{100 * rate:.1f}"


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Markdown, a row at a time as each is measured."""
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
