"""What a sweep has finished so far, kept beside its output so that it can resume."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from nepcli.errors import BadRecord
from nepcli.streams import jsonl
from nepcli.streams.sinks import open_sink


class Journal:
    """PATH.partial is a folder with a line for each finished run, and the best model so far."""

    def __init__(self, output: str | None, mode: int | None = None) -> None:
        """`mode` is that of the sweep's outputs, whose content this holds."""
        self._mode = mode
        self._folder = Path(f"{output}.partial") if output else None

    def line(self, key: str) -> dict[str, Any] | None:
        with suppress(BadRecord):  # a damaged entry is only a run to do again
            line = jsonl.decode(self._read(f"{key}.json") or b"")
            if isinstance(line, dict) and line.get("key") == key:
                return line
        return None

    def model(self, key: str) -> bytes | None:
        return self._read(f"{key}.npz")

    def add(self, line: dict[str, Any], best_model: bytes | None) -> None:
        if self._folder is None:
            return
        self._folder.mkdir(exist_ok=True)
        if self._mode is not None:  # whoever may read the files may enter the folder
            self._folder.chmod(0o700 | self._mode | (self._mode & 0o444) >> 2)
        beaten = list(self._folder.glob("run-*.npz")) if best_model else []
        for suffix, content in ((".npz", best_model), (".json", jsonl.encode(line))):
            if content:
                with open_sink(str(self._folder / f"{line['key']}{suffix}"), self._mode) as sink:
                    sink.write(content)
        for path in beaten:
            if path.stem != line["key"]:
                path.unlink()

    def discard(self) -> None:
        if self._folder:
            for path in self._folder.glob("run-*"):
                path.unlink()
            with suppress(OSError):
                self._folder.rmdir()

    def _read(self, name: str) -> bytes | None:
        path = self._folder / name if self._folder else None
        return path.read_bytes() if path and path.is_file() else None
