"""Bytes to text, a block at a time, with every line end as \\n."""

import io
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE, BOM_UTF32_LE
from collections.abc import Callable, Iterator
from typing import Any

import webencodings

from nepcli.errors import NepError, UsageError, shorten
from nepcli.streams import limits
from nepcli.streams.failure import FAILURE_START
from nepcli.streams.foreign.settings import ImportSettings
from nepcli.streams.records import BLOCK_BYTES
from nepcli.streams.sources import Source

SAMPLE_CHARS = 1 << 16
SAMPLE_LINES = 100
_CONTROLS = bytes([*range(0x09), *range(0x0E, 0x1A), *range(0x1C, 0x20)])
_FAILURE_LINE = re.compile(f'^{re.escape(FAILURE_START)}(.*)"}}}}$', re.M)


class Unreadable(NepError):
    """The rest of a file cannot be read. Where the file is one record, it can be skipped."""

    def __init__(self, place: str, fault: str) -> None:
        super().__init__(f"{place}: {fault}")
        self.place = place
        self.fault = fault


def find_encoding(label: str) -> Any:
    encoding = webencodings.lookup(label) if label.isascii() else None
    if encoding is None or encoding.name == "replacement":
        raise UsageError(f"--encoding {shorten(label)} is not known. Use a name such as windows-1252 or utf-16le.")
    return encoding


def is_binary(start: bytes, encoding: str) -> bool:
    """Whether a file that starts so is no text. A stray NUL in a text does not make it binary."""
    if start.startswith((b"%PDF-", BOM_UTF32_LE)):
        return True
    if start.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) or find_encoding(encoding).name.startswith("utf-16"):
        return False
    start = start[:4096]
    return len(start) - len(start.translate(None, _CONTROLS)) > 2 + len(start) // 50


def too_long(place: str) -> Unreadable:
    return Unreadable(
        place,
        f"this is longer than {limits.RECORD_BYTES >> 20} MiB, the limit for a record. "
        "Split it, or check the format (--from).",
    )


class Text:
    """A source's text. `sample` looks ahead; `take`, `lines` and `whole` use it up.

    `before_read` runs before each read, which may wait, so that what is ready can be sent on first.
    """

    def __init__(self, source: Source, start: bytes, settings: ImportSettings, before_read: Callable[[], None]) -> None:
        self.name = source.name
        self.ended = False
        self.replaced = False
        self._source = source
        self._before_read = before_read
        self._replaces = settings.encoding_errors == "replace"
        self._decoder = webencodings.IncrementalDecoder(find_encoding(settings.encoding), settings.encoding_errors)
        self._line_ends = io.IncrementalNewlineDecoder(None, translate=True)
        self._lines_decoded = 0
        self._ahead = self._decode(start)

    def _decode(self, block: bytes) -> str:
        self.ended = not block
        try:
            text = self._line_ends.decode(self._decoder.decode(block, self.ended), self.ended)
        except UnicodeDecodeError as error:
            encoding = self._decoder.encoding
            before = encoding.codec_info.decode(error.object[: error.start], "replace")[0]
            line = self._lines_decoded + before.count("\n") + 1
            raise Unreadable(
                f"{self.name}, line {line}",
                f"the bytes are not {encoding.name.upper()}. Name the encoding with "
                "--encoding, such as windows-1252, or if a few bytes are damaged pass --encoding-errors replace.",
            ) from None
        self._lines_decoded += text.count("\n")
        self.replaced |= self._replaces and "\ufffd" in text
        return text

    def _read(self) -> str:
        self._before_read()
        return self._decode(self._source.block(BLOCK_BYTES)[0])

    def look_further(self) -> bool:
        """Wait for a longer sample. False if there can be none."""
        if self.ended or len(self._ahead) >= SAMPLE_CHARS or self._ahead.count("\n") >= SAMPLE_LINES:
            return False
        self._ahead += self._read()
        return True

    def sample(self) -> list[str]:
        """The first lines. It waits for just one that is not blank, so that a slow producer is answered."""
        while "\n" not in self._ahead[:SAMPLE_CHARS].lstrip() and self.look_further():
            pass
        return self._ahead[:SAMPLE_CHARS].replace("\ufeff", "").split("\n")[:SAMPLE_LINES]

    def take(self) -> str:
        """The next piece of the text. An empty one means the end."""
        text, self._ahead = self._ahead, ""
        while not text and not self.ended:
            text = self._read()
        return text

    def lines(self) -> Iterator[str]:
        """Each line without its end. A BOM can start any of them, after `cat a b`."""
        number = 1
        unfinished = ""
        while text := self.take():
            first_end = text.find("\n")
            if len(unfinished) + (len(text) if first_end < 0 else first_end) > limits.RECORD_BYTES:
                raise too_long(f"{self.name}, line {number}")
            unfinished += text
            if first_end >= 0:
                self._refuse_failure(unfinished, number)
                *lines, unfinished = unfinished.replace("\n\ufeff", "\n").removeprefix("\ufeff").split("\n")
                yield from lines
                number += len(lines)
        if unfinished:
            self._refuse_failure(unfinished, number)
            yield unfinished.removeprefix("\ufeff")

    def whole(self) -> str:
        whole = ""
        while text := self.take():
            whole += text
            if len(whole) > limits.RECORD_BYTES:
                raise too_long(self.name)
        self._refuse_failure(whole, 1)
        return whole

    def _refuse_failure(self, text: str, first_line: int) -> None:
        """An earlier stage's last line would pass for text in every format but JSON."""
        if FAILURE_START in text and (found := _FAILURE_LINE.search(text)):
            line = first_line + text.count("\n", 0, found.start())
            raise NepError(
                f"{self.name}, line {line}: {shorten(found[1])} failed earlier in the pipe, "
                "so this input is incomplete."
            )
