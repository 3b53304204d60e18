"""Word vectors in word2vec's text format: a word and its numbers on each line, after an optional header."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, takewhile

import numpy as np
import pyarrow.compute as pc

from nepcli.arrays import Array, Strings, offsets_of, strings, to_list, to_numpy
from nepcli.errors import NepError, shorten
from nepcli.streams.records import line_blocks
from nepcli.streams.sinks import Sink
from nepcli.streams.sources import Source
from nepcli.text.analysis import analyse
from nepcli.text.recipe import Recipe
from nepcli.text.spelling import normalise
from nepcli.text.tokens import Tokens

WORDS_AT_ONCE = 20_000
_NUMBER = re.compile(rb"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf)", re.I)
_COORDINATE = re.compile(rb"[-+]?\d*\.\d{2,}(?:e[-+]?\d+)?", re.I)  # unlike the ends of "windows 7" and "web 2.0"


@dataclass(frozen=True)
class VectorLines:
    """Some lines of a file of word vectors. Their numbers are parsed on request, since most are never needed."""

    name: str
    width: int
    words: list[str]
    numbers: list[bytes]

    def parse(self, rows: list[int] | range) -> Array:
        vectors = np.zeros((len(rows), self.width), np.float32)
        for place, row in enumerate(rows):
            try:
                with np.errstate(over="ignore"):
                    vectors[place] = np.array(self.numbers[row].split(), np.float32).reshape(self.width)
            except ValueError:
                vectors[place] = np.nan
        for place in np.flatnonzero(~(np.abs(vectors) < 1e4).all(1)).tolist():
            raise NepError(
                f"{self.name}: the line of {shorten(self.words[rows[place]])} is not a word and {self.width} finite "
                "numbers. Word vectors must be in word2vec's text format, not binary; other files need nep import."
            )
        return vectors


def _word_and_numbers(line: bytes, width: int, stray_number: re.Pattern[bytes]) -> tuple[bytes, bytes]:
    """Split a line into its word and its numbers. The word may contain spaces, or be a space.

    If the word would end in a number, the line probably has too many numbers. It is left for `parse` to refuse.
    """
    word, *others = line.split(None, 1)
    rest = others[0].rstrip() if others else b""
    if rest and rest.count(b" ") + rest.count(b"\t") == width - 1:  # far quicker than splitting
        return word, rest
    fields = line.split()
    if len(fields) == width and line[:1].isspace():
        return b" ", line
    if len(fields) <= width or stray_number.fullmatch(fields[-width - 1]):
        return word, rest
    return b" ".join(fields[:-width]), b" ".join(fields[-width:])


def read_vector_lines(source: Source) -> Iterator[VectorLines]:
    width, promised, count = 0, 0, 0
    words: list[str] = []
    numbers: list[bytes] = []
    for _, lines, _ in line_blocks(source):
        for line in chain.from_iterable(map(bytes.splitlines, lines)):  # a lone \r ends a line too
            if not width:
                line = line.removeprefix(BOM_UTF8)
            if not line or line.isspace():
                continue
            if not width:
                fields = line.split()
                if len(fields) == 2 and b"".join(fields).isdigit() and 0 < int(fields[1][:9]) <= 4096:
                    promised, width = int(fields[0][:18]), int(fields[1])
                    continue
                width = max(1, len(list(takewhile(_NUMBER.fullmatch, fields[:0:-1]))))
            is_first = not count and not words
            word, rest = _word_and_numbers(line, width, _NUMBER if is_first else _COORDINATE)
            words.append(word.decode(errors="replace"))  # word2vec itself cuts long words mid-character
            numbers.append(rest)
            if is_first:
                VectorLines(source.name, width, words, numbers).parse([0])
        if len(words) >= WORDS_AT_ONCE:
            yield VectorLines(source.name, width, words, numbers)
            count, words, numbers = count + len(words), [], []
    if count + len(words) < max(promised, 1):
        found = (
            f"{count + len(words):,} of the {promised:,} words that its first line promises" if promised else "no words"
        )
        raise NepError(
            f"{source.name}: the file holds {found}. Copy it again, or remove that line if you cut it short."
        )
    yield VectorLines(source.name, width, words, numbers)


def vectors_for(source: Source, table: Strings, recipe: Recipe) -> tuple[Array, Array]:
    """The indices of the table's words that the file has, and their vectors.

    The file's words go through the recipe, so that "Nepal" matches "nepal" and a word matches its stem. If several
    words match, the first one is used, since these files put common words first.
    """
    is_found = np.zeros(len(table), bool)
    places, vectors = [], []
    for rows in read_vector_lines(source):
        tokens = (
            Tokens.from_lists([[word] for word in rows.words]) if recipe.own_tokens else analyse([rows.words], recipe)
        )
        single = np.flatnonzero(tokens.lengths == 1)
        found = to_numpy(pc.index_in(tokens.words, table).fill_null(-1))[tokens.ids[tokens.offsets[single]]]
        found, firsts = np.unique(found, return_index=True)
        new = (found >= 0) & ~np.append(is_found, True)[found]
        is_found[found[new]] = True
        places.append(found[new])
        vectors.append(rows.parse(single[firsts[new]].tolist()))
    if not is_found.any():
        raise NepError(f"{source.name}: none of its words is in the corpus. Are the vectors for another language?")
    return np.concatenate(places), np.concatenate(vectors)


def _find_word(word: str, words: list[str]) -> int | None:
    """The word as it is typed, or else the first that is the same once both are cleaned."""
    if word in words:
        return words.index(word)
    # `write_vectors` and word2vec join the words of a phrase with _.
    typed = (" ".join(other.replace("_", " ").split()) for other in (word.encode(errors="replace").decode(), *words))
    wanted, *cleaned = to_list(normalise(strings(list(typed)), ()))
    return cleaned.index(wanted) if wanted and wanted in cleaned else None


def summarise(source: Source, near: str | None, count: int = 10) -> dict[str, object]:
    """The file's size, and the words closest to one."""
    words: list[str] = []
    blocks = []
    for rows in read_vector_lines(source):
        words += rows.words
        if near:
            vectors = rows.parse(range(len(rows.words)))
            blocks.append((vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)).astype(np.float16))
    summary = {"content": "word vectors", "words": len(words), "dimension": rows.width}
    if not near:
        return summary
    row = _find_word(near, words)
    if row is None:
        raise NepError(f"{source.name}: there is no vector for {shorten(near)}. Try a commoner word.")
    starts = offsets_of(list(map(len, blocks)))
    block = int(np.searchsorted(starts, row, "right")) - 1
    target = blocks[block][row - starts[block]].astype(np.float32)
    similarities = np.concatenate([block @ target for block in blocks])
    best = [other for other in np.argsort(-similarities, kind="stable")[: count + 1].tolist() if other != row][:count]
    nearest = [{"word": words[other], "similarity": round(float(similarities[other]), 3)} for other in best]
    return summary | {"word": words[row], "nearest": nearest}


def write_vectors(sink: Sink, words: list[str], vectors: Array) -> None:
    sink.write(f"{len(words)} {vectors.shape[1]}\n".encode())
    line = "%s" + " %.4f" * vectors.shape[1] + "\n"
    for start in range(0, len(words), WORDS_AT_ONCE):
        rows = zip(words[start:], vectors[start : start + WORDS_AT_ONCE].tolist(), strict=False)
        # A user's own token may hold a space, which the format cannot.
        sink.write("".join(line % ("_".join(word.split()) or "_", *vector) for word, vector in rows).encode())
