"""Features of columns that hold strings. No value or word that only a few rows have is kept."""

import base64
import re
import zlib
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from bench.backbones.encoders.cache import cached_features
from bench.backbones.encoders.hub import fingerprint, require_same
from bench.backbones.encoders.text import text_encoder
from bench.core.spec import Array
from bench.readers.lists import tags_of
from bench.readers.values import Values

# Text is cut into words, and a list into tags. Anything else is cut into character n-grams.
TextKind = Literal["text", "tags", "code", "string"]
MAX_LEVELS = 100
MAX_WORDS = 500
MAX_TERMS = 50_000
NGRAMS = (2, 4)
AXES = 30
AXIS_TERMS = 2000
AXIS_ROWS = 10_000
BITS_A_VALUE = 16


class Seen(BaseModel):
    """A record of the values seen in training, as hashed bits that do not reveal the values."""

    new_share: float  # of an ordinary sample's rows, by Good and Turing's estimate
    bits: str = ""

    @classmethod
    def fit(cls, column: Array, stored: Iterable[str] = ()) -> "Seen":
        counts = pd.Series(column).value_counts()
        seen = cls(new_share=(counts == 1).sum() / len(column))
        if seen.can_tell and (others := set(counts.index) - set(stored)):
            bits = np.zeros(BITS_A_VALUE * len(others), bool)
            bits[_hashes(others) % len(bits)] = True
            seen.bits = base64.b64encode(np.packbits(bits).tobytes()).decode()
        return seen

    @property
    def can_tell(self) -> bool:
        """Tell whether a new value is unusual. It is not in columns such as names."""
        return self.new_share < 0.5

    def lacks(self, column: Array) -> Array:
        bits = np.unpackbits(np.frombuffer(base64.b64decode(self.bits), np.uint8))
        if not len(bits):
            return np.full(len(column), self.can_tell)
        places, texts = pd.factorize(column)
        return np.asarray(bits[_hashes(texts) % len(bits)] == 0)[places]


def _hashes(texts: Iterable[str]) -> Array:
    return np.array([zlib.crc32(_loosely(text).encode(errors="replace")) for text in texts], int)


def _loosely(level: str) -> str:
    """Normalise a level by dropping leading zeros, which a spreadsheet may change, and "na"."""
    return level.lstrip("0") or "0" if level.isdecimal() else "" if level == "na" else level


class Category(BaseModel):
    """One column for each frequent level. Rare and new levels are all zeros."""

    kind: Literal["category"] = "category"
    name: str
    levels: list[str]
    covered: float  # the share of training rows that have one of `levels`
    seen: Seen | None = None

    @classmethod
    def fit(cls, name: str, column: Array, fewest_rows: int) -> "Category":
        if not (column == "").any():  # NA marks a gap, unless empty cells do so
            column = np.where(column == "na", "", column)
        counts = pd.Series(column).value_counts().sort_index()
        kept = counts[counts >= fewest_rows].sort_values(ascending=False, kind="stable")
        levels = sorted(map(str, kept.index[:MAX_LEVELS]))
        covered = kept.iloc[:MAX_LEVELS].sum() / len(column)
        return cls(name=name, levels=levels, covered=covered, seen=Seen.fit(column, levels))

    @property
    def width(self) -> int:
        return len(self.levels)

    def codes(self, column: Array) -> Array:
        """Return each cell's position among the levels, or -1 if it has no column."""
        known = {
            key(level): code for key in (_loosely, str) for code, level in enumerate(self.levels)
        }
        codes = {text: known.get(text, known.get(_loosely(text), -1)) for text in set(column)}
        return np.fromiter(map(codes.get, column), int, len(column))

    def transform(self, values: Values, cache: bool) -> Array:
        codes = self.codes(np.asarray(values[self.name]))
        return np.asarray(codes[:, None] == np.arange(self.width))


class TextColumn(BaseModel):
    """TF-IDF of all terms for a linear model, and a dense summary for the other methods.

    The summary is which frequent words or tags occur, the main axes of the n-grams, or a sentence
    encoder's features.
    """

    kind: TextKind = "text"
    name: str
    width: int
    words: list[str] = []  # the terms of the summary
    axes: list[list[float]] = []
    encoder: str = ""
    encoder_hash: str = ""
    pooling: Literal["own", "mean"] = "own"
    idf: dict[str, float] = {}
    can_be_empty: bool = True
    seen: Seen | None = None
    erases_digits: bool = False  # as the models of 0.2.0 and before did in a "string"

    @classmethod
    def fit(
        cls, name: str, kind: TextKind, column: Array, encoder: str | None, fewest_rows: int
    ) -> "TextColumn":
        text = cls(kind=kind, name=name, width=0, can_be_empty="" in column)
        with suppress(ValueError):  # it has no term, or none that recurs
            terms = vectorizer(kind, min_df=max(2, fewest_rows), max_features=MAX_TERMS).fit(column)
            weights = terms.idf_.round(4).tolist()
            text.idf = dict(zip(terms.get_feature_names_out(), weights, strict=True))
        if kind == "text" and encoder:
            text.encoder, text.encoder_hash = encoder, fingerprint(encoder)
            text.width = text_encoder(encoder, "own").width
        elif kind in ("text", "tags"):
            frequent = vectorizer(kind, binary=True, min_df=fewest_rows, max_features=MAX_WORDS)
            with suppress(ValueError):
                text.words = sorted(frequent.fit(column).vocabulary_)
            text.width = len(text.words)
        elif len(text.idf) > 1:
            text._fit_axes(column)
        text.seen = Seen.fit(column) if kind == "code" else None
        return text

    def _fit_axes(self, column: Array) -> None:
        from sklearn.utils.extmath import randomized_svd  # slow to import

        self.words = sorted(sorted(self.idf, key=self.idf.__getitem__)[:AXIS_TERMS])
        sample = np.sort(column)[:: len(column) // AXIS_ROWS + 1]
        _, sizes, axes = randomized_svd(self.tf_idf(sample, self.words), AXES, random_state=0)
        self.axes = axes[sizes > sizes[0] / 1000].astype(float).round(4).tolist()
        self.width = len(self.axes)

    def _weighing(self, vocabulary: list[str]) -> Any:
        terms = vectorizer(self.kind, vocabulary=vocabulary, sublinear_tf=True, dtype=np.float32)
        terms.idf_ = np.array([self.idf[term] for term in vocabulary], np.float32)
        return terms

    @cached_property
    def _all_terms(self) -> Any:
        return self._weighing(list(self.idf))

    def tf_idf(self, column: Array, vocabulary: list[str] | None = None) -> Any:
        terms = self._weighing(vocabulary) if vocabulary else self._all_terms
        places, texts = pd.factorize(column)
        as_fitted = [re.sub(r"\d+", "#", text) for text in texts] if self.erases_digits else texts
        return terms.transform(as_fitted)[places]

    def transform(self, values: Values, cache: bool) -> Array:
        column = np.asarray(values[self.name])
        if self.encoder:
            require_same(self.encoder, self.encoder_hash)
            encode = text_encoder(self.encoder, self.pooling)
            return cached_features(encode.key, column, encode) if cache else encode(column)
        if not self.words:
            return np.empty((len(column), 0))
        if self.axes:
            return np.asarray(self.tf_idf(column, self.words) @ np.array(self.axes, np.float32).T)
        present = vectorizer(self.kind, vocabulary=self.words, use_idf=False, dtype=np.float32)
        return np.asarray((present.fit_transform(column) > 0).toarray())


def vectorizer(kind: TextKind, **settings: Any) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer  # slow to import

    cuts: dict[str, dict[str, Any]] = {"text": {}, "tags": {"analyzer": tags_of}}
    ngrams = {"analyzer": "char_wb", "ngram_range": NGRAMS}
    return TfidfVectorizer(**cuts.get(kind, ngrams), **settings)
