"""NPZ archives of plain arrays and one JSON description. Nothing is pickled, and nothing is trusted."""

import io
import math
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from tokenize import TokenError
from typing import Any, Self

import msgspec
import numpy as np

from nepcli import __version__
from nepcli.arrays import Array, Strings, string_parts, strings_from_parts
from nepcli.errors import BadRecord, NepError, UsageError
from nepcli.streams import limits
from nepcli.streams.sinks import Sink
from nepcli.streams.sources import Source

FORMAT_VERSION = 2
DESCRIPTION = "nep"
_ARTICLES = {"model": "a model", "vectors": "vectors"}
_MAKERS = {"model": "nep train", "vectors": "nep vectorize"}

# What zipfile, NumPy's header parser and code that walks a wrongly shaped description can raise.
_DAMAGE = (
    zipfile.BadZipFile, zlib.error, TokenError, SyntaxError, EOFError, OSError, RuntimeError, ValueError,
    LookupError, TypeError, AttributeError, ArithmeticError, msgspec.DecodeError, UsageError, BadRecord,
)  # fmt: skip


def write_archive(sink: Sink, content: str, description: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
    header = {"content": content, "version": FORMAT_VERSION, "nep": __version__}
    described = {DESCRIPTION: np.frombuffer(msgspec.json.encode({**header, **description}), np.uint8)}
    draft = _Abandonable(sink)
    archive = zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
    try:
        for name, array in {**described, **arrays}.items():
            # Words compress to a third of their size, but numbers hardly compress at all.
            shrinks = content == "model" and name.endswith(".utf8")
            # A bare name takes the archive's compression, and a ZipInfo has none.
            entry = f"{name}.npy" if shrinks else zipfile.ZipInfo(f"{name}.npy")
            with archive.open(entry, "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, version=(1, 0), allow_pickle=False)
        archive.close()
    finally:
        draft.sink = None


def to_bytes(save: Callable[[Sink], None]) -> bytes:
    """The file that `save` writes, as in `to_bytes(classifier.save)`. `Archive.from_bytes` opens it again."""
    content = io.BytesIO()
    save(Sink("memory", content, direct=False))
    return content.getvalue()


class _Abandonable(io.RawIOBase):
    """Stops zipfile from finishing an interrupted archive, which would make half a file look complete."""

    def __init__(self, sink: Sink) -> None:
        self.sink: Sink | None = sink

    def write(self, data: Any, /) -> int:
        return self.sink.write(data) if self.sink else len(data)

    def close(self) -> None:
        """Stay open, for zipfile's destructor."""


def prefixed(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def string_arrays(name: str, values: Strings) -> dict[str, Array]:
    """Strings as bytes and lengths. NumPy's own would pad each one to the longest."""
    data, offsets = string_parts(values)
    return {f"{name}.utf8": data, f"{name}.lengths": compact(np.diff(offsets))}


def compact(counts: Array) -> Array:
    """Whole numbers from 0 up, in the smallest type that holds them."""
    return counts.astype(np.min_scalar_type(counts.max(initial=0)))


def expect(holds: object, what: str) -> None:
    """Check a condition on an archive's content. If it fails, the error says `what` is damaged."""
    if not holds:
        raise ValueError(what)


class Arrays:
    """An archive's arrays, each read on request and checked against what its reader expects."""

    def __init__(self, members: zipfile.ZipFile, prefix: str = "") -> None:
        self._members = members
        self._prefix = prefix

    def under(self, prefix: str) -> "Arrays":
        return Arrays(self._members, f"{self._prefix}{prefix}.")

    def __contains__(self, name: str) -> bool:
        return f"{self._prefix}{name}.npy" in self._members.namelist()

    def read(self, name: str, kinds: str, *shape: int | None) -> Array:
        """`kinds` are NumPy's letters for the types allowed; None in `shape` allows any length."""
        expect(name in self, f"{self._prefix}{name} is missing")
        name = self._prefix + name
        entry = self._members.getinfo(f"{name}.npy")
        with self._members.open(entry) as member:
            content = member.read(entry.file_size)  # with no size, zipfile inflates past the one declared
        stream = io.BytesIO(content)
        expect(np.lib.format.read_magic(stream) == (1, 0), f"{name} has an unknown header")
        with warnings.catch_warnings(action="ignore"):  # of old spellings in a header; it is checked below
            found, fortran_order, dtype = np.lib.format.read_array_header_1_0(stream)
        expect(dtype.kind in kinds and dtype.isnative, f"{name} has the wrong type")
        fits = len(found) == len(shape) and all(want in (None, got) for want, got in zip(shape, found, strict=True))
        expect(fits, f"{name} has the wrong shape")
        expect(math.prod(found) * dtype.itemsize == len(content) - stream.tell(), f"{name} has the wrong size")
        return np.frombuffer(content, dtype, offset=stream.tell()).reshape(found, order="F" if fortran_order else "C")

    def floats(self, name: str, *shape: int | None, dtype: type = np.float32) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            values: Array = np.asarray(self.read(name, "f", *shape), dtype, order="C")
        # NaN fails both comparisons, and numbers this large would overflow in use.
        sane = values.min(initial=0) > -1e15 and values.max(initial=0) < 1e15
        expect(sane, f"{self._prefix}{name} holds numbers that are not finite")
        return values

    def indices(self, name: str, stop: int, *shape: int | None, start: int = 0) -> Array:
        values = self.read(name, "iu", *shape)
        in_range = not values.size or (start <= int(values.min()) and int(values.max()) < stop)
        expect(in_range, f"{self._prefix}{name} holds indices out of range")
        return values.astype(np.int32 if stop < 2**31 else np.int64, copy=False)

    def offsets(self, name: str, total: int, runs: int | None = None) -> Array:
        values = self.indices(name, total + 1, None if runs is None else runs + 1).astype(np.int64)
        ordered = len(values) and values[0] == 0 and values[-1] == total and (np.diff(values) >= 0).all()
        expect(ordered, f"{self._prefix}{name} is out of order")
        return values

    def strings(self, name: str, count: int | None = None) -> Strings:
        data = self.read(f"{name}.utf8", "u", None).view(np.uint8)
        offsets = np.append(0, np.cumsum(self.indices(f"{name}.lengths", len(data) + 1, count), dtype=np.int64))
        expect(offsets[-1] == len(data), f"{self._prefix}{name} has the wrong size")
        values = strings_from_parts(data, offsets)
        values.validate(full=True)
        return values


class Archive:
    """A vectors or model file. Read its parts inside `checking`, which turns damage into one message.

    The file stays open, since arrays are read on request. A `with` block closes it at its end.
    """

    def __init__(self, source: Source, *accepted: str) -> None:
        self.name = source.name
        wanted = " or ".join(_ARTICLES[content] for content in accepted)
        remedy = f"Make one with: {' or '.join(_MAKERS[content] for content in accepted)}"
        if not source.is_archive:
            raise NepError(f"{self.name}: expected {wanted}, but found {_describe(source)}. {remedy}")
        self._file = source.seekable_copy()
        self.size = self._file.seek(0, io.SEEK_END)  # in bytes
        with self.checking(), ExitStack() as on_failure:
            on_failure.callback(self._file.close)
            members = zipfile.ZipFile(self._file)
            self._refuse_bomb(members, self.size)
            self.arrays = Arrays(members)
            if DESCRIPTION not in self.arrays:
                raise NepError(
                    f"{self.name}: expected {wanted}, but nep did not write this archive. "
                    "If it is a workbook, read it with: nep import"
                )
            self.description = msgspec.json.decode(self.arrays.read(DESCRIPTION, "u", None).tobytes())
            version, self.content = self.description["version"], self.description["content"]
            if version > FORMAT_VERSION:
                raise NepError(
                    f"{self.name}: the file has format version {version}, and this nep reads up to "
                    f"{FORMAT_VERSION}. Upgrade nep."
                )
            expect(version >= 1, "its version is unknown")
            if self.content not in accepted:
                raise NepError(f"{self.name}: expected {wanted}, but found {_ARTICLES[self.content]}. {remedy}")
            on_failure.pop_all()

    @classmethod
    def from_bytes(cls, name: str, content: bytes, *accepted: str) -> Self:
        """Open a file that is in memory. Error messages call it `name`."""
        return cls(Source(name, io.BytesIO(content)), *accepted)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._file.close()

    @contextmanager
    def checking(self) -> Iterator[None]:
        try:
            yield
        except _DAMAGE as error:
            cause = " ".join(str(error).split())[:120] or type(error).__name__
            raise NepError(
                f"{self.name}: the archive is damaged or cut short ({cause}). Copy it or make it again."
            ) from None

    def _refuse_bomb(self, members: zipfile.ZipFile, packed: int) -> None:
        plain = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        expect(all(member.compress_type in plain for member in members.infolist()), "unknown compression")
        if sum(member.file_size for member in members.infolist()) > limits.most_unpacked(packed):
            raise limits.too_inflated(self.name)


def _describe(source: Source) -> str:
    if not source.magic:
        return "nothing (did an earlier command fail?)"
    return {b"\x80": "a pickle, which nep never loads", b"{": "JSON"}.get(source.magic[:1], "another kind of file")
