"""Seeded, stratified splits that keep each group together, such as the copies of a text."""

from collections.abc import Sequence

import numpy as np

from nepcli.arrays import Array
from nepcli.features.near_copies import components


def partition(strata: Array, groups: Array, shares: Sequence[float], seed: int) -> Array:
    """Assign each row to a part. Every stratum is divided by the shares, as closely as its groups allow."""
    order = np.random.default_rng(seed).permutation(len(strata))
    strata = np.unique(strata, return_inverse=True)[1]
    parts = np.zeros(len(strata), np.int32)
    quota = np.outer(np.bincount(strata), shares)  # strata by parts
    alone = np.bincount(groups, None, 1)[groups[order]] == 1
    grouped = order[~alone]
    parts[grouped] = _place_groups(strata[grouped], groups[grouped], quota, must_fill=not alone.any())
    room = quota.copy()
    np.subtract.at(room, (strata[grouped], parts[grouped]), 1)

    behind = room[np.setdiff1d(strata, strata[order[alone]])].sum(0)  # This is how many rows each part lacks so far.
    for rows in _runs(order[alone], strata):
        wanted = room[strata[rows[0]]]
        exact = wanted.clip(0) * len(rows) / wanted.clip(0).sum()
        counts = np.floor(exact + 1e-9).astype(int)
        # What rounding leaves over goes to the parts furthest behind, so that tiny strata even out.
        claims = np.where(exact - counts > 1e-9, behind + wanted - counts, -np.inf)
        counts[np.argsort(-claims, kind="stable")[: len(rows) - counts.sum()]] += 1
        behind += wanted - counts
        parts[rows] = np.repeat(np.arange(len(shares)), counts)
    return parts


def _runs(rows: Array, keys: Array) -> list[Array]:
    """The rows that share each key, in the order given."""
    ordered = rows[np.argsort(keys[rows], kind="stable")]
    return np.split(ordered, np.flatnonzero(np.diff(keys[ordered])) + 1) if len(rows) else []


def _place_groups(strata: Array, groups: Array, quota: Array, must_fill: bool) -> Array:
    """The part of each row. Thousands of groups take turns, so plain lists are quicker here than arrays."""
    members: dict[int, dict[int, int]] = {}  # each group's rows by stratum
    for group, stratum in zip(groups.tolist(), strata.tolist(), strict=True):
        counts = members.setdefault(group, {})
        counts[stratum] = counts.get(stratum, 0) + 1
    room, scales = quota.tolist(), np.maximum(quota, 0.5).tolist()
    totals, taken = np.maximum(quota.sum(0), 1e-9).tolist(), [0] * quota.shape[1]
    parts = np.zeros(groups.max(initial=0) + 1, np.int32)
    # Large groups are the hardest to place. Those of about one size stay in shuffled order.
    waiting = sorted(members, key=lambda group: -sum(members[group].values()).bit_length())
    for number, group in enumerate(waiting):
        counts = members[group]
        size = sum(counts.values())
        # The group goes to the part with the largest open share of its quota. That share is counted for the group's
        # strata, and also overall, since a group often has only one label.
        open_shares = [(total - rows - size / 2) / total for total, rows in zip(totals, taken, strict=True)]
        for stratum, count in counts.items():
            for part, scale in enumerate(scales[stratum]):
                open_shares[part] += count * (room[stratum][part] - count / 2) / scale / size
        if must_fill and len(waiting) - number <= taken.count(0):  # the last groups must fill the last parts
            open_shares = [-np.inf if rows else value for value, rows in zip(open_shares, taken, strict=True)]
        parts[group] = part = open_shares.index(max(open_shares))
        taken[part] += size
        for stratum, count in counts.items():
            room[stratum][part] -= count
    placed: Array = parts[groups]
    return placed


def spare_rare_labels(held: Array, targets: Array, groups: Array) -> Array:
    """Move groups from the held-out rows back to the training rows, until every label has a training row."""
    held = held.copy()
    for label in np.flatnonzero(targets.any(0) & ~targets[~held].any(0)):
        if not targets[~held, label].any():
            held[groups == groups[targets[:, label].argmax()]] = False
    return held


def join_groups(first: Array, second: Array) -> Array:
    """Merge two groupings. For example, two publishers who share a text become one group."""
    size = len(first)
    return np.unique(components(np.stack([first, second + size]), 2 * size)[first], return_inverse=True)[1]
