"""Rows to score, read as the training rows were, and refused where they cannot be like them."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bench.core.errors import BenchError, option
from bench.core.options import Parsing
from bench.core.spec import Array
from bench.core.text import listed
from bench.userdata.examples import ROW_NUMBER
from bench.userdata.features import Category, Scaled, TableFeatures
from bench.userdata.images import ImageFeatures, file_ids, in_pieces, list_images
from bench.userdata.table import named, read_cells
from bench.userdata.tables import read_chunks
from bench.userdata.tables.cells import as_text, find_columns, fold
from bench.userdata.tables.values import ValueReader

log = logging.getLogger(__name__)
SCORED_ROWS = 20_000
FEWEST_TO_REFUSE = 10  # a few rows may just be unusual
SAME_CURRENCY = {"usd": "$", "us$": "$", "eur": "€", "gbp": "£", "jpy": "¥", "inr": "₹", "rs": "₹"}


def new_rows(
    source: Any, features: TableFeatures | ImageFeatures, id_name: str | None, parsing: Parsing
) -> Iterator[tuple[pd.Series, Array]]:
    """Ids and features, a chunk at a time. A refusal may come after the last chunk."""
    if isinstance(features, ImageFeatures):
        if not source.is_dir():
            raise BenchError(f"The model was fitted on images, and {source} is not a folder.")
        every = list_images(source)
        features = features.with_depth_of(every)
        yield from (
            (file_ids(source, files), features.transform(files)) for files in in_pieces(every)
        )
        return
    reader, done = ValueReader(parsing, earlier=features.dialect), 0
    oddities: dict[str, Counter[str]] = defaultdict(Counter)
    is_file = isinstance(source, Path)
    for chunk in (
        read_chunks(source, features.kinds, parsing) if is_file else [read_cells(source, parsing)]
    ):
        values = reader.read(_needed_columns(chunk, features), features.kinds)
        for column in features.columns:
            if isinstance(column, Scaled | Category):
                oddities[column.name].update(_oddities(column, values[column.name].to_numpy()))
        found = (
            named(chunk, parsing.id, "id")
            if parsing.id
            else find_columns(chunk, [id_name or "id"])[0]
        )
        if id_name and not (found or done):
            log.warning("%s has no column %s, so its rows are numbered.", source, id_name)
        numbers = pd.Series(range(done + 1, done + len(chunk) + 1), name=ROW_NUMBER)
        ids = as_text(chunk[found]).rename(found) if found else numbers
        for start in range(0, len(chunk), SCORED_ROWS):
            part = slice(start, start + SCORED_ROWS)
            yield ids.iloc[part], features.transform(values.iloc[part])
        done += len(chunk)
    problems = _unit_changes(features.dialect.units, reader.units)
    problems = _misfits(features, oddities, done) | problems
    if doubted := [name for name in problems if fold(name) not in map(fold, parsing.trust)]:
        raise BenchError(
            f"These rows are not like the training rows: {listed(problems[n] for n in doubted)}. "
            f"Correct them, or score them as they are with {option('trust', ','.join(doubted))}."
        )


def _needed_columns(frame: pd.DataFrame, features: TableFeatures) -> pd.DataFrame:
    """The model's columns under its own names, in whatever order and case they came."""
    found = dict(zip(features.kinds, find_columns(frame, features.kinds), strict=True))
    if absent := [name for name, column in found.items() if column is None]:
        raise BenchError(
            f"The data lacks the column {listed(absent)}, which the model uses. Add what is "
            f"missing, or fit again with it in {option('ignore')}."
        )
    return frame[list(found.values())].set_axis(list(found), axis=1)


def _oddities(column: Scaled | Category, values: Array) -> Counter[str]:
    """The rows of each level that the model has no column for, or of each kind of odd number."""
    if isinstance(column, Category):
        return Counter(values[column.codes(values) < 0].tolist())
    present = values[~np.isnan(values)]
    counts = Counter(empty=0 if column.marks_missing else len(values) - len(present))
    low, high = column.extent or (
        column.centre - 5 * column.spread,
        column.centre + 5 * column.spread,
    )
    if column.kind == "number" and high > low:
        counts["far"] = int((np.abs(present - (low + high) / 2) > 2.5 * (high - low)).sum())
        # Divided by 1,000, a column that reaches zero stays inside its range.
        if (
            len(np.unique(present)) > 2 * FEWEST_TO_REFUSE
            and abs(present).max() < column.spread / 25
        ):
            counts["far"] = len(present)
    return counts


def _misfits(
    features: TableFeatures, oddities: dict[str, Counter[str]], rows: int
) -> dict[str, str]:
    """What holds for most rows is returned, and the rest only gets a warning."""
    found = {}
    for column in features.columns:
        name, counts = column.name, oddities[column.name]
        if isinstance(column, Category):
            odd, levels = counts.total(), listed(f"'{v}' ({n:,})" for v, n in counts.most_common())
            text = f"column {name} has {odd:,} rows of categories that the model lacks: {levels}"
            most = rows - odd < column.covered * rows / 2
        else:
            odd, most = counts["far"], counts["far"] > rows / 2
            text = f"column {name} lies far outside its training range in {odd:,} rows"
            if counts["empty"] > rows / 2:
                log.warning("Most of column %s is empty. The model never saw a gap there.", name)
        if most and rows >= FEWEST_TO_REFUSE:
            found[name] = text
        elif odd:
            log.warning("The %s.", text)
    return found


def _unit_changes(before: dict[str, str], now: dict[str, str]) -> dict[str, str]:
    """A unit may be left off, but for %, which changes the number."""
    found = {}
    for name in before.keys() & now.keys():
        old, new = (SAME_CURRENCY.get(units[name], units[name]) for units in (before, now))
        if old != new and ((old and new) or "%" in (old, new)):
            found[name] = f"column {name} is in {new or 'no unit'}, and was in {old or 'no unit'}"
    return found
