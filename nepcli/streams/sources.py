"""Inputs: files or stdin, gzipped or not. Their format is recognised by their first bytes, never by their name."""

import gzip
import io
import os
import select
import shlex
import sys
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, BinaryIO

from nepcli.errors import NepError, UsageError
from nepcli.streams import limits

STDIN = "-"
PAUSE = 0.02  # seconds of silence after which a producer counts as slow
LONGEST_WAIT = 0.25  # Data that arrives slowly, but without a pause, waits for at most this many seconds.


class Source(io.RawIOBase):
    """A named stream of bytes that can show its first few before they are read."""

    def __init__(self, name: str, stream: Any, descriptor: int | None = None, packed: "Source | None" = None) -> None:
        """`packed` is the source that `stream` unpacks."""
        self.name = name
        self._packed = packed
        self._stream = stream
        self._descriptor = descriptor
        self._read = getattr(stream, "read1", stream.read)  # return what has come; never wait for more
        self._unread = b""
        self._start = b""
        self._consumed = 0

    def _peek(self, size: int) -> bytes:
        while len(self._start) == self._consumed < size and (data := self._fetch(size - self._consumed)):
            self._start += data
            self._unread += data
        return self._start[:size]

    @property
    def magic(self) -> bytes:
        return self._peek(2)

    @property
    def is_archive(self) -> bool:
        # Text can start with PK too, but never with the control character that follows it in a zip.
        return self.magic == b"PK" and self._peek(3)[2:] < b"\t"

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1, /) -> bytes:
        if size < 0:
            return b"".join(iter(lambda: self.read(1 << 20), b""))
        if self._unread:
            data, self._unread = self._unread[:size], self._unread[size:]
            return data
        return self._fetch(size)

    def _fetch(self, size: int) -> bytes:
        try:
            while (data := self._read(size)) is None:  # a parent process left the pipe non-blocking
                select.select([self._stream], [], [])
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise NepError(
                f"{self.name}: the gzip data is damaged or cut short ({error}). Copy or make it again."
            ) from None
        self._consumed += len(data)
        return bytes(data)

    def readinto(self, buffer: Any, /) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def has_more(self) -> bool:
        """Whether more bytes are here, or come within a moment."""
        return self._descriptor is None or bool(select.select([self._descriptor], [], [], PAUSE)[0])

    def block(self, size: int) -> tuple[bytes, bool]:
        """Up to `size` bytes, and whether they came without a pause. No bytes means the end."""
        parts = [self.read(size)]
        size -= len(parts[0])
        deadline = time.monotonic() + LONGEST_WAIT
        while size and parts[-1] and self.has_more() and time.monotonic() < deadline:
            parts.append(self.read(size))
            size -= len(parts[-1])
        return b"".join(parts), not size and self.has_more()

    def seekable_copy(self) -> BinaryIO:
        """The whole stream for a reader that seeks, as zip does. Only a pipe is copied into memory."""
        if isinstance(self._stream, io.FileIO) and self._stream.seekable():
            self._stream.seek(0)
            return io.BufferedReader(io.FileIO(os.dup(self._stream.fileno())))
        copy = io.BytesIO()
        while data := self.read(1 << 20):
            copy.write(data)
            if self._consumed > limits.most_unpacked((self._packed or self)._consumed):
                raise limits.too_inflated(self.name)
        copy.seek(0)
        return copy

    def close(self) -> None:
        self._stream.close()
        super().close()


_checks: list[Callable[[Source, os.stat_result], None]] = []


@contextmanager
def checking_sources(check: Callable[[Source, os.stat_result], None]) -> Iterator[None]:
    """Show `check` every input that is opened meanwhile, whichever option, note or folder names it."""
    _checks.append(check)
    try:
        yield
    finally:
        _checks.remove(check)


def open_source(path: str) -> Source:
    try:
        if path != STDIN:
            stream = io.FileIO(path)
        elif sys.stdin is None:
            raise UsageError("stdin is closed. Name a file.")
        else:
            stream = io.FileIO(sys.stdin.fileno(), closefd=False)
    except IsADirectoryError:
        raise NepError(f"{path}: this is a folder. Read it with: nep import {shlex.quote(path)}") from None
    except OSError as error:
        raise NepError(f"{path}: {error.strerror}. Check the path.") from None
    source = Source("stdin" if path == STDIN else path, stream, stream.fileno())
    if source.magic == b"\x1f\x8b":
        source = Source(source.name, gzip.GzipFile(fileobj=source), stream.fileno(), source)
    for check in _checks:
        check(source, os.fstat(stream.fileno()))
    return source


class Sources:
    """The inputs of a command, or stdin if there are none. Each is opened only when it is needed."""

    def __init__(self, paths: Sequence[str]) -> None:
        self.paths = list(paths) or [STDIN]
        self._first: Source | None = None

    @property
    def first(self) -> Source:
        if self._first is None:
            self._first = open_source(self.paths[0])
        return self._first

    def only(self) -> Source:
        if len(self.paths) > 1:
            raise UsageError(f"{self.first.name} is an archive, and is read alone. Name just one file.")
        return self.first

    def __iter__(self) -> Iterator[Source]:
        for number, path in enumerate(self.paths):
            with open_source(path) if number else self.first as source:
                yield source
