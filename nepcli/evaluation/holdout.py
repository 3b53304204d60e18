"""Splitting records into a training and a test set."""

import hashlib
import logging
from dataclasses import dataclass
from itertools import compress

import numpy as np

from nepcli.arrays import Array
from nepcli.errors import BadRecord, NepError, shorten
from nepcli.evaluation.splits import join_groups, partition, spare_rare_labels
from nepcli.features.copies import EMPTY, check_any_record, copy_groups, identical_groups, plain_tokens, representatives
from nepcli.features.labels import Labels, label_key, label_keys, value_key
from nepcli.features.near_copies import near_copy_groups
from nepcli.streams import jsonl
from nepcli.streams.records import NOTE, Check, Record, RecordReader, keeping

log = logging.getLogger(__name__)

STABLE_RULES = 1  # --stable always hashes by this version of the text rules, so that an upgrade moves no row.


@dataclass(frozen=True)
class SplitPlan:
    """What the user asked of `split`."""

    test_size: float
    group: str | None = None
    stable: bool = False
    dedupe: bool = False
    seed: int = 0


def _group_key(record: Record, field: str) -> str:
    """The key that --stable hashes."""
    value = record.get(field)
    if len(label_keys(value, field)) != 1:
        raise BadRecord(f"the record needs one value in {shorten(field)}, the field that --group names.")
    return value_key(next(filter(label_keys, value)) if isinstance(value, list) else value)


def group_numbers(keys: list[str]) -> Array:
    """Groups are told apart as labels are, so "Daily " and "daily" are one publisher."""
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(label_key(key), len(numbers)) for key in keys])


def grouping(check: Check, field: str | None, keys: list[str]) -> Check:
    """A check that also gathers the group of each record that passes."""

    def check_and_gather(record: Record) -> None:
        key = _group_key(record, field) if field else ""
        check(record)
        keys.append(key)

    return check_and_gather


def split(reader: RecordReader, plan: SplitPlan) -> tuple[list[Record], list[Record]]:
    """The training records and the test records, both in the order of the input."""
    records: list[Record] = []
    keys: list[str] = []
    batches = keeping(reader.batches(grouping(check_any_record, plan.group, keys)), records)
    tokens = plain_tokens(batches, STABLE_RULES if plan.stable else None)
    reader.require_records()
    labels, hashes = Labels.from_values(record.get("label") for record in records), tokens.hashes()
    identical = identical_groups(records, copy_groups(hashes))
    kept, conflicts = representatives(identical, labels)
    if extra := len(records) - int(kept.sum()):
        fate = "dropped" if plan.dedupe else "kept (--dedupe drops them)"
        log.info(f"{extra:,} rows repeat a text, and were {fate}; {conflicts:,} texts stand under conflicting labels")
    if plan.dedupe:
        rows = np.flatnonzero(kept)
        records, keys = list(compress(records, kept)), list(compress(keys, kept))
        tokens, hashes, identical, labels = tokens.take(rows), hashes[rows], identical[rows], labels.take(rows)
    if not plan.test_size:
        return records, []

    near = near_copy_groups(tokens)
    if plan.stable:
        is_test = _by_hash(records, keys, hashes, plan)
        if shared := len(np.intersect1d(identical[is_test], identical[~is_test])):
            raise NepError(f"{shared:,} texts have copies in groups that fall on different sides. Add --dedupe.")
    else:
        is_test = _at_random(keys, near, labels, plan)
        if plan.group and _is_one_sided(is_test):  # near-copies join all groups, and --dedupe could not help
            is_test = _at_random(keys, identical, labels, plan)
    if _is_one_sided(is_test):
        remedy = "Use more texts that differ, or another --test-size."
        if plan.group:
            remedy = "There are too few groups; those that share a text count as one, unless you add --dedupe."
        raise NepError(f"all {len(records):,} rows would land on one side. {remedy}")
    log.info(f"{(~is_test).sum():,} training rows and {is_test.sum():,} test rows ({is_test.mean():.1%})")
    if parted := int(np.isin(near[is_test], near[~is_test]).sum()):
        cause = "--stable decides for each row alone" if plan.stable else "near-copies link all the groups"
        log.info(f"{parted:,} test rows have a near-copy among the training rows, because {cause}")
    elif others := len(np.unique(identical)) - len(np.unique(near)):
        log.info(f"{others:,} rows are near-copies of others, and were kept on the same side as those")
    train, test = ([records[row] for row in np.flatnonzero(side).tolist()] for side in (~is_test, is_test))
    return train, test


def _is_one_sided(is_test: Array) -> bool:
    return bool(is_test.all() or not is_test.any())


def _at_random(keys: list[str], groups: Array, labels: Labels, plan: SplitPlan) -> Array:
    if plan.group:
        groups = join_groups(np.unique(groups, return_inverse=True)[1], group_numbers(keys))
    is_test: Array = partition(labels.strata, groups, [1 - plan.test_size, plan.test_size], plan.seed) == 1
    # With groups such as publishers, one rare label would move a whole group back to the training set.
    return is_test if plan.group else spare_rare_labels(is_test, labels.matrix, groups)


def _by_hash(records: list[Record], keys: list[str], hashes: Array, plan: SplitPlan) -> Array:
    """Choose each row's set by a hash of that row alone, so that adding rows never moves it."""

    def identity(record: Record, key: str, text_hash: int) -> object:
        if plan.group:
            return key
        if text_hash != EMPTY:
            return text_hash
        return sorted((name, value) for name, value in record.items() if name not in ("label", NOTE))

    identities = (jsonl.encode([plan.seed, identity(*row)]) for row in zip(records, keys, hashes.tolist(), strict=True))
    digests = b"".join(hashlib.blake2b(identity, digest_size=8).digest() for identity in identities)
    is_test: Array = np.frombuffer(digests, ">u8") < plan.test_size * 2.0**64
    return is_test
