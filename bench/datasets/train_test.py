"""One fixed test split, for all seeds, of data that has no official one."""

import numpy as np

from bench.core.spec import Array, stream
from bench.datasets.groups import row_hashes

TEST_SHARE = 0.2


def in_test_set(
    x: Array, classes: Array, groups: Array | None = None, share: float = TEST_SHARE
) -> Array:
    """Mark a stratified share of the rows, whatever their order. Copies or `groups` stay whole."""
    place = np.unique(row_hashes(x), return_inverse=True)[1]
    if groups is not None:
        earliest = np.full(groups.max() + 1, len(x))
        np.minimum.at(earliest, groups, place)
        place = earliest[groups]
    _, group, sizes = np.unique(place, return_inverse=True, return_counts=True)
    group_class = np.full(len(sizes), classes.max())
    np.minimum.at(group_class, group, classes)
    in_test = np.zeros(len(sizes), bool)
    for label in np.unique(group_class):
        members = stream(int(label), "test split").permutation(np.flatnonzero(group_class == label))
        wanted = round(share * sizes[members].sum())
        if groups is not None:  # a large one would end the draw early
            members = members[sizes[members] <= max(wanted / 2, sizes[members].min())]
            wanted = max(wanted, sizes[members[0]])
        in_test[members[np.cumsum(sizes[members]) <= wanted]] = True
    return in_test[group]
