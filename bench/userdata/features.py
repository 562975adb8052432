"""From a table's values to a matrix. What is learnt on the way is plain data, saved as JSON."""

import math
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from bench.backbones.encoders.cache import cached_features
from bench.backbones.encoders.hub import fingerprint, require_same
from bench.backbones.encoders.text import text_encoder
from bench.core.spec import Array
from bench.userdata.inputs import Inputs
from bench.userdata.readers.cells import fold
from bench.userdata.readers.values import Dialect, Kind

MAX_LEVELS = 100
MAX_WORDS = 500
MAX_TERMS = 50_000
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

    @classmethod
    def fit(cls, name: str, kind: Literal["number", "date", "time"], column: Array) -> "Scaled":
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
        )

    @property
    def width(self) -> int:
        return 1 + self.marks_missing + 2 * len(self.cycles)

    def without_codes(self, column: Array) -> Array:
        return np.where(np.isin(column, self.no_data), np.nan, column)

    def transform(self, column: Array, cache: bool) -> Array:
        column = self.without_codes(column)
        parts = [np.arcsinh((column - self.centre) / self.spread)]
        if self.marks_missing:
            parts.append(np.isnan(column))
        for days in self.cycles:
            parts += [wave(math.tau * (column % days) / days) for wave in (np.sin, np.cos)]
        return np.asarray(np.nan_to_num(np.column_stack(parts)))


def _no_data_codes(column: Array) -> list[float]:
    """A row of nines that recurs at either end of the column, far from every other value."""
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


class Category(BaseModel):
    """One column for each frequent level. Rare and new levels are all zeros."""

    kind: Literal["category"] = "category"
    name: str
    levels: list[str]
    covered: float  # the share of training rows that have one of `levels`

    @classmethod
    def fit(cls, name: str, column: Array) -> "Category":
        if not (column == "").any():  # beside empty cells NA is a name, and else it is their mark
            column = np.where(column == "na", "", column)
        counts = pd.Series(column).value_counts().sort_index()
        kept = counts.sort_values(ascending=False, kind="stable").iloc[:MAX_LEVELS]
        return cls(name=name, levels=sorted(map(str, kept.index)), covered=kept.sum() / len(column))

    @property
    def width(self) -> int:
        return len(self.levels)

    def codes(self, column: Array) -> Array:
        """-1 for a level with no column. A spreadsheet may have dropped or added leading zeros."""

        def loosely(level: str) -> str:
            return level.lstrip("0") or "0" if level.isdecimal() else "" if level == "na" else level

        known = {
            key(level): code for key in (loosely, str) for code, level in enumerate(self.levels)
        }
        places, texts = pd.factorize(column)
        return np.array([known.get(text, known.get(loosely(text), -1)) for text in texts])[places]

    def transform(self, column: Array, cache: bool) -> Array:
        return np.asarray(self.codes(column)[:, None] == np.arange(self.width))


class Text(BaseModel):
    """Which frequent words occur, or a sentence encoder's features; and TF-IDF of all words."""

    kind: Literal["text"] = "text"
    name: str
    width: int
    words: list[str] = []
    encoder: str = ""
    encoder_hash: str = ""
    pooling: Literal["own", "mean"] = "own"
    idf: dict[str, float] = {}

    @classmethod
    def fit(cls, name: str, column: Array, encoder: str | None) -> "Text":
        from sklearn.feature_extraction import text  # slow to import

        words, idf = [], {}
        with suppress(ValueError):  # it has no word, or none that recurs
            words = sorted(
                text.CountVectorizer(binary=True, max_features=MAX_WORDS).fit(column).vocabulary_
            )
            terms = text.TfidfVectorizer(min_df=2, max_features=MAX_TERMS).fit(column)
            idf = dict(
                zip(terms.get_feature_names_out(), terms.idf_.round(4).tolist(), strict=True)
            )
        if encoder:
            width = text_encoder(encoder, "own").width
            return cls(
                name=name, width=width, encoder=encoder, encoder_hash=fingerprint(encoder), idf=idf
            )
        return cls(name=name, width=len(words), words=words, idf=idf)

    def tf_idf(self, column: Array) -> Any:
        from sklearn.feature_extraction.text import TfidfVectorizer

        terms = TfidfVectorizer(vocabulary=list(self.idf), sublinear_tf=True, dtype=np.float32)
        terms.idf_ = np.array(list(self.idf.values()), np.float32)
        return terms.transform(column)

    def transform(self, column: Array, cache: bool) -> Array:
        from sklearn.feature_extraction.text import CountVectorizer

        if self.encoder:
            require_same(self.encoder, self.encoder_hash)
            encode = text_encoder(self.encoder, self.pooling)
            return cached_features(encode.key, column, encode) if cache else encode(column)
        if not self.words:
            return np.empty((len(column), 0))
        counter = CountVectorizer(binary=True, vocabulary=self.words, dtype=np.uint8)
        return np.asarray(counter.transform(column).toarray())


class TableFeatures(BaseModel):
    input: Literal["table"] = "table"
    columns: list[Scaled | Category | Text]
    dialect: Dialect = Dialect()

    @classmethod
    def fit(
        cls, values: pd.DataFrame, kinds: Mapping[str, Kind], encoder: str | None, dialect: Dialect
    ) -> "TableFeatures":
        def one(name: str, kind: Kind) -> Scaled | Category | Text:
            if kind == "text":
                return Text.fit(name, values[name].to_numpy(), encoder)
            if kind == "category":
                return Category.fit(name, values[name].to_numpy())
            return Scaled.fit(name, kind, values[name].to_numpy())

        # By name, so that the order of a file's columns changes nothing.
        names = sorted(kinds, key=lambda name: (fold(name), name))
        return cls(columns=[one(name, kinds[name]) for name in names], dialect=dialect)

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

    def transform(self, values: pd.DataFrame, cache: bool = False) -> Array:
        matrix = np.empty((len(values), self.width), np.float32)
        for column, place in zip(self.columns, self.places.values(), strict=True):
            matrix[:, place] = column.transform(values[column.name].to_numpy(), cache)
        return matrix

    @property
    def texts(self) -> list[Text]:
        """In the order of their terms in `sparse`."""
        return [column for column in self.columns if isinstance(column, Text) and column.idf]

    def sparse(self, values: pd.DataFrame) -> Any:
        from scipy.sparse import csr_array, hstack

        parts = [text.tf_idf(values[text.name].to_numpy()) for text in self.texts]
        return csr_array(hstack(parts)) if parts else None

    def inputs(self, values: pd.DataFrame) -> Inputs:
        return Inputs(self.transform(values), self.sparse(values))
