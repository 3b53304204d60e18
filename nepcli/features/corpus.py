"""The corpus holds everything that training needs from the records, before any word is dropped or text cut."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pyarrow as pa

from nepcli.arrays import Array, Strings, strings, to_list
from nepcli.errors import BadRecord, NepError, UsageError, shorten
from nepcli.features.columns import Column, cell
from nepcli.features.labels import Labels, label_keys
from nepcli.features.near_copies import near_copy_groups
from nepcli.streams import jsonl
from nepcli.streams.records import NOTE, Record, RecordReader
from nepcli.text.analysis import CleanText
from nepcli.text.recipe import Recipe, asked_stages
from nepcli.text.settings import CleanSettings, TokenizeSettings
from nepcli.text.stages import RecipeFollower
from nepcli.text.tokens import Tokens

_NEVER_COLUMNS = {
    "label": "it is the answer, and a model would only copy it",
    "text": "it is used as text already",
    "tokens": "it is used as text already",
    NOTE: "it is nep's own",
}


@dataclass(frozen=True)
class Corpus:
    """The documents as tokens, with their labels, ids and columns. `recipe` says how the tokens were made."""

    recipe: Recipe
    tokens: Tokens
    labels: Labels
    ids: Strings  # each row's `id` as JSON, or "" without one
    columns: dict[str, Strings]
    find_text: CleanText | None = None

    def __len__(self) -> int:
        return len(self.tokens)

    @cached_property
    def text(self) -> Tokens:
        """The cleaned texts, split at their spaces, with stop words and endings still in them.

        Where there is no text, as in a vectors file of version 1, the tokens stand in for it.
        """
        return self.find_text() if self.find_text else self.tokens

    @cached_property
    def hashes(self) -> Array:
        return self.tokens.hashes()

    @cached_property
    def copies(self) -> Array:
        """A group number for each row. Copies and near-copies have the same number."""
        return near_copy_groups(self.tokens)

    def take(self, rows: Array) -> "Corpus":
        columns = {name: cells.take(rows) for name, cells in self.columns.items()}
        tokens, find_text = self.tokens.take(rows).trimmed(), self.find_text
        part = replace(self, tokens=tokens, columns=columns, find_text=find_text and (lambda: find_text().take(rows)))
        if len(self.ids) < len(self):  # it was read for prediction, without labels or ids
            return part
        return replace(part, labels=self.labels.take(rows), ids=self.ids.take(rows))

    def with_tokens(self, tokens: Tokens) -> "Corpus":
        return replace(self, tokens=tokens, find_text=None)

    def minimal_records(self) -> list[Record]:
        """A record for each row, with the only fields that a corpus keeps unchanged: `id` and `label`."""
        return [
            ({"id": read_id(id)} if id else {}) | ({} if label is None else {"label": label})
            for id, label in zip(to_list(self.ids), self.labels.values(), strict=True)
        ]


def read_id(saved: str) -> Any:
    try:
        return jsonl.decode(saved.encode())
    except BadRecord:
        raise NepError("the archive is damaged: an id in it is not JSON. Copy it or make it again.") from None


class CorpusBuilder:
    """Checks records one by one, and makes a corpus of those that passed."""

    def __init__(self, follower: RecipeFollower, columns: Sequence[str | Column], labelled: bool = True) -> None:
        """Each column is a name, or a fitted column that every record's value must suit.

        For prediction, `labelled` is False. Labels are then not read, so no answer can depend on them.
        """
        self._follower = follower
        self._fitted = [column for column in columns if isinstance(column, Column)]
        self._names = list(dict.fromkeys(c.name if isinstance(c, Column) else c for c in columns))
        self._labelled = labelled
        self._absent = set(self._names)
        for name in self._names:
            if name in _NEVER_COLUMNS:
                raise UsageError(f"{shorten(name)} cannot be a column: {_NEVER_COLUMNS[name]}.")

    @classmethod
    def fresh(
        cls,
        columns: Sequence[str] | None = None,
        clean: CleanSettings | None = None,
        tokenize: TokenizeSettings | None = None,
    ) -> "CorpusBuilder":
        """A builder for training. A text stage that no option sets keeps the settings that the records note."""
        return cls(RecipeFollower(needs_text=not columns, asked=asked_stages(clean, tokenize)), columns or ())

    def check(self, record: Record) -> None:
        if self._labelled:
            label_keys(record.get("label"))
        if self._names:
            cells = {name: cell(record.get(name), name) for name in self._names}
            for column in self._fitted:
                column.check(cells[column.name])
            if self._absent:
                self._find_columns(record)
        self._follower.check(record)

    def _find_columns(self, record: Record) -> None:
        self._absent.difference_update(record)
        by_key = {name.casefold().strip(): name for name in record if name not in self._names}
        for name in self._absent:
            if other := by_key.get(name.casefold().strip()):  # Otherwise it would look like a missing value.
                raise NepError(f"the record has {shorten(other)}, but the column is {shorten(name)}. Spell them alike.")

    def read(self, reader: RecordReader) -> Corpus:
        corpus = self.build(reader.batches(self.check))
        self.finish(reader)
        return corpus

    def finish(self, reader: RecordReader) -> None:
        reader.require_records()
        if self._absent:
            absent = ", ".join(map(shorten, sorted(self._absent)))
            raise NepError(f"{reader.sources.first.name}: no record has {absent}. Check the names of the columns.")

    @property
    def recipe(self) -> Recipe:
        return self._follower.recipe

    def build(self, batches: Iterable[list[Record]]) -> Corpus:
        labels: list[Any] = []
        ids = [strings([])]
        cells: dict[str, list[str]] = {name: [] for name in self._names}

        def passing() -> Iterator[list[Record]]:
            for batch in batches:
                if self._labelled:
                    labels.extend([record.get("label") for record in batch])
                    ids.append(strings([jsonl.encode(r["id"]) if "id" in r else b"" for r in batch]))
                for name, column in cells.items():
                    column.extend([cell(record.get(name), name) for record in batch])
                yield batch

        tokens, text = self._follower.analyse(passing())
        columns = {name: strings(column) for name, column in cells.items()}
        return Corpus(self.recipe, tokens, Labels.from_values(labels), pa.concat_arrays(ids), columns, text)
