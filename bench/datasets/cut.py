"""A dataset cut down to a fixed, stratified number of training and test rows."""

from dataclasses import replace

import numpy as np

from bench.core.spec import Array, digest
from bench.datasets.decoded import (
    CachedDataset,
    is_intact,
    numbered_in_order,
    open_decoded,
    store_decoded,
)
from bench.datasets.formats.raw import Part, Raw
from bench.datasets.groups import row_hashes
from bench.datasets.train_test import in_test_set

REVISION = 1  # increment it when other rows would be chosen


def cut_down(whole: CachedDataset, training: int, test: int) -> CachedDataset:
    """Keep so many rows. Where there are fewer, all are kept and split in that proportion.

    A test row never becomes a training row, and training rows become test rows in whole groups.
    """
    name, identity = (
        key and digest([key, REVISION, training, test]) for key in (whole.hash, whole.identity)
    )
    if not is_intact(name):
        raw = open_decoded(whole.hash).as_raw()
        (trained,), (tested,) = raw.train, raw.test
        rows = len(trained.x) + len(tested.x)
        wanted = min(test, round(rows * test / (training + test)))
        moved = _whole_groups(trained, wanted - len(tested.x))
        test_parts = _stratified(tested, wanted), trained[moved]
        store_decoded(Raw((_stratified(trained[~moved], training),), test_parts, name=name))
    return replace(whole, hash=name, identity=identity)


def _whole_groups(part: Part, count: int) -> Array:
    """Mark about `count` rows, without parting a group or the copies of a row."""
    if count <= 0:
        return np.zeros(len(part.x), bool)
    groups = numbered_in_order(row_hashes(part.x)) if part.groups is None else part.groups
    # By place and not by content, since an encoder's features differ from machine to machine.
    places = np.arange(len(groups))[:, None]
    return in_test_set(places, part.classes, groups, count / len(groups))


def _stratified(part: Part, count: int) -> Part:
    """Keep the same share of each class. Cached rows are in a random order, so the first do."""
    share_before = np.empty(len(part.classes))
    for label in np.unique(part.classes):
        rows = np.flatnonzero(part.classes == label)
        share_before[rows] = (np.arange(len(rows)) + 0.5) / len(rows)
    return part[np.sort(share_before.argsort(kind="stable")[:count])]
