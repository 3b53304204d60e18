"""Runs `clean` and `tokenize` on records.

Each of these stages leaves a note of its options in the record's `_nep` field. Later commands read the notes, to run
the stages that were skipped and to refuse records that were prepared in different ways.
"""

import logging
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache, partial
from itertools import chain
from typing import Any

from nepcli.errors import BadRecord, NepError, UsageError
from nepcli.streams import jsonl
from nepcli.streams.records import NOTE, Record, RecordReader, note_of, require_text, set_aside
from nepcli.text import analysis
from nepcli.text.recipe import Cleaning, Recipe, Tokenizing
from nepcli.text.rules import newest_version
from nepcli.text.tokens import Tokens

log = logging.getLogger(__name__)

# A filter reads this much at a time. Larger batches are quicker, because the rules run once for each distinct word.
BATCH_BYTES = 12 << 20
_RECIPE_KEYS = ("rules", "clean", "tokenize")


def has_own_tokens(record: Record) -> bool:
    """Whether `tokens` is a list of strings that nep did not make, or that was edited since."""
    tokens = record.get("tokens")
    return type(tokens) is list and not _has_our_tokens(record) and all(type(item) is str for item in tokens)


def _has_our_tokens(record: Record) -> bool:
    return "tokens" in record and note_of(record).get("tokens") == _checksum(record["tokens"])


def _checksum(tokens: Any) -> int:
    return zlib.crc32(jsonl.encode(tokens))


def _noted_recipe(note: Record) -> Recipe:
    """The options in a record's note, with defaults for the stages that it skipped.

    The version in the note is only checked. Text that one version has cleaned is valid input for any other, so
    `nep clean | nep predict old.npz` works, and a new model gets the newest rules whatever cleaned its text.
    """
    noted = _parse_recipe(jsonl.encode({key: note[key] for key in _RECIPE_KEYS if key in note}))
    return noted if noted.rules == newest_version() else replace(noted, rules=newest_version())


@lru_cache(maxsize=16)  # Nearly all the records in a stream have the same note.
def _parse_recipe(noted: bytes) -> Recipe:
    try:
        return Recipe.from_json(jsonl.decode(noted))
    except (ValueError, UsageError) as error:
        raise BadRecord(f"its {NOTE} field is damaged ({error}).") from None


def _as_note(stage: Cleaning | Tokenizing) -> Record:
    defaults = vars(type(stage)())
    return {name: value for name, value in vars(stage).items() if value != defaults[name]}


def _check_cleanable(record: Record) -> None:
    require_text(record)
    if NOTE in record:
        _noted_recipe(record[NOTE])


def clean_records(reader: RecordReader, cleaning: Cleaning) -> Iterator[list[Record]]:
    """Batches of clean records. They can only be written out, because each text is already encoded as JSON."""
    return reader.process(_check_cleanable, partial(_clean_batch, cleaning), BATCH_BYTES)


def _clean_batch(cleaning: Cleaning, records: list[Record]) -> list[Record]:
    new_note = {"rules": newest_version(), "clean": _as_note(cleaning)}
    cleaned = analysis.clean([record["text"] for record in records], cleaning)
    for record, text in zip(records, cleaned.to_json(as_text=True), strict=True):
        if NOTE in record:
            # What an earlier cleaning dropped is still gone, so the note must still say so.
            dropped = {*cleaning.drop, *_noted_recipe(record[NOTE]).clean.drop}
            if _has_our_tokens(record) and bytes(text) != jsonl.encode(record["text"]):
                del record["tokens"], record[NOTE]["tokens"]
            record[NOTE] |= {"rules": newest_version(), "clean": _as_note(Cleaning(tuple(sorted(dropped))))}
        else:
            record[NOTE] = new_note
        record["text"] = text
    return records


def _check_tokenizable(record: Record) -> None:
    if not has_own_tokens(record):
        _check_cleanable(record)


def tokenize_records(reader: RecordReader, tokenizing: Tokenizing) -> Iterator[list[Record]]:
    """Batches of records with tokens. They can only be written out, because the tokens are already encoded as JSON."""
    tokenize = partial(_tokenize_batch, Recipe(tokenize=tokenizing).with_lists(), _as_note(tokenizing))
    untouched = 0
    for batch, tokenized in reader.process(_check_tokenizable, tokenize, BATCH_BYTES):
        untouched += len(batch) - tokenized
        yield batch
    if untouched:
        log.info(f"{untouched:,} records came with tokens of their own, which are left as they are")


def _tokenize_batch(recipe: Recipe, noted: Record, batch: list[Record]) -> tuple[list[Record], int]:
    """Add tokens to the records that have none of their own. Returns the batch, and how many records got tokens."""
    new_note = {"rules": recipe.rules, "tokenize": noted}
    by_cleaning: dict[Cleaning, list[Record]] = {}
    for record in batch:
        if not has_own_tokens(record):
            cleaning = _noted_recipe(record[NOTE]).clean if NOTE in record else recipe.clean
            by_cleaning.setdefault(cleaning, []).append(record)
    for cleaning, records in by_cleaning.items():
        found = analysis.analyse([[record["text"] for record in records]], replace(recipe, clean=cleaning))
        for record, tokens in zip(records, found.to_json(as_text=False), strict=True):
            if "tokens" in record and not _has_our_tokens(record):
                set_aside(record, "tokens")
            record["tokens"] = tokens
            record[NOTE] = note_of(record) | new_note | {"tokens": _checksum(tokens)}
    return batch, sum(map(len, by_cleaning.values()))


class RecipeFollower:
    """Checks that all the records in a stream have one recipe, and then tokenizes them by it.

    With a `recipe`, from a model or from vectors, the stages that a record skipped run as that recipe says. `owner`
    names that file in errors, for example "the model". Without a recipe, the first record sets it, and a stage that
    the record skipped uses the options in `asked`, or its defaults.

    The tokens that nep put in a record are never read. Making them again from `text` is quicker than parsing them,
    and is still right if the text has been edited.
    """

    def __init__(
        self,
        recipe: Recipe | None = None,
        owner: str = "",
        needs_text: bool = True,
        asked: Mapping[str, Any] | None = None,
    ) -> None:
        self._recipe = recipe
        self._owner = owner
        self._has_saved_recipe = recipe is not None
        self._asked = asked or {}
        self._needs_text = needs_text
        self._last_seen: tuple[Any, ...] | None = None

    @property
    def recipe(self) -> Recipe:
        return self._recipe or Recipe()

    def check(self, record: Record) -> None:
        """Raise an error if the record has no text, or was prepared by another recipe."""
        own_tokens = "tokens" in record and has_own_tokens(record)
        if type(record.get("text")) is not str and not own_tokens:
            if self._needs_text and self.recipe.own_tokens:
                raise BadRecord('the record has no list of strings in "tokens".')
            if self._needs_text or record.get("text") is not None:
                require_text(record)
            return
        note = record.get(NOTE)
        seen = (own_tokens, *map(note.get, _RECIPE_KEYS)) if note else (own_tokens,)
        if seen != self._last_seen:
            self._compare(note or {}, own_tokens)
            self._last_seen = seen

    def _compare(self, note: Record, own_tokens: bool) -> None:
        found = Recipe(own_tokens=True) if own_tokens else _noted_recipe(note)
        for stage, asked in self._asked.items():
            if own_tokens or (stage in note and getattr(found, stage) != asked):
                remedy = 'Remove "tokens"' if own_tokens else "Send the raw text"
                raise NepError(
                    f'this record was prepared with "{found}", but the options ask for "{asked}". '
                    f"{remedy}, or leave those options out."
                )
        found = replace(found, rules=self.recipe.rules, **self._asked)
        if self._recipe is None:
            self._recipe = found.with_lists()
        if self._has_saved_recipe and not own_tokens:
            skipped = {stage: getattr(self._recipe, stage) for stage in ("clean", "tokenize") if stage not in note}
            found = replace(found, **skipped)
        if found != self._recipe:
            raise NepError(self._describe_conflict(found))

    def _describe_conflict(self, found: Recipe) -> str:
        if not self._has_saved_recipe:
            mixed = found.own_tokens != self.recipe.own_tokens
            return f'this record was prepared with "{found}", but earlier ones with "{self.recipe}". ' + (
                f'Give every record "tokens" and no "{NOTE}", or remove "tokens" from all.'
                if mixed
                else "Prepare them all in one way."
            )
        if self.recipe.own_tokens:
            return f'{self._owner} was made from your own tokens. Give each record a list in "tokens".'
        remedy = 'Remove "tokens".' if found.own_tokens else "Send the raw text, and nep prepares it."
        return f'this record was prepared with "{found}", but {self._owner} with "{self.recipe}". {remedy}'

    def analyse(self, batches: Iterable[list[Record]]) -> tuple[Tokens, analysis.CleanText | None]:
        """The tokens and the text of records that have passed `check`. A user's own tokens come without text."""
        batches = iter(batches)
        already_read = []
        for batch in batches:  # The recipe is not known until a record with text has been read.
            already_read.append(batch)
            if self._recipe:
                break
        batches = chain(already_read, batches)
        if self.recipe.own_tokens:
            return Tokens.concatenate(
                Tokens.from_lists([r["tokens"] if has_own_tokens(r) else [] for r in batch]) for batch in batches
            ), None
        texts = ([record.get("text") or "" for record in batch] for batch in batches)
        return analysis.analyse_with_text(texts, self.recipe)
