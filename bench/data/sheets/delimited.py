"""Delimited text."""

import codecs
import csv
import itertools
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import pandas as pd

from bench.data.sheets.grid import HEADER_SEARCH_ROWS, Row, find_header, frames
from bench.errors import BenchError

DELIMITERS = ",;\t|"
LONGEST_CELL = 2**24


def read(path: Path, known: Collection[str]) -> Iterator[pd.DataFrame]:
    csv.field_size_limit(LONGEST_CELL)
    where = f"{path}, line"
    try:
        with path.open(encoding=_encoding(path), newline="") as file:
            top = list(itertools.islice(file, HEADER_SEARCH_ROWS))
            delimiter = max(DELIMITERS, key=lambda mark: _fit(top, mark, known))
            rows = _rows(itertools.chain(top, file), delimiter, where)
            for frame in frames(rows, known, where, "string", pad=False):
                frame.attrs["delimiter"] = delimiter
                yield frame
    except UnicodeError:
        raise BenchError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8."
        ) from None


def _encoding(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(4096)
        if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return "utf-16"
        if b"\0" in start:
            raise UnicodeError
        blocks = itertools.chain([start], iter(lambda: file.read(2**20), b""))
        with suppress(UnicodeError):
            for _ in codecs.iterdecode(blocks, "utf-8"):
                pass
            return "utf-8-sig"
        file.seek(0)
        foreign = [(n, _is_utf8(line)) for n, line in enumerate(file, 1) if not line.isascii()]
    if 2 * sum(valid for _, valid in foreign) >= len(foreign):
        number = next(number for number, valid in foreign if not valid)
        raise BenchError(f"{path} is in UTF-8, but line {number} is not. Correct that line.")
    return "cp1252"


def _is_utf8(line: bytes) -> bool:
    return line.decode(errors="ignore").encode() == line


def _fit(top: list[str], delimiter: str, known: Collection[str]) -> tuple[bool, int]:
    rows = csv.reader(top, delimiter=delimiter, skipinitialspace=True)
    return find_header(list(enumerate(rows)), known)[:2]


def _rows(lines: Iterable[str], delimiter: str, where: str) -> Iterator[Row]:
    record: list[str] = []

    def watched() -> Iterator[str]:
        for line in lines:
            record.append(line)
            yield line
        record.append("")  # the reader asks past the last line within a record only inside quotes

    number = 1
    try:
        for cells in csv.reader(watched(), delimiter=delimiter, skipinitialspace=True):
            if len(record) > 1:  # a stray quote would swallow rows, so these must be well formed
                next(csv.reader(record, delimiter=delimiter, skipinitialspace=True, strict=True))
            yield number, cells
            number += len(record)
            record.clear()
    except csv.Error:
        raise BenchError(f"{where} {number} has a quote that is not closed. Remove it.") from None
