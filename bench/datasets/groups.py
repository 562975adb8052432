"""Rows that are not independent, and folds that keep them together.

A model that has seen a row's copy scores the row by the copy's label, and hides positives.
"""

import hashlib

import numpy as np

from bench.core.errors import BenchError
from bench.core.spec import Array, stream

# More identical rows than this are a common combination of values, not copies of one case.
MOST_COPIES = 20


def row_hashes(x: Array) -> Array:
    return np.array([hashlib.sha256(row.tobytes()).digest()[:16] for row in x], dtype="S16")


def linked(rows: Array, partners: Array, count: int) -> Array:
    """Give each of `count` rows a number, shared by all that a chain of pairs connects."""
    from scipy.sparse import coo_array, csgraph  # slow to import

    links = coo_array((np.ones(len(rows)), (rows, partners)), shape=(count, count))
    return np.asarray(csgraph.connected_components(links, directed=False)[1])


def row_groups(x: Array, *keys: Array) -> Array:
    """Give each row a number, shared with its copies and with rows that have one of its keys."""
    rows = np.arange(len(x))
    _, first, same, sizes = np.unique(
        row_hashes(x), return_index=True, return_inverse=True, return_counts=True
    )
    partners = [np.where(sizes[same] <= MOST_COPIES, first[same], rows)]
    for key in keys:
        _, first, same = np.unique(key, return_index=True, return_inverse=True)
        partners.append(np.where(key == "", rows, first[same]))
    groups = linked(np.tile(rows, len(partners)), np.concatenate(partners), len(x))
    # Chance matches between people with many rows each can chain nearly all of them together.
    chained = keys and (partners[0] != rows).any() and np.bincount(groups).max() > len(x) / 5
    return row_groups(rows, *keys) if chained else groups


def deal_folds(labeled: Array, groups: Array, count: int, seed: int) -> Array:
    """Return each row's fold. Groups are dealt out in turn, the most labeled first."""
    _, group = np.unique(groups, return_inverse=True)
    labels = np.bincount(group, labeled)
    count = min(count, int((labels > 0).sum()), int((np.bincount(group, ~labeled) > 0).sum()))
    if count < 2:
        raise BenchError("The positives, or the unlabeled rows, all belong to one group or case.")
    order = np.lexsort((stream(seed, "folds").random(len(labels)), -labels / np.bincount(group)))
    return np.asarray(order.argsort() % count)[group]


def noise_factor(groups: Array) -> float:
    """Return the factor by which a standard error grows if the rows of a group say the same."""
    sizes = np.unique(groups, return_counts=True)[1]
    return float(np.sqrt((sizes**2).sum() / sizes.sum()))
