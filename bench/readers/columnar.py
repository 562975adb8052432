"""Parquet and NumPy's files, whose cells have types."""

import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bench.core.errors import BenchError
from bench.core.spec import Array
from bench.readers.cells import CHUNK_CELLS, MAX_BYTES, ROW_NAMES, check_names, check_size


def check_stated_size(path: Path) -> None:
    """Refuse a file whose header shows that it is too large, before its content takes memory."""
    if path.suffix.lower() in (".parquet", ".pq"):
        with _parquet(path) as file:
            check_size(path, file.metadata.num_rows, file.metadata.num_columns)
    if path.suffix.lower() == ".npz":
        with numpy_errors(path), zipfile.ZipFile(path) as archive:
            for member in map(archive.open, archive.namelist()):
                read = getattr(
                    np.lib.format,
                    "read_array_header_{}_{}".format(*np.lib.format.read_magic(member)),
                )
                if len(shape := read(member)[0]) in (1, 2):
                    check_size(path, shape[0], math.prod(shape[1:]))
        check_unpacked_size(path)


def check_unpacked_size(path: Path) -> None:
    with numpy_errors(path), zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise BenchError(f"{path} unpacks to more than the limit of 2 GB. Use a sample.")


def read_parquet(path: Path, *_: object) -> Iterator[pd.DataFrame]:
    with _parquet(path) as file:
        names, done = file.schema_arrow.names, 0
        check_names(path, names)
        kept = [name for name in names if not name.startswith("__index_level_")]
        index = {"__index_level_0__": ROW_NAMES} if ROW_NAMES not in names else {}  # pandas' own
        kept += index.keys() & set(names)
        for batch in file.iter_batches(max(1, CHUNK_CELLS // len(names)), columns=kept):
            frame = batch.to_pandas(ignore_metadata=True, integer_object_nulls=True)
            yield _numbered(frame.rename(columns=index), path, done)
            done += len(frame)


def load_arrays(path: Path) -> dict[str, Array]:
    """Load a file's arrays, by their names in lower case. The array of an npy file is `x`."""
    with numpy_errors(path):
        if path.suffix.lower() == ".npy":
            return {"x": np.lib.format.open_memmap(path, mode="r")}
        with np.load(path, allow_pickle=False) as archive:
            arrays = {name.lower(): archive[name] for name in archive}
        if arrays.keys() != {"positive", "unlabeled"}:
            return arrays
        parts = arrays["positive"], arrays["unlabeled"]
        if parts[0].shape[1:] != parts[1].shape[1:]:
            raise BenchError(f"In {path}, `positive` and `unlabeled` must have the same columns.")
        return {"x": np.concatenate(parts), "label": np.repeat([1, 0], list(map(len, parts)))}


def as_rows(array: Array) -> Array:
    """Flatten signals of shape (n, channels, time) or (n, time, channels), and leave all else."""
    if array.ndim != 3 or array.dtype == np.uint8:
        return array
    short, long = sorted(array.shape[1:])
    return array.reshape(len(array), short * long) if short < 8 or long > 4 * short else array


def read_numpy(path: Path, *_: object) -> Iterator[pd.DataFrame]:
    """Read NumPy's arrays as a table: a vector is a column, and a matrix `x` gives x0, x1, ..."""
    arrays = {name: as_rows(array) for name, array in load_arrays(path).items()}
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


def _numbered(frame: pd.DataFrame, path: Path, done: int) -> pd.DataFrame:
    frame.index = pd.RangeIndex(done + 1, done + 1 + len(frame))
    frame.attrs["where"] = f"{path}, row"
    return frame


@contextmanager
def numpy_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except BenchError:
        raise
    except (ValueError, TypeError, AttributeError, EOFError, zipfile.BadZipFile, zlib.error):
        raise BenchError(
            f"{path} is not a whole file of numbers and strings from numpy.save or numpy.savez."
        ) from None


@contextmanager
def _parquet(path: Path) -> Iterator[Any]:
    import pyarrow.parquet

    try:
        # In nanoseconds, Spark's timestamps would wrap around after the year 2262.
        with pyarrow.parquet.ParquetFile(path, coerce_int96_timestamp_unit="us") as file:
            yield file
    except (pyarrow.ArrowException, OSError) as error:
        raise BenchError(f"{path} is not a whole Parquet file: {error}") from error
