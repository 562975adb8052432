"""One fixed test split, for all seeds, of data that has no official one."""

import hashlib

import numpy as np

from bench.data.formats.raw import Part, Raw
from bench.spec import Array, stream

TEST_SHARE = 0.2


def row_hashes(x: Array) -> Array:
    hashes = [hashlib.sha256(row.tobytes()).digest()[:16] for row in x]
    return np.array(hashes, dtype="S16")


def hold_out_test(x: Array, classes: Array, caveat: str = "") -> Raw:
    test = test_mask(x, classes)
    return Raw((Part(x[~test], classes[~test]),), (Part(x[test], classes[test]),), caveat)


def test_mask(x: Array, classes: Array) -> Array:
    """A split that is stratified, keeps identical rows together and ignores the rows' order."""
    _, group, sizes = np.unique(row_hashes(x), return_inverse=True, return_counts=True)
    group_class = np.full(len(sizes), classes.max())
    np.minimum.at(group_class, group, classes)
    in_test = np.zeros(len(sizes), bool)
    for label in np.unique(group_class):
        members = stream(int(label), "test split").permutation(np.flatnonzero(group_class == label))
        wanted = round(TEST_SHARE * sizes[members].sum())
        in_test[members[np.cumsum(sizes[members]) <= wanted]] = True
    return in_test[group]
