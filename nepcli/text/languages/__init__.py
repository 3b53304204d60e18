"""The languages that nep knows. Each one is a line in the table below, and a folder of word lists."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path


@dataclass(frozen=True)
class Language:
    name: str
    script: str  # This is the first word in the Unicode names of its letters.
    stemmer: str | None  # This is Snowball's name for it. With None, the endings in suffixes.txt are removed.


# When two languages share a script and a document could be in either, the one listed first is chosen.
LANGUAGES = {
    "ne": Language("Nepali", "DEVANAGARI", "nepali"),
    "hi": Language("Hindi", "DEVANAGARI", "hindi"),
    "en": Language("English", "LATIN", "english"),
    "ta": Language("Tamil", "TAMIL", "tamil"),
    "te": Language("Telugu", "TELUGU", None),
    "kn": Language("Kannada", "KANNADA", None),
}

# A | or # does not start a comment when it is inside a word, as in `a|b`, or in a list of signs, as in `!, #, |`.
_COMMENT = re.compile(r"^\s*#.*|\s#\s+[^\W\d].*|(?:(?<!\S)\|(?![,;])|\|(?=\s)).*")


def parse_list(text: str) -> list[str]:
    """The words in a list, which line breaks, spaces or commas separate.

    A comment starts with #, or with | as in Snowball's lists.
    """
    lines = [line.strip() for line in text.splitlines()]
    words = " ".join(_COMMENT.sub("", line) for line in lines).replace(",", " ").split()
    # A bar on a line of its own is an entry, unless the list also uses bars for comments.
    return [*words, "|"] if {line for line in lines if "|" in line} == {"|"} else words


@cache
def builtin_lists() -> dict[str, list[str]]:
    """Every list that comes with nep, by names such as `ne/stopwords`."""
    paths = sorted(Path(__file__).parent.glob("*/*.txt"))
    return {f"{path.parent.name}/{path.stem}": parse_list(path.read_text("utf-8")) for path in paths}
