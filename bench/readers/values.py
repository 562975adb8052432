"""Turning cells into values. A reading that the file leaves open is refused, never guessed."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow
from pyarrow import compute
from pydantic import BaseModel

from bench.core.errors import BenchError, option
from bench.core.reading_options import Parsing
from bench.core.spec import Array
from bench.readers import lists, spellings
from bench.readers.cells import FEW_ROWS, NO_LEVEL, cell_error, fold, tidy
from bench.readers.header import SUMMARY_ROW
from bench.readers.spellings import CURRENCIES, Parses, parse_dates, parse_times

Kind = Literal["number", "date", "time", "vector", "category", "text", "tags", "code", "string"]
Values = pd.DataFrame | Mapping[str, Array]  # arrays are far quicker for a few rows
MEASURED = ("number", "date", "time")
MOST_WORDS = 5  # among the numbers of a column
TRUTH = {"yes": "1", "true": "1", "no": "0", "false": "0"}


class Dialect(BaseModel):
    """How a file wrote its numbers and dates, for reading a later one that is too short to tell."""

    delimiter: str | None = None
    conventions: list[str] = []
    units: dict[str, str] = {}  # by column of numbers; empty where it has none
    words: dict[str, list[str]] = {}  # by column: words in place of a value, such as "pending"
    first_years: dict[str, int] = {}  # by column: where the century of two-digit years starts
    lengths: dict[str, int] = {}  # of vectors
    unnamed: list[str] = []  # if it had no header: the numbers of its columns, except the label's

    @classmethod
    def of(cls, frame: pd.DataFrame, kinds: Mapping[str, Kind]) -> "Dialect":
        """Learn what only a whole column shows, so that every file of it is read the same way."""
        dialect = cls()
        for name, kind in kinds.items():
            column = frame[name]
            if kind == "vector":
                dialect.lengths[name] = lists.usual_length(column)
            elif (kind, typed_kind(column)) == ("date", "date"):
                years = list(map(str, column.dt.year.unique()))
                dialect.first_years[name] = spellings.first_year_for(years)
            elif kind in MEASURED and not plain_numbers(column):
                places, texts = tidy(column)
                if words := recurring_words(places, texts, name):
                    dialect.words[name] = words
                if kind == "date":
                    dialect.first_years[name] = spellings.first_year_for(texts)
        return dialect


def marks_of(name: str) -> str:
    """Name the extra column that holds the limit sign or word of each cell in column `name`."""
    return f"{name}\0marks"


def recurring_words(places: Array, texts: list[str], name: str) -> list[str]:
    """Return the words that recur among a column's measurements, such as "ND".

    A rare word or the title of a subtotal's row is a mistake, and is not returned.
    """
    counts = pd.Series(np.bincount(places), texts).groupby(level=0).sum()
    words = [
        text
        for text in map(str, counts.index[counts >= FEW_ROWS])
        if re.fullmatch(r"\D+", text) and text != fold(name) and not SUMMARY_ROW.fullmatch(text)
    ]
    return words if len(words) <= MOST_WORDS else []


@dataclass
class ValueReader:
    """A reader of one file's chunks, which remembers the conventions that they have shown."""

    parsing: Parsing = field(default_factory=Parsing)
    remedy: str = "Correct it or leave it empty."
    earlier: Dialect = field(default_factory=Dialect)
    units: dict[str, str] = field(default_factory=dict)
    without_options: str = ""  # the advice for an ambiguous cell, where no option can settle it
    _shown: set[str] = field(default_factory=set)
    _delimiter: str | None = None
    _marks: dict[str, Array] = field(default_factory=dict)

    @property
    def dialect(self) -> Dialect:
        shown = {*self._shown, *filter(None, [self.parsing.decimal, self.parsing.dates])}
        found = {"delimiter": self._delimiter, "conventions": sorted(shown), "units": self.units}
        return self.earlier.model_copy(update=found)

    def read(self, frame: pd.DataFrame, kinds: Mapping[str, Kind]) -> pd.DataFrame:
        return pd.DataFrame(self.arrays(frame, kinds), frame.index)

    def arrays(self, frame: pd.DataFrame, kinds: Mapping[str, Kind]) -> dict[str, Array]:
        """Read numbers, dates and times as floats, with NaN where missing, and tidy the rest."""
        self._delimiter, self._marks = frame.attrs.get("delimiter"), {}
        possible = {name: self._possible(frame[name], kind) for name, kind in kinds.items()}
        self._shown |= {key for ways in possible.values() if len(ways) == 1 for key in ways}
        values = {name: self._settle(frame, name, ways) for name, ways in possible.items()}
        return values | self._marks

    def _possible(self, column: pd.Series, kind: Kind) -> Parses:
        name = str(column.name)
        if kind == "vector":
            return {"typed": lists.read_vectors(column, self.earlier.lengths[name])}
        if kind == "date" and typed_kind(column) == "date":
            return {"typed": spellings.days_since_1970(column)}
        if kind == "number" and (plain := plain_numbers(column)):
            self.units.setdefault(name, "")
            return {way: np.where(np.isfinite(v), v, np.nan) for way, v in plain.items()}
        if kind in ("category", "code"):
            places, texts = tidy(column, {*NO_LEVEL} - {"na"})  # "None" and "-" are levels too
            return {"typed": np.array(list(map(_level, texts)), object)[places]}
        places, texts = tidy(column)
        if kind not in MEASURED:
            return {"typed": np.array(texts, object)[places]}
        words = self.earlier.words.get(name, ())
        split = [(text, "") if text in words else spellings.split_limit(text) for text in texts]
        marks, texts = [mark for mark, _ in split], [text for _, text in split]
        if any(marks):
            self._marks[marks_of(name)] = np.array(marks, object)[places]
        if kind == "number":
            parses = self._numbers(column, places, texts)
        else:
            first_year = self.earlier.first_years.get(name, spellings.FIRST_YEAR)
            each = parse_dates(texts, first_year) if kind == "date" else parse_times(texts)
            parses = {way: values[places] for way, values in each.items()}
        present = (np.array(texts, object) != "")[places]
        failures = {way: ~np.isfinite(values) & present for way, values in parses.items()}
        if (fewest := min(failures.values(), key=np.count_nonzero)).any():
            zone = " A time zone is best an offset, such as +01:00." if kind == "date" else ""
            problem = f"which cannot be read as a {kind}. {self.remedy}{zone}"
            raise cell_error(column, int(fewest.argmax()), problem)
        return {way: values for way, values in parses.items() if not failures[way].any()}

    def _numbers(self, column: pd.Series, places: Array, texts: list[str]) -> Parses:
        parsed = zip(*map(spellings.parse_number, texts), strict=True)
        by_point, by_comma, units = (np.array(part)[places] for part in parsed)
        usual = str(pd.Series(units[units != ""]).mode().get(0, ""))
        # A bare 300 among "5k" or "12%" is on another scale, but among prices it only lacks its
        # currency sign.
        bare = (units == "") & ((np.nan_to_num(by_point) == 0) | bool(CURRENCIES.fullmatch(usual)))
        if (other := (units != usual) & ~bare).any():
            problem = f"while others are in {usual}. Give the column one unit. {self.remedy}"
            raise cell_error(column, int(other.argmax()), problem)
        self.units[str(column.name)] = usual or self.units.get(str(column.name), "")
        # A workbook's numbers among its text need no reading.
        typed = np.array([v if isinstance(v, float) else np.nan for v in column.tolist()])
        ways = {".": by_point, ",": by_comma}
        return {way: np.where(np.isfinite(typed), typed, values) for way, values in ways.items()}

    def _settle(self, frame: pd.DataFrame, name: str, ways: Parses) -> Array:
        first, *others = ways.values()
        if not others or np.array_equal(first, others[0], equal_nan=True):
            return first
        if given := self.parsing.decimal if "." in ways else self.parsing.dates:
            return ways[given]
        before = set(self.earlier.conventions if self.earlier.delimiter == self._delimiter else ())
        if len(shown := self._shown & ways.keys() or before & ways.keys()) == 1:
            return ways[shown.pop()]
        if "." in ways and self._delimiter in (",", None) and _are_fractions(tidy(frame[name])[1]):
            return ways["."]
        doubt = "whose mark may be a decimal or a thousands one."
        advice = f"Give {option('decimal')} as . or ,"
        if "." not in ways:
            doubt = "which may have the day or the month first."
            advice = f"Give {option('dates')} as dmy or mdy."
        question = f"{doubt} {self.without_options or advice}"
        differs = (first != others[0]) & ~np.isnan(first)
        raise cell_error(frame[name], int(differs.argmax()), question)


def _are_fractions(texts: list[str]) -> bool:
    """Tell whether the point in numbers such as 1.234 can be taken as a decimal point.

    It cannot if 1.200 stands beside 950, since no program pads only some of its fractions.
    """
    has_padded = any(re.search(r"\.\d\d0", text) for text in texts)
    has_whole = any("." not in text and text.strip("0") for text in texts)
    return not (has_padded and has_whole) and not any("," in text for text in texts)


def _level(text: str) -> str:
    """Normalise a category's level, so that 1, 1.0, true and yes are the same."""
    return TRUTH.get(text) or re.sub(r"^(-?\d+)[.,]0+$", r"\1", text)


def plain_numbers(column: pd.Series) -> Parses:
    """Quickly read typed numbers, or text of plain digits and decimal points. Others give {}."""
    if pd.api.types.is_timedelta64_dtype(column):
        column = column.dt.total_seconds()
    if typed_kind(column) == "number":
        return {"typed": column.to_numpy(float, na_value=np.nan)}
    if not isinstance(column.dtype, pd.StringDtype):
        return {}
    cells = pyarrow.array(column.array)

    def all_are(pattern: str) -> bool:
        return bool(compute.all(compute.match_substring_regex(cells, f"^(?:{pattern})?$")).as_py())

    whole = all_are(r"-?\d+")
    if not (whole or all_are(r"-?\d+(\.\d+)?([eE][-+]?\d+)?")):
        return {}
    if not whole and all_are(r"-?\d+|-?[1-9]\d{0,2}\.\d{3}"):  # perhaps a thousands mark
        return {}
    numbers = compute.if_else(compute.equal(cells, ""), None, cells).cast("float64")
    return {"typed" if whole else ".": numbers.to_numpy(zero_copy_only=False)}


def typed_kind(column: pd.Series) -> Kind | None:
    if column.dtype == object and any(isinstance(cell, dict) for cell in column.iloc[:100]):
        raise BenchError(f"Column {column.name} holds records. Give each of their fields a column.")
    if pd.api.types.is_bool_dtype(column) or isinstance(column.dtype, pd.CategoricalDtype):
        return "category"
    if pd.api.types.is_datetime64_any_dtype(column):
        return "date"
    is_number = pd.api.types.is_any_real_numeric_dtype(column) or column.dtype.kind == "m"
    return "number" if is_number else None
