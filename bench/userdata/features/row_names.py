"""Columns that pandas, R and GIS tools add to name or to number the rows."""

import re

import numpy as np
import pandas as pd

from bench.core.spec import Array
from bench.readers.cells import ROW_NAMES, as_text

UNNAMED = (ROW_NAMES, "Unnamed: 0", "...1")  # as we, pandas and readr name such a column
ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|key|nr|no)\.?$|^unnamed|^(index|row|row_?number)$)|[a-z]I[Dd]$"
    r"|(?i:^(f|o|object)id_?$)"
)
MANY_NAMES = 30
LONGEST_CYCLE = 60  # hours, weeks and a patient's visits also rise by one and restart
STEADY = 0.9  # of a counter's steps, as some rows may have been deleted


def row_names(frame: pd.DataFrame) -> str | None:
    """Return the unnamed column, if its cells name the rows and do not just count them."""
    for name in (name for name in UNNAMED if name in frame.columns):
        column = frame[name]
        if as_text(column).nunique() > min(MANY_NAMES, len(frame) / 2) and not counts_rows(column):
            return name
    return None


def counts_rows(column: pd.Series) -> bool:
    """Tell whether a column rises by one from row to row. It may restart at 0 or 1."""
    if not (np.diff(_numbers(column.iloc[:LONGEST_CYCLE])) == 1).any():  # spares reading it all
        return False
    numbers, name = _numbers(column), str(column.name)
    steps = np.diff(numbers)
    restarts = (steps <= 0) & np.isin(numbers[1:], (0, 1))
    if (numbers % 1).any() or ((steps <= 0) & ~restarts).any():
        return False
    longest = np.diff([0, *np.flatnonzero(restarts) + 1, len(numbers)]).max()
    is_cycle = restarts.any() and longest <= LONGEST_CYCLE
    is_named_so = name in UNNAMED or ID_NAME.search(name)
    return bool((steps[~restarts] == 1).mean() >= STEADY and (is_named_so or not is_cycle))


def _numbers(column: pd.Series) -> Array:
    return pd.to_numeric(as_text(column), errors="coerce").to_numpy(float, na_value=np.nan)
