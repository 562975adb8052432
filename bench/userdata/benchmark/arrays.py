"""A dataset that comes as arrays, frames or a torch dataset: from a plugin, or an npz file."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bench.api import Dataset
from bench.core.errors import BenchError
from bench.core.reading_options import Parsing, Reading
from bench.core.spec import Array, digest
from bench.datasets.formats.raw import UNKNOWN_CLASS, Part, Raw
from bench.datasets.groups import row_groups
from bench.datasets.train_test import in_test_set
from bench.readers.cells import in_name_order
from bench.readers.columnar import as_rows
from bench.readers.values import Dialect, ValueReader
from bench.userdata.benchmark.table_dataset import raw_of_table
from bench.userdata.features.codes import with_codes
from bench.userdata.features.columns import TableFeatures
from bench.userdata.features.kinds import infer_kinds
from bench.userdata.features.preprocess import read_cells
from bench.userdata.images.arrays import as_bytes

MOST_CLASSES = 2**15


def raw_of_dataset(dataset: Dataset, positive: Sequence[int], text_encoder: str | None) -> Raw:
    name, train, unlabeled = dataset.name, dataset.train(), dataset.unlabeled_rows()
    is_frame = isinstance(train, tuple | list) and isinstance(train[0], pd.DataFrame)
    if is_frame and (dataset.is_cached or unlabeled is not None):
        raise BenchError(f"{name} gives a DataFrame. Leave out `is_cached` and `unlabeled_rows`.")
    if (keys := dataset.train_groups()) is not None and unlabeled is not None:
        raise BenchError(f"{name} has `train_groups`. Put its unlabeled rows in `train`.")
    encoder = text_encoder or dataset.text_encoder or None
    raw = raw_of(name, train, test := dataset.test(), encoder, positive, keys, unlabeled)
    if identity := dataset.copy_identity():
        if test is None:
            raise BenchError(f"{name} has a `copy_identity`, so it needs its own `test` rows.")
        facts = [[part.x.shape, part.classes.tolist()] for part in (raw.train[0], *raw.test)]
        raw = replace(raw, identity=digest([identity, facts]))
    return raw


def raw_of(
    name: str,
    train: Any,
    test: Any,
    text_encoder: str | None = None,
    positive: Sequence[int] = (1,),
    keys: Any = None,
    unlabeled: Any = None,
) -> Raw:
    """Check and convert the rows. With no `test`, a fixed part of `train` is held out."""
    x, classes = _pair(name, train)
    test_x, test_classes = (None, classes[:0]) if test is None else _pair(name, test)
    groups = None if keys is None else _groups(name, x, keys)
    if isinstance(x, pd.DataFrame):
        return _from_frames(x, classes, groups, test_x, test_classes, text_encoder, positive)
    extra = None if unlabeled is None else _rows(name, unlabeled)
    x, test_x, extra = _converted([x, test_x, extra])
    if extra is not None and extra.shape[1:] != x.shape[1:]:
        raise BenchError(f"The unlabeled rows of {name} need the training rows' shape.")
    rows = Part(x, classes, groups)
    unknowns = () if extra is None else (Part(extra, np.full(len(extra), UNKNOWN_CLASS)),)
    if test_x is None:
        known, tested = rows[classes >= 0], np.zeros(len(x), bool)
        tested[classes >= 0] = in_test_set(known.x, known.classes, known.groups)
        return Raw((rows[_apart_from(tested, groups)], *unknowns), (rows[tested],))
    if x.shape[1:] != test_x.shape[1:] or (test_classes < 0).any():
        raise BenchError(
            f"The test rows of {name} need a class each, and the training rows' shape."
        )
    return Raw((rows, *unknowns), (Part(test_x, test_classes),))


def _converted(parts: list[Any]) -> list[Any]:
    """Convert the images among the parts to bytes, all in the same way."""
    places = [place for place, x in enumerate(parts) if np.ndim(x) > 2]
    converted = dict(zip(places, as_bytes([parts[place] for place in places]), strict=True))
    return [converted.get(place, x) for place, x in enumerate(parts)]


def _groups(name: str, x: Any, keys: Any) -> Array:
    if np.shape(keys) != (len(x),):
        raise BenchError(f"The `train_groups` of {name} must have one key for each training row.")
    texts = pd.Series(np.asarray(keys)).astype("string").fillna("").to_numpy(str)
    return row_groups(_content(x) if isinstance(x, pd.DataFrame) else x, texts)


def _apart_from(tested: Array, groups: Array | None) -> Array:
    """Mark the training rows. One of unknown class is left out if its group is tested."""
    return ~tested if groups is None else ~np.isin(groups, groups[tested])


def _content(frame: pd.DataFrame) -> Array:
    """Return a hash of each row, which the order of the columns does not change."""
    ordered = frame[in_name_order(frame.columns)]
    return pd.util.hash_pandas_object(ordered, index=False).to_numpy()[:, None]


def _pair(name: str, given: Any) -> tuple[Any, Array]:
    if isinstance(given, tuple | list) and len(given) == 2:
        x, y = given
    elif hasattr(given, "__getitem__") and hasattr(given, "__len__"):
        x, y = zip(
            *((np.asarray(given[row][0]), given[row][1]) for row in range(len(given))), strict=True
        )
    else:
        raise BenchError(f"{name} must give a pair of rows and classes, or a torch dataset.")
    classes = np.ravel(y)
    if (
        len(classes) != len(x)
        or classes.dtype.kind not in "biuf"
        or not np.isin(classes, np.arange(-1, MOST_CLASSES)).all()
    ):
        raise BenchError(f"{name} must give each row a class: a whole number, or -1 if unknown.")
    return x if isinstance(x, pd.DataFrame) else _rows(name, x), classes.astype(np.int64)


def _rows(name: str, given: Any) -> Array:
    try:
        x = as_rows(np.asarray(given))
    except ValueError:
        raise BenchError(f"The rows of {name} differ in size. Resize them to one.") from None
    is_usable = x.dtype.kind in "biuf" and x.ndim in (2, 3, 4)
    if not is_usable or (x.ndim == 2 and not np.isfinite(x).all()):
        raise BenchError(
            f"The rows of {name} must be a matrix of finite numbers, signals or images. A "
            "DataFrame may hold more."
        )
    return x.astype(np.float32) if x.ndim == 2 else x


def _from_frames(
    train: pd.DataFrame,
    classes: Array,
    groups: Array | None,
    test: Any,
    test_classes: Array,
    encoder: str | None,
    positive: Sequence[int],
) -> Raw:
    """Turn frames into features, which the training rows alone shape."""
    if test is not None and set(getattr(test, "columns", ())) != set(train.columns):
        raise BenchError("The test rows must have the training rows' columns.")
    frame = read_cells(pd.concat([train, test], ignore_index=True), Parsing())
    cells = read_cells(train, Parsing())
    kinds = with_codes(cells, infer_kinds(cells, {})[0], np.isin(classes, positive))[0]
    advice = "Convert the column in the dataset's code."
    reader = ValueReader(Reading(), earlier=Dialect.of(frame, kinds), without_options=advice)
    values, classes = reader.read(frame, kinds), np.append(classes, test_classes)
    tested = np.arange(len(frame)) >= len(train)
    if groups is not None:
        groups = np.append(groups, np.full(len(test_classes), len(train)))
    if test is None:
        tested = in_test_set(_content(values), classes.clip(min=0), groups) & (classes >= 0)
    trained = _apart_from(tested, groups)
    features = TableFeatures.fit(values[trained], kinds, encoder, reader.dialect)
    return raw_of_table(features, values, classes, trained, tested, groups)
