"""Turning a table's cells into features, for every command and for Python alike."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bench.core.errors import BenchError, option, unknown
from bench.core.questions import Question
from bench.core.reading_options import Parsing, Reading
from bench.core.spec import Array
from bench.core.text import listed
from bench.readers import columnar, read_chunks
from bench.readers.cells import (
    FEW_ROWS,
    MAX_BYTES,
    MISSING,
    ROW_NAMES,
    SAMPLE_INSTEAD,
    as_text,
    check_names,
    check_size,
    find_columns,
    fold,
)
from bench.readers.values import Dialect, Kind, ValueReader
from bench.userdata.checks.drift import unit_changes
from bench.userdata.checks.late_labels import SERIAL_DAYS
from bench.userdata.checks.leaks import leaking_columns
from bench.userdata.features.codes import NO_SIGNAL, with_codes
from bench.userdata.features.columns import Scaled, TableFeatures
from bench.userdata.features.kinds import COUNTER, IDENTIFIER, infer_kinds
from bench.userdata.features.row_names import UNNAMED, row_names
from bench.userdata.images.folders import folder_cells
from bench.userdata.images.paths import path_column

LABEL_NAMES = ("label", "labeled", "labelled", "target", "class", "positive", "is_positive", "y")
FILLER = re.compile(r"(-?9{2,}|-1|0+)([.,]0+)?")


@dataclass(frozen=True)
class PreparedTable:
    x: Array
    features: TableFeatures
    cells: pd.DataFrame  # as typed, without the id and the ignored columns
    values: pd.DataFrame
    ids: pd.Series | None
    keys: list[Array]  # rows that share a value of one of these are not independent
    identifiers: dict[str, pd.Series]  # the columns that name the rows of a single file
    trusted: set[str]
    left_out: dict[str, str]  # with the reason
    remarks: list[str]
    warnings: list[str]
    questions: list[Question]  # which `with_dependence` asks

    @property
    def notes(self) -> list[str]:
        """Return sentences that say how the table was read."""
        return _describe(self.features, self.left_out) + self.remarks

    @property
    def doubted(self) -> dict[str, Kind]:
        """Return the features that a check may remove, which are those the user does not trust."""
        return {n: kind for n, kind in self.features.kinds.items() if n not in self.trusted}

    def without(self, names: Collection[str]) -> "PreparedTable":
        columns = [column for column in self.features.columns if column.name not in names]
        if not columns:
            gone = dict.fromkeys(names, "it gives the labels away") | self.left_out
            raise BenchError(
                f"There is no column to learn from. Left out: {_with_reasons(gone) or 'none'}."
            )
        x = np.delete(self.x, self.features.positions(names), 1) if names else self.x
        return replace(self, x=x, features=self.features.model_copy(update={"columns": columns}))


def read_cells(source: Any, parsing: Parsing, label: str | None = None) -> pd.DataFrame:
    """Read all the cells of a file, a folder of images, a DataFrame or an array."""
    if not isinstance(source, Path):
        frame = pd.DataFrame(source).infer_objects()
        check_names("The data", names := list(map(str, frame.columns.tolist())))
        frame.columns = pd.Index(names, dtype=object)
        frame.attrs["is_matrix"] = not isinstance(source, pd.DataFrame)
        return frame
    if source.is_dir():
        return folder_cells(source)
    if source.is_file():
        if source.stat().st_size > MAX_BYTES:
            raise BenchError(f"{source} is over the limit of 2 GB. {SAMPLE_INSTEAD}")
        columnar.check_stated_size(source)
    chunks, rows = [], 0
    for chunk in read_chunks(source, [label] if label else LABEL_NAMES, parsing):
        chunks.append(chunk)
        check_size(source, rows := rows + len(chunk), chunk.shape[1])
    frame = pd.concat(chunks) if len(chunks) > 1 else chunks[0]
    frame.attrs["source"] = str(source)
    return frame


def take_labels(frame: pd.DataFrame, reading: Reading) -> pd.Series:
    found = [name for name in find_columns(frame, LABEL_NAMES) if name]
    if reading.label:
        found = [named(frame, reading.label, "label")]
    elif len(found) != 1 and not find_columns(frame, ["label"])[0]:
        raise BenchError(
            f"Say with {option('label')} which column marks the positives. "
            f"There are: {listed(found or frame.columns, 30)}."
        )
    if found[0] in find_columns(frame, filter(None, [reading.id, reading.group])):
        raise BenchError(f"Column {found[0]} cannot be both the label and an id or a group.")
    return frame.pop(found[0])


def named(frame: pd.DataFrame, name: str, by: str) -> str:
    if (found := find_columns(frame, [name])[0]) is None:
        raise unknown(f"column for {option(by)}:", name, list(frame.columns)[:200])
    return found


def id_column(frame: pd.DataFrame, parsing: Parsing, usual: str = "id") -> str | None:
    """Return the column of ids: the one that was given, the usual one, or the rows' names."""
    if parsing.id:
        return named(frame, parsing.id, "id")
    if (found := find_columns(frame, [usual])[0]) or not (names := row_names(frame)):
        return found
    ignored = parsing.ignore if isinstance(parsing, Reading) else ()
    # An image goes by its path.
    return None if names in find_columns(frame, ignored) or path_column(frame, ignored) else names


def with_columns_of(
    first: pd.DataFrame, second: pd.DataFrame, reading: Reading
) -> tuple[pd.DataFrame, list[str]]:
    """Return a second file's cells under the first's names, and the needed columns it lacks."""
    ignored = {named(first, name, "ignore") for name in reading.ignore} | {*UNNAMED}
    found = dict(zip(first.columns, find_columns(second, first.columns), strict=True))
    columns = {name: second[column] if column else None for name, column in found.items()}
    cells = pd.DataFrame(columns, second.index)
    cells.attrs = second.attrs
    return cells, [name for name, column in found.items() if not column and name not in ignored]


def to_table(
    parts: list[pd.DataFrame],
    labeled: Array,
    reading: Reading,
    judged: Array,
    are_true: bool = False,
) -> PreparedTable:
    """Turn frames with the same columns into one table of features.

    Columns are checked against `labeled` within the `judged` rows.
    """
    frame = pd.concat(parts, ignore_index=True) if parts[1:] else parts[0]
    id_name = id_column(frame, reading)
    group = reading.group and named(frame, reading.group, "group")
    keys = [grouping_key(frame[name], labeled) for name in (id_name, group) if name]
    ids = as_text(frame[id_name]).rename(id_name) if id_name else None
    ignored = [named(frame, name, "ignore") for name in reading.ignore]
    trusted = {named(frame, name, "trust") for name in reading.trust}
    cells = frame.drop(columns=list(filter(None, {id_name, group, *ignored})))
    kinds, left_out = _kinds(frame, cells, parts, labeled, reading)
    remedy = f"Correct it, or name the column in {option('categorical')} or {option('ignore')}."
    dialect = Dialect.of(cells, kinds)
    dialect.unnamed = list(frame.columns) if reading.no_header else []
    readers = [ValueReader(reading, remedy, dialect) for _ in parts]
    values = pd.concat(
        [r.read(p, kinds) for r, p in zip(readers, parts, strict=True)], ignore_index=True
    )
    if changes := unit_changes(readers[0].units, readers[-1].units):
        raise BenchError(f"In the second file, {listed(changes.values())}. Use the same units.")
    features = TableFeatures.fit(
        values, kinds, reading.text_encoder, readers[-1].dialect, is_stored=not are_true
    )
    blank = [column.name for column in features.columns if not column.width]
    left_out |= dict.fromkeys(blank, f"no value or word of it is in {FEW_ROWS} rows")
    check_size("The table", len(values), features.width, "features")
    x, places = features.transform(values, cache=True), features.places
    doubted = {name: x[judged, place] for name, place in places.items() if name not in trusted}
    leaks, questions = leaking_columns(values[judged], doubted, labeled[judged], are_true)
    warnings = [
        f"Column {name} is left out: {reason}. If it was known before any label was, keep it "
        f"with {option('trust', name)}."
        for name, reason in leaks.items()
    ]
    warnings += [
        f"Column {c.name} may hold a spreadsheet's day numbers. If they are dates, format them so."
        for c in features.columns
        if c.kind == "number"
        and c.name not in leaks
        and c.extent
        and SERIAL_DAYS[0] < c.extent[0] < c.extent[1] < SERIAL_DAYS[1]
    ]
    warnings += [
        f"Column {c.name} holds {code:g} in {(values[c.name] == code).sum():,} rows, far from its "
        "other values. That is read as missing."
        for c in features.columns
        if isinstance(c, Scaled)
        for code in c.no_data
    ]
    remarks = [
        f"Column {name} holds {listed(map(repr, words))} in place of some values. Those count as "
        "missing, and each word gets a flag."
        for name, words in dialect.words.items()
    ]
    if ids is not None and (repeated := ids[ids.duplicated() & (ids != "")]).size:
        remarks.append(f"Some ids recur, such as '{repeated.iloc[0]}'. Their rows stay together.")
    # Row numbers change from one export to the next, and an audit knows a row by these cells.
    shown = frame.drop(columns=[name for name in frame if name in (id_name, ROW_NAMES, *ignored)])
    naming = [
        id_name,
        *(n for n, why in left_out.items() if why in (IDENTIFIER, COUNTER, NO_SIGNAL)),
    ]
    identifiers = {name: as_text(frame[name]) for name in naming if name and not parts[1:]}
    said = left_out, remarks, warnings, questions
    table = PreparedTable(x, features, shown, values, ids, keys, identifiers, trusted, *said)
    return table.without([*leaks, *blank])


def _kinds(
    frame: pd.DataFrame,
    cells: pd.DataFrame,
    parts: list[pd.DataFrame],
    labeled: Array,
    reading: Reading,
) -> tuple[dict[str, Kind], dict[str, str]]:
    options: dict[str, Kind] = {"categorical": "category", "numeric": "number", "text": "text"}
    told = {named(frame, n, by): kind for by, kind in options.items() for n in getattr(reading, by)}
    if all(part.attrs.get("is_matrix") for part in parts):  # every column is then a feature
        return {name: told.get(name, "number") for name in cells.columns}, {}
    for name in (name for name, kind in told.items() if kind == "text"):
        if not reading.text_encoder and as_text(frame[name]).str.count(" ").mean() < 0.5:
            told[name] = "code"  # it has no words to count
    kinds, left_out = infer_kinds(cells, told)
    if parts[1:]:  # each file may number its own rows
        each = [infer_kinds(part[list(kinds)], told)[1] for part in parts]
        for name, kind in list(kinds.items()):
            # A short file of positives may well have a category's every value once.
            agree = any if kind == "number" else all
            if agree(found.get(name) in (IDENTIFIER, COUNTER) for found in each):
                del kinds[name]
                left_out[name] = IDENTIFIER
    kinds, silent = with_codes(cells, kinds, labeled, {*told, *find_columns(frame, reading.trust)})
    if reading.text_encoder and "text" not in kinds.values():
        raise BenchError(f"The encoder has no column of text; {option('text')} names one.")
    return kinds, left_out | silent


def grouping_key(column: pd.Series, labeled: Array) -> Array:
    """Return cells as a grouping key, emptying a filler such as -9999 that swamps the others."""
    texts = as_text(column)
    counts = texts[texts != ""].value_counts()
    if len(counts) > 1 and counts.iloc[0] > 3 * counts.iloc[1]:
        commonest = str(counts.index[0])
        if fold(commonest) in MISSING or FILLER.fullmatch(commonest):
            texts = texts.mask(texts == commonest, "")
    key = texts.to_numpy(object)
    for side, rows in (("labeled", key[labeled]), ("unlabeled", key[~labeled])):
        if len(rows) > 1 and rows[0] and (rows == rows[0]).all():
            raise BenchError(
                f"Column {column.name} holds '{rows[0]}' in all {side} rows, which makes them one "
                "group. If that value means 'none', empty those cells."
            )
    return np.asarray(key)


def _describe(features: TableFeatures, left_out: dict[str, str]) -> list[str]:
    by_kind: dict[str, list[str]] = {}
    for name, kind in features.kinds.items():
        unit = features.dialect.units.get(name)
        by_kind.setdefault(kind, []).append(f"{name} (in {unit})" if unit else name)
    kinds = "; ".join(f"{kind}: {listed(names, 12)}" for kind, names in sorted(by_kind.items()))
    others = ", ".join(map(option, ("numeric", "categorical", "text")))
    notes = [f"Columns read as {kinds}. To read one otherwise: {others}."]
    if left_out:
        notes.append(f"Left out: {_with_reasons(left_out)}.")
    return notes


def _with_reasons(left_out: dict[str, str]) -> str:
    return listed((f"{name} ({why})" for name, why in left_out.items()), 30)
