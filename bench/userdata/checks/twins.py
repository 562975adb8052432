"""Labeled positives that are also among the unlabeled rows, as in a list stacked on a table."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bench.core.spec import Array
from bench.datasets.groups import row_hashes
from bench.userdata.labels import FEWEST_ROWS, NEGATIVE, POSITIVE, UNLABELED

NO_TWIN = -1
CLOSER = 0.6
FEWEST_COPIED = 0.15  # of the positives; a few are copies in many a real table


@dataclass(frozen=True)
class Merged:
    labels: Array
    stays: Array  # for each given row, whether it is kept
    rows: Array | None  # for each given row, its position after the merge
    remarks: list[str]


def merge_twins(x: Array, ids: pd.Series | None, labels: Array) -> Merged:
    """Merge each labeled row that is also an unlabeled one, which stays and gets the label."""
    twins, every = _unlabeled_twins(x, ids, labels), np.arange(len(x))
    if (labels == NEGATIVE).any():  # with the signs turned, they take the place of the positives
        twins = np.maximum(twins, _unlabeled_twins(x, ids, -labels))
    stays = twins == NO_TWIN
    left = (labels == UNLABELED).sum() - (~stays).sum()
    if stays.all() or left < FEWEST_ROWS:
        return Merged(labels, np.ones(len(x), bool), None, [])
    remark = (
        f"{(~stays).sum():,} labeled rows are also unlabeled rows. Each such pair is one labeled "
        f"row, which leaves {left:,} unlabeled ones."
    )
    rows = (np.cumsum(stays) - 1)[np.where(stays, every, twins)]
    has_twin = [np.isin(every, twins[labels == label]) for label in (POSITIVE, NEGATIVE)]
    return Merged(np.select(has_twin, [POSITIVE, NEGATIVE], labels)[stays], stays, rows, [remark])


def _unlabeled_twins(x: Array, ids: pd.Series | None, labels: Array) -> Array:
    """Return the unlabeled row that is the same case as each labeled positive, or `NO_TWIN`."""
    content = pd.factorize(row_hashes(x))[0]
    if ids is not None and (named := (ids != "").to_numpy(bool))[labels == POSITIVE].any():
        key = np.where(named, pd.factorize(loose_ids(ids))[0], -1 - np.arange(len(x)))
        by_id = _pairs(key, labels)
        is_one_row_each = not pd.DataFrame({"id": key, "label": labels}).duplicated().any()
        if is_one_row_each and _are_the_same_cases(x, by_id):
            return by_id
        by_both = _pairs(pd.factorize(key * len(x) + content)[0], labels)
        if (by_both != NO_TWIN).any() and not is_one_row_each:
            return by_both
        # Two files may each number their own rows. If no id is shared, they have one numbering, and
        # all rows are different cases.
        if (by_id == NO_TWIN).all():
            return by_id
    twins = _pairs(content, labels)
    # Common combinations of values match by chance, and then unlabeled rows match each other too.
    chance = pd.Series(content[labels == UNLABELED]).duplicated(keep=False).mean()
    is_stacked = (twins[labels == POSITIVE] != NO_TWIN).mean() > 3 * chance + FEWEST_COPIED
    return twins if is_stacked else np.full(len(x), NO_TWIN)


def loose_ids(ids: pd.Series) -> pd.Series:
    """Normalise ids that a spreadsheet may alter, by dropping leading zeros, a quote and ".0"."""
    plain = ids.astype("string").str.strip().str.removeprefix("'")
    return plain.str.replace(r"^0*(\d+?)(?:\.0)?$", r"\1", regex=True)


def _pairs(key: Array, labels: Array) -> Array:
    """Pair the nth positive that has a key with the nth unlabeled row that has the same key."""
    rows = pd.DataFrame({"key": key, "label": labels, "row": np.arange(len(key))})
    rows["nth"] = rows.groupby(["key", "label"]).cumcount()
    pairs = rows[labels == POSITIVE].merge(rows[labels == UNLABELED], on=["key", "nth"])
    twins = np.full(len(key), NO_TWIN)
    twins[pairs.row_x] = pairs.row_y
    return twins


def _are_the_same_cases(x: Array, twins: Array) -> bool:
    """Tell whether the paired rows lie much closer together than random pairs of rows do."""
    rows = np.flatnonzero(twins != NO_TWIN)
    if not len(rows):
        return False
    others = np.random.default_rng(0).integers(len(x), size=len(rows))
    paired, chance = (np.abs(x[rows] - x[partners]).mean() for partners in (twins[rows], others))
    return bool(paired < CLOSER * chance)
