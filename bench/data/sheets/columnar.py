"""Parquet and npz, whose cells have types."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bench.data.sheets.cells import CHUNK_CELLS, check_names
from bench.errors import BenchError
from bench.spec import Array


def read_parquet(path: Path) -> Iterator[pd.DataFrame]:
    with _parquet(path) as file:
        names, done = file.schema_arrow.names, 0
        check_names(path, names)
        kept = [name for name in names if not name.startswith("__index_level_")]
        for batch in file.iter_batches(max(1, CHUNK_CELLS // len(names)), columns=kept):
            frame = batch.to_pandas(ignore_metadata=True, integer_object_nulls=True)
            yield _numbered(frame, path, done)
            done += len(frame)


def parquet_shape(path: Path) -> tuple[int, int]:
    with _parquet(path) as file:
        return file.metadata.num_rows, file.metadata.num_columns


def read_npz(path: Path) -> Iterator[pd.DataFrame]:
    """A vector is a column, and a matrix `x` gives x0, x1 and so on."""
    try:
        with np.load(path, allow_pickle=False) as archive:
            arrays = {name.lower(): archive[name] for name in archive}
    except (ValueError, TypeError, EOFError, zipfile.BadZipFile, zlib.error):
        raise BenchError(
            f"{path} is not a whole npz file of numbers and strings. Save it with numpy.savez."
        ) from None
    if arrays.keys() == {"positive", "unlabeled"}:
        arrays = _stacked(path, arrays["positive"], arrays["unlabeled"])
    shapes = {name: array.shape for name, array in arrays.items()}
    if len({s[:1] for s in shapes.values()}) != 1 or {len(s) for s in shapes.values()} - {1, 2}:
        raise BenchError(f"{path} must hold vectors and matrices of one length, not {shapes}.")
    if not all(array.size for array in arrays.values()):
        return
    columns: dict[str, Array] = {}
    for name, array in arrays.items():
        array = (array.astype(str) if array.dtype.kind == "S" else array).reshape(len(array), -1)
        several = array.shape[1] > 1
        columns |= {f"{name}{i}" if several else name: part for i, part in enumerate(array.T)}
    yield _numbered(pd.DataFrame(columns), path, 0)


def _stacked(path: Path, positive: Array, unlabeled: Array) -> dict[str, Array]:
    if positive.ndim == 0 or positive.shape[1:] != unlabeled.shape[1:]:
        raise BenchError(f"In {path}, `positive` and `unlabeled` must have the same columns.")
    labels = np.repeat([1, 0], [len(positive), len(unlabeled)])
    return {"x": np.concatenate([positive, unlabeled]), "label": labels}


def _numbered(frame: pd.DataFrame, path: Path, done: int) -> pd.DataFrame:
    frame.index = pd.RangeIndex(done + 1, done + 1 + len(frame))
    frame.attrs["where"] = f"{path}, row"
    return frame


@contextmanager
def _parquet(path: Path) -> Iterator[Any]:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            yield file
    except (pyarrow.ArrowException, OSError) as error:
        raise BenchError(f"{path} is not a whole Parquet file: {error}") from error
