"""Rows that depend on each other or on time, found in one way for fitting and for benchmarks."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from bench.core.errors import option
from bench.core.questions import Question, ask
from bench.core.spec import Array, stream
from bench.datasets.groups import row_groups
from bench.userdata.checks.late_labels import (
    is_a_clock,
    is_sorted,
    rows_past_the_labels,
    running_numbers,
)
from bench.userdata.checks.leaks import ignore_or_trust
from bench.userdata.checks.near_copies import near_copy_groups
from bench.userdata.checks.recurring_codes import SHARED, is_a_scale, shared_label_key
from bench.userdata.features.preprocess import PreparedTable
from bench.userdata.features.row_names import ID_NAME

# With true labels, an id-like column that only loosely shares a label already leaks into the test.
SHARED_BY_AN_ID = 0.3
FEWEST_GROUPS = 5  # of each label
FOLLOWS_A_CLOCK = 0.8  # the share of its variance that another column explains
SAMPLE_ROWS = 5000


def with_dependence(table: PreparedTable, labeled: Array, are_true: bool = False) -> PreparedTable:
    """Add keys that group related rows, and drop the columns that only say who.

    As the last check, it stops with the table's questions and its own, if there are any.
    `are_true` says that no positive lacks a label.
    """
    table = _with_codes(table, labeled, are_true)
    keys, remarks = near_copy_keys(table.x, labeled, row_groups(table.x, *table.keys))
    table = replace(table, keys=table.keys + keys, remarks=table.remarks + remarks)
    ask([*table.questions, *(() if are_true else _about_late_labels(table, labeled))])
    return table


def near_copy_keys(x: Array, labeled: Array, groups: Array) -> tuple[list[Array], list[str]]:
    """Return a grouping key and a remark if rows come in sets of near-copies, or empty lists."""
    if (subjects := near_copy_groups(x, labeled, groups)) is None:
        return [], []
    return [subjects.astype(str)], [
        f"The rows come in {subjects.max() + 1:,} sets of near-copies, which stay together. If "
        f"a column names the subject, give it as {option('group')}."
    ]


def _with_codes(table: PreparedTable, labeled: Array, are_true: bool) -> PreparedTable:
    known, keys, remarks, codes = row_groups(table.x, *table.keys), list(table.keys), [], []
    # A column that is named like an id is the likeliest subject, so it goes first.
    for name, kind in sorted(table.doubted.items(), key=lambda item: not ID_NAME.search(item[0])):
        column, is_id = table.values[name].to_numpy(), bool(ID_NAME.search(name))
        column = np.floor(column) if kind == "date" else column
        least = SHARED_BY_AN_ID if are_true and is_id else SHARED
        if (numbers := shared_label_key(column, labeled, known, least)) is None:
            continue
        is_ordered = column.dtype != object and not is_id
        if is_ordered and is_a_scale(column, labeled):
            continue
        key = np.where(numbers < 0, "", numbers.astype(str))
        groups = row_groups(np.arange(len(key)), *keys, key)
        if min(len(np.unique(groups[side])) for side in (labeled, ~labeled)) < FEWEST_GROUPS:
            continue
        keys.append(key)
        remark = f"Rows with the same {name} share a label, so they stay together"
        # A customer's income recurs just as their number does, but it is a useful feature.
        first = np.unique(numbers, return_index=True)[1]
        if is_ordered and ((column % 1 > 0).any() or _tells(table, name, labeled, first)):
            remarks.append(f"{remark}.")
        else:
            codes.append(name)
            remarks.append(
                f"{remark}, and the column is not a feature. To use it as one, give "
                f"{option('trust', name)}."
            )
    return replace(table.without(codes), keys=keys, remarks=table.remarks + remarks)


def _tells(table: PreparedTable, name: str, labeled: Array, rows: Array) -> bool:
    """Tell whether a number's size or a date's season predicts the label in independent `rows`."""
    from scipy.stats import chi2  # slow to import

    x = table.x[rows, table.features.places[name]]
    rank = pd.Series(x[:, 0]).rank(pct=True).to_numpy()
    x = np.column_stack([x, rank, rank**2])
    return bool(chi2.sf(len(rows) * _explained(labeled[rows], x), x.shape[1]) < 0.01)


def _about_late_labels(table: PreparedTable, labeled: Array) -> Iterator[Question]:
    """Yield a question for each clock along which labels die out, if some features follow it."""
    groups, unasked = row_groups(table.x, *table.keys), list(table.doubted)
    for name, clock, is_order in _clocks(table):
        if (recent := rows_past_the_labels(clock, labeled, groups)) is None:
            continue
        if is_order and recent.mean() > 0.5:  # the file is sorted by class
            continue
        if timed := [n for n in unasked if n == name or _follows(table, n, clock)]:
            unasked = [n for n in unasked if n not in timed]
            yield ignore_or_trust(
                f"Labels die out along {name}: {labeled[recent].mean():.1%} of the last "
                f"{recent.sum():,} rows are labeled, and {labeled[~recent].mean():.1%} before.",
                "those rows have not got their labels yet, as with fraud or churn",
                "positives really became rare, as with a season",
                timed,
            )


def _clocks(table: PreparedTable) -> Iterator[tuple[str, Array, bool]]:
    """Yield what may say when a row was made, and whether that may be just the file's order."""
    for wanted in ("date", "number", "string"):
        for name in (name for name, kind in table.doubted.items() if kind == wanted):
            column = table.values[name].to_numpy()
            if wanted == "string":
                # A number given out after sorting by label may run either way.
                if (numbers := running_numbers(table.values[name])) is not None:
                    yield from ((name, numbers, False), (name, -numbers, False))
            elif wanted == "date" or is_a_clock(name, column):
                yield name, column, False
            elif is_sorted(column):
                yield name, column, True
    for name, ids in table.identifiers.items():
        if (numbers := running_numbers(ids)) is not None:
            yield name, numbers, True


def _follows(table: PreparedTable, name: str, clock: Array) -> bool:
    """Tell whether a column follows the clock, as a shipping day follows an order's date."""
    rows = stream(0, "clock").permutation(np.flatnonzero(~np.isnan(clock)))[:SAMPLE_ROWS]
    x, rank = table.x[rows, table.features.places[name]], pd.Series(clock[rows]).rank().to_numpy()
    return 2 * x.shape[1] < len(rows) and _explained(rank, x) > FOLLOWS_A_CLOCK


def _explained(target: Array, x: Array) -> float:
    """Return the R² of a linear regression of `target` on `x`."""
    target, x = target - target.mean(), x - x.mean(0, dtype=float)
    return float(np.square(x @ np.linalg.lstsq(x, target)[0]).sum() / (target @ target or 1))
