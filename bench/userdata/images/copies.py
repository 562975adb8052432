"""Images that are copies or near-copies of each other, whatever their labels."""

import numpy as np
import torch
from torch.nn import functional

from bench.core.spec import Array, stream
from bench.datasets.groups import linked, row_hashes
from bench.userdata.checks.near_copies import NEIGHBOURS, before_the_gap

SIDE = 16
PIECE_ROWS = 200
FLAT = 2  # a deviation in grey levels that is only noise
LEAF_ROWS, TREES = 400, 8
FEWEST_NEIGHBOURS = 12


def thumbnails(images: Array) -> Array:
    """Reduce images to rows that their size, compression and exposure hardly change."""
    rows = []
    for start in range(0, len(images), PIECE_ROWS):
        x = torch.from_numpy(images[start : start + PIECE_ROWS].astype(np.float32))
        small = functional.adaptive_avg_pool2d(x, SIDE).flatten(1).numpy()
        mean, deviation = small.mean(1, keepdims=True), small.std(1, keepdims=True)
        # The mean counts for little, but it tells a blank white image from a blank black one.
        rows.append(np.column_stack([(small - mean) / (deviation + FLAT), mean / 64]))
    return np.concatenate(rows)


def copy_keys(small: Array, labeled: Array) -> tuple[list[Array], list[str]]:
    """Return a grouping key and a remark if some thumbnails are near-copies, or empty lists.

    As in tables, an image's near-copies lie far closer to it than its next neighbour does.
    """
    # A larger cluster is a kind of image, and keeping it whole would leave nothing to learn from.
    largest = np.clip(min(labeled.sum(), (~labeled).sum()) // 5, FEWEST_NEIGHBOURS, NEIGHBOURS)
    if (count := min(largest, len(small) // 4)) < 3:
        return [], []
    distances, near = neighbours(small, count)
    rows, nth = np.nonzero(np.arange(count) <= before_the_gap(distances)[:, None])
    sets = linked(rows, near[rows, nth], len(small))
    if not (copied := (np.bincount(sets)[sets] > 1).sum()):
        return [], []
    remark = f"{copied:,} images are copies or near-copies, and each set stays together."
    return [sets.astype(str)], [remark]


def neighbours(x: Array, count: int) -> tuple[Array, Array]:
    """Return the distances to each row's nearest rows, itself included, and those rows.

    Rows are compared only within the leaves of random trees, so the time per row is constant.
    """
    order, rng = row_hashes(x).argsort(kind="stable"), stream(0, "image copies")
    distances, near = np.full((len(x), count), np.inf, np.float32), np.full((len(x), count), -1)
    for _ in range(TREES if len(x) > LEAF_ROWS else 1):
        for leaf in _leaves(x, order, rng):
            points = torch.from_numpy(x[leaf])
            found, places = torch.cdist(points, points).topk(count, largest=False)
            rows = leaf[places.numpy()]
            is_known = (rows[:, :, None] == near[leaf, None]).any(2)
            both = np.hstack([distances[leaf], np.where(is_known, np.inf, found.numpy())])
            best = both.argsort(kind="stable")[:, :count]
            distances[leaf] = np.take_along_axis(both, best, 1)
            near[leaf] = np.take_along_axis(np.hstack([near[leaf], rows]), best, 1)
    return distances, near


def _leaves(x: Array, rows: Array, rng: np.random.Generator) -> list[Array]:
    """Halve the rows, across the line between two of them, until few are left."""
    if len(rows) <= LEAF_ROWS:
        return [rows]
    first, second = x[rng.choice(rows, 2, replace=False)]
    halves = np.array_split(rows[(x[rows] @ (first - second)).argsort(kind="stable")], 2)
    return [leaf for half in halves for leaf in _leaves(x, half, rng)]
