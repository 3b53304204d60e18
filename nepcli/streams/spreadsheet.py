"""CSV that a spreadsheet opens with its text intact, and with no cell run as a formula."""

import csv
import io
import logging
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

from nepcli.errors import shorten
from nepcli.streams import jsonl
from nepcli.streams.records import NOTE, Record
from nepcli.streams.sinks import Sink

log = logging.getLogger(__name__)

BOM = BOM_UTF8  # without it, Excel reads the file in the machine's legacy code page
LONGEST_CELL = 32_767  # UTF-16 units; Excel spills the rest into new rows, where it could start a formula
_FORMULA = re.compile(r"[\t\r\n]|[\s\x00-\x1f\ufeff]*[-=+@＝＋－＠]")


def _as_text(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "|".join(value)
    return "" if value is None else value if isinstance(value, str) else jsonl.encode(value).decode()


def _cell(value: Any) -> str:
    text = _as_text(value)
    if _FORMULA.match(text) and not isinstance(value, int | float | Decimal):
        text = f"'{text}"
    if len(text) > LONGEST_CELL // 2 and len(units := text.encode("utf-16-le")) > 2 * LONGEST_CELL:
        log.info(f"cut the cell {shorten(text, 30)} to {LONGEST_CELL:,} characters, the most that Excel holds")
        text = units[: 2 * LONGEST_CELL - 2].decode("utf-16-le", "ignore") + "…"
    return text


def csv_bytes(rows: Iterable[Iterable[Any]]) -> bytes:
    buffer = io.StringIO()
    # Quoting every cell keeps a semicolon in it from starting a new one where that is the separator.
    csv.writer(buffer, quoting=csv.QUOTE_ALL).writerows(map(_cell, row) for row in rows)
    return buffer.getvalue().encode()


def write_table(sink: Sink, batches: Iterable[list[Record]], fields: Sequence[str] | None) -> None:
    """Without `fields`, the columns are the fields of the first batch."""
    header: Sequence[str] | None = None
    seen: dict[str, Any] = {NOTE: None, "tokens": None}
    for batch in batches:
        for record in batch:
            seen |= record
        if header is None:
            header = fields or list(seen)[2:]
            sink.write(BOM + csv_bytes([header]))
        sink.write(csv_bytes(map(record.get, header) for record in batch))
    if header is None:
        sink.write(BOM + csv_bytes([fields] if fields else []))
    elif not fields and (late := list(seen)[2 + len(header) :]):
        log.info(f"left out {', '.join(map(shorten, late))}, which the first rows lack; name the columns with --fields")
