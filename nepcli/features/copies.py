"""Finds copies: texts that have the same words in the same order, once they are cleaned."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa

from nepcli.arrays import Array, to_numpy
from nepcli.features.labels import Labels, label_keys
from nepcli.features.near_copies import near_copy_groups
from nepcli.streams import jsonl
from nepcli.streams.records import USUAL_TEXT_NAMES, Record, note_of, require_text
from nepcli.text.analysis import analyse
from nepcli.text.recipe import Recipe
from nepcli.text.rules import newest_version
from nepcli.text.spelling import LINK
from nepcli.text.stages import has_own_tokens
from nepcli.text.tokens import Tokens

EMPTY = 0  # the hash of a text without words


def check_any_record(record: Record) -> None:
    """The check for commands that also take tables. A record may have no text, but not text under another name."""
    label_keys(record.get("label"))
    misnamed = "text" not in record and any(name.casefold() in USUAL_TEXT_NAMES for name in record)
    if record.get("text") is not None or (misnamed and not has_own_tokens(record)):
        require_text(record)


def plain_tokens(batches: Iterable[list[Record]], version: int | None = None) -> Tokens:
    """Each record's tokens by the default options, whatever stages it has been through.

    Without a version, the newest text rules are used.
    """

    def text(record: Record) -> str:
        return record.get("text") or (" ".join(record["tokens"]) if has_own_tokens(record) else "")

    return analyse((list(map(text, batch)) for batch in batches), Recipe(rules=version or newest_version()))


def copy_groups(hashes: Array) -> Array:
    """A group number for each row, which copies share. Empty texts are not copies, since their columns may differ."""
    keys = np.where(hashes != EMPTY, hashes, np.arange(len(hashes), dtype=np.uint64))
    return to_numpy(pa.array(keys).dictionary_encode().indices)


def identical_groups(records: Sequence[Record], copies: Array) -> Array:
    """Divide each group of copies into identical texts, which differ only in spacing and Unicode normal form.

    What cleaning erases can tell texts apart: a link, a picture, capitals, or the length of `sooo`.
    """
    groups = np.arange(len(records))
    firsts: dict[object, int] = {}
    for row in np.flatnonzero(np.bincount(copies, None, 1)[copies] > 1).tolist():
        record = records[row]
        text = record.get("text") or ""
        text = unicodedata.normalize("NFC", jsonl.decode(bytes(text)) if isinstance(text, jsonl.Encoded) else text)
        if LINK in text and "clean" in note_of(record):
            continue  # Cleaning has removed its links, and they may have been different.
        tokens = tuple(record["tokens"]) if has_own_tokens(record) else ()
        groups[row] = firsts.setdefault((" ".join(text.split()), tokens), row)
    return groups


def overlap(ours: Tokens, theirs: Tokens) -> tuple[Array, Array]:
    """For each side, which rows have a copy or near-copy on the other."""
    our_groups, their_groups = np.split(near_copy_groups(Tokens.concatenate([ours, theirs])), [len(ours)])
    return np.isin(our_groups, their_groups), np.isin(their_groups, our_groups)


def representatives(groups: Array, labels: Labels) -> tuple[Array, int]:
    """Choose one row for each text, with the text's most common label.

    Return a mask of the chosen rows, and the number of texts whose copies have different labels.
    """
    kept = np.bincount(groups, None, 1)[groups] == 1
    rows_of: dict[int, list[int]] = {}
    for row in np.flatnonzero(~kept).tolist():
        rows_of.setdefault(groups[row], []).append(row)
    conflicts = 0
    for rows in rows_of.values():
        answers = {row: labels.y[row].tobytes() for row in rows if labels.labelled[row]}
        votes = Counter(answers.values())
        conflicts += len(votes) > 1
        kept[max(rows, key=lambda row: votes[answers.get(row, b"")])] = True
    return kept, conflicts
