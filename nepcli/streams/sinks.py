"""Outputs: stdout, or a path that holds either its old content or the whole new one."""

import errno
import gzip
import io
import os
import select
import stat
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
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
        self.cut_short = False  # the last write stopped partway
        self._stream = stream

    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return self.direct and bool(self._stream.isatty())

    def fileno(self) -> int:
        return int(self._stream.fileno())

    def write(self, data: Any, /) -> int:
        rest = memoryview(data).cast("B")
        size = len(rest)
        self.cut_short = True
        with _naming(self.name):
            while rest:
                if (written := self._stream.write(rest)) is None:  # a parent process left the pipe non-blocking
                    select.select([], [self._stream], [])
                rest = rest[written:]
        self.cut_short = False
        return size


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise NepError(f"{name}: cannot write: {error.strerror}. Check the folder and its free space.") from None


def status_of(path: str | int | Path) -> os.stat_result | None:
    with suppress(OSError, ValueError):
        return os.stat(path)
    return None


def shared_mode(paths: Sequence[str]) -> int | None:
    """The permissions that all of these files grant. None if no such file exists yet."""
    mode = None
    for status in filter(None, map(status_of, paths)):
        if stat.S_ISREG(status.st_mode):
            mode = status.st_mode & (0o666 if mode is None else mode)
    return mode


class Destination:
    """A place to write. A file is written as a draft beside its path, which only `replace_together` changes.

    A path that ends in .gz is compressed. `mode` stands in for the permissions of the file that is replaced.
    """

    def __init__(self, path: str | None, mode: int | None = None) -> None:
        if path == "":
            raise UsageError("the output path is empty. Is a shell variable unset?")
        self.path = path or STDOUT
        self.target: Path | None = None  # the file to replace, if this is no stream
        self.status: os.stat_result | None = None  # of what is there now
        self._mode = mode
        self._packed: gzip.GzipFile | None = None
        self._opened = ExitStack()
        try:
            with _naming("stdout" if self.path == STDOUT else self.path):
                self.sink = self._open_stream() if _is_stream(self.path) else self._open_draft()
        except BaseException:
            self.close()
            raise

    @property
    def is_pipe(self) -> bool:
        """Whether another program may be reading while this is written."""
        return self.status is not None and stat.S_IFMT(self.status.st_mode) in (stat.S_IFIFO, stat.S_IFSOCK)

    @property
    def is_file(self) -> bool:
        return self.status is not None and stat.S_ISREG(self.status.st_mode)

    def is_at(self, status: os.stat_result | None) -> bool:
        return bool(status and self.status and os.path.samestat(status, self.status))

    def _open_stream(self) -> Sink:
        is_stdout = self.path == STDOUT
        stream = self._opened.enter_context(
            io.FileIO(1, "w", closefd=False) if is_stdout else io.FileIO(self.path, "a")
        )
        self.status = os.fstat(stream.fileno())
        return Sink("stdout" if is_stdout else self.path, stream, direct=True)

    def _open_draft(self) -> Sink:
        self.target = Path(os.path.realpath(self.path))
        with suppress(FileNotFoundError):
            self.status = self.target.stat()
        if self.status and not os.access(self.target, os.W_OK):
            cause = PermissionError(errno.EACCES, "The file is read-only")
            raise NepError(f"{self.path}: the file is read-only. Choose another path.") from cause
        if self.status and self._mode is None:
            self._mode = stat.S_IMODE(self.status.st_mode)
        self._draft = self._spare_path(self.target)
        # If the old file is private, the new one must be private from its first byte.
        descriptor = os.open(self._draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666 if self._mode is None else 0o600)
        sink = Sink(self.path, self._opened.enter_context(io.FileIO(descriptor, "w")), direct=False)
        if not self.path.lower().endswith(".gz"):
            return sink
        self._packed = gzip.GzipFile("", "wb", 4, sink, mtime=0)
        self._opened.callback(self._packed.close)
        return Sink(self.path, self._packed, direct=False)

    def _spare_path(self, target: Path) -> Path:
        path = target.with_name(f".nep-{os.urandom(6).hex()}.tmp")
        self._opened.callback(path.unlink, missing_ok=True)
        return path

    def finish_draft(self) -> None:
        """Finish every step that could fail on a full disk, before any file is replaced."""
        descriptor = self.sink.fileno()
        with _naming(self.path):
            if self._packed:
                self._packed.close()
            if self.status:
                with suppress(PermissionError):
                    os.fchown(descriptor, self.status.st_uid, self.status.st_gid)
            if self._mode is not None:
                os.fchmod(descriptor, self._mode)
            os.fsync(descriptor)

    def replace(self, undo: ExitStack | None) -> None:
        """Replace the old file with the draft. A callback that restores the old file is added to `undo`."""
        assert self.target
        with _naming(self.path):
            if undo and self.status:
                backup = self._spare_path(self.target)
                try:
                    os.link(self.target, backup)
                except OSError:  # not every file system has hard links
                    import shutil  # which would slow every start

                    shutil.copy2(self.target, backup)
                undo.callback(backup.replace, self.target)
            elif undo:
                undo.callback(self.target.unlink, missing_ok=True)
            self._draft.replace(self.target)

    def close(self) -> None:
        """A draft that has replaced nothing is thrown away."""
        with suppress(OSError, NepError):
            self._opened.close()


def _is_stream(path: str) -> bool:
    """Devices and FIFOs, /dev/stdout even when it leads to a plain file, and what can only name a folder."""
    if path == STDOUT or path.startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/")) or path.endswith("/"):
        return True
    return os.path.exists(path) and not os.path.isfile(path)


def replace_together(destinations: Sequence[Destination]) -> None:
    """Afterwards all of these files are new, or after a failure all are old."""
    files = [destination for destination in destinations if destination.target]
    for file in files:
        file.finish_draft()
    with ExitStack() as undo:
        for file in files:
            file.replace(undo if len(files) > 1 else None)
        undo.pop_all()


@contextmanager
def open_sink(path: str | None, mode: int | None = None) -> Iterator[Sink]:
    """One output on its own, replaced if nothing fails."""
    with closing(Destination(path, mode)) as destination:
        yield destination.sink
        replace_together([destination])
