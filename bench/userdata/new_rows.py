"""Rows to score, read as the training rows were, and refused where they cannot be like them."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from bench.core.errors import BenchError, option
from bench.core.reading_options import Parsing
from bench.core.text import listed
from bench.readers import read_chunks
from bench.readers.cells import as_text, find_columns, fold
from bench.readers.sparse import read_sparse
from bench.readers.values import ValueReader
from bench.userdata.checks.drift import count_oddities, misfits, unit_changes
from bench.userdata.examples import ROW_NUMBER, Features
from bench.userdata.features.columns import TableFeatures
from bench.userdata.features.inputs import Inputs, SparseFeatures
from bench.userdata.features.preprocess import id_column, named, read_cells
from bench.userdata.images.features import ImageFeatures
from bench.userdata.images.folders import SUFFIXES, is_folder
from bench.userdata.images.image_list import FOR_FILES, refuse_options
from bench.userdata.images.paths import files_of, path_column

log = logging.getLogger(__name__)
SCORED_ROWS = 20_000


def new_rows(
    source: Any,
    features: Features,
    id_name: str | None,
    parsing: Parsing,
    importances: Mapping[str, float] | None = None,
) -> Iterator[tuple[pd.Series, Inputs]]:
    """Yield the ids and features of rows to score, a chunk at a time.

    Rows unlike the training rows may be refused only after the last chunk. `importances` is the
    proxy AUC that shuffling each column loses, which a warning then quotes.
    """
    if isinstance(features, ImageFeatures):
        yield from _new_images(source, features, id_name, parsing)
        return
    if isinstance(features, SparseFeatures):
        matrix = read_sparse(source)
        numbers = pd.Series(range(1, matrix.shape[0] + 1), name=ROW_NUMBER)
        for start in range(0, len(numbers), SCORED_ROWS):
            part = slice(start, start + SCORED_ROWS)
            yield numbers.iloc[part], features.inputs(matrix[part])
        return
    reader, done = ValueReader(parsing, earlier=features.dialect), 0
    oddities: dict[str, Counter[str]] = defaultdict(Counter)
    is_file = isinstance(source, Path)
    for chunk in (
        read_chunks(source, features.kinds, parsing) if is_file else [read_cells(source, parsing)]
    ):
        if features.dialect.unnamed and (
            parsing.no_header or (is_file and source.suffix == ".npy")
        ):
            chunk = _numbered_as_in_training(chunk, features.dialect.unnamed)
        cells = _needed_columns(chunk, features)
        values = reader.arrays(cells, features.kinds)
        for column in features.columns:
            oddities[column.name].update(count_oddities(column, values[column.name]))
        if not done:
            found = id_column(chunk, parsing, id_name or "id")
            if id_name and not found:
                log.warning("%s has no column %s, so its rows are numbered.", source, id_name)
        numbers = pd.Series(range(done + 1, done + len(chunk) + 1), name=ROW_NUMBER)
        ids = as_text(chunk[found]).rename(found) if found else numbers
        for start in range(0, len(chunk), SCORED_ROWS):
            part = slice(start, start + SCORED_ROWS)
            some = {name: array[part] for name, array in values.items()}
            yield ids.iloc[part], features.inputs(some, cells.iloc[part])
        done += len(chunk)
    problems = unit_changes(features.dialect.units, reader.units)
    problems = misfits(features, oddities, done, importances or {}) | problems
    if doubted := [name for name in problems if fold(name) not in map(fold, parsing.trust)]:
        raise BenchError(
            f"These rows are not like the training rows: {listed(problems[n] for n in doubted)}. "
            f"Correct them, or score them as they are with {option('trust', ','.join(doubted))}."
        )


def _new_images(
    source: Any, features: ImageFeatures, id_name: str | None, parsing: Parsing
) -> Iterator[tuple[pd.Series, Inputs]]:
    if isinstance(source, Path) and source.suffix.lower() in SUFFIXES:
        raise BenchError(f"{source} is a single image. Give its folder, or a table of paths.")
    frame = read_cells(source, parsing, features.column)
    column = (not is_folder(frame) and find_columns(frame, [features.column])[0]) or path_column(
        frame
    )
    if not (column and "source" in frame.attrs):
        raise BenchError("The model was fitted on images. Give a folder, or a table of paths.")
    if is_folder(frame):
        refuse_options(parsing, FOR_FILES)
    found = id_column(frame, parsing, id_name or "id") or column
    ids, files = as_text(frame[found]).rename(found), files_of(frame[column])
    is_trusted = column in [named(frame, name, "trust") for name in parsing.trust]
    features, done = features.for_scoring(files, None if is_trusted else column), 0
    for pixels in features.pieces(files):
        yield ids.iloc[done : done + len(pixels)], Inputs(features.encode(pixels))
        done += len(pixels)


def _numbered_as_in_training(frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Number the columns as in training, even if the label's column is now absent."""
    if frame.shape[1] not in (len(names), len(names) + 1):
        raise BenchError(
            f"The data has {frame.shape[1]} columns, and the training data had {len(names)} "
            "besides its label. Without a header, they must be the same and in the same order."
        )
    return frame.set_axis(names, axis=1) if frame.shape[1] == len(names) else frame


def _needed_columns(frame: pd.DataFrame, features: TableFeatures) -> pd.DataFrame:
    """Return the model's columns under its own names, in whatever order and case they came."""
    found = dict(zip(features.kinds, find_columns(frame, features.kinds), strict=True))
    if absent := [name for name, column in found.items() if column is None]:
        raise BenchError(
            f"The data lacks the column {listed(absent)}, which the model uses. Add what is "
            f"missing, or fit again with it in {option('ignore')}."
        )
    return frame[list(found.values())].set_axis(list(found), axis=1)
