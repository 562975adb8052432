"""Noticing that rows to score cannot be like the training rows."""

import logging
import math
from collections import Counter
from collections.abc import Mapping
from typing import TypeGuard

import numpy as np

from bench.core.spec import Array
from bench.core.text import listed
from bench.userdata.features.columns import Column, Scaled, TableFeatures
from bench.userdata.features.strings import Category, Seen, TextColumn

log = logging.getLogger(__name__)
FEWEST_TO_REFUSE = 10  # a few rows may just be unusual
LITTLE, MUCH = 0.005, 0.03  # in proxy AUC
SAME_CURRENCY = {"usd": "$", "us$": "$", "eur": "€", "gbp": "£", "jpy": "¥", "inr": "₹", "rs": "₹"}


def count_oddities(column: Column, values: Array) -> Counter[str]:
    """Count the rows of each value that training never saw, or that are empty or out of range."""
    if isinstance(column, TextColumn) and not _has_levels(column):
        return Counter(empty=0 if column.can_be_empty else int((values == "").sum()))
    if _has_levels(column):
        others = values[column.codes(values) < 0] if isinstance(column, Category) else values
        return Counter(others[_seen(column).lacks(others)].tolist() if len(others) else ())
    if not isinstance(column, Scaled):
        return Counter()
    present = values[~np.isnan(column.without_codes(values))]
    counts = Counter(empty=0 if column.marks_missing else len(values) - len(present))
    low, high = column.extent or (
        column.centre - 5 * column.spread,
        column.centre + 5 * column.spread,
    )
    if column.kind == "number" and high > low:
        counts["far"] = int((np.abs(present - (low + high) / 2) > 2.5 * (high - low)).sum())
        # Divided by 1,000, a column that reaches zero stays inside its range.
        is_tiny = (abs(present) < column.spread / 25).all()
        if is_tiny and len(np.unique(present)) > 2 * FEWEST_TO_REFUSE:
            counts["far"] = len(present)
    return counts


def misfits(
    features: TableFeatures,
    oddities: dict[str, Counter[str]],
    rows: int,
    importances: Mapping[str, float],
) -> dict[str, str]:
    """Describe the columns in which most rows are unlike training, and only warn of the others."""
    found = {}
    for column in features.columns:
        name, counts = column.name, oddities[column.name]
        weight = importances.get(name, 0.0) if importances else None
        if not counts.total():
            continue
        if _has_levels(column):
            odd, usual = counts.total(), _seen(column).new_share * rows
            if odd <= 2 * usual + 3 * math.sqrt(usual) and odd - usual <= (rows - usual) / 2:
                continue
            values = listed(f"'{value}' ({count:,})" for value, count in counts.most_common())
            text = f"column {name} has {odd:,} rows of values that training never saw: {values}"
            # A new value counts as a rare one, which is harmless where the column says little.
            most = odd - usual > (rows - usual) / 2 and (weight is None or weight >= LITTLE)
        elif counts["empty"] > rows / 2:
            most = True
            text = f"column {name} is empty in {counts['empty']:,} rows, and never was in training"
        elif odd := counts["far"]:
            most = odd > rows / 2
            text = f"column {name} lies far outside its training range in {odd:,} rows"
        else:
            continue
        if most and rows >= FEWEST_TO_REFUSE:
            found[name] = text if weight is None else f"{text} (it {_matters(weight)})"
        else:
            log.warning("The %s.%s", text, "" if weight is None else f" It {_matters(weight)}.")
    return found


def _has_levels(column: Column) -> TypeGuard[Category | TextColumn]:
    return column.kind in ("category", "code")


def _seen(column: Category | TextColumn) -> Seen:
    """Return what training saw of a column. Older models kept only the share that levels cover."""
    return column.seen or Seen(new_share=1 - column.covered if isinstance(column, Category) else 1)


def _matters(weight: float) -> str:
    degree = "little" if weight < LITTLE else "somewhat" if weight < MUCH else "a lot"
    return f"matters {degree}: shuffling it costs the model {max(weight, 0):.3f} of proxy AUC"


def unit_changes(before: dict[str, str], now: dict[str, str]) -> dict[str, str]:
    """Describe the columns whose unit changed.

    Leaving a unit off is no change, except for %, which scales the number.
    """
    found = {}
    for name in before.keys() & now.keys():
        old, new = (SAME_CURRENCY.get(units[name], units[name]) for units in (before, now))
        if old != new and ((old and new) or "%" in (old, new)):
            found[name] = f"column {name} is in {new or 'no unit'}, and was in {old or 'no unit'}"
    return found
