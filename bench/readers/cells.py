"""Helpers and limits for the names and cells of every kind of table."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd

from bench.core.errors import BenchError
from bench.core.spec import Array

CHUNK_CELLS = 1_000_000
MAX_ROWS = 2_000_000
MAX_COLUMNS = 5_000
MAX_VALUES = 200_000_000
MAX_BYTES = 2 * 2**30
FEW_ROWS = 5  # a word or a category in fewer rows teaches nothing, and may name a person
LISTS = (list, tuple, np.ndarray)
ROW_NAMES = "row_name"  # the name that a first column gets if it has none
SAMPLE_INSTEAD = "Fit on a random sample of the rows, then score them all with the model."
NO_LEVEL = ("", "na", "n/a", "nan", "<na>", "null", "?", "#n/a")
_GAPS = r"n.a. nat none missing unknown . - -- – — \n inf -inf #div/0! #value! #num! #ref!"
MISSING = frozenset([*NO_LEVEL, *_GAPS.split()])


def fold(name: str) -> str:
    """Normalise a name or a value, so that case and spacing make no difference."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def in_name_order(names: Iterable[str]) -> list[str]:
    """Sort columns' names, so that the order in which a file has them changes no result."""
    return sorted(names, key=lambda name: (fold(name), name))


def find_columns(frame: pd.DataFrame, names: Iterable[str]) -> list[str | None]:
    """Find each name's column, by an exact match or else ignoring case and spacing, or None."""
    by_fold, exact = defaultdict(list), dict.fromkeys(frame.columns.tolist())
    for column in exact:
        by_fold[fold(column)].append(column)
    found = [[name] if name in exact else by_fold[fold(name)] for name in names]
    if alike := next((columns for columns in found if len(columns) > 1), None):
        raise BenchError(
            f"The columns {' and '.join(alike)} differ only in case. Name one exactly."
        )
    return [columns[0] if columns else None for columns in found]


def check_names(where: object, names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise BenchError(f"{where} has {count} columns named '{name}'. Rename all but one.")


def check_size(where: object, rows: int, columns: int, unit: str = "columns") -> None:
    if columns > MAX_COLUMNS:
        raise BenchError(f"{where} has {columns:,} {unit}, and the limit is {MAX_COLUMNS:,}.")
    if rows > MAX_ROWS or rows * columns > MAX_VALUES:
        raise BenchError(
            f"{where} has at least {rows:,} rows of {columns:,} {unit}. The limits are "
            f"{MAX_ROWS:,} rows and {MAX_VALUES:,} values. {SAMPLE_INSTEAD}"
        )


def cell_text(value: Any) -> str:
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, LISTS):
        return f"[{', '.join(map(cell_text, value))}]"
    if value is None or pd.isna(value) is True:
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    return str(value)


def as_text(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.StringDtype):
        return column.fillna("").str.strip()
    return pd.Series([cell_text(value) for value in column.tolist()], column.index, "string")


def tidy(column: pd.Series, missing: Collection[str] = MISSING) -> tuple[Array, list[str]]:
    """Return each cell's index into a list of folded texts, and that list, with "" for missing."""
    cells = column if isinstance(column.dtype, pd.StringDtype) else as_text(column)
    places, distinct = cells.array.factorize(use_na_sentinel=False)
    texts = (fold(text) if isinstance(text, str) else "" for text in distinct.tolist())
    return places, ["" if text in missing else text for text in texts]


def cell_error(column: pd.Series, position: int, problem: str) -> BenchError:
    """Return an error that quotes a cell and says where it is.

    The column's `attrs["where"]` names the file, and whether its index counts lines or rows.
    """
    where, shown = column.attrs.get("where", "Row"), cell_text(column.iloc[position])[:60]
    return BenchError(
        f"{where} {column.index[position]}: column {column.name} holds '{shown}', {problem}"
    )
