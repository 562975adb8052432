"""Labels that arrive long after their rows, so that the newest rows have none yet.

The sign is a share of labeled rows that falls towards zero along a date or a running number.
Positives that really became rare give the same sign, so only the user can tell the two apart.
"""

import re

import numpy as np
import pandas as pd

from bench.core.spec import Array
from bench.userdata.features.kinds import NEARLY_ALL
from bench.userdata.features.row_names import ID_NAME

BINS = 100
FLOORS = (0.01, 0.1, 0.2, 0.35, 0.5, 0.7)  # what may be left of the share at the end
NEAR_ZERO = 0.15
LOW = 0.25
EVIDENCE = 10  # the log of a likelihood ratio
SERIAL_DAYS = (36_526, 51_136)  # a spreadsheet's, from 2000 to 2040
# Years, 202401, 20240131, and seconds or milliseconds since 1970.
CALENDARS = (
    (1900, 2100), (190_001, 210_012), (19e6, 21e6), (6e8, 3e9), (6e11, 3e12), SERIAL_DAYS,
)  # fmt: skip
CLOCK_NAME = re.compile(
    r"(?i)^(year|quarter|month|week|day|time|period|step|batch|wave)$"
    r"|(^|[\W_])(number|num|seq|sequence|serial|index|timestamp)$"
)


def is_a_clock(name: str, numbers: Array) -> bool:
    """Tell whether a column of numbers seems to be a year, a coded date or a running number."""
    present = numbers[~np.isnan(numbers)]
    if not len(present) or (present % 1).any():
        return False
    return bool(
        any(low <= present.min() and present.max() <= high for low, high in CALENDARS)
        or CLOCK_NAME.search(name)
        or ID_NAME.search(name)
        or (is_sorted(present) and np.diff(present).astype(bool).mean() > 0.5)
    )


def is_sorted(numbers: Array) -> bool:
    """Tell whether whole numbers keep rising, or keep falling, from row to row."""
    steps = np.diff(numbers[~np.isnan(numbers)])
    rises = steps[steps != 0] > 0
    return bool(len(rises) >= 10 and not (steps % 1).any() and abs(rises.mean() - 0.5) > 0.45)


def rows_past_the_labels(clock: Array, labeled: Array, groups: Array) -> Array | None:
    """Mark the last rows along the clock if labels die out in them, or else return None.

    The later half of the rows is also searched alone, since a busy start can hide a fall.
    """
    present = np.sort(clock[~np.isnan(clock)])
    for start in present[:: len(present) // 2 + 1]:
        if (recent := _fall(clock, labeled, groups, clock >= start)) is not None:
            return recent
    return None


def _fall(clock: Array, labeled: Array, groups: Array, known: Array) -> Array | None:
    """Search the `known` rows for a share of labeled rows that holds and then ends near zero."""
    if not labeled[known].any():
        return None
    edges = np.quantile(clock[known], np.arange(1, BINS + 1) / BINS, method="inverted_cdf")
    place = np.searchsorted(np.unique(edges), clock[known])
    rows, labels = np.bincount(place), np.bincount(place, labeled[known])
    # A group's labels at one time are one piece of evidence.
    pieces = len(np.unique((groups[known].astype(np.int64) * BINS + place)[labeled[known]]))
    when = (rows.cumsum() - rows / 2) / rows.sum()
    start, end = (part[:, None] / 50 for part in np.triu_indices(51, 1))
    ramps = np.clip((end - when) / (end - start), 0, 1)
    curves = np.concatenate([floor + (1 - floor) * ramps for floor in FLOORS])
    # Each curve's gain in log-likelihood over a constant share of labeled rows.
    gains = np.log(curves / (curves @ rows / rows.sum())[:, None]) @ labels * pieces / labels.sum()
    curve = curves[gains.argmax()] / curves[gains.argmax(), 0]
    if gains.max() < EVIDENCE or curve[-1] > NEAR_ZERO:
        return None
    recent = np.zeros(len(clock), bool)
    recent[known] = curve[place] < LOW
    return recent


def running_numbers(ids: pd.Series) -> Array | None:
    """Return the last number in each id, such as 17 in A-0017, or None if they often recur."""
    numbers = ids.str.extract(r"(\d{1,15})\D*$")[0].astype(float)
    return numbers.to_numpy() if numbers.nunique() >= NEARLY_ALL * len(ids) else None
