"""Foreign files to records: opens each one, picks its reader, and deals with bad rows."""

import logging
import os
from collections.abc import Callable

from nepcli.errors import BadRecord, NepError
from nepcli.streams import jsonl, limits
from nepcli.streams.foreign import decoding, folders, formats, workbooks
from nepcli.streams.foreign.fields import FieldMap, split_label
from nepcli.streams.foreign.folders import FolderFile
from nepcli.streams.foreign.parts import Notes, Part, system_text
from nepcli.streams.foreign.settings import ImportSettings
from nepcli.streams.records import BLOCK_BYTES, Faults, Record
from nepcli.streams.sources import STDIN, Source, Sources, open_source

log = logging.getLogger(__name__)

BATCH = 2_000  # records held at most, where no read comes between them
_ONE_RECORD = ("text", "html")
_UTF16_HINT = "UTF-16 without a byte-order mark needs --encoding utf-16le"


class Importer:
    """Hands batches of records to `write`, always before it waits for input. Bad rows are treated as bad records."""

    def __init__(
        self,
        sources: Sources,
        settings: ImportSettings,
        write: Callable[[list[Record]], object],
        skip_bad: bool = False,
    ) -> None:
        decoding.find_encoding(settings.encoding)  # a wrong name fails before any input is awaited
        self._sources = sources
        self._faults = Faults(skip_bad)
        self._settings = settings
        self._write = write
        self._notes = Notes()
        self._batch: list[Record] = []

    def run(self, output: os.stat_result | None = None) -> None:
        """`output` is the file that is being written, if it could be inside a folder."""
        try:
            for path in self._sources.paths:
                if path != STDIN and os.path.isdir(path):
                    self._folder(path, output)
                else:
                    self._file(path)
        except NepError:
            self._flush()  # what came before the fault is still answered
            raise
        self._flush()
        self._notes.report()
        self._faults.report()
        log.info(f"wrote {self._faults.good:,} record{'s' * (self._faults.good != 1)}")

    def _flush(self) -> None:
        batch, self._batch = self._batch, []
        if batch:
            self._write(batch)

    def _folder(self, folder: str, output: os.stat_result | None) -> None:
        # Two folders can hold the same relative path.
        prefix = system_text(os.path.join(os.path.normpath(folder), "")) * (len(self._sources.paths) > 1)
        for member in folders.files_in(folder, output, self._notes):
            self._file(member.path, member._replace(id=prefix + member.id))

    def _file(self, path: str, member: FolderFile | None = None) -> None:
        settings, before = self._settings, self._faults.good + self._faults.bad
        self._flush()
        with open_source(path) as source:
            name = source.name = system_text(source.name)
            start = source.block(BLOCK_BYTES)[0]
            is_workbook = start.startswith(workbooks.MAGIC) and (not member or formats.format_by_name(name) == "excel")
            if is_workbook or (settings.format == "excel" and not member):
                for part in workbooks.read_workbook(source, start, settings, self._notes):
                    self._part(part, member, before)
            elif not (start.startswith(workbooks.MAGIC) or decoding.is_binary(start, settings.encoding)):
                self._text(source, start, member)
            elif member:
                self._notes.count("skipped files that are not text", name)
                return
            else:
                raise NepError(f"{name}: this is not text or a workbook. Unpack an archive first; {_UTF16_HINT}.")
        if self._faults.good + self._faults.bad == before:
            self._notes.count("found no records in files", name)

    def _text(self, source: Source, start: bytes, member: FolderFile | None) -> None:
        settings = self._settings
        kind = settings.format if settings.format in formats.TEXT_READERS else None
        try:
            text = decoding.Text(source, start, settings, self._flush)
            if kind is None:
                kind = formats.detect(text, settings, in_folder=member is not None)
                if kind == "lines":
                    self._notes.once(text.name, "took each line as a text; --from names another format")
            part = formats.TEXT_READERS[kind](text, settings, self._notes)
        except decoding.Unreadable as error:
            kind = kind or formats.format_by_name(source.name) or ("text" if member else None)
            if kind not in _ONE_RECORD:
                raise
            self._faults.add(error.place, error.fault)
            return
        if kind in _ONE_RECORD and member is None and source.name != "stdin":
            member = FolderFile(source.name, source.name, None)
        self._part(part, member, self._faults.good + self._faults.bad)
        if text.replaced:
            self._notes.count("put U+FFFD for bad bytes in files", text.name)

    def _part(self, part: Part, member: FolderFile | None, before: int) -> None:
        """`before` counts the rows of earlier files."""
        field_map = FieldMap(part, self._settings, self._notes)
        for number, fields in part.rows:
            try:
                if isinstance(fields, BadRecord):
                    raise fields
                record = field_map.record(fields)
                text = record.get("text")
                if text == "":
                    self._notes.count("kept records with an empty text", part.place(number))
                # JSON spends at most six bytes on a character.
                elif text and 6 * len(text) > limits.RECORD_BYTES and len(jsonl.encode(record)) >= limits.RECORD_BYTES:
                    raise BadRecord(f"this is longer than {limits.RECORD_BYTES >> 20} MiB, the limit for a record.")
            except BadRecord as error:
                self._faults.add(part.place(number), str(error))
                continue
            self._faults.good += 1
            if member:
                record = {
                    "id": f"{member.id}#{self._faults.good + self._faults.bad - before}" if number else member.id
                } | record
                self._label(record, member)
            self._batch.append(record)
            if len(self._batch) == BATCH:
                self._flush()
        field_map.finish()

    def _label(self, record: Record, member: FolderFile) -> None:
        if "label" in record:
            return
        if member.label is not None:
            record["label"] = split_label(member.label, self._settings.label_sep)
        elif member.id != member.path:
            self._notes.count("left records outside a subfolder unlabelled", member.id)
