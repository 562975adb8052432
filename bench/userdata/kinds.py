"""Deciding what each column holds, and which columns are no features."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from bench.core.spec import Array
from bench.userdata.readers.cells import tidy
from bench.userdata.readers.spellings import DATE, TIME, parse_number
from bench.userdata.readers.values import Kind, plain_numbers, typed_kind

IDENTIFIER = "an identifier"
SAMPLE = 200
# Above this share of numbers, dates or times, the other cells are mistakes and not categories.
MOSTLY = 0.5
NEARLY_ALL = 0.9
CODES_SHARE = 0.05
FEWEST_TO_JUDGE = 30
ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|key|nr|no)\.?$|^unnamed|^(index|row|row_?number)$)|[a-z]I[Dd]$"
)


def infer_kinds(
    frame: pd.DataFrame, told: Mapping[str, Kind]
) -> tuple[dict[str, Kind], dict[str, str]]:
    """The features' kinds, and for every other column the reason to leave it out."""
    kinds: dict[str, Kind] = {}
    left_out = {}
    for name, column in zip(frame.columns, (column for _, column in frame.items()), strict=True):
        kind, present = _kind_and_values(column)
        distinct = len(pd.unique(present))
        if distinct == 0 or (distinct == 1 and len(present) == len(column)):
            left_out[name] = "constant" if distinct else "empty"
        elif name not in told and _is_identifier(name, present, distinct, kind):
            left_out[name] = IDENTIFIER
        else:
            kinds[name] = told.get(name, kind)
    return kinds, left_out


def _kind_and_values(column: pd.Series) -> tuple[Kind, Array]:
    """The values that are not missing, as floats where they are plain numbers."""
    if kind := typed_kind(column):
        return kind, column.dropna().to_numpy()
    for numbers in plain_numbers(column).values():
        if numbers[~np.isnan(numbers)].min(initial=0) < 0 or (numbers % 1 > 0).any():
            return "number", numbers[~np.isnan(numbers)]
    places, texts = tidy(column)
    present = np.array(texts, object)[places]
    present = present[present != ""]
    sample = present[:: max(1, len(present) // SAMPLE)].tolist() or [""]
    return _kind_of_text(sample, len(set(texts)), len(present)), present


def _kind_of_text(sample: list[str], distinct: int, rows: int) -> Kind:
    def share(pattern: str | re.Pattern[str]) -> float:
        return sum(bool(re.fullmatch(pattern, text)) for text in sample) / len(sample)

    if share(r"0\d+") >= CODES_SHARE and distinct < MOSTLY * rows:  # such as postal ones
        return "category"
    if share(DATE) > MOSTLY or share(TIME) > MOSTLY:
        return "date" if share(DATE) > MOSTLY else "time"
    units = [unit for *values, unit in map(parse_number, sample) if not np.isnan(values).all()]
    # 1st, 2nd and 3rd, or 3a and 3b, are names.
    if len(units) > MOSTLY * len(sample) and (
        len({*units} - {""}) < 2 or distinct > FEWEST_TO_JUDGE
    ):
        return "number"
    words = sum(text.count(" ") for text in sample) / len(sample) + 1
    return "text" if words >= 6 or (words >= 2.5 and distinct > 0.2 * rows) else "category"


def _is_identifier(name: str, present: Array, distinct: int, kind: Kind) -> bool:
    if len(present) < FEWEST_TO_JUDGE or distinct < NEARLY_ALL * len(present):
        return False
    if kind != "number":
        return kind == "category"
    numbers = np.asarray(pd.to_numeric(present, errors="coerce"), float)
    counts_rows = (np.diff(np.sort(numbers)) == 1).all()
    return bool(counts_rows or (ID_NAME.search(name) and (numbers % 1 == 0).all()))
