"""Seeded, stratified splits that never part a group, such as the copies of a text."""

from collections.abc import Sequence

import numpy as np

from nepcli.arrays import Array


def partition(strata: Array, groups: Array, shares: Sequence[float], seed: int) -> Array:
    """Give each row a part, so that every stratum is shared out as nearly as its groups allow."""
    order = np.random.default_rng(seed).permutation(len(strata))
    strata = np.unique(strata, return_inverse=True)[1]
    parts = np.zeros(len(strata), np.int32)
    quota = np.outer(np.bincount(strata), shares)  # strata by parts
    room, totals = quota.copy(), np.maximum(quota.sum(0), 1e-9)
    total_room = quota.sum(0)

    alone = np.bincount(groups, None, 1)[groups[order]] == 1
    waiting = _largest_first(order[~alone], groups)
    for number, rows in enumerate(waiting):
        present, counts = np.unique(strata[rows], return_counts=True)
        # A part's hunger is the share of its quota still open: for these strata, and overall, since
        # groups often follow labels.
        hunger = counts @ ((room[present] - counts[:, None] / 2) / np.maximum(quota[present], 0.5)) / len(rows)
        hunger += (total_room - len(rows) / 2) / totals
        empty = total_room == totals
        if not alone.any() and len(waiting) - number <= empty.sum():  # the last groups must fill the last parts
            hunger[~empty] = -np.inf
        parts[rows] = part = hunger.argmax()
        room[present, part] -= counts
        total_room[part] -= len(rows)

    behind = room[np.setdiff1d(strata, strata[order[alone]])].sum(0)  # rows that each part is owed so far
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


def _largest_first(rows: Array, groups: Array) -> list[Array]:
    """Large groups are the hardest to place. Those of about one size stay in shuffled order."""
    place = np.empty(len(groups), np.int64)
    place[rows] = np.arange(len(rows))
    return sorted(_runs(rows, groups), key=lambda run: (-len(run).bit_length(), place[run[0]]))


def spare_rare_labels(held: Array, targets: Array, groups: Array) -> Array:
    """Hand groups back from the held-out rows until every label has a row to be learnt from."""
    held = held.copy()
    for label in np.flatnonzero(targets.any(0) & ~targets[~held].any(0)):
        if not targets[~held, label].any():
            held[groups == groups[targets[:, label].argmax()]] = False
    return held


def join_groups(first: Array, second: Array) -> Array:
    """Groups that keep both groupings whole: two publishers who share a text become one."""
    from scipy.sparse import csgraph, csr_array

    size = len(first)
    links = csr_array((np.ones(size), (first, second + size)), (2 * size, 2 * size))
    components: Array = csgraph.connected_components(links, directed=False)[1]
    return np.unique(components[first], return_inverse=True)[1]
