"""Rows of cells, from a sheet or a delimited file: where the header is, and what each column is called."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple, TypeAlias

from nepcli.errors import BadRecord, NepError, shorten
from nepcli.streams import spreadsheet
from nepcli.streams.foreign.fields import choose
from nepcli.streams.foreign.parts import Notes, Part, Row
from nepcli.streams.foreign.settings import ImportSettings

Cells: TypeAlias = tuple[int, list[str] | BadRecord]  # with the number of the row; cells are stripped
HEADER_ROWS = 30  # a header is looked for this far down


class Header(NamedTuple):
    place: int  # among the rows that were searched
    known: int  # how many of the text, label and id columns it names


def find_header(rows: Sequence[list[str]], settings: ImportSettings) -> Header:
    """The first row that is not empty, unless it is a title and a lower one is plainly the header."""
    best: Header | None = None
    only_titles = True
    for place, row in enumerate(rows[:HEADER_ROWS]):
        filled = sum(map(bool, row))
        if not filled:
            continue
        if settings.no_header:
            return Header(place, 0)
        known = len(choose(filter(None, row), settings).names)
        if best is None:
            best = Header(place, known)
        elif known > best.known:
            # One word such as "review" can be data, so it takes two to pass over rows that look like data.
            if known > 1 or (only_titles and (filled > 1 or settings.named)):
                best = Header(place, known)
        elif only_titles and filled > 1 and known == best.known and (not known or _is_padded(rows[best.place])):
            best = Header(place, known)
        only_titles &= filled == 1
    return best or Header(0, 0)


def _is_padded(title: list[str]) -> bool:
    return len(title) > 2 and bool(title[0])


def column_names(header: list[str]) -> list[str]:
    """A name of its own for every column."""
    taken = set(header)
    names: dict[str, None] = {}
    for number, name in enumerate(header, 1):
        if not name or name in names:
            name = f"{name or 'column'}_{number}"
            while name in taken:
                name += "_"
            taken.add(name)
        names[name] = None
    return list(names)


def note_title(name: str, above: Iterable[str], notes: Notes) -> None:
    if titles := list(filter(None, above)):
        notes.once(name, f"skipped what stands above the header: {shorten(' '.join(titles), 100)}")


def table(name: str, unit: str, rows: Iterator[Cells], settings: ImportSettings, notes: Notes) -> Part:
    """`rows` start at the header."""
    first = next(rows, None)
    if first is None:
        return Part(name, ())
    header = first[1]
    if isinstance(header, BadRecord):
        raise NepError(f"{name}, {unit} {first[0]}: {header}")
    if settings.no_header:
        header, rows = [""] * len(header), chain([first], rows)
    names = column_names(list(map(spreadsheet.unescape, header)))
    whole = [name for name in names if spreadsheet.continued_column(name) not in names]
    return Part(name, _named_rows(f"{name}, {unit}", rows, header, names, settings, notes), whole, unit)


def _named_rows(
    place: str, rows: Iterator[Cells], header: list[str], names: list[str], settings: ImportSettings, notes: Notes
) -> Iterator[Row]:
    width = len(names)
    # A separator at the end of each line makes a column with no name and nothing in it.
    spare = [] if settings.no_header else [name for name, cell in zip(names, header, strict=True) if not cell]
    named_width = max((number for number, cell in enumerate(header, 1) if cell), default=width)
    continued = [(name, first) for name in names if (first := spreadsheet.continued_column(name)) in names]
    needed = max((names.index(name) + 1 for name in choose(names, settings).text), default=0)
    for number, cells in rows:
        if isinstance(cells, BadRecord):
            yield number, cells
        elif not any(cells):
            continue
        elif cells == header:
            notes.count("skipped repeats of the header", f"{place} {number}")
        elif len(cells) != width and (len(cells) < needed or any(cells[width:])):
            # Cells have probably moved sideways, and a piece of the text would become the label.
            remedy = "Put quotes around a cell that holds a separator or a line break."
            yield number, BadRecord(f"the table has {width} columns, but this row has {len(cells)}. {remedy}")
        else:
            if len(cells) < width:
                if len(cells) < named_width:
                    notes.count("filled short rows with empty cells", f"{place} {number}")
                cells += [""] * (width - len(cells))
            fields = dict(zip(names, cells, strict=False))
            for cell in cells:  # few rows have an escape, and a call for each cell would slow them all
                if cell and (cell[0] == "'" or "_" in cell):
                    fields = dict(zip(names, map(spreadsheet.unescape, cells), strict=False))
                    break
            for name, first in continued:
                fields[first] = fields.get(first, "") + fields.pop(name)
            for name in spare:
                if not fields[name]:
                    del fields[name]
            yield number, fields
