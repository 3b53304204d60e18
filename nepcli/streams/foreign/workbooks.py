"""Excel and OpenDocument workbooks: their limits, and which sheets to read."""

import io
import json
import os
import subprocess
import sys
import zipfile

import msgspec

from nepcli.errors import NepError, shorten
from nepcli.streams import limits
from nepcli.streams.foreign import sheets, tables
from nepcli.streams.foreign.parts import Notes, Part, listed
from nepcli.streams.foreign.settings import ImportSettings
from nepcli.streams.sources import Source

ZIP = b"PK\x03\x04"
MAGIC = (ZIP, b"\xd0\xcf\x11\xe0")  # the second is .xls, and any workbook with a password


def read_workbook(source: Source, start: bytes, settings: ImportSettings, notes: Notes) -> list[Part]:
    """The sheets named, or else the one whose header fits best."""
    name = source.name
    book = _load(name, _content(source, start), settings.sheets)
    found = [(sheet, tables.find_header(sheet.rows, settings)) for sheet in book.sheets if sheet.rows]
    if found and not settings.sheets:
        found = [max(found, key=lambda pair: pair[1].known)]
        empty = {sheet.name for sheet in book.sheets if not sheet.rows}
        if others := [other for other in book.names if other != found[0][0].name and other not in empty]:
            notes.once(name, f"read the sheet {shorten(found[0][0].name)}, not {listed(others)}; --sheet names others")
    parts = []
    for sheet, header in found:
        place = f"{name}, sheet {shorten(sheet.name)}"
        tables.note_title(place, (cell for row in sheet.rows[: header.place] for cell in row), notes)
        rows = enumerate(sheet.rows[header.place :], sheet.first_row + header.place)
        parts.append(tables.table(place, "row", rows, settings, notes))
    return parts


def _content(source: Source, start: bytes) -> bytes:
    content = io.BytesIO()
    content.write(start)
    while content.tell() <= limits.WORKBOOK_BYTES and (block := source.read(1 << 20)):
        content.write(block)
    packed = unpacked = content.tell()
    if start.startswith(ZIP) and packed <= limits.WORKBOOK_BYTES:
        try:
            members = zipfile.ZipFile(content).infolist()
        except (zipfile.BadZipFile, ValueError, NotImplementedError, OverflowError) as error:
            raise _damaged(source.name, str(error)) from None
        if not any(member.filename.lower().startswith(("xl/", "xl\\", "content.xml")) for member in members):
            raise NepError(f"{source.name}: this zip archive is no workbook. If it holds texts, unpack it first.")
        unpacked = sum(member.file_size for member in members)
    if unpacked > min(limits.WORKBOOK_BYTES, limits.most_unpacked(packed)):
        raise NepError(
            f"{source.name}: the workbook would unpack to {unpacked >> 20:,} MiB. The limit is "
            f"{limits.WORKBOOK_BYTES >> 30} GiB, and {limits.ARCHIVE_INFLATION} times its own size. Save it as CSV."
        )
    return content.getvalue()


def _load(name: str, content: bytes, asked: tuple[str, ...]) -> sheets.Workbook:
    command = [sys.executable, "-P", "-m", sheets.__name__, json.dumps(asked)]
    same_modules = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    result = subprocess.run(command, input=content, capture_output=True, env=same_modules)
    book = None if result.returncode else msgspec.json.decode(result.stdout, type=sheets.Workbook)
    if book is None or "limit exceeded" in book.damage:  # calamine's own limit, which is higher
        raise NepError(
            f"{name}: the workbook is damaged, or past the limits of {limits.SHEET_CELLS:,} cells in a sheet's extent "
            f"and {limits.WORKBOOK_MEMORY >> 30} GiB of memory. Delete cells far from the table, or save it as CSV."
        )
    if book.damage:
        raise _damaged(name, book.damage)
    if book.missing:
        raise NepError(f"{name}: there is no sheet {listed(book.missing)}. Give --sheet one of {listed(book.names)}.")
    return book


def _damaged(name: str, cause: str) -> NepError:
    return NepError(f"{name}: cannot read this as a workbook ({cause}). Save it again as .xlsx, with no password.")
