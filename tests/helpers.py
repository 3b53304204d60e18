"""Run nep as its users do: as a process, between pipes."""

import io
import json
import logging
import os
import random
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, redirect_stderr
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from nepcli import parallel
from nepcli.cli.group import nep

SAMPLES = Path(__file__).resolve().parent.parent / "samples"
NEWS, TEST = ((SAMPLES / name).read_bytes() for name in ("news.jsonl", "test.jsonl"))
NEP = [sys.executable, "-m", "nepcli"]
TIMEOUT = 300  # only a guard against hangs

Result = subprocess.CompletedProcess[bytes]


def environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """The tests' environment, with this interpreter's `nep` first on PATH."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    return {**os.environ, "PATH": path, **(extra or {})}


def run(
    *args: object,
    input: bytes = b"",
    check: bool = True,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
) -> Result:
    """Run `nep ARGS`; `env` adds to the environment."""
    return _execute([*NEP, *map(str, args)], input, check, env, cwd)


def call(*args: object, input: bytes = b"", check: bool = True) -> Result:
    """Like `run`, but in this process: far quicker, for tests that need no pipe, signal or environment."""
    words, notes, log = list(map(str, args)), io.StringIO(), logging.getLogger("nepcli")
    with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as stdout, ExitStack() as undo:
        stdin.write(input)
        stdin.seek(0)
        undo.enter_context(patch("sys.stdin", stdin))
        undo.enter_context(redirect_stderr(notes))
        undo.enter_context(patch.multiple(log, handlers=[], propagate=log.propagate))
        undo.callback(log.setLevel, log.level)
        undo.callback(parallel.set_jobs, None)
        undo.callback(os.close, saved := os.dup(1))
        undo.callback(os.dup2, saved, 1)
        os.dup2(stdout.fileno(), 1)
        try:
            nep(words, prog_name="nep")
        except SystemExit as ending:
            status = ending.code
        stdout.seek(0)
        result = Result(words, status, stdout.read(), notes.getvalue().encode(errors="backslashreplace"))
    assert not check or status == 0, f"exit {status}: {notes.getvalue()}"
    return result


def chain(*commands: str | list[object], input: bytes) -> bytes:
    """The output of commands, each called on the output of the one before."""
    for command in commands:
        input = call(*(command.split() if isinstance(command, str) else command), input=input).stdout
    return input


def shell(
    script: str,
    input: bytes = b"",
    check: bool = True,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    pipefail: bool = True,
) -> Result:
    """Run a bash script in which `nep` is the one under test and $SAMPLES is the samples folder."""
    command = ["bash", *(["-o", "pipefail"] if pipefail else []), "-c", script]
    return _execute(command, input, check, {"SAMPLES": str(SAMPLES), **(env or {})}, cwd)


def _execute(command: list[str], input: bytes, check: bool, env: Mapping[str, str] | None, cwd: Path | None) -> Result:
    result = subprocess.run(command, input=input, capture_output=True, env=environment(env), cwd=cwd, timeout=TIMEOUT)
    if check:
        assert result.returncode == 0, f"exit {result.returncode}: {result.stderr.decode(errors='replace')}"
    return result


def jsonl(records: Iterable[Mapping[str, Any]]) -> bytes:
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()


def texts(*values: str) -> bytes:
    return jsonl({"text": value} for value in values)


def arrays_of(archive: bytes) -> dict[str, np.ndarray]:
    with np.load(io.BytesIO(archive)) as members:
        return dict(members)


def description_of(archive: bytes) -> dict[str, Any]:
    return json.loads(arrays_of(archive)["nep"].tobytes())


def altered(archive: bytes, arrays: Mapping[str, Any] | None = None, **described: Any) -> bytes:
    """An archive with some arrays, or entries of its description, replaced. None removes an array."""
    description = np.frombuffer(json.dumps(description_of(archive) | described).encode(), np.uint8)
    result = io.BytesIO()
    with zipfile.ZipFile(result, "w") as members:
        for name, array in {**arrays_of(archive), "nep": description, **(arrays or {})}.items():
            if array is not None:
                with members.open(f"{name}.npy", "w") as member:
                    np.save(member, array)
    return result.getvalue()


def parse(data: bytes) -> list[dict[str, Any]]:
    """Strict JSON Lines: NaN and Infinity are not JSON."""
    return [json.loads(line.decode(), parse_constant=_refuse) for line in data.split(b"\n") if line]


def _refuse(constant: str) -> None:
    raise AssertionError(f"{constant} in the output")


def assert_fails(result: Result, status: int, *fragments: str) -> None:
    """The run ended with `status` and one message, which holds every fragment."""
    message = result.stderr.decode()
    assert result.returncode == status, f"exit {result.returncode}: {message}"
    assert "Traceback" not in message, message
    assert message.lower().count("error:") == 1, message
    for fragment in fragments:
        assert fragment in message, message


def predict(model, records, *options):
    return parse(call("predict", model, *options, input=records).stdout)


def score(model, records, *options):
    return parse(chain(["predict", model, *options], "eval", input=records))[0]


def passengers(count, seed):
    """Survival follows from sex and age. Numbers come as a CSV file's strings, some missing."""
    rng = random.Random(seed)
    rows = [{"sex": rng.choice(["Female", "male"]), "age": rng.randint(1, 70), "ship": "x"} for _ in range(count)]
    return [
        row
        | {"label": row["sex"] == "Female" or row["age"] < 15, "months": row["age"] * 12, "age": str(row["age"])}
        | {"fare": rng.choice(["", "NA", "7.5", "30", "12"])}
        for row in rows
    ]


def two_topics(data):
    records = parse(data)
    pairs = zip(records, records[1:] + records[:1], strict=True)
    both = [{"text": f"{a['text']} {b['text']}", "label": sorted({a["label"], b["label"]})} for a, b in pairs]
    return jsonl(both + [record | {"label": [record["label"]]} for record in records])
