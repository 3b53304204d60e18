"""Which fields are the text, the label and the id, and the record that they make."""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from nepcli.errors import BadRecord, NepError, shorten
from nepcli.streams import jsonl
from nepcli.streams.foreign.parts import Notes, Part, listed
from nepcli.streams.foreign.settings import ImportSettings
from nepcli.streams.records import NOTE, USUAL_LABEL_NAMES, USUAL_TEXT_NAMES, Record, set_aside

MAX_SHAPES = 1_000  # remembered at once; JSON objects can each have other keys
LONGEST_NAME = 50
_OWN = ("id", "text", "label")


def name_key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name[:200]).casefold().split())


class Choice(NamedTuple):
    text: tuple[str, ...]
    label: str | None
    id: str | None

    @property
    def names(self) -> list[str]:
        return [name for name in (*self.text, self.label, self.id) if name is not None]


def choose(names: Iterable[str], settings: ImportSettings) -> Choice:
    """The names that the options ask for, and otherwise the usual ones, in any letter case."""
    exact = dict.fromkeys(names)
    by_key = {name_key(name): name for name in reversed(exact)}

    def find(wanted: str) -> str | None:
        if settings.no_header and f"column_{wanted}" in exact:
            return f"column_{wanted}"
        return wanted if wanted in exact else by_key.get(name_key(wanted))

    taken = {find(name) for name in settings.named}

    def pick(asked: str | None, usual: Sequence[str]) -> str | None:
        if asked is not None:
            return find(asked)
        return next((name for name in map(find, usual) if name is not None and name not in taken), None)

    texts = [find(name) for name in settings.text] or [None if settings.no_text else pick(None, USUAL_TEXT_NAMES)]
    text = tuple(name for name in texts if name is not None)
    return Choice(text, pick(settings.label, USUAL_LABEL_NAMES), pick(settings.id, ("id",)))


class FieldMap:
    """Makes records of one part's rows."""

    def __init__(self, part: Part, settings: ImportSettings, notes: Notes) -> None:
        self._part = part
        self._settings = settings
        self._notes = notes
        self._best = Choice((), None, None)
        self._shapes: dict[tuple[str, ...], Choice] = {}
        self._fixed: Choice | None = None
        if part.columns is not None:
            self._fixed = self._choose_columns(part.columns)

    def record(self, fields: Record) -> Record:
        """Make a record from a row. This changes `fields`."""
        choice = self._fixed or self._shapes.get(tuple(fields)) or self._choose_fields(tuple(fields))
        record: Record = {}
        if choice.id is not None:
            record["id"] = fields.get(choice.id, "")
        if choice.text:
            record["text"] = _joined(fields, choice.text)
        if choice.label is not None:
            record["label"] = split_label(fields.get(choice.label, ""), self._settings.label_sep)
        for name in (*choice.text, choice.label, choice.id):
            fields.pop(name, None)  # type: ignore[arg-type]
        if fields:
            for name in _OWN:
                if name in fields:
                    self._set_aside(fields, name)
            if type(fields.get(NOTE, record)) is not dict:
                self._set_aside(fields, NOTE)
            record |= fields
        return record

    def finish(self) -> None:
        """Any JSON object may lack a field, so only the end shows that a name was wrong."""
        if self._shapes and (missing := self._missing(self._best.names)):
            found = listed(next(iter(self._shapes)))
            raise NepError(f"{self._part.name}: no record has the field {listed(missing)}; found {found}. Check it.")

    def _set_aside(self, fields: Record, name: str) -> None:
        set_aside(fields, name)
        self._notes.once(self._part.name, f"kept its own {shorten(name)} as {shorten(next(reversed(fields)))}")

    def _missing(self, names: Sequence[str]) -> list[str]:
        keys = set(map(name_key, names))
        numbered = self._settings.no_header
        return [n for n in self._settings.named if name_key(n) not in keys and not (numbered and f"column_{n}" in keys)]

    def _choose_columns(self, columns: Sequence[str]) -> Choice:
        settings = self._settings
        choice = choose(columns, settings)
        if settings.no_header and len(columns) == 1 and not (settings.named or settings.no_text):
            choice = Choice((columns[0],), None, None)
        if settings.no_header:
            found, remedy = f"The columns are numbered 1 to {len(columns)}.", ""
        else:
            found = f"The columns are {listed(columns)}."
            remedy = " If that is no header, pass --no-header and name columns by number, or --from lines."
        if missing := self._missing(columns):
            raise NepError(f"{self._part.name}: there is no column {listed(missing)}. {found}{remedy}")
        # A first row such as "news<TAB>a whole sentence" is a label and its text.
        is_data = not settings.named and len(choice.names) == 1 and max(map(len, columns)) > LONGEST_NAME
        if (is_data or not choice.text) and not settings.no_text:
            raise NepError(
                f"{self._part.name}: cannot tell which column is the text. {found} "
                f"Name it with --text, or pass --no-text if there is none.{remedy}"
            )
        self._say(choice)
        return choice

    def _choose_fields(self, names: tuple[str, ...]) -> Choice:
        # What earlier rows had competes too: a row without its "label" is unlabelled, not labelled by its "tags".
        best = choose([*names, *self._best.names], self._settings)
        choice = Choice(
            tuple(name for name in best.text if name in names),
            best.label if best.label in names else None,
            best.id if best.id in names else None,
        )
        if not (choice.text or self._settings.no_text):
            wanted = self._settings.text or best.text
            what = f"the record has no {listed(wanted)}" if wanted else "cannot tell which field is the text"
            raise BadRecord(
                f"{what}; found {listed(names) or 'no fields'}. "
                "Name the text with --text, or pass --no-text if there is none, or --skip-bad."
            )
        if best != self._best and best.names != [name for name in ("text", "label", "id") if name in best.names]:
            self._say(best)
        if len(self._shapes) == MAX_SHAPES or best != self._best:
            self._shapes.clear()
        self._best = best
        self._shapes[names] = choice
        return choice

    def _say(self, choice: Choice) -> None:
        settings = self._settings
        roles = [
            ("text", None if settings.text or not choice.text else choice.text[0]),
            ("label", choice.label if settings.label is None else None),
            ("id", choice.id if settings.id is None else None),
        ]
        said = [f"{shorten(name)} as the {role}" for role, name in roles if name is not None]
        if choice.label is None and settings.label is None and self._part.columns is not None:
            said.append("no column as the label (--label names one)")
        if said:
            self._notes.once(self._part.name, f"took {', '.join(said)}")


def split_label(value: Any, separator: str | None) -> Any:
    """A blank stays blank, which is unlabelled; an empty list would say that no label applies."""
    if separator is None or type(value) is not str or not value.strip():
        return value
    return [label for piece in value.split(separator) if (label := piece.strip())]


def _joined(fields: Record, names: tuple[str, ...]) -> str:
    if len(names) == 1 and type(text := fields.get(names[0])) is str:
        return text
    return "\n".join(text for name in names if (text := _as_text(fields.get(name), name)))


def _as_text(value: Any, name: str) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "\n".join(value)  # paragraphs
    if isinstance(value, list | dict):
        raise BadRecord(f"{shorten(name)} must be a text, or a list of texts. Name another field with --text.")
    return jsonl.encode(value).decode()
