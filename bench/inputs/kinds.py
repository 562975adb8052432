"""Deciding what each column holds, and which columns are no features."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from bench.data.sheets.cells import tidy
from bench.data.sheets.values import READERS, Kind, typed_kind

SAMPLE = 2000
# Above this share of numbers or dates, the other cells are mistakes and not categories.
MOSTLY = 0.5
NEARLY_ALL = 0.9
CODES_SHARE = 0.05
FEWEST_TO_JUDGE = 30
ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|key|nr|no)\.?$|^unnamed|^(index|row|row_?number)$)|[a-z]I[Dd]$"
)


def infer_kinds(
    frame: pd.DataFrame, told: Mapping[str, Kind] | None = None
) -> tuple[dict[str, Kind], dict[str, str]]:
    """The features' kinds, and for every other column the reason to leave it out."""
    kinds: dict[str, Kind] = {}
    left_out = {}
    for name, column in frame.items():
        kind = typed_kind(column)
        present = column.dropna() if kind else (text := tidy(column))[text != ""]
        distinct = present.nunique()
        if distinct == 0 or (distinct == 1 and len(present) == len(column)):
            left_out[str(name)] = "constant" if distinct else "empty"
            continue
        kind = kind or _kind_of_text(present, distinct)
        if told and name in told:
            kinds[str(name)] = told[str(name)]
        elif _is_identifier(str(name), present, distinct, kind):
            left_out[str(name)] = "an identifier"
        else:
            kinds[str(name)] = kind
    return kinds, left_out


def _kind_of_text(present: pd.Series, distinct: int) -> Kind:
    sample = present.iloc[:: max(1, len(present) // SAMPLE)].reset_index(drop=True)
    if sample.str.fullmatch(r"0\d+").mean() >= CODES_SHARE:  # codes, such as postal ones
        return "category"
    for kind, read in READERS.items():
        if (~np.isnan(list(read(sample).values()))).any(0).mean() > MOSTLY:
            return kind
    words = sample.str.count(" ").mean() + 1
    return "text" if words >= 6 or (words >= 2.5 and distinct > 0.2 * len(present)) else "category"


def _is_identifier(name: str, present: pd.Series, distinct: int, kind: Kind) -> bool:
    if len(present) < FEWEST_TO_JUDGE or distinct < NEARLY_ALL * len(present):
        return False
    if kind != "number":
        return kind == "category"
    numbers = pd.to_numeric(present, errors="coerce").to_numpy(float, na_value=np.nan)
    counts_rows = (np.diff(np.sort(numbers)) == 1).all()
    return bool(counts_rows or (ID_NAME.search(name) and (numbers % 1 == 0).all()))
