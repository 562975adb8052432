"""From a table's values to a matrix. What is learnt on the way is plain data, saved as JSON."""

import logging
import math
from collections.abc import Mapping
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel
from sklearn.feature_extraction.text import CountVectorizer

from bench.data.sheets.cells import fold
from bench.data.sheets.values import Habits, Kind, ValueReader
from bench.encoders.cache import cached_features
from bench.encoders.hub import fingerprint, require_same
from bench.encoders.text import text_encoder
from bench.spec import Array

log = logging.getLogger(__name__)
MAX_LEVELS = 100
MAX_WORDS = 500
DAYS_IN_A_YEAR = 365.2425
UNSEEN_SHARE = 0.5


class Scaled(BaseModel):
    """A number or a date. asinh is linear near the median and tames long tails."""

    kind: Literal["number", "date"]
    name: str
    centre: float
    spread: float
    marks_missing: bool
    cycles: list[float] = []  # in days

    @classmethod
    def fit(cls, name: str, kind: Literal["number", "date"], column: pd.Series) -> "Scaled":
        present = column.dropna().to_numpy(float) if column.notna().any() else np.zeros(1)
        low, centre, high = np.quantile(present, [0.25, 0.5, 0.75])
        has_times = kind == "date" and bool((present % 1).any())
        return cls(
            kind=kind,
            name=name,
            centre=centre,
            spread=high - low or np.abs(present - centre).mean() or 1,
            marks_missing=bool(column.isna().any()),
            cycles=[DAYS_IN_A_YEAR, 7] * (kind == "date") + [1] * has_times,
        )

    @property
    def width(self) -> int:
        return 1 + self.marks_missing + 2 * len(self.cycles)

    def transform(self, column: pd.Series, cache: bool) -> Array:
        values = column.to_numpy(float)
        if not self.marks_missing and np.isnan(values).mean() > UNSEEN_SHARE:
            log.warning("Most of column %s is empty. The model never saw a gap there.", self.name)
        parts = [np.arcsinh((values - self.centre) / self.spread)]
        parts += [np.isnan(values)] * self.marks_missing
        for days in self.cycles:
            parts += [wave(math.tau * (values % days) / days) for wave in (np.sin, np.cos)]
        return np.asarray(np.nan_to_num(np.column_stack(parts)))


class Category(BaseModel):
    """One column for each frequent level. Rare and new levels are all zeros."""

    kind: Literal["category"] = "category"
    name: str
    levels: list[str]
    covered: float  # the share of training rows that have one of `levels`

    @classmethod
    def fit(cls, name: str, column: pd.Series) -> "Category":
        counts = column.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        kept = counts.iloc[:MAX_LEVELS]
        return cls(name=name, levels=sorted(map(str, kept.index)), covered=kept.sum() / len(column))

    @property
    def width(self) -> int:
        return len(self.levels)

    def transform(self, column: pd.Series, cache: bool) -> Array:
        codes = pd.Index(self.levels).get_indexer(pd.Index(column))
        if (codes >= 0).mean() < UNSEEN_SHARE * self.covered:
            example = column[codes < 0].iloc[0]
            log.warning("Most of column %s is new to the model, such as '%s'.", self.name, example)
        return np.asarray(codes[:, None] == np.arange(self.width))


class Text(BaseModel):
    """Which frequent words occur, or a sentence encoder's features."""

    kind: Literal["text"] = "text"
    name: str
    width: int
    words: list[str] = []
    encoder: str = ""
    encoder_hash: str = ""

    @classmethod
    def fit(cls, name: str, column: pd.Series, encoder: str | None) -> "Text":
        if encoder:
            width = text_encoder(encoder).width
            return cls(name=name, width=width, encoder=encoder, encoder_hash=fingerprint(encoder))
        try:
            words = sorted(
                CountVectorizer(binary=True, max_features=MAX_WORDS).fit(column).vocabulary_
            )
        except ValueError:  # it has no word
            words = []
        return cls(name=name, width=len(words), words=words)

    def transform(self, column: pd.Series, cache: bool) -> Array:
        if self.encoder:
            require_same(self.encoder, self.encoder_hash)
            texts, encode = column.to_numpy(object), text_encoder(self.encoder)
            return cached_features(self.encoder, texts, encode) if cache else encode(texts)
        if not self.words:
            return np.empty((len(column), 0))
        counter = CountVectorizer(binary=True, vocabulary=self.words, dtype=np.uint8)
        return np.asarray(counter.transform(column).toarray())


class TableFeatures(BaseModel):
    input: Literal["table"] = "table"
    columns: list[Scaled | Category | Text]
    habits: Habits = Habits()

    @classmethod
    def fit(
        cls,
        values: pd.DataFrame,
        kinds: Mapping[str, Kind],
        encoder: str | None = None,
        habits: Habits | None = None,
    ) -> "TableFeatures":
        def one(name: str, kind: Kind) -> Scaled | Category | Text:
            if kind == "text":
                return Text.fit(name, values[name], encoder)
            if kind == "category":
                return Category.fit(name, values[name])
            return Scaled.fit(name, kind, values[name])

        # By name, so that the order of a file's columns changes nothing.
        return cls(
            columns=[one(name, kinds[name]) for name in sorted(kinds, key=fold)],
            habits=habits or Habits(),
        )

    def reader(self, decimal: str | None = None, dates: str | None = None) -> ValueReader:
        return ValueReader(decimal, dates, earlier=self.habits)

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

    def transform(self, values: pd.DataFrame, cache: bool = False) -> Array:
        matrix = np.empty((len(values), self.width), np.float32)
        for column, place in zip(self.columns, self.places.values(), strict=True):
            matrix[:, place] = column.transform(values[column.name], cache)
        return matrix
