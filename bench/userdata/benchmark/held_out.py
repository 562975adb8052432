"""A table's own test rows: those of a second file, those that a column marks, or the latest."""

import logging
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from bench.core.errors import BenchError, option, unknown
from bench.core.reading_options import BenchmarkReading
from bench.core.spec import Array, stream
from bench.core.text import listed
from bench.datasets.groups import row_groups
from bench.datasets.train_test import TEST_SHARE, in_test_set
from bench.readers.cells import as_text, cell_error, cell_text, find_columns, in_name_order
from bench.readers.values import Dialect, Kind, ValueReader
from bench.userdata.benchmark.split_column import marked_as_test, names_test_rows
from bench.userdata.benchmark.table_dataset import exact_content
from bench.userdata.checks.dependence import SHARED_BY_AN_ID
from bench.userdata.checks.recurring_codes import shared_label_key
from bench.userdata.features.kinds import kind_of
from bench.userdata.features.preprocess import PreparedTable, named, read_cells, with_columns_of
from bench.userdata.features.row_names import UNNAMED
from bench.userdata.images.folders import is_folder, training_and_test, with_class_folders
from bench.userdata.images.paths import path_column
from bench.userdata.labels import listing, spelled

log = logging.getLogger(__name__)
FEWEST_LEFT = 0.1  # of the training rows, once those that leak are gone
MANY_RECUR = 0.2  # enough to see whether the rows of an id share a label
FEW_COPIES = 0.02  # too few to sway the validation rows
BY_CHANCE = 0.1  # of a table's identical rows


@dataclass(frozen=True)
class HeldOut:
    rows: Array
    source: str  # the file or the column, as the user would name it
    described: str


def read_parts(path: Path, reading: BenchmarkReading) -> tuple[list[pd.DataFrame], HeldOut | None]:
    """Return the cells of the table and of any test file, and which rows are the test rows."""
    frame = with_class_folders(read_cells(path, reading, reading.label), reading)
    if reading.time:
        return [frame], _latest(frame[named(frame, reading.time, "time")], reading)
    if not reading.test:
        name = _split_column(frame := training_and_test(frame), reading)
    elif not (name := find_columns(frame, [reading.test])[0]):
        if not Path(reading.test).exists():
            raise unknown(f"file or column for {option('test')}:", reading.test, frame.columns)
        return _with_test_file(frame, reading.test, reading)
    return [frame], _marked(frame.pop(name)) if name else None


def _split_column(frame: pd.DataFrame, reading: BenchmarkReading) -> str | None:
    told = [reading.label, *reading.ignore, *reading.categorical, *reading.numeric, *reading.text]
    others = frame.drop(columns=list(filter(None, find_columns(frame, filter(None, told)))))
    names = [str(name) for name, column in others.items() if names_test_rows(column)]
    if len(names) > 1:
        raise BenchError(
            f"The columns {listed(names)} each say which rows are test rows. Choose one with "
            f"{option('test')}."
        )
    return names[0] if names else None


def _marked(column: pd.Series) -> HeldOut:
    rows = marked_as_test(column)
    if rows is None or rows.all() or not rows.any():
        raise BenchError(
            f"Column {column.name} holds {listing(Counter(spelled(column)))}. To mark the test "
            "rows, it must hold train and test, or 0 and 1. Correct it, or give "
            f"{option('ignore', column.name)} for a random split."
        )
    return HeldOut(rows, str(column.name), f"the test rows of column {column.name}")


def _with_test_file(
    frame: pd.DataFrame, source: str, reading: BenchmarkReading
) -> tuple[list[pd.DataFrame], HeldOut]:
    test = read_cells(Path(source), reading.model_copy(update={"sheet": None}), reading.label)
    # Each file may have numbered its own rows.
    test = test.drop(columns=[name for name in UNNAMED if name in test and name != reading.id])
    cells, absent = with_columns_of(frame, test := with_class_folders(test, reading), reading)
    if is_folder(frame) != is_folder(test):
        raise BenchError(f"{source} and the training data must both be folders, or both tables.")
    if column := path_column(frame, reading.ignore):  # no other column is a feature
        needed = filter(None, [column, reading.group, reading.label])
        absent = [name for name in absent if name in find_columns(frame, needed)]
    if absent:
        raise BenchError(
            f"{source} lacks the column {listed(absent)}. Test rows need their true labels, and "
            f"every column that is not in {option('ignore')}."
        )
    for name in filter(None, find_columns(cells, [reading.id or "id"])):
        ids = set(as_text(cells[name]))
        if any(ids == {str(first + row) for row in range(len(cells))} for first in (0, 1)):
            cells[name] = "test " + as_text(cells[name])  # each file numbers its own rows
    return [frame, cells], HeldOut(
        np.repeat([False, True], [len(frame), len(test)]), source, source
    )


def _latest(column: pd.Series, reading: BenchmarkReading) -> HeldOut:
    """Hold out about the latest fifth of the rows. Those with the same time stay together."""
    name, frame = str(column.name), column.to_frame()
    frame.attrs = column.attrs
    kinds: dict[str, Kind] = {name: "date" if kind_of(column) == "date" else "number"}
    remedy = f"{option('time')} needs a date or a number in every row."
    times = (
        ValueReader(reading, remedy, Dialect.of(frame, kinds)).read(frame, kinds)[name].to_numpy()
    )
    if np.isnan(times).any():
        raise cell_error(column, int(np.isnan(times).argmax()), f"and {remedy}")
    distinct, first, counts = np.unique(times, return_index=True, return_counts=True)
    if len(distinct) < 2:
        raise BenchError(f"Column {name} has the same time in all rows, so none are the latest.")
    later = 1 - counts.cumsum()[:-1] / len(times)
    start = np.abs(later - TEST_SHARE).argmin() + 1
    shown = cell_text(column.iloc[first[start]])
    return HeldOut(times >= distinct[start], name, f"the rows from {name} {shown} on")


def sides_of(
    content: Array, classes: Array, keys: list[Array], held_out: HeldOut | None
) -> tuple[Array, Array | None]:
    """Mark the test rows, and number the groups of related rows unless there are hardly any."""
    related = [key for key in keys if pd.Series(key[key != ""]).duplicated().any()]
    groups = row_groups(content, *related)
    test = held_out.rows if held_out else in_test_set(content, classes, groups if related else None)
    if held_out:
        log.info(f"Testing on {held_out.described}: {test.sum():,} of {len(test):,} rows.")
    independent = not related and len(np.unique(groups)) > (1 - FEW_COPIES) * len(classes)
    return test, None if independent else groups


def leaking_rows(table: PreparedTable, classes: Array, held_out: HeldOut) -> Array:
    """Mark the training rows that are of a test row's group, or copies of it."""
    keys, alone = list(table.keys), np.arange(len(classes))
    # An id may recur with another label each time, as a customer's does from month to month.
    if (
        table.ids is not None
        and table.ids.duplicated().mean() > MANY_RECUR
        and shared_label_key(keys[0], classes, alone, SHARED_BY_AN_ID) is None
    ):
        del keys[0]
    content = exact_content(table.features, table.values, table.x)
    groups = row_groups(alone if _coincide_by_chance(table.values) else content, *keys)
    return related_to_test(groups, held_out)


def related_to_test(groups: Array, held_out: HeldOut) -> Array:
    """Mark the training rows that share a group with a test row, unless nearly all of them do."""
    test = held_out.rows
    leaking = ~test & np.isin(groups, groups[test])
    if leaking.sum() > (1 - FEWEST_LEFT) * (~test).sum():
        raise BenchError(
            f"{leaking.sum():,} of the {(~test).sum():,} training rows belong to a subject or "
            f"group that is also in {held_out.described}, so a model could just remember the "
            f"labels. If that is meant, give {option('trust', held_out.source)}."
        )
    if leaking.any():
        log.warning(
            f"{leaking.sum():,} training rows are left out, because they are copies of test rows "
            f"or belong to the same subject or group. To keep them, give "
            f"{option('trust', held_out.source)}."
        )
    return np.asarray(leaking)


def _coincide_by_chance(values: pd.DataFrame) -> bool:
    """Tell whether identical rows are no copies, because shuffled columns give them too."""
    if not (identical := values.duplicated().sum()):
        return False
    rng = stream(0, "copies")
    names = in_name_order(values.columns)
    shuffled = pd.DataFrame({name: rng.permutation(values[name].to_numpy()) for name in names})
    return bool(shuffled.duplicated().sum() > BY_CHANCE * identical)
