"""Languages as data: a line in the table below, and a folder of word lists."""

import re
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

# A bar or # that stands between words, as in a|b, or among listed signs, as in `!, #, |`, starts no comment.
_COMMENT = re.compile(r"^\s*#.*|\s#\s+[^\W\d].*|(?:(?<!\S)\|(?![,;])|\|(?=\s)).*")


def parse_list(text: str) -> list[str]:
    """Words parted by line breaks, spaces or commas. A comment starts with #, or with | as in Snowball's lists."""
    lines = [line.strip() for line in text.splitlines()]
    words = " ".join(_COMMENT.sub("", line) for line in lines).replace(",", " ").split()
    # Where no comment uses it, a bar on a line of its own is a listed sign.
    return [*words, "|"] if {line for line in lines if "|" in line} == {"|"} else words


@cache
def builtin_lists() -> dict[str, list[str]]:
    """Every list that comes with nep, by names such as `ne/stopwords`."""
    paths = sorted(Path(__file__).parent.glob("*/*.txt"))
    return {f"{path.parent.name}/{path.stem}": parse_list(path.read_text("utf-8")) for path in paths}
