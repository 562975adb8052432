"""Turning cells into values. A reading that the file leaves open is refused, never guessed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from bench.data.formats.raw import Array
from bench.data.sheets.cells import cell_error, tidy
from bench.data.sheets.spellings import Readings, date_readings, days_since_1970, number_readings

Kind = Literal["number", "date", "category", "text"]
READERS: dict[Kind, Callable[[pd.Series], Readings]] = {
    "number": number_readings,
    "date": date_readings,
}
QUESTIONS = {
    "number": "whose mark may be a decimal or a thousands one. Give --decimal . or --decimal ,",
    "date": "which may have the day or the month first. Give --dates dmy or --dates mdy.",
}
TRUTH = {"yes": "true", "no": "false"}


@dataclass
class ValueReader:
    """Reads the chunks of one file, and remembers the conventions that they have shown."""

    decimal: str | None = None
    dates: str | None = None
    remedy: str = "Correct it or leave it empty."
    _shown: set[str] = field(default_factory=set)

    def read(self, frame: pd.DataFrame, kinds: Mapping[str, Kind]) -> pd.DataFrame:
        """Numbers and dates become floats, with NaN where missing; the rest is tidy text."""
        possible = {
            name: self._possible(frame[name], kind)
            for name, kind in kinds.items()
            if kind in READERS
        }
        self._shown |= {key for ways in possible.values() if len(ways) == 1 for key in ways}
        values = {
            name: self._settle(frame[name], kind, possible[name])
            if kind in READERS
            else tidy(frame[name]).replace(TRUTH).array
            for name, kind in kinds.items()
        }
        return pd.DataFrame(values, frame.index)

    def _possible(self, column: pd.Series, kind: Kind) -> Readings:
        if typed_kind(column) == kind == "date":
            return {"typed": days_since_1970(column)}
        if typed_kind(column) == kind:
            values = column.to_numpy(float, na_value=np.nan)
            return {"typed": np.where(np.isfinite(values), values, np.nan)}
        codes, distinct = pd.factorize(tidy(column))
        present = np.asarray(distinct != "", bool)[codes]
        readings = {way: v[codes] for way, v in READERS[kind](pd.Series(distinct)).items()}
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
        if len(shown := self._shown & ways.keys()) == 1:
            return ways[shown.pop()]
        # 1.234 is a fraction, except in the files of those who write decimal commas.
        plain = kind == "number" and column.attrs.get("delimiter") != ";"
        if plain and not tidy(column).str.contains(",").any():
            return ways["."]
        differs = (first != others[0]) & ~np.isnan(first)
        raise cell_error(column, int(differs.argmax()), QUESTIONS[kind])


def typed_kind(column: pd.Series) -> Kind | None:
    if pd.api.types.is_bool_dtype(column) or isinstance(column.dtype, pd.CategoricalDtype):
        return "category"
    if pd.api.types.is_datetime64_any_dtype(column):
        return "date"
    return "number" if pd.api.types.is_any_real_numeric_dtype(column) else None
