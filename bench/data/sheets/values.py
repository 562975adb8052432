"""Turning cells into values. A reading that the file leaves open is refused, never guessed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from bench.data.sheets.cells import NO_LEVEL, cell_error, tidy
from bench.data.sheets.spellings import Readings, date_readings, days_since_1970, number_readings
from bench.errors import BenchError
from bench.spec import Array

Kind = Literal["number", "date", "category", "text"]
READERS: dict[Kind, Callable[[pd.Series], Readings]] = {
    "number": number_readings,
    "date": date_readings,
}
QUESTIONS = {
    "number": "whose mark may be a decimal or a thousands one. Give --decimal . or --decimal ,",
    "date": "which may have the day or the month first. Give --dates dmy or mdy, or use ISO.",
}
TRUTH = {"yes": "1", "true": "1", "no": "0", "false": "0"}
PLAIN = r"(?:-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)?"
MAYBE_THOUSANDS = r"[^.]*(?:\.\d{3})?"


class Habits(BaseModel):
    """How a file wrote its numbers and dates, for reading a later one that is too short to tell."""

    delimiter: str | None = None
    conventions: list[str] = []


@dataclass
class ValueReader:
    """Reads the chunks of one file, and remembers the conventions that they have shown."""

    decimal: str | None = None
    dates: str | None = None
    remedy: str = "Correct it or leave it empty."
    earlier: Habits = field(default_factory=Habits)
    _shown: set[str] = field(default_factory=set)
    _delimiter: str | None = None

    @property
    def habits(self) -> Habits:
        given = filter(None, [self.decimal, self.dates])
        return Habits(delimiter=self._delimiter, conventions=sorted({*self._shown, *given}))

    def read(self, frame: pd.DataFrame, kinds: Mapping[str, Kind]) -> pd.DataFrame:
        """Numbers and dates become floats, with NaN where missing; the rest is tidy text."""
        self._delimiter = frame.attrs.get("delimiter")
        possible = {
            name: self._possible(frame[name], kind)
            for name, kind in kinds.items()
            if kind in READERS
        }
        self._shown |= {key for ways in possible.values() if len(ways) == 1 for key in ways}
        values = {
            name: self._settle(frame[name], kind, possible[name])
            if kind in READERS
            else (levels if kind == "category" else tidy)(frame[name]).array
            for name, kind in kinds.items()
        }
        return pd.DataFrame(values, frame.index)

    def _possible(self, column: pd.Series, kind: Kind) -> Readings:
        if typed_kind(column) == kind == "date":
            return {"typed": days_since_1970(column)}
        if kind == "number" and (plain := _plain_numbers(column)):
            return {way: np.where(np.isfinite(v), v, np.nan) for way, v in plain.items()}
        codes, distinct = pd.factorize(tidy(column))
        present = np.asarray(distinct != "", bool)[codes]
        readings = {way: v[codes] for way, v in READERS[kind](pd.Series(distinct)).items()}
        if kind == "number" and column.dtype == object:  # a workbook's numbers among its text
            typed = np.array([v if isinstance(v, float) else np.nan for v in column])
            readings = {way: np.where(np.isfinite(typed), typed, v) for way, v in readings.items()}
        failures = {way: np.isnan(values) & present for way, values in readings.items()}
        fewest = min(failures.values(), key=np.count_nonzero)
        if fewest.any():
            problem = f"which is not a {kind} like the others. {self.remedy}"
            raise cell_error(column, int(fewest.argmax()), problem)
        return {way: values for way, values in readings.items() if not failures[way].any()}

    def _settle(self, column: pd.Series, kind: Kind, ways: Readings) -> Array:
        first, *others = ways.values()
        if not others or np.array_equal(first, others[0], equal_nan=True):
            return first
        if given := self.decimal if kind == "number" else self.dates:
            return ways[given]
        alike = self.earlier.delimiter == self._delimiter
        before = set(self.earlier.conventions if alike else ())
        if len(shown := self._shown & ways.keys() or before & ways.keys()) == 1:
            return ways[shown.pop()]
        # 1.234 is a fraction, except in the files of those who write decimal commas.
        plain = kind == "number" and self._delimiter != ";"
        if plain and not tidy(column).str.contains(",").any():
            return ways["."]
        differs = (first != others[0]) & ~np.isnan(first)
        raise cell_error(column, int(differs.argmax()), QUESTIONS[kind])


def levels(column: pd.Series) -> pd.Series:
    """So that 1, 1.0, true and yes are one level. "None" and "-" are levels of their own."""
    text = tidy(column, missing=NO_LEVEL).str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True)
    return text.replace(TRUTH)


def _plain_numbers(column: pd.Series) -> Readings:
    """The quick way, for typed cells and for text with nothing but digits and decimal points."""
    if pd.api.types.is_timedelta64_dtype(column):
        column = column.dt.total_seconds()
    if typed_kind(column) == "number":
        return {"typed": column.to_numpy(float, na_value=np.nan)}
    if not (isinstance(column.dtype, pd.StringDtype) and column.str.fullmatch(PLAIN).all()):
        return {}
    whole = not column.str.contains(".", regex=False).any()
    if not whole and column.str.fullmatch(MAYBE_THOUSANDS).all():
        return {}
    return {"typed" if whole else ".": column.replace("", None).astype("float64").to_numpy()}


def typed_kind(column: pd.Series) -> Kind | None:
    if column.dtype == object and not all(map(pd.api.types.is_scalar, column.iloc[:100])):
        raise BenchError(f"Column {column.name} holds lists or records. Give each value a column.")
    if pd.api.types.is_timedelta64_dtype(column):
        return "number"
    if pd.api.types.is_bool_dtype(column) or isinstance(column.dtype, pd.CategoricalDtype):
        return "category"
    if pd.api.types.is_datetime64_any_dtype(column):
        return "date"
    return "number" if pd.api.types.is_any_real_numeric_dtype(column) else None
