"""Seeded, stratified splits that never part a group, such as the copies of a text."""

from collections.abc import Sequence

import numpy as np

from nepcli.arrays import Array, offsets_of


def partition(strata: Array, groups: Array, shares: Sequence[float], seed: int) -> Array:
    """Give each row a part, so that every stratum is shared out as nearly as its groups allow."""
    order = np.random.default_rng(seed).permutation(len(strata))
    strata = np.unique(strata, return_inverse=True)[1]
    # Rounding running totals, not each stratum, keeps the parts' sizes right when strata are tiny.
    edges = np.rint(np.outer(offsets_of(np.bincount(strata)), np.cumsum([0, *shares])))
    quota = np.diff(np.diff(edges, axis=0), axis=1).clip(0)  # strata by parts
    parts = np.zeros(len(strata), np.int32)

    alone = np.bincount(groups, None, 1)[groups[order]] == 1
    room = quota.copy()
    for rows in _largest_first(order[~alone], groups):
        present, counts = np.unique(strata[rows], return_counts=True)
        hunger = (room[present] - counts[:, None] / 2) / np.maximum(quota[present], 0.5)
        parts[rows] = part = (counts @ hunger).argmax()
        room[present, part] -= counts

    singles = order[alone]
    for rows in _runs(singles, strata):
        cuts = np.cumsum(room[strata[rows[0]]].clip(0))
        parts[rows] = np.searchsorted(cuts * len(rows) / cuts[-1], np.arange(len(rows)) + 0.5)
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
