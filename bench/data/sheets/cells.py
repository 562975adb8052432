"""What holds for names and cells in every kind of table."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import Any

import pandas as pd

from bench.errors import BenchError

CHUNK_CELLS = 1_000_000
NO_LEVEL = ("", "na", "n/a", "nan", "<na>", "null", "?", "#n/a")
MISSING = (
    *(*NO_LEVEL, "n.a.", "nat", "none", "missing", "unknown", ".", "-", "--", "–", "—", "\\n"),
    *("inf", "-inf", "#div/0!", "#value!", "#num!", "#ref!"),
)


def fold(name: str) -> str:
    """A name or a value, whatever its case and spacing."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def find_column(frame: pd.DataFrame, name: str) -> str | None:
    return next((column for column in frame.columns if fold(column) == fold(name)), None)


def check_names(where: object, names: Iterable[str]) -> None:
    for name, count in Counter(map(fold, names)).items():
        if count > 1:
            raise BenchError(f"{where} has {count} columns named '{name}'. Rename all but one.")


def cell_text(value: Any) -> str:
    if isinstance(value, str):
        return value.strip()
    if value is None or pd.isna(value) is True:
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    return str(value)


def as_text(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.StringDtype):
        return column.fillna("").str.strip()
    return pd.Series([cell_text(value) for value in column.tolist()], column.index, "string")


def tidy(column: pd.Series, missing: tuple[str, ...] = MISSING) -> pd.Series:
    """Folded text, with every spelling of a missing value made empty."""
    text = as_text(column).str.normalize("NFKC").str.casefold()
    text = text.str.replace(r"\s+", " ", regex=True)
    return text.mask(text.isin(missing), "")


def cell_error(column: pd.Series, position: int, problem: str) -> BenchError:
    """`attrs["where"]` names the file and what its index counts."""
    where, shown = column.attrs.get("where", "Row"), cell_text(column.iloc[position])[:60]
    return BenchError(
        f"{where} {column.index[position]}: column {column.name} holds '{shown}', {problem}"
    )
