"""A program that turns the workbook on stdin into JSON. Its argument is a JSON list of the sheets wanted.

Calamine sets aside memory for a sheet's whole rectangle, and aborts when there is none. One stray
cell far from the table can cost gigabytes, so it runs in a process of its own, with a limit.
"""

import datetime
import io
import resource
import sys
from contextlib import suppress
from decimal import Decimal
from typing import Any

import msgspec

from nepcli.streams import limits


class Sheet(msgspec.Struct):
    name: str
    first_row: int
    rows: list[list[str]]


class Workbook(msgspec.Struct):
    names: list[str] = []  # of all sheets
    sheets: list[Sheet] = []
    missing: list[str] = []
    damage: str = ""


def cell_text(value: Any) -> str:
    """A cell as it would be typed. Excel holds every number as a float, and shows 15 digits of it."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 2**53 else f"{Decimal(f'{value:.15g}'):f}"
    if isinstance(value, datetime.timedelta):
        seconds = round(abs(value.total_seconds()))
        return f"{'-' * (value.days < 0)}{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return str(getattr(value, "value", value))  # an error such as #N/A has a value; dates come out in ISO form


def _sheet(book: Any, name: str) -> Sheet:
    import python_calamine

    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except python_calamine.MergedCellsNotSupported:
        sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
    if sheet.height * sheet.width > limits.SHEET_CELLS:
        raise MemoryError
    top, left = sheet.start or (0, 0)
    rows = [list(map(cell_text, row)) for row in sheet.to_python(preserve_errors=True)]
    for (first, column), (last, last_column) in merged:
        # A label merged down several rows belongs to each. A title merged across is left alone.
        if column == last_column and 0 <= first - top < len(rows) and 0 <= column - left < sheet.width:
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
    return Sheet(name, top + 1, rows)


def _workbook(content: bytes, asked: list[str]) -> Workbook:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    by_key = {str(number): name for number, name in enumerate(names, 1)}
    by_key |= {name.strip().casefold(): name for name in names}
    if missing := [name for name in asked if name.strip().casefold() not in by_key]:
        return Workbook(names, missing=missing)
    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    chosen = dict.fromkeys(by_key[name.strip().casefold()] for name in asked) or visible
    return Workbook(names, [_sheet(book, name) for name in chosen])


def main() -> None:
    for kind, most in ((resource.RLIMIT_CORE, 0), (resource.RLIMIT_DATA, limits.WORKBOOK_MEMORY)):
        with suppress(ValueError, OSError):  # the limit is lower already
            resource.setrlimit(kind, (most, most))
    try:
        workbook = _workbook(sys.stdin.buffer.read(), msgspec.json.decode(sys.argv[1]))
    except MemoryError:
        sys.exit(1)
    except BaseException as error:  # A panic in Rust is not a subclass of Exception.
        workbook = Workbook(damage=" ".join(str(error).split())[:120] or type(error).__name__)
    sys.stdout.buffer.write(msgspec.json.encode(workbook))


if __name__ == "__main__":
    main()
