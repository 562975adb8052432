"""Reading a whole table to learn from, and chunks of one to score."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from bench.data.sheets import read_chunks, stated_shape
from bench.data.sheets.cells import as_text, find_column, fold
from bench.data.sheets.values import Habits, Kind, ValueReader
from bench.errors import BenchError, unknown
from bench.inputs.features import TableFeatures
from bench.inputs.kinds import infer_kinds
from bench.inputs.options import Reading
from bench.spec import Array

log = logging.getLogger(__name__)
LABEL_NAMES = ("label", "labeled", "labelled", "target", "class", "positive", "is_positive", "y")
ROW_NUMBER = "row"
MAX_BYTES = 2 * 2**30
MAX_ROWS = 2_000_000
MAX_COLUMNS = 5_000
MAX_VALUES = 200_000_000
SAMPLE_INSTEAD = "Fit on a random sample of the rows, then score them all with `bench predict`."
SCORED_ROWS = 20_000


@dataclass(frozen=True)
class Table:
    cells: pd.DataFrame  # the feature columns as typed
    values: pd.DataFrame
    kinds: dict[str, Kind]
    left_out: dict[str, str]
    labels: pd.Series
    ids: pd.Series | None
    keys: list[Array]  # rows that share a value of one of these are not independent
    habits: Habits


def read_table(path: Path, reading: Reading) -> Table:
    frame = _whole(path, reading)
    label = _named(frame, reading.label, "--label") if reading.label else _label_column(path, frame)
    id_name = _named(frame, reading.id, "--id") if reading.id else find_column(frame, "id")
    if id_name == label:
        raise BenchError(f"Column {label} cannot be both the label and the id.")
    ignored = [_named(frame, name, "--ignore") for name in reading.ignore]
    group = reading.group and _named(frame, reading.group, "--group")
    flags: list[tuple[str, tuple[str, ...], Kind]] = [
        ("--categorical", reading.categorical, "category"),
        ("--numeric", reading.numeric, "number"),
        ("--text", reading.text, "text"),
    ]
    told = {_named(frame, name, flag): kind for flag, names, kind in flags for name in names}
    cells = frame.drop(columns=list(filter(None, {label, id_name, group, *ignored})))
    kinds, left_out = infer_kinds(cells, told)
    if not kinds:
        raise BenchError(f"{path} has no column to learn from. Left out: {left_out or 'none'}.")
    remedy = "Correct it, leave it empty, or name the column in --categorical or --ignore."
    reader = ValueReader(reading.decimal, reading.dates, remedy)
    values = reader.read(cells, kinds)
    keys = [as_text(frame[name]).to_numpy(object) for name in (id_name, group) if name]
    ids = as_text(frame[id_name]).rename(id_name) if id_name else None
    return Table(
        cells[list(kinds)], values, kinds, left_out, frame[label], ids, keys, reader.habits
    )


def check_size(where: object, rows: int, columns: int, unit: str = "columns") -> None:
    if columns > MAX_COLUMNS:
        raise BenchError(
            f"{where} has {columns:,} {unit}, and the limit is {MAX_COLUMNS:,}. Remove some."
        )
    if rows > MAX_ROWS or rows * columns > MAX_VALUES:
        raise BenchError(
            f"{where} has at least {rows:,} rows of {columns:,} {unit}. The limits are "
            f"{MAX_ROWS:,} rows and {MAX_VALUES:,} values. {SAMPLE_INSTEAD}"
        )


def scored_chunks(
    path: Path, features: TableFeatures, id_name: str | None, reading: Reading
) -> Iterator[tuple[pd.Series, Array]]:
    """The ids and the features of new rows. Without an id column, rows are numbered from 1."""
    reader, done = features.reader(reading.decimal, reading.dates), 0
    for chunk in read_chunks(path, features.kinds, reading.sheet):
        values = reader.read(needed_columns(path, chunk, features), features.kinds)
        if reading.id:
            found: str | None = _named(chunk, reading.id, "--id")
        else:
            found = find_column(chunk, id_name or "id")
        if id_name and not (found or done):
            log.warning("%s has no column %s, so its rows are numbered.", path, id_name)
        numbers = pd.Series(range(done + 1, done + len(chunk) + 1), name=ROW_NUMBER)
        ids = as_text(chunk[found]).rename(found) if found else numbers
        for start in range(0, len(chunk), SCORED_ROWS):
            part = slice(start, start + SCORED_ROWS)
            yield ids.iloc[part], features.transform(values.iloc[part])
        done += len(chunk)


def needed_columns(where: object, frame: pd.DataFrame, features: TableFeatures) -> pd.DataFrame:
    """The model's columns under its own names, in whatever order and case they came."""
    by_fold = {fold(name): name for name in frame.columns}
    if absent := [name for name in features.kinds if fold(name) not in by_fold]:
        raise BenchError(
            f"{where} lacks the column{'s' * (len(absent) > 1)} {', '.join(absent[:10])}, which "
            "the model uses. Add what is missing, or fit again with it in --ignore."
        )
    names = {by_fold[fold(name)]: name for name in features.kinds}
    return frame[list(names)].rename(columns=names)


def _whole(path: Path, reading: Reading) -> pd.DataFrame:
    if path.is_file():
        if path.stat().st_size > MAX_BYTES:
            raise BenchError(f"{path} is over the limit of 2 GB. {SAMPLE_INSTEAD}")
        check_size(path, *stated_shape(path) or (0, 0))
    chunks, rows = [], 0
    for chunk in read_chunks(
        path, [reading.label] if reading.label else LABEL_NAMES, reading.sheet
    ):
        chunks.append(chunk)
        check_size(path, rows := rows + len(chunk), chunk.shape[1])
    return pd.concat(chunks)


def _named(frame: pd.DataFrame, name: str, flag: str) -> str:
    if (found := find_column(frame, name)) is None:
        raise unknown(f"column for {flag}:", name, list(frame.columns)[:200])
    return found


def _label_column(path: Path, frame: pd.DataFrame) -> str:
    found = list(filter(None, (find_column(frame, name) for name in LABEL_NAMES)))
    if len(found) == 1 or find_column(frame, "label"):
        return found[0]
    raise BenchError(
        f"Say with --label which column of {path} marks the positives. "
        f"It has: {', '.join((found or list(frame.columns))[:30])}."
    )
