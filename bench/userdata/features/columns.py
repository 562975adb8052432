"""Turning a table's values into a matrix. What is learnt is plain data, saved as JSON."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from bench.core.spec import Array
from bench.readers.cells import FEW_ROWS, in_name_order
from bench.readers.values import Dialect, Kind, Values, marks_of
from bench.userdata.features.inputs import Inputs
from bench.userdata.features.strings import Category, TextColumn

CYCLES = {"number": [], "time": [1.0], "date": [365.2425, 7.0]}  # in days


class Scaled(BaseModel):
    """A number, a date or a time. asinh is linear near the median and tames long tails."""

    kind: Literal["number", "date", "time"]
    name: str
    centre: float
    spread: float
    marks_missing: bool
    cycles: list[float] = []
    extent: tuple[float, float] | None = None
    no_data: list[float] = []  # such as -9999
    flags: list[str] = []  # for the limit signs and the words that some cells have

    @classmethod
    def fit(
        cls, name: str, kind: Literal["number", "date", "time"], values: pd.DataFrame
    ) -> "Scaled":
        column, marks = values[name].to_numpy(), values.get(marks_of(name), pd.Series())
        no_data = _no_data_codes(column) if kind == "number" else []
        missing = np.isnan(column) | np.isin(column, no_data)
        present = np.zeros(1) if missing.all() else column[~missing]
        least, low, centre, high, most = np.quantile(present, [0, 0.25, 0.5, 0.75, 1])
        has_times = kind == "date" and (present % 1).any()
        return cls(
            kind=kind,
            name=name,
            centre=centre,
            spread=high - low or np.abs(present - centre).mean() or 1,
            marks_missing=bool(missing.any()),
            cycles=CYCLES[kind] + CYCLES["time"] if has_times else CYCLES[kind],
            extent=(least, most),
            no_data=no_data,
            flags=sorted(set(marks.dropna()) - {""}),
        )

    @property
    def width(self) -> int:
        return 1 + self.marks_missing + 2 * len(self.cycles) + len(self.flags)

    def without_codes(self, column: Array) -> Array:
        return np.where(np.isin(column, self.no_data), np.nan, column) if self.no_data else column

    def transform(self, values: Values, cache: bool) -> Array:
        column = self.without_codes(np.asarray(values[self.name]))
        parts = [np.arcsinh((column - self.centre) / self.spread)]
        if self.marks_missing:
            parts.append(np.isnan(column))
        for days in self.cycles:
            parts += [wave(math.tau * (column % days) / days) for wave in (np.sin, np.cos)]
        for flag in self.flags:
            marks = values.get(marks_of(self.name), np.full(len(column), ""))
            parts.append(np.asarray(marks == flag, bool))
        matrix = np.column_stack(parts)
        return np.where(np.isnan(matrix), 0, matrix)


def _no_data_codes(column: Array) -> list[float]:
    """Find codes for no data, such as -9999: nines that recur far beyond every other value."""
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    ends = [
        place
        for place in {0, len(values) - 1}
        if len(values) > 2
        and counts[place] > 2
        and re.fullmatch(r"-?9{2,}\.[09]+", str(values[place]))
    ]
    rest = np.delete(values, ends)
    return sorted(v for v in values[ends].tolist() if np.abs(v - rest).min() > 3 * np.ptp(rest))


class Vector(BaseModel):
    """A list of numbers in each cell, such as an embedding. A missing number is the mean."""

    kind: Literal["vector"] = "vector"
    name: str
    centre: list[float]
    spread: list[float]

    @classmethod
    def fit(cls, name: str, column: Array, length: int) -> "Vector":
        numbers = np.ma.masked_invalid(_as_matrix(column, length))
        centre, spread = numbers.mean(0, float).filled(0), numbers.std(0, float).filled(0)
        return cls(name=name, centre=centre.tolist(), spread=np.where(spread, spread, 1).tolist())

    @property
    def width(self) -> int:
        return len(self.centre)

    def transform(self, values: Values, cache: bool) -> Array:
        numbers = _as_matrix(np.asarray(values[self.name]), self.width)
        return np.asarray(np.nan_to_num(np.arcsinh((numbers - self.centre) / self.spread)))


def _as_matrix(column: Array, length: int) -> Array:
    missing = np.full(length, np.nan, np.float32).tobytes()
    content = b"".join(cell or missing for cell in column)
    return np.frombuffer(content, np.float32).reshape(-1, length)


Column = Scaled | Vector | Category | TextColumn


class TableFeatures(BaseModel):
    input: Literal["table"] = "table"
    columns: list[Column]
    dialect: Dialect = Dialect()

    @classmethod
    def fit(
        cls,
        values: pd.DataFrame,
        kinds: Mapping[str, Kind],
        encoder: str | None,
        dialect: Dialect,
        is_stored: bool = False,
    ) -> "TableFeatures":
        """Learn each column's features. With `is_stored`, leave out rare words and categories."""
        fewest_rows = FEW_ROWS if is_stored else 1

        def one(name: str, kind: Kind) -> Column:
            match kind:
                case "number" | "date" | "time":
                    return Scaled.fit(name, kind, values)
                case "vector":
                    return Vector.fit(name, values[name].to_numpy(), dialect.lengths[name])
                case "category":
                    return Category.fit(name, values[name].to_numpy(), fewest_rows)
            return TextColumn.fit(name, kind, values[name].to_numpy(), encoder, fewest_rows)

        columns = [one(name, kinds[name]) for name in in_name_order(kinds)]
        return cls(columns=columns, dialect=dialect)

    @property
    def kinds(self) -> dict[str, Kind]:
        return {column.name: column.kind for column in self.columns}

    @property
    def width(self) -> int:
        return sum(column.width for column in self.columns)

    @property
    def places(self) -> dict[str, slice]:
        ends = np.cumsum([column.width for column in self.columns]).tolist()
        return {
            c.name: slice(end - c.width, end) for c, end in zip(self.columns, ends, strict=True)
        }

    def positions(self, names: Iterable[str]) -> list[int]:
        places = self.places
        return [at for name in names for at in range(places[name].start, places[name].stop)]

    def transform(self, values: Values, cache: bool = False) -> Array:
        rows = values if isinstance(values, pd.DataFrame) else next(iter(values.values()))
        matrix = np.empty((len(rows), self.width), np.float32)
        for column, place in zip(self.columns, self.places.values(), strict=True):
            matrix[:, place] = column.transform(values, cache)
        return matrix

    @property
    def texts(self) -> list[TextColumn]:
        """Return the columns that have sparse features, in the order of their terms in `sparse`."""
        return [column for column in self.columns if isinstance(column, TextColumn) and column.idf]

    def sparse(self, values: Values) -> Any:
        from scipy.sparse import csr_array, hstack

        parts = [text.tf_idf(np.asarray(values[text.name])) for text in self.texts]
        return csr_array(hstack(parts)) if parts else None

    def inputs(self, values: Values, cells: pd.DataFrame) -> Inputs:
        return Inputs(self.transform(values), self.sparse(values), cells)
