"""Excel workbooks."""

import itertools
import re
import warnings
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd

from bench.data.sheets.cells import fold
from bench.data.sheets.grid import HEADER_SEARCH_ROWS, Row, find_header, frames
from bench.errors import BenchError, unknown


def read(path: Path, known: Collection[str], sheet: str | None) -> Iterator[pd.DataFrame]:
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            book = openpyxl.load_workbook(path, read_only=True, data_only=True)
        with closing(book):
            page = _choose(path, book.worksheets, known, sheet)
            where = f"{path}, sheet {page.title}, row"
            for frame in frames(_rows(page), known, where, object, pad=True):
                yield frame.infer_objects()
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, SyntaxError):
        raise BenchError(
            f"{path} is not a whole xlsx workbook, or it has a password. Save it again without one."
        ) from None


def _choose(path: Path, pages: list[Any], known: Collection[str], sheet: str | None) -> Any:
    if sheet is not None:
        for page in pages:
            if fold(page.title) == fold(sheet):
                return page
        raise unknown(f"sheet of {path}:", sheet, [page.title for page in pages])
    headers = [
        find_header(list(itertools.islice(_rows(page), HEADER_SEARCH_ROWS)), known)
        for page in pages
    ]
    ranks = [(has_name, width > 1) for has_name, width, _ in headers]
    likely = [page for page, rank in zip(pages, ranks, strict=True) if rank == max(ranks)]
    if len(likely) > 1 and any(max(ranks)):
        names = ", ".join(page.title for page in likely)
        raise BenchError(f"{path} has several sheets of data: {names}. Choose one with --sheet.")
    return likely[0]


def _rows(page: Any) -> Iterator[Row]:
    page.reset_dimensions()  # some writers state them wrongly
    for number, cells in enumerate(page.iter_rows(), 1):
        yield number, [_value(cell) for cell in cells]


def _value(cell: Any) -> Any:
    """A number formatted as 00000 is a code, and is read as it is shown."""
    if type(cell.value) is int and re.fullmatch("00+", cell.number_format or ""):
        return str(cell.value).zfill(len(cell.number_format))
    return cell.value
