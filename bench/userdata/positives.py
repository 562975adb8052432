"""Positives that come in a file of their own: rows like the others, or a list of ids."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd

from bench.core.errors import BenchError, option
from bench.core.questions import Question, ask
from bench.core.reading_options import LabelReading
from bench.core.spec import Array
from bench.core.text import listed
from bench.readers.cells import ROW_NAMES, as_text, find_columns, fold
from bench.userdata.checks.twins import loose_ids
from bench.userdata.features.preprocess import LABEL_NAMES, id_column, take_labels, with_columns_of
from bench.userdata.features.row_names import UNNAMED, counts_rows, row_names
from bench.userdata.images.folders import is_folder
from bench.userdata.images.paths import bare_names, naming_columns, path_column
from bench.userdata.labels import (
    BLANK,
    NEGATIVE,
    POSITIVE,
    UNLABELED,
    listing,
    question_of,
    read_labels,
    spelled,
)


class LabeledTable(NamedTuple):
    parts: list[pd.DataFrame]
    labels: Array
    reading: LabelReading  # the options that apply to `parts`
    question: str  # what "positive" means, if a column said so
    warnings: list[str]


def with_positives(frame: pd.DataFrame, known: pd.DataFrame, reading: LabelReading) -> LabeledTable:
    """Label the data in `frame` by the file of positives in `known`."""
    in_data = dict(zip(reading.ignore, find_columns(frame, reading.ignore), strict=True))
    in_known = dict(zip(reading.ignore, find_columns(known, reading.ignore), strict=True))
    extra = {name: found for name, found in in_known.items() if found and not in_data[name]}
    known, ignore = known.drop(columns=list(extra.values())), [n for n in in_data if n not in extra]
    if reading.label or reading.positive or reading.negative:
        column = take_labels(known, reading)
        outcomes = read_labels(column, reading)[0]
        question = question_of(column.name, spelled(column[outcomes == POSITIVE]))
        if not reading.no_header:  # the data's own copy of the outcome would give it away
            ignore += filter(None, find_columns(frame, [str(column.name)]))
    else:
        ask(_about_outcomes(frame, known, reading))
        outcomes, question = np.full(len(known), POSITIVE), ""
    reading = reading.model_copy(update={"ignore": tuple(ignore)})
    rows, absent = with_columns_of(frame, known, reading)
    if not is_folder(known) and (absent or is_folder(frame)):
        labels, warnings = _by_ids(frame, known, outcomes, reading, listed(absent))
        return LabeledTable([frame], labels, reading, question, warnings)
    labels = np.append(np.full(len(frame), UNLABELED), outcomes[outcomes != UNLABELED])
    return LabeledTable([frame, rows[outcomes != UNLABELED]], labels, reading, question, [])


def _about_outcomes(
    frame: pd.DataFrame, known: pd.DataFrame, reading: LabelReading
) -> list[Question]:
    """Return a question on each column that the data lacks, and that may say which are positive."""
    questions = []
    for name, in_data in zip(known.columns, find_columns(frame, known.columns), strict=True):
        if in_data or name in UNNAMED or is_folder(known):
            continue
        counts = Counter(spelled(known[name]))
        has_two_values = 2 in (len(counts), len(counts.keys() - {BLANK}))
        if has_two_values or (len(counts) > 1 and fold(name) in LABEL_NAMES):
            finding = f"{reading.positives} has a column {name}, which holds {listing(counts)}."
            answers = {
                "it says which rows are positive": option("label", name),
                "every row of that file is positive": option("ignore", name),
            }
            questions.append(Question(finding, answers))
    return questions


def _by_ids(
    frame: pd.DataFrame, known: pd.DataFrame, outcomes: Array, reading: LabelReading, absent: str
) -> tuple[Array, list[str]]:
    """Give each row the outcome that `known` has for its id, and return labels and warnings."""
    id_name = id_column(frame, reading) or path_column(frame, reading.ignore)
    if not (id_name and (column := _column_of_ids(frame, known, id_name))):
        raise BenchError(
            f"{reading.positives} lacks the column {absent}. Add it, or name it in "
            f"{option('ignore')}. A list of ids needs {option('id')} and a column of that name."
        )
    # A list may have no header.
    may_be_an_id = not (reading.no_header or reading.label or ROW_NAMES in known)
    top = pd.Series([column] if may_be_an_id else [])
    ids, wanted, first = (as_text(c) for c in (frame[id_name], known[column], top))
    for loosen in (bare_names, loose_ids, lambda texts: texts.map(fold)):
        if loosen(ids).nunique() == ids.nunique():  # it must not make two ids one
            ids, wanted, first = loosen(ids), loosen(wanted), loosen(first)
    first, has_id = first[first.isin(ids)], (wanted != "").to_numpy(bool)
    positive, negative = (wanted[has_id & (outcomes == each)] for each in (POSITIVE, NEGATIVE))
    labels = np.select(
        [ids.isin([*first, *positive]), ids.isin(negative)], [POSITIVE, NEGATIVE], UNLABELED
    )
    wanted = pd.concat([first, positive, negative]).drop_duplicates()
    strangers = wanted[~wanted.isin(ids)]
    text = (
        f"{len(strangers):,} of the {len(wanted):,} ids in {reading.positives} are not in the data"
    )
    if 2 * len(strangers) > len(wanted):
        raise BenchError(
            f"{text}, such as {listed(strangers, 3)}. As rows of their own they would need the "
            f"column {absent}."
        )
    return labels, [f"{text}: {listed(strangers)}."] if len(strangers) else []


def _column_of_ids(frame: pd.DataFrame, known: pd.DataFrame, id_name: str) -> str | None:
    """Find a list's ids: by their name, as its only column, or beside its row numbers."""
    if id_name not in UNNAMED and (found := find_columns(known, [id_name])[0]):
        return found
    if known.shape[1] == 1:
        return str(known.columns[0])
    if paths := naming_columns(known):
        return paths[0]
    names = row_names(known)
    if names and not as_text(known[names]).str.isdecimal().all():
        return names
    others = [
        name
        for name, in_data in zip(known.columns, find_columns(frame, known.columns), strict=True)
        if not (in_data or name in UNNAMED or counts_rows(known[name]))
    ]
    return others[0] if len(others) == 1 else names if id_name in UNNAMED else None
