"""Deciding what each column holds, and which columns are no features."""

import re
from collections import Counter
from collections.abc import Mapping

import numpy as np
import pandas as pd

from bench.core.spec import Array
from bench.readers import lists
from bench.readers.cells import LISTS, tidy
from bench.readers.spellings import DATE, TIME, parse_number, split_limit
from bench.readers.values import Kind, plain_numbers, recurring_words, typed_kind
from bench.userdata.benchmark.split_column import names_test_rows
from bench.userdata.features.row_names import ID_NAME, UNNAMED, counts_rows

IDENTIFIER = "an identifier"
COUNTER = "a row counter"
SPLIT = "it says which rows are for training or testing"
SAMPLE = 2000
# Above this share of numbers, dates or times, the other cells are mistakes and not categories.
MOSTLY = 0.5
NEARLY_ALL = 0.9
CODES_SHARE = 0.05
FEWEST_CODES = 5
MOST_UNITS = 4  # with more, as in seats from 1A to 30F, the letters are no units
FEWEST_TO_JUDGE = 30
# V45 and PC 18133 are codes, and "about 5000" is a number that needs correcting.
LETTERED_CODE = re.compile(r"(?!about|appr|around|circa|over|under)[a-z](\S*\d|.*\d{3}).*")


def infer_kinds(
    frame: pd.DataFrame, told: Mapping[str, Kind]
) -> tuple[dict[str, Kind], dict[str, str]]:
    """Return the kind of each feature, and the reason to leave out each other column."""
    kinds: dict[str, Kind] = {}
    left_out = {}
    for name, column in zip(frame.columns, (column for _, column in frame.items()), strict=True):
        if _holds_vectors(column) and name not in told:
            kinds[name] = "vector"
            continue
        kind, present = _kind_and_values(column)
        distinct = len(pd.unique(present))
        is_unique = len(present) >= FEWEST_TO_JUDGE and distinct >= NEARLY_ALL * len(present)
        if distinct == 0 or (distinct == 1 and len(present) == len(column)):
            left_out[name] = "constant" if distinct else "empty"
        elif name in told:
            kinds[name] = told[name]
        elif names_test_rows(column):
            left_out[name] = SPLIT
        elif kind == "number" and len(present) >= FEWEST_TO_JUDGE and counts_rows(column):
            left_out[name] = COUNTER
        elif name in UNNAMED or (is_unique and _is_identifier(name, present, kind)):
            left_out[name] = IDENTIFIER
        else:
            kinds[name] = "string" if is_unique and kind == "category" else kind
    return kinds, left_out


def kind_of(column: pd.Series) -> Kind:
    return _kind_and_values(column)[0]


def _holds_vectors(column: pd.Series) -> bool:
    """Tell whether cells are vectors from Parquet or JSON, without slowly making text of them."""
    cells = _sample(column.dropna().to_numpy()) if column.dtype == object else []
    return bool(cells) and isinstance(cells[0], LISTS) and lists.are_vectors(cells)


def _sample(cells: Array) -> list[str]:
    return list(cells[:: len(cells) // SAMPLE + 1])


def _kind_and_values(column: pd.Series) -> tuple[Kind, Array]:
    """Return a column's kind, and its values that are not missing (floats, if plain numbers)."""
    if kind := typed_kind(column):
        return kind, column.dropna().to_numpy()
    for numbers in plain_numbers(column).values():
        if numbers[~np.isnan(numbers)].min(initial=0) < 0 or (numbers % 1 > 0).any():
            return "number", numbers[~np.isnan(numbers)]
    places, texts = tidy(column)
    present = np.array(texts, object)[places]
    present = present[present != ""]
    if not len(present):
        return "category", present
    sample, distinct = Counter(_sample(present)), len(set(texts))
    if _share(sample, r"0\d+") >= CODES_SHARE and distinct < MOSTLY * len(present):
        return "category", present  # such as postal codes
    if _share(sample, r"\d+") == 1:
        return "number", present
    words = recurring_words(places, texts, str(column.name))
    if words and distinct - len(words) > FEWEST_TO_JUDGE:
        measured = Counter(_sample(present[~np.isin(present, words)]))
    else:
        measured = sample
    kind = _kind_of_measurement(measured, distinct) or _kind_of_text(sample, distinct, len(present))
    return kind, present


def _share(sample: Counter[str], pattern: str | re.Pattern[str]) -> float:
    matches = re.compile(pattern).fullmatch
    return sum(count for text, count in sample.items() if matches(text)) / sample.total()


def _kind_of_measurement(sample: Counter[str], distinct: int) -> Kind | None:
    if _share(sample, DATE) > MOSTLY:
        return "date"
    if _share(sample, TIME) > MOSTLY:
        return "time"
    units, strays, limits = set(), Counter[str](), 0
    for text, count in sample.items():
        limit, number = split_limit(text)
        by_point, by_comma, unit = parse_number(number)
        if np.isnan(by_point) and np.isnan(by_comma):
            strays[text] = count
        else:
            units |= {unit} - {""}
            limits += count if limit else 0
    if strays.total() >= MOSTLY * sample.total():
        return "vector" if lists.are_vectors(sample) else None
    if distinct <= FEWEST_TO_JUDGE:  # 1st, 2nd and 3rd are names, and so are <18, 18-65 and >65
        is_name = len(units) > 1 or strays.total() + limits >= CODES_SHARE * sample.total()
    else:
        is_name = (
            len(units) > MOST_UNITS
            or sum(bool(LETTERED_CODE.fullmatch(text)) for text in strays) >= FEWEST_CODES
            or (strays.total() >= CODES_SHARE * sample.total() and lists.are_tags(strays))
        )
    return None if is_name else "number"


def _kind_of_text(sample: Counter[str], distinct: int, rows: int) -> Kind:
    if distinct > FEWEST_TO_JUDGE and lists.are_tags(sample):
        return "tags"
    words = sum(count * text.count(" ") for text, count in sample.items()) / sample.total() + 1
    return "text" if words >= 6 or (words >= 2.5 and distinct > 0.2 * rows) else "category"


def _is_identifier(name: str, present: Array, kind: Kind) -> bool:
    """Tell whether a column whose values hardly recur is an identifier."""
    if kind == "category":
        shape, *others = {re.sub(r"\d+", "#", str(cell)) for cell in _sample(present)}
        # A-17 and 555-0117 are serial numbers, while the numbers of Fe2O3 say what it is.
        return bool(ID_NAME.search(name) or not (others or re.search(r"#[a-z]+#", shape)))
    if kind != "number":
        return False
    numbers = np.asarray(pd.to_numeric(present, errors="coerce"), float)
    has_no_gaps = (np.diff(np.sort(numbers)) == 1).all()
    return bool(has_no_gaps or (ID_NAME.search(name) and (numbers % 1 == 0).all()))
