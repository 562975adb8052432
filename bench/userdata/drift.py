"""Noticing that rows to score cannot be like the training rows."""

import logging
from collections import Counter

import numpy as np

from bench.core.spec import Array
from bench.core.text import listed
from bench.userdata.features import Category, Scaled, TableFeatures

log = logging.getLogger(__name__)
FEWEST_TO_REFUSE = 10  # a few rows may just be unusual
SAME_CURRENCY = {"usd": "$", "us$": "$", "eur": "€", "gbp": "£", "jpy": "¥", "inr": "₹", "rs": "₹"}


def count_oddities(column: Scaled | Category, values: Array) -> Counter[str]:
    """The rows of each level that the model has no column for, or of each kind of odd number."""
    if isinstance(column, Category):
        return Counter(values[column.codes(values) < 0].tolist())
    present = values[~np.isnan(column.without_codes(values))]
    counts = Counter(empty=0 if column.marks_missing else len(values) - len(present))
    low, high = column.extent or (
        column.centre - 5 * column.spread,
        column.centre + 5 * column.spread,
    )
    if column.kind == "number" and high > low:
        counts["far"] = int((np.abs(present - (low + high) / 2) > 2.5 * (high - low)).sum())
        # Divided by 1,000, a column that reaches zero stays inside its range.
        if (
            len(np.unique(present)) > 2 * FEWEST_TO_REFUSE
            and abs(present).max() < column.spread / 25
        ):
            counts["far"] = len(present)
    return counts


def misfits(
    features: TableFeatures, oddities: dict[str, Counter[str]], rows: int
) -> dict[str, str]:
    """What holds for most rows is returned, and the rest only gets a warning."""
    found = {}
    for column in features.columns:
        name, counts = column.name, oddities[column.name]
        if isinstance(column, Category):
            odd, levels = counts.total(), listed(f"'{v}' ({n:,})" for v, n in counts.most_common())
            text = f"column {name} has {odd:,} rows of categories that the model lacks: {levels}"
            most = rows - odd < column.covered * rows / 2
        else:
            odd, most = counts["far"], counts["far"] > rows / 2
            text = f"column {name} lies far outside its training range in {odd:,} rows"
            if (empty := counts["empty"]) > rows / 2:
                odd, most = empty, True
                text = f"column {name} is empty in {odd:,} rows, and never was in training"
        if most and rows >= FEWEST_TO_REFUSE:
            found[name] = text
        elif odd:
            log.warning("The %s.", text)
    return found


def unit_changes(before: dict[str, str], now: dict[str, str]) -> dict[str, str]:
    """A unit may be left off, but for %, which changes the number."""
    found = {}
    for name in before.keys() & now.keys():
        old, new = (SAME_CURRENCY.get(units[name], units[name]) for units in (before, now))
        if old != new and ((old and new) or "%" in (old, new)):
            found[name] = f"column {name} is in {new or 'no unit'}, and was in {old or 'no unit'}"
    return found
