"""Records as CSV or TSV, with a column for every field."""

import logging
import tempfile
from collections.abc import Sequence

from nepcli.errors import NepError, shorten
from nepcli.streams import spreadsheet
from nepcli.streams.records import MAX_WRITTEN, NOTE, Record, note_of
from nepcli.streams.sinks import Sink

log = logging.getLogger(__name__)

_ROW_END = "\r\n\0"  # no cell holds a NUL, so rows can be widened without being parsed


class TableWriter:
    """The last record can still add a column, so rows wait in a temporary file until `finish`.

    A `live` table cannot wait: its first records fix the header. Tokens that nep made are left
    out, unless `with_tokens` asks for them.

    `expected` is for a table that no record may stop. If it is live, its header has these columns
    even when the first records lack them, and a column that comes later is left out with a note.
    """

    def __init__(
        self,
        sink: Sink,
        format: str,
        fields: Sequence[str] | None,
        live: bool,
        with_tokens: bool,
        expected: Sequence[str] = (),
    ) -> None:
        self._expected = expected
        self._has_left_out = False
        self._sink = sink
        self._delimiter = "," if format == "csv" else "\t"
        self._fields = fields
        self._live = live
        self._with_tokens = with_tokens
        self._columns = dict.fromkeys(fields or ())
        self._header_width: int | None = None  # once the header is written
        self._waiting = tempfile.SpooledTemporaryFile(8 << 20)  # noqa: SIM115
        self._parts: list[tuple[int, int]] = []  # the bytes and the columns of each part that waits

    def write(self, records: Sequence[Record]) -> None:
        for start in range(0, len(records), MAX_WRITTEN):
            rows = [self._cells(record) for record in records[start : start + MAX_WRITTEN]]
            if self._live and self._header_width is None:
                self._columns |= dict.fromkeys(self._expected)
            lines = ([row.get(name, "") for name in self._columns] for row in rows)
            size = self._waiting.write(spreadsheet.join_cells(lines, self._delimiter, _ROW_END))
            self._parts.append((size, len(self._columns)))
        if self._live and records:
            self.finish()

    def _cells(self, record: Record) -> dict[str, str]:
        cells = {}
        for name in self._fields or record:
            if not self._fields and (name == NOTE or (name == "tokens" and self._hides_tokens(record))):
                continue
            cells[name] = spreadsheet.escape(record.get(name))
            if not spreadsheet.fits(cells[name]):
                cells[name], *rest = spreadsheet.pieces(record[name])
                cells |= {spreadsheet.continuation(name, number): cell for number, cell in enumerate(rest, 1)}
        if not cells.keys() <= self._columns.keys():
            self._add_columns([name for name in cells if name not in self._columns])
        return cells

    def _add_columns(self, names: list[str]) -> None:
        if self._header_width is None or not self._expected:
            self._columns |= dict.fromkeys(names)
        elif not self._has_left_out:
            self._has_left_out = True
            log.info(
                f"the header is already written, so {shorten(names[0])} and any other new column are left out. "
                "Name the columns with --fields, or write to a file with -o."
            )

    def _hides_tokens(self, record: Record) -> bool:
        return not self._with_tokens and "tokens" in note_of(record)

    def finish(self) -> None:
        """Write all that waits."""
        names = list(self._columns)
        if self._header_width is None:
            self._header_width = len(names)
            header = [map(spreadsheet.escape, names)] if names else []
            self._sink.write(spreadsheet.BOM + spreadsheet.join_cells(header, self._delimiter))
        if late := names[self._header_width :]:
            raise NepError(
                f"a record needs the column {shorten(late[0])}, but the header is already written. "
                "Write to a file with -o, which waits for every column."
            )
        self._waiting.seek(0)
        for size, width in self._parts:
            padding = self._delimiter * (len(names) - max(width, 1))
            self._sink.write(self._waiting.read(size).replace(_ROW_END.encode(), f"{padding}\r\n".encode()))
        self._waiting.seek(0)
        self._parts.clear()

    def close(self) -> None:
        self._waiting.close()
