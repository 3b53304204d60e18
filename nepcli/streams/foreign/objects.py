"""JSON: one object a line, arrays, and objects spread over lines, all read a value at a time."""

import json
import re
from collections.abc import Iterator
from typing import Any

from nepcli.errors import BadRecord, NepError, shorten
from nepcli.streams import jsonl, limits
from nepcli.streams.foreign.decoding import Text, Unreadable, too_long
from nepcli.streams.foreign.fields import choose
from nepcli.streams.foreign.parts import Notes, Part, Row
from nepcli.streams.foreign.settings import ImportSettings
from nepcli.streams.records import NOTE, Record, check_note

_WRAPPERS = ("data", "records", "rows", "items", "results", "articles", "documents", "examples")
_NOT_SPACE = re.compile("[^ \t\n\ufeff]")
_find_end = json.JSONDecoder(parse_int=len, parse_float=len).raw_decode  # `len`, since the values are not kept


def read_json_lines(text: Text, settings: ImportSettings, notes: Notes) -> Part:
    values = ((number, line) for number, line in enumerate(text.lines(), 1) if line and not line.isspace())
    return Part(text.name, _rows(text.name, values, settings, notes))


def read_json(text: Text, settings: ImportSettings, notes: Notes) -> Part:
    return Part(text.name, _rows(text.name, _Scanner(text).values(), settings, notes, strings_too=True))


def _rows(
    name: str, values: Iterator[tuple[int, str]], settings: ImportSettings, notes: Notes, strings_too: bool = False
) -> Iterator[Row]:
    wrapper = None
    for count, (number, written) in enumerate(values):
        try:
            value = jsonl.decode(written.encode())
        except BadRecord as error:
            yield number, error
            continue
        if not count and type(value) is dict and (wrapper := _wrapper(value, settings)) is not None:
            notes.once(name, f"read the list in {shorten(wrapper)}, and nothing around it")
        is_wrapped = wrapper is not None and type(value) is dict and type(value.get(wrapper)) is list
        for item in value[wrapper] if is_wrapped else (value,):
            if type(item) is dict:
                if type(item.get(NOTE)) is dict:
                    _refuse_failure(item, f"{name}, line {number}")
                yield number, item
            elif strings_too and type(item) is str:
                yield number, {"text": item}
            else:
                yield number, BadRecord("a record must be a JSON object.")


def _refuse_failure(record: Record, place: str) -> None:
    try:
        check_note(record[NOTE])
    except NepError as error:
        raise NepError(f"{place}: {error}") from None


def _wrapper(outer: Record, settings: ImportSettings) -> str | None:
    """The field that holds the records, in an export such as {"title": "News", "data": [...]}."""

    def has_records(value: Any) -> bool:
        is_objects = type(value) is list and bool(value) and type(value[0]) is dict
        return is_objects and (settings.no_text or bool(choose(value[0], settings).text))

    names = [name for name, value in outer.items() if has_records(value)]
    if len(names) != 1:
        return None
    own = choose((name for name in outer if name != names[0]), settings)
    if settings.no_text or own.text:  # it may be a record itself, with a list of comments
        is_export = names[0].casefold() in _WRAPPERS and own.label is None and not settings.text
        return names[0] if is_export and own.text in ((), ("title",), ("description",), ("message",)) else None
    return names[0]


class _Scanner:
    """Finds where values start and end, holding little more than one of them."""

    def __init__(self, text: Text) -> None:
        self._text = text
        self._held = ""
        self._at = 0
        self._line = 1

    def values(self) -> Iterator[tuple[int, str]]:
        """Each top-level value, or each item of one that is an array, with its line."""
        while mark := self._peek():
            if mark != "[":
                yield self._value()
                continue
            self._at += 1
            while self._peek() != "]":
                yield self._value()
                if self._peek() == ",":
                    self._at += 1
                elif self._peek() != "]":
                    raise self._invalid("Expecting ',' or ']'", self._at)
            self._at += 1

    def _more(self) -> bool:
        text = self._text.take()
        if text:
            self._held, self._at = self._held[self._at :] + text, 0
        return bool(text)

    def _move(self, to: int) -> None:
        self._line += self._held.count("\n", self._at, to)
        self._at = to

    def _peek(self) -> str:
        """The next character that is no space, or none at the end."""
        while not (found := _NOT_SPACE.search(self._held, self._at)):
            self._move(len(self._held))
            if not self._more():
                return ""
        self._move(found.start())
        return found[0]

    def _value(self) -> tuple[int, str]:
        while True:
            try:
                end = _find_end(self._held, self._at)[1]
                break
            except RecursionError:
                raise Unreadable(
                    f"{self._text.name}, line {self._line}",
                    f"the JSON is nested more than {limits.JSON_DEPTH} levels deep, which is the limit.",
                ) from None
            except json.JSONDecodeError as error:
                if len(self._held) - self._at > limits.RECORD_BYTES:
                    raise too_long(f"{self._text.name}, line {self._line}") from None
                # A fault in the last few characters may be only where the block ended.
                is_cut = error.msg.startswith("Unterminated") or len(self._held) - error.pos < 16
                if not (is_cut and self._more()):
                    raise self._invalid(error.msg.removesuffix(" at"), error.pos) from None
        value = self._line, self._held[self._at : end]
        self._move(end)
        return value

    def _invalid(self, cause: str, at: int) -> Unreadable:
        line = self._line + self._held.count("\n", self._at, at)
        near = self._held[at : at + 31].partition("\n")[0]
        where = f"at {shorten(near, 30)}" if near else "where it ends"
        return Unreadable(
            f"{self._text.name}, line {line}",
            f"not valid JSON ({cause}, {where}). Mend it, or name another format with --from.",
        )
