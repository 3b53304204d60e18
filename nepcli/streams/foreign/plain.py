"""Text with no fields: a document a line, fastText's lines, and a document a file."""

import re
from collections.abc import Iterator

from nepcli.streams.foreign.decoding import Text
from nepcli.streams.foreign.parts import Notes, Part, Row
from nepcli.streams.foreign.settings import ImportSettings

FASTTEXT_LABEL = re.compile(r"__label__(?<!\S__label__)(\S+)\s*")


def read_lines(text: Text, settings: ImportSettings, notes: Notes) -> Part:
    lines = enumerate(map(str.strip, text.lines()), 1)
    return Part(text.name, ((number, {"text": line}) for number, line in lines if line))


def read_fasttext(text: Text, settings: ImportSettings, notes: Notes) -> Part:
    return Part(text.name, _fasttext_rows(text))


def _fasttext_rows(text: Text) -> Iterator[Row]:
    for number, line in enumerate(text.lines(), 1):
        pieces = FASTTEXT_LABEL.split(line)
        words, labels = "".join(pieces[::2]).strip(), pieces[1::2]
        if labels:
            yield number, {"text": words, "label": labels if len(labels) > 1 else labels[0]}
        elif words:
            yield number, {"text": words}


def read_document(text: Text, settings: ImportSettings, notes: Notes) -> Part:
    # Files that were pasted together have a BOM after a blank line, too.
    return Part(text.name, [(0, {"text": text.whole().replace("\ufeff", "").strip()})])
