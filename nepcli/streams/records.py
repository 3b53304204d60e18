"""Streams of records in JSON Lines. They are read in batches, and every error names its line."""

import io
import logging
import shlex
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby, islice
from typing import Any, TypeAlias, TypeVar

from nepcli.errors import BadRecord, NepError, UsageError, shorten
from nepcli.parallel import thread_map
from nepcli.streams import jsonl, limits
from nepcli.streams.failure import FAILURE_START
from nepcli.streams.sinks import Sink
from nepcli.streams.sources import Source, Sources

log = logging.getLogger(__name__)

Record: TypeAlias = dict[str, Any]
Check: TypeAlias = Callable[[Record], object]
Result = TypeVar("Result")

NOTE = "_nep"  # the field in which stages note what they did
ERROR = "error"  # the field that says why a record got no answer
BLOCK_BYTES = 2 << 20  # small enough to stay in the processor's cache
MAX_BATCH_RECORDS = 10_000  # short records take far more memory than their bytes
MAX_WRITTEN = 1_000  # records at a time, so that their bytes are never all held beside them
USUAL_TEXT_NAMES = (
    "text", "content", "body", "article", "news", "document", "sentence", "paragraph", "paras",
    "review", "comment", "message", "tweet", "description", "headline", "headlines", "title",
)  # fmt: skip
USUAL_LABEL_NAMES = (
    "label", "labels", "category", "categories", "class", "topic", "target", "section", "sentiment",
    "intent", "tag", "tags",
)  # fmt: skip

_NO_NOTE: Record = {}


class ErrorRecord(dict[str, Any]):
    """What --report-bad writes in place of a bad record: the cause, and the record's `id` if it has one."""

    def __init__(self, bad: object, cause: str) -> None:
        if isinstance(bad, dict) and "id" in bad:
            self["id"] = bad["id"]
        self[ERROR] = cause


class IncompleteInput(NepError):
    """An earlier command in the pipe failed. No option lets a run go on after that."""


class Faults:
    """The first bad record stops the run, unless `skip` skips and counts them."""

    def __init__(self, skip: bool) -> None:
        self.good = self.bad = 0
        self._skip = skip
        self._first = ""

    def add(self, place: str, fault: str) -> None:
        message = f"{place}: {fault}"
        if not self._skip:
            advised = "nep import" in fault or "--" in fault
            raise NepError(message if advised else f"{message} Mend the line, or pass --skip-bad.")
        self.bad += 1
        self._first = self._first or message

    def report(self) -> None:
        total = self.good + self.bad
        if self.bad > self.good:
            raise NepError(f"most records are bad ({self.bad:,} of {total:,}). The first: {self._first}")
        if self.bad:
            log.info(f"skipped {self.bad:,} of {total:,} records as bad. The first: {self._first}")


class RecordReader:
    def __init__(self, sources: Sources, skip_bad: bool = False, report_bad: bool = False) -> None:
        """With `report_bad`, no record stops the run. Each bad one keeps its place in a batch, as an ErrorRecord."""
        self.sources = sources
        self.report_bad = report_bad
        self._reported = 0
        self._faults = Faults(skip_bad)

    def batches(self, check: Check, size: int = 3 * BLOCK_BYTES) -> Iterator[list[Record]]:
        """Batches of about `size` bytes, or less when the producer pauses.

        `check` sees each record, and raises BadRecord for one that may be skipped, or any other
        NepError for one that must stop the run.
        """
        return filter(None, self._batches(check, size))

    def process(self, check: Check, work: Callable[[list[Record]], Result], size: int) -> Iterator[Result]:
        """The work's result for each batch, in order. It runs on threads while the next batch is read,
        but no result waits for a producer that has paused."""
        for is_batch, flow in groupby(self._batches(check, size), bool):
            if is_batch:
                # A third of the work on a batch needs the interpreter, so more at once would only take memory.
                yield from thread_map(work, flow, ahead=1)

    def _batches(self, check: Check, size: int) -> Iterator[list[Record]]:
        """Yield batches. An empty batch warns the caller that the next read may wait or fail."""
        for source in self.sources:
            if source.is_archive or not self.report_bad:  # a few bad bytes are only a bad first record
                _refuse_binary(source)
            batch: list[Record] = []
            held = 0
            try:
                for first_line, lines, flowing in line_blocks(source, cut_long=self.report_bad):
                    self._parse(source.name, first_line, lines, check, batch)
                    held += BLOCK_BYTES
                    if held >= size or len(batch) >= MAX_BATCH_RECORDS or not flowing:
                        yield batch
                        batch, held = [], 0
                    if not flowing:
                        yield []
            except NepError:
                yield from (batch, [])  # what came before the fault is still answered
                raise
        self._faults.report()
        if self._reported:
            total = self._reported + self._faults.good
            log.info(f'{self._reported:,} of {total:,} records were bad, and got an "{ERROR}" in place of an answer')

    def records(self, check: Check) -> list[Record]:
        return [record for batch in self.batches(check) for record in batch]

    def require_records(self) -> None:
        """Call this after reading, where an empty stream cannot be answered."""
        if not self._faults.good:
            raise NepError(f"{self.sources.first.name}: there are no records. Did an earlier command fail?")

    def _parse(self, name: str, first_line: int, lines: list[bytes], check: Check, into: list[Record]) -> None:
        for number, line in enumerate(lines, first_line):
            record = None
            try:
                if len(line) > limits.RECORD_BYTES:
                    raise BadRecord(_too_long())
                record = jsonl.decode(line)
                check_record(record, check)
            except NepError as error:
                place, fault = f"{name}, line {number}", str(error)
                if isinstance(error, BadRecord):
                    if is_blank(line):
                        continue
                    if number - first_line == len(lines) - 2 and lines[-1].startswith(FAILURE_START.encode()):
                        continue  # its writer died in the middle of it, as the next line will say
                    if not self._faults.good and len(line) <= limits.RECORD_BYTES:
                        fault = _other_format(name, line) or fault
                if self.report_bad and not isinstance(error, IncompleteInput):
                    into.append(ErrorRecord(record, f"{place}: {fault}"))
                    self._reported += 1
                elif isinstance(error, BadRecord):
                    self._faults.add(place, fault)
                elif isinstance(error, UsageError):
                    raise
                else:
                    raise NepError(f"{place}: {fault}") from None
            else:
                into.append(record)
                self._faults.good += 1


def check_record(value: Any, check: Check) -> None:
    """Raise NepError unless this JSON value is a record that passes `check`."""
    if type(value) is not dict:
        raise BadRecord("a record must be a JSON object.")
    if NOTE in value:
        check_note(value[NOTE])
    try:
        check(value)
    except BadRecord:
        if value.keys() - {"id"} == {ERROR}:
            raise BadRecord(
                f"nep predict could not answer this record: {shorten(value[ERROR])}. "
                "Mend the record and predict again, or pass --skip-bad."
            ) from None
        raise


def is_blank(line: bytes) -> bool:
    """A blank line is not a record. A line that was cut for its length may have held one."""
    return len(line) <= limits.RECORD_BYTES and not line.replace(BOM_UTF8, b"").strip()


def line_blocks(source: Source, cut_long: bool = False) -> Iterator[tuple[int, list[bytes], bool]]:
    """Whole lines, with the number of the first and whether more are on their way.

    A line that is longer than the limit stops the run. With `cut_long`, it is cut just past the limit instead.
    """
    number = 1
    unfinished = bytearray()
    while True:
        block, flowing = source.block(BLOCK_BYTES)
        lines = io.BytesIO(block).readlines()  # unlike str.splitlines, this breaks at \n alone
        if lines and len(unfinished) <= limits.RECORD_BYTES:
            unfinished += lines[0]
        if len(unfinished) > limits.RECORD_BYTES and not cut_long:
            raise NepError(f"{source.name}, line {number}: {_too_long()}")
        if not block:
            yield number, [bytes(unfinished)], False
            return
        if lines[0].endswith(b"\n"):
            lines[0] = bytes(unfinished)
            unfinished = bytearray(b"" if lines[-1].endswith(b"\n") else lines.pop())
        else:
            lines = []
        yield number, lines, flowing
        number += len(lines)


def _too_long() -> str:
    return (
        f"the line is longer than {limits.RECORD_BYTES >> 20} MiB, the limit for a record. "
        "Write one document a line; nep import reads JSON arrays."
    )


def _import_call(name: str) -> str:
    return "nep import" if name == "stdin" else f"nep import {shlex.quote(name)}"


def _refuse_binary(source: Source) -> None:
    if source.is_archive:
        raise NepError(
            f"{source.name}: found a zip archive (vectors, a model or a workbook) where records were "
            f"expected. Send the records themselves, or read a workbook with: {_import_call(source.name)}"
        )
    if source.magic in (BOM_UTF16_LE, BOM_UTF16_BE):
        raise NepError(f"{source.name}: found UTF-16 text. Read it with: {_import_call(source.name)}")
    if source.magic[:1] == b"\x80":
        raise NepError(f"{source.name}: found a pickle, which nep never loads. Give it JSON Lines or its own files.")


def _other_format(name: str, line: bytes) -> str | None:
    """What a first line that is no record seems to be."""
    line = line.removeprefix(BOM_UTF8).strip()
    if line.startswith(b"{") and line != b"{":
        return None
    if line.startswith((b"[", b"{")):
        found = "a JSON array" if line.startswith(b"[") else "JSON spread over several lines"
    else:
        found = "TSV" if b"\t" in line else "CSV" if b"," in line or b";" in line else "plain text"
    return f"found what looks like {found}, not JSON Lines. Read it with: {_import_call(name)}"


def check_note(note: object) -> None:
    if not isinstance(note, dict):
        raise BadRecord(f"the field {NOTE} is nep's own, and must be an object.")
    if "failed" in note:
        raise IncompleteInput(f"{shorten(note['failed'])} failed earlier in the pipe, so this input is incomplete.")


def note_of(record: Record) -> Record:
    note: Record = record.get(NOTE, _NO_NOTE)
    return note


def require_text(record: Record) -> None:
    if type(record.get("text")) is str:
        return
    if "text" in record:
        raise BadRecord(f'"text" must be a string, not {jsonl.encode(record["text"]).decode()[:40]}.')
    by_key = {name.casefold(): name for name in record}
    call = "nep import"
    for option, usual in (("--text", USUAL_TEXT_NAMES), ("--label", USUAL_LABEL_NAMES)):
        name = next((by_key[key] for key in usual if key in by_key), "FIELD")
        call += f" {option} {shlex.quote(name)}"
    table = "" if by_key.keys() & USUAL_TEXT_NAMES else " (or, to learn from a table without text, add --columns)"
    found = ", ".join(shorten(name, 30) for name in list(record)[:12]) or "no fields"
    raise BadRecord(f'the record has no "text"; found {found}. Name its fields with: {call}{table}')


def set_aside(record: Record, name: str) -> None:
    """Keep a user's own field under another name, before nep writes a field of that name."""
    other = name
    while other in record:
        other = f"input_{other}"
    record[other] = record.pop(name)


def keeping(batches: Iterable[list[Record]], kept: list[Record]) -> Iterator[list[Record]]:
    """Yield each batch, and afterwards keep its records for writing.

    A string that Arrow has read holds two copies of its text. So each text is kept as encoded JSON to save memory, and
    cannot be read as a string again.
    """
    for batch in batches:
        yield batch
        for record in batch:
            if type(record.get("text")) is str:
                # Copied, since the encoder leaves a third of its buffer spare.
                record["text"] = jsonl.Encoded(memoryview(jsonl.encode(record["text"])).tobytes())
        kept += batch


def write_records(sink: Sink, records: Iterable[Record]) -> None:
    rest = iter(records)
    while part := list(islice(rest, MAX_WRITTEN)):
        sink.write(jsonl.encode_lines(part))
