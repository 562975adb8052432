"""Rows that are repeated measurements of one subject, in a table that does not name the subject."""

import numpy as np

from bench.core.errors import BenchError, option
from bench.core.spec import Array, stream
from bench.datasets.groups import linked

NEIGHBOURS = 50
PROBES = 200
GAP = 2  # the next neighbour is this many times as far away as the last copy
FEWEST_SHARE = 0.2
SAME_LABEL = 0.9
MAX_ROWS = 100_000


def near_copy_groups(x: Array, labeled: Array, groups: Array) -> Array | None:
    """Number each row's set of near-copies, or return None if the labeled rows form no sets.

    A set is a tight cluster whose rows share a label.
    """
    from sklearn.neighbors import NearestNeighbors  # slow to import

    index = NearestNeighbors(n_neighbors=min(NEIGHBOURS, len(x) // 4), algorithm="brute")
    if index.n_neighbors < 5:
        return None
    index.fit(x)

    def copies_of(rows: Array) -> tuple[Array, Array, Array]:
        """Return rows, their near-copies, and for each pair the row's nearest that is no copy."""
        distances, near = index.kneighbors(x[rows])
        last = before_the_gap(distances)
        places, nth = np.nonzero(np.arange(near.shape[1]) <= last[:, None])
        return rows[places], near[places, nth], near[places, last[places] + 1]

    probes = stream(0, "near copies").permutation(np.flatnonzero(labeled))[:PROBES]
    rows, copies, beyond = copies_of(probes)
    apart = groups[rows] != groups[copies]
    rows, copies, beyond = rows[apart], copies[apart], beyond[apart]
    if len(np.unique(rows)) < FEWEST_SHARE * len(probes) or labeled[copies].mean() < SAME_LABEL:
        return None
    # Where the classes lie apart, all neighbours share a label, and a close one gives nothing away.
    if (~labeled[beyond]).mean() < max(1 - SAME_LABEL, 3 * (~labeled[copies]).mean()):
        return None
    if len(x) > MAX_ROWS:
        raise BenchError(
            "The labeled rows come in sets of near-copies, such as one subject's measurements. "
            f"Name the column that tells the subjects apart with {option('group')}."
        )
    found = linked(*copies_of(np.arange(len(x)))[:2], len(x))
    return found if len(np.unique(found[labeled])) >= 5 else None  # fewer are kinds, not subjects


def before_the_gap(distances: Array) -> Array:
    """Return the place of the last near-copy among each row's sorted neighbours, or -1."""
    distances = np.maximum(distances, distances[:, -1:] / 50 + 1e-12)
    steps = distances[:, 2:] / distances[:, 1:-1]
    return np.where(steps.max(1) > GAP, steps.argmax(1) + 1, -1)
