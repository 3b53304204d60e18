"""Cells that a spreadsheet opens with their text intact and never runs as formulas, and the way back from them."""

import csv
import io
import re
from codecs import BOM_UTF8
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from nepcli.streams import jsonl

BOM = BOM_UTF8  # without it, Excel reads the file in the machine's legacy code page
LONGEST_CELL = 32_767  # UTF-16 units; Excel spills the rest into new rows, where it could start a formula
# Apostrophes before a formula get one more too, so that taking one away always gives the text back.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|[\s\x00-\x1f\ufeff]*[-=+@＝＋－＠])")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
_CODE = r"x00(?:0[0-8BCEF]|[189][0-9A-F]|[57]F)_"  # Excel's own spelling of those characters, and of "_"
_LIKE_ESCAPE, _ESCAPE = re.compile(rf"_(?={_CODE[:-1]}(?:_|{_CONTROL.pattern}))"), re.compile(f"_{_CODE}")
_NUMBERS = (int, float, Decimal)
_CONTINUED = re.compile(r"(.+) \(continued \d+\)", re.S)


def as_text(value: Any) -> str:
    if isinstance(value, jsonl.Encoded):
        value = jsonl.decode(bytes(value))
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "|".join(value)
    return "" if value is None else value if isinstance(value, str) else jsonl.encode(value).decode()


def escape(value: Any) -> str:
    if type(value) is str:
        return _escape_text(value)
    return as_text(value) if isinstance(value, _NUMBERS) else _escape_text(as_text(value))


def _escape_text(text: str) -> str:
    if _FORMULA.match(text):
        text = f"'{text}"
    if "_" in text:
        text = _LIKE_ESCAPE.sub("_x005F_", text)
    # Asking is quicker than searching.
    return text if text.isprintable() else _CONTROL.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def unescape(cell: str) -> str:
    if "_" in cell:
        cell = _ESCAPE.sub(lambda found: chr(int(found[0][2:6], 16)), cell)
    return cell[1:] if cell and cell[0] == "'" and _FORMULA.match(cell, 1) else cell


def fits(cell: str) -> bool:
    return len(cell) <= LONGEST_CELL // 2 or len(cell.encode("utf-16-le")) <= 2 * LONGEST_CELL


def pieces(value: Any) -> list[str]:
    """A long value as several cells that each fit."""
    text, cells = as_text(value), []
    while text:
        end = LONGEST_CELL
        while not fits(_escape_text(text[:end])):
            end = end * 9 // 10
        if end < len(text):  # readers strip the spaces around a cell, so the cut goes inside a word
            end = next((at for at in range(end, 0, -1) if not any(map(str.isspace, text[at - 1 : at + 1]))), end)
        cells.append(_escape_text(text[:end]))
        text = text[end:]
    return cells


def continuation(column: str, number: int) -> str:
    """The name of the column for a later piece of a long value."""
    return f"{column} (continued {number})"


def continued_column(name: str) -> str:
    """The column that this one continues, or "" if it stands alone."""
    return found[1] if (found := _CONTINUED.fullmatch(name)) else ""


def join_cells(rows: Iterable[Iterable[str]], delimiter: str = ",", line_end: str = "\r\n") -> bytes:
    buffer = io.StringIO()
    # Quoting every cell keeps a semicolon in it from starting a new one where that is the separator.
    quoting: Any = csv.QUOTE_ALL if delimiter == "," else csv.QUOTE_MINIMAL
    csv.writer(buffer, delimiter=delimiter, quoting=quoting, lineterminator=line_end).writerows(rows)
    return buffer.getvalue().encode()


def csv_bytes(rows: Iterable[Iterable[Any]]) -> bytes:
    return join_cells(map(escape, row) for row in rows)
