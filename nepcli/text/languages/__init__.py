"""Languages as data: a line in the table below, and a folder of word lists."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path


@dataclass(frozen=True)
class Language:
    name: str
    script: str  # as Unicode's character names begin
    stemmer: str | None  # Snowball's name for it; without one, suffixes.txt is stripped


# Of two languages in one script, the first wins when a document gives no evidence.
LANGUAGES = {
    "ne": Language("Nepali", "DEVANAGARI", "nepali"),
    "hi": Language("Hindi", "DEVANAGARI", "hindi"),
    "en": Language("English", "LATIN", "english"),
    "ta": Language("Tamil", "TAMIL", "tamil"),
    "te": Language("Telugu", "TELUGU", None),
    "kn": Language("Kannada", "KANNADA", None),
}


def parse_list(text: str) -> list[str]:
    """Words parted by line breaks, spaces or commas. A line that starts with # is a comment."""
    lines = (line for line in text.splitlines() if not line.lstrip().startswith("#"))
    return " ".join(lines).replace(",", " ").split()


@cache
def builtin_lists() -> dict[str, list[str]]:
    """Every list that comes with nep, by names such as `ne/stopwords`."""
    paths = sorted(Path(__file__).parent.glob("*/*.txt"))
    return {f"{path.parent.name}/{path.stem}": parse_list(path.read_text("utf-8")) for path in paths}
