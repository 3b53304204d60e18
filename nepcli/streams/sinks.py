"""Outputs: stdout, or a path that holds either its old content or the whole new one."""

import gzip
import io
import os
import select
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from nepcli.errors import NepError, UsageError

STDOUT = "-"


class Sink(io.RawIOBase):
    """Writes whole and unbuffered, so that a reader gets each batch at once. It never seeks, so
    an archive has the same bytes in a file as in a pipe."""

    def __init__(self, name: str, stream: Any, direct: bool) -> None:
        self.name = name
        self.direct = direct  # what is written cannot be taken back
        self._cut_short = False
        self._stream = stream

    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return self.direct and bool(self._stream.isatty())

    def write(self, data: Any, /) -> int:
        rest = memoryview(data).cast("B")
        size = len(rest)
        self._cut_short = True
        with _naming(self.name):
            while rest:
                if (written := self._stream.write(rest)) is None:  # a parent process left the pipe non-blocking
                    select.select([], [self._stream], [])
                rest = rest[written:]
        self._cut_short = False
        return size

    def write_failure(self, command: str) -> None:
        """End a stream of records with the line that every later stage refuses. A signal can come
        before the libraries have loaded, so this needs none."""
        self.write(b"\n" * self._cut_short + b'{"_nep":{"failed":"%s"}}\n' % command.encode())


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise NepError(f"{name}: cannot write: {error.strerror}. Check the folder and its free space.") from None


def _is_special(path: str) -> bool:
    """Devices and FIFOs, /dev/stdout even when it leads to a plain file, and what can only name a folder."""
    if path.startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/")) or path.endswith("/"):
        return True
    return os.path.exists(path) and not os.path.isfile(path)


@contextmanager
def open_sink(path: str | None) -> Iterator[Sink]:
    """A path that ends in .gz is compressed."""
    if path == "":
        raise UsageError("the output path is empty. Is a shell variable unset?")
    if path is None or path == STDOUT:
        yield Sink("stdout", io.FileIO(1, "w", closefd=False), direct=True)
    elif _is_special(path):
        with _naming(path):
            device = io.FileIO(path, "a")
        with device:
            yield Sink(path, device, direct=True)
    else:
        with _replacing(path) as file, ExitStack() as stack:
            sink = Sink(path, file, direct=False)
            if path.endswith(".gz"):
                packed = stack.enter_context(gzip.GzipFile("", "wb", 4, sink, mtime=0))
                sink = Sink(path, packed, direct=False)
            yield sink


@contextmanager
def _replacing(path: str) -> Iterator[io.FileIO]:
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".nep-{os.urandom(6).hex()}.tmp")
    old = None
    with _naming(path), suppress(FileNotFoundError):
        old = target.stat()
    if old and not os.access(target, os.W_OK):
        raise NepError(f"{path}: the file is read-only. Choose another path.")
    try:
        with _naming(path):
            # A private file's successor is private from its first byte.
            mode = 0o600 if old else 0o666
            file = io.FileIO(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "w")
        with file:
            yield file
            with _naming(path):
                if old:
                    with suppress(PermissionError):
                        os.fchown(file.fileno(), old.st_uid, old.st_gid)
                    os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
                os.fsync(file.fileno())
                draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
