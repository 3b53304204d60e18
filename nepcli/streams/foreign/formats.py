"""Which format a text is in. Its first lines decide, and its name only where they cannot."""

import re
from collections.abc import Callable
from pathlib import PurePath

from nepcli.errors import BadRecord, NepError
from nepcli.streams import jsonl
from nepcli.streams.foreign import delimited, objects, pages, plain
from nepcli.streams.foreign.decoding import Text
from nepcli.streams.foreign.parts import Notes, Part
from nepcli.streams.foreign.settings import ImportSettings

TEXT_READERS: dict[str, Callable[[Text, ImportSettings, Notes], Part]] = {
    "csv": delimited.read_delimited,
    "tsv": delimited.read_delimited,
    "json": objects.read_json,
    "jsonl": objects.read_json_lines,
    "lines": plain.read_lines,
    "fasttext": plain.read_fasttext,
    "html": pages.read_page,
    "text": plain.read_document,
}
_SUFFIXES = {
    **dict.fromkeys([".csv", ".tsv"], "csv"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "excel"),
    **dict.fromkeys([".jsonl", ".ndjson"], "jsonl"),
    **dict.fromkeys([".html", ".htm", ".xhtml"], "html"),
    ".json": "json",
}
_PAGE = re.compile(r"(?:\s|<!--.*?-->|<\?xml[^>]*+>)*+<(?:!doctype\s+html|html|head|body|meta)\b", re.I | re.S)
# Prose can start with a bracket too: [Photo] or ["Quote"] says…
_JSON = re.compile(
    r"""\{\s*(?:["'}]|\Z)|\[\s*(?:[{\[]\s*["'\d{}\[\]]|[{\]]?\s*\Z|"(?:[^"\\]|\\.)*+"\s*(?:,|\]?\s*\Z))"""
)
_PREAMBLE = re.compile(r"(?:\s*+(?://|#|```).*+)*+\s*")  # still JSON, and its reader will object to this


def format_by_name(name: str) -> str | None:
    return _SUFFIXES.get(PurePath(name.lower().removesuffix(".gz")).suffix)


def detect(text: Text, settings: ImportSettings, in_folder: bool) -> str:
    """In a folder, a file is one document unless it is named as data."""
    sample = text.sample()
    start = "\n".join(sample)
    by_name = format_by_name(text.name)
    if _PAGE.match(start):
        return "html"
    if in_folder and by_name is None:
        return "text"
    if found := _json_format(start, [line for line in sample if line.strip()]):
        return found
    if by_name in ("html", "json", "jsonl"):
        return by_name
    if start.lstrip().startswith("<?xml"):
        raise NepError(f"{text.name}: found XML, which nep does not read. Convert it to CSV or JSON.")
    if delimited.SEP_LINE.fullmatch(sample[0]):
        return "csv"
    layout = delimited.find_layout(sample, settings)
    if not layout.known and not settings.no_header and plain.FASTTEXT_LABEL.search(start):
        return "fasttext"
    asks_for_columns = settings.named or settings.no_header or settings.no_text or settings.delimiter
    return "csv" if layout.is_table or asks_for_columns or by_name == "csv" else "lines"


def _json_format(start: str, lines: list[str]) -> str | None:
    if not lines:
        return None
    objects_alone = sum(line.startswith("{") and line.rstrip().endswith("}") and '":' in line for line in lines)
    if not lines[0].lstrip().startswith("[") and 2 * objects_alone >= len(lines):
        return "jsonl"  # even if its first line is bad
    preamble = _PREAMBLE.match(start)
    if not (preamble and _JSON.match(start, preamble.end())):
        return None
    if lines[0].lstrip().startswith("[") or lines[0].strip() == "{":
        return "json"
    try:
        jsonl.decode(lines[0].encode())
    except BadRecord:  # or cut off by the end of the sample
        return "json" if len(lines) > 1 and not lines[1].startswith("{") else "jsonl"
    return "jsonl"
