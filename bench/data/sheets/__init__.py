"""Tables as people save them: CSV, TSV, xlsx, Parquet and npz, read in chunks of cells."""

from collections.abc import Collection, Iterator
from pathlib import Path

import pandas as pd

from bench.data.sheets import columnar, delimited, workbook
from bench.errors import BenchError

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".parquet", ".pq", ".npz")


def read_chunks(
    path: Path, known: Collection[str], sheet: str | None = None
) -> Iterator[pd.DataFrame]:
    """Frames whose index is the line or row number. Text cells are as typed.

    The header is the first full row that has one of the `known` names, or else the first full row.
    """
    suffix = path.suffix.lower()
    if not path.is_file():
        raise BenchError(f"{path} is not a file." if path.exists() else f"{path} does not exist.")
    if suffix not in SUFFIXES:
        raise BenchError(f"Cannot read {path}. Save it as .csv, .tsv, .xlsx, .parquet or .npz.")
    if suffix in (".xlsx", ".xlsm"):
        chunks = workbook.read(path, known, sheet)
    elif suffix in (".parquet", ".pq"):
        chunks = columnar.read_parquet(path)
    else:
        chunks = columnar.read_npz(path) if suffix == ".npz" else delimited.read(path, known)
    empty = True
    try:
        for chunk in chunks:
            empty = empty and chunk.empty
            yield chunk
    except OSError as error:
        raise BenchError(f"Cannot read {path}: {error.strerror or error}.") from error
    if empty:
        raise BenchError(f"{path} has no rows under its header.")


def stated_shape(path: Path) -> tuple[int, int] | None:
    """Rows and columns, where a file states them in its header."""
    return columnar.parquet_shape(path) if path.suffix.lower() in (".parquet", ".pq") else None
