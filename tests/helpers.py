"""Run nep as its users do: as a process, between pipes."""

import json
import os
import subprocess
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

SAMPLES = Path(__file__).resolve().parent.parent / "samples"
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
