"""CSV and TSV."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from nepcli.errors import BadRecord, NepError
from nepcli.streams import limits
from nepcli.streams.foreign import tables
from nepcli.streams.foreign.decoding import Text
from nepcli.streams.foreign.parts import Notes, Part
from nepcli.streams.foreign.settings import DELIMITERS, ImportSettings

SEP_LINE = re.compile(r'"?sep=([^\w"\0])"?[,;\t ]*', re.I)  # Excel's way to name the separator
_NO_DELIMITER = "\x1f"  # in a table of one column, a comma is part of the text
_BAD_QUOTE = (
    "a quote is not closed at the end of its cell. Write a quote inside a quoted cell twice, or pass "
    "--quotes none if quotes are just text here, or --skip-bad."
)
_SWALLOWED = (
    "a quoted cell runs over lines that look like rows of their own. Pass --quotes none if the quote is "
    "just text, or --quotes csv if this is one cell."
)


@dataclass(frozen=True)
class Layout:
    """What the first lines of a file are, if this is their delimiter."""

    delimiter: str
    start: int  # lines above the header
    width: int
    known: int  # how many of the text, label and id columns the header names
    regular: float  # the share of rows that are as wide as the header
    spaced: bool  # a space follows each of the header's delimiters, as in prose

    @property
    def is_table(self) -> bool:
        """Whether this is certainly a table, and not prose that happens to contain commas."""
        if self.width == 1:
            return self.known > 0 and self.start == 0
        if self.known > 1 or (self.known and not self.spaced):
            return True
        return self.regular >= 0.8 and (bool(self.known) or not self.spaced) and self.delimiter != "|"


def find_layout(sample: list[str], settings: ImportSettings) -> Layout:
    csv.field_size_limit(limits.RECORD_BYTES)
    stated = SEP_LINE.fullmatch(sample[0])
    if stated:
        sample = ["", *sample[1:]]
    if settings.delimiter or settings.format == "tsv":
        delimiters = [DELIMITERS[settings.delimiter or "tab"]]
    else:
        delimiters = [stated[1]] if stated else list(DELIMITERS.values())
    layouts = [_layout(sample, delimiter, settings) for delimiter in delimiters]
    # Prose holds commas and semicolons by chance, and tabs hardly ever.
    return max(layouts, key=lambda it: (it.known, it.width > 1, it.regular, it.delimiter == "\t", it.width))


def _layout(sample: list[str], delimiter: str, settings: ImportSettings) -> Layout:
    # Line by line, so that a quote in a title cannot hide the header.
    lines = sample[: tables.HEADER_ROWS]
    rows = [[cell.strip() for cell in next(_lenient([line], delimiter, settings), [])] for line in lines]
    start, known = tables.find_header(rows, settings)
    widths = [len(row) for row in _lenient(sample[start:], delimiter, settings) if "".join(row).strip()] or [1]
    spaced = delimiter != "\t" and 0 < sample[start].count(delimiter) == sample[start].count(f"{delimiter} ")
    is_sentence = len(widths) == 1 and delimiter != "\t" and " " in sample[start]  # one line sets no pattern
    regular = 0 if is_sentence else widths.count(widths[0]) / len(widths)
    return Layout(delimiter, start, widths[0], known, regular, spaced)


def _lenient(lines: list[str], delimiter: str, settings: ImportSettings) -> Iterator[list[str]]:
    if settings.quotes == "none":
        return (line.split(delimiter) for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ")


def read_delimited(text: Text, settings: ImportSettings, notes: Notes) -> Part:
    layout = find_layout(text.sample(), settings)
    # A title may have come alone. Without a header nothing can be answered, so waiting costs nothing.
    while not (layout.known or settings.no_header or layout.is_table) and text.look_further():
        layout = find_layout(text.sample(), settings)
    lines = enumerate(text.lines(), 1)
    above = [line for _, line in islice(lines, layout.start) if not SEP_LINE.fullmatch(line)]
    tables.note_title(text.name, (line.strip(f'{layout.delimiter}" ') for line in above), notes)
    rows = _Rows(text.name, lines, layout, settings.quotes, notes)
    return tables.table(text.name, "line", iter(rows), settings, notes)


class _Rows:
    """Splits lines into cells. After a stray quote it goes back, so that only that row is in doubt."""

    def __init__(self, name: str, lines: Iterator[tuple[int, str]], layout: Layout, quotes: str, notes: Notes) -> None:
        self._name = name
        self._lines = lines
        self._layout = layout
        self._quotes = quotes
        self._notes = notes
        self._delimiter = layout.delimiter if layout.width > 1 else _NO_DELIMITER
        self._put_back: list[tuple[int, str]] = []  # the next line last
        self._reread = 0
        self._is_quoted = False  # a cell that needed quotes had them, so the file's writer can be believed
        self._dialect = csv.reader((), delimiter=self._delimiter, skipinitialspace=layout.spaced, strict=True).dialect

    def _next_line(self) -> tuple[int, str] | None:
        return self._put_back.pop() if self._put_back else next(self._lines, None)

    def __iter__(self) -> Iterator[tables.Cells]:
        has_quoting = self._quotes != "none"
        while numbered := self._next_line():
            number, line = numbered
            cells = self._quoted(number, line) if has_quoting and '"' in line else line.split(self._delimiter)
            if isinstance(cells, BadRecord) or any(cells := [cell.strip() for cell in cells]):
                yield number, cells

    def _quoted(self, number: int, line: str) -> list[str] | BadRecord:
        taken = [line]
        try:
            cells = next(csv.reader(self._continued(taken), self._dialect))
            if len(taken) == 1 or self._quotes == "csv" or not self._are_rows(taken):
                if not self._is_quoted:
                    quotes_all = number == 1 and line.count('"') == 2 * len(cells) > 2
                    self._is_quoted = quotes_all or len(taken) > 1 or len(cells) <= line.count(self._delimiter)
                return cells
            if self._is_quoted:
                self._notes.count("kept quoted cells whose lines look like rows", f"{self._name}, line {number}")
                return cells
            fault = _SWALLOWED
        except csv.Error:
            too_long = sum(map(len, taken)) + len(taken) > limits.RECORD_BYTES
            fault = f"within {limits.RECORD_BYTES >> 20} MiB, the limit for a record, " * too_long + _BAD_QUOTE
        self._go_back(number, taken)
        if fault != _SWALLOWED and self._quotes == "auto" and self._delimiter == "\t" and self._is_row(line):
            # Most programs that write TSV quote nothing.
            self._notes.count("took stray quotes as text", f"{self._name}, line {number}")
            return line.split("\t")
        return BadRecord(fault)

    def _go_back(self, number: int, taken: list[str]) -> None:
        self._put_back += reversed(list(enumerate(taken, number))[1:])
        self._reread += len(taken)
        if self._reread > 10 * (number + len(taken)):  # or the time would grow with the square of the size
            raise NepError(f"{self._name}, line {number}: too many quotes are left open. Pass --quotes none.")

    def _continued(self, taken: list[str]) -> Iterator[str]:
        """The line in `taken`, and as many more as a quoted cell asks for."""
        size = len(taken[0])
        yield taken[0] + "\n"
        while size <= limits.RECORD_BYTES and (numbered := self._next_line()):
            taken.append(numbered[1])
            size += len(numbered[1]) + 1
            yield numbered[1] + "\n"

    def _is_row(self, line: str) -> bool:
        is_prose = self._delimiter != "\t" and not self._layout.spaced and f"{self._delimiter} " in line
        return line.count(self._delimiter) + 1 == self._layout.width > 1 and not is_prose

    def _are_rows(self, lines: list[str]) -> bool:
        """Two stray quotes make valid CSV of the rows between them."""
        if not (self._is_row(lines[0]) and self._is_row(lines[-1])):
            return False
        between = [self._is_row(line) for line in lines[1:-1] if line.strip()]
        return 2 * sum(between) >= len(between)
