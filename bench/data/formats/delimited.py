"""Numeric columns from delimited text, as spreadsheets save it."""

import codecs
import csv
import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from bench.data.formats.raw import Array
from bench.errors import BenchError

DELIMITERS = ",;\t|"
HEADER_SEARCH_LINES = 50


def read_numbers(path: Path, columns: Sequence[str]) -> Array:
    """The named columns, as float64."""
    lines = _decode(path.read_bytes()).splitlines()
    start, delimiter, names = _find_header(path, lines, columns)
    body = io.StringIO("\n".join(lines[start:]))
    try:
        cells = pd.read_csv(
            body,
            sep=delimiter,
            header=None,
            names=range(len(names)),
            index_col=False,
            dtype=str,
            skipinitialspace=True,
            skip_blank_lines=False,
            keep_default_na=False,
        )
    except pd.errors.ParserError as error:
        raise BenchError(f"{path} has rows of different lengths: {error}".strip()) from error
    cells = cells.fillna("")
    cells = cells.loc[(cells != "").any(axis=1)]
    if cells.empty:
        raise BenchError(f"{path} has no rows under its header.")
    folded = [name.casefold() for name in names]
    wanted = [folded.index(name.casefold()) for name in columns]
    table = np.empty((len(cells), len(wanted)))
    for target, position in enumerate(wanted):
        text = cells[position].str.strip()
        numbers = text.str.replace(",", ".") if delimiter == ";" else text
        table[:, target] = pd.to_numeric(numbers, errors="coerce")
        for row in np.flatnonzero(~np.isfinite(table[:, target]))[:1]:
            raise BenchError(
                f"{path}, line {start + cells.index[row] + 1}: column {names[position]} holds "
                f"'{text.iloc[row]}', which is not a plain number. If the file was cut off, "
                "copy it again."
            )
    return table


def _decode(content: bytes) -> str:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", errors="replace")
    return content.decode("utf-8-sig", errors="replace")


def _find_header(
    path: Path, lines: list[str], columns: Sequence[str]
) -> tuple[int, str, list[str]]:
    """The first line of data, the delimiter and the columns' names."""
    wanted = {name.casefold() for name in columns}
    for number, line in enumerate(lines[:HEADER_SEARCH_LINES]):
        for delimiter in DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            names = [cell.strip() for cell in cells]
            if wanted <= {name.casefold() for name in names}:
                return number + 1, delimiter, names
    raise BenchError(f"{path} has no header line with the columns {', '.join(columns)}.")
