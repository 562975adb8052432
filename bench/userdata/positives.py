"""Positives that come in a file of their own: rows like the others, or a list of ids."""

from pathlib import Path

import numpy as np
import pandas as pd

from bench.core.errors import BenchError, option
from bench.core.reading_options import Reading
from bench.core.spec import Array
from bench.core.text import listed
from bench.readers.cells import as_text, find_columns, fold
from bench.userdata.checks.twins import loose_ids
from bench.userdata.features.preprocess import LABEL_NAMES, id_column, read_cells, with_columns_of
from bench.userdata.images.folders import is_folder
from bench.userdata.images.paths import bare_names, naming_columns, path_column
from bench.userdata.labels import POSITIVE, UNLABELED, YES, spelled


def with_positives(
    data: Path, positives: Path, reading: Reading
) -> tuple[list[pd.DataFrame], Array, list[str]]:
    """Read the data and its file of positives, and return frames, all rows' labels and warnings."""
    if positives.is_dir() and not data.is_dir():
        raise BenchError(f"{positives} is a folder of images, so {data} must be one too.")
    frame = read_cells(data, reading, reading.id or "id")
    id_name = id_column(frame, reading) or path_column(frame, reading.ignore)
    known = read_cells(positives, reading.model_copy(update={"sheet": None}), id_name)
    for name in filter(None, find_columns(known, LABEL_NAMES)):
        if (
            name not in frame.columns
            and len(words := set(spelled(known[name]))) > 1
            and words & {*YES}
        ):
            raise BenchError(
                f"Every row of {positives} counts as positive, and its column {name} says "
                "otherwise. Remove the other rows."
            )
    rows, absent = with_columns_of(frame, known, reading)
    if is_folder(known) or not (absent or is_folder(frame)):
        return [frame, rows], np.repeat([UNLABELED, POSITIVE], [len(frame), len(rows)]), []
    column = (
        known.columns[0] if known.shape[1] == 1 else id_name and find_columns(known, [id_name])[0]
    )
    column = column or next(iter(naming_columns(known)), None)
    if not (id_name and column):
        raise BenchError(
            f"{positives} lacks the column {listed(absent)}. Add it, or name it in "
            f"{option('ignore')}. A list of ids needs {option('id')} and a column of that name."
        )
    # A list may have no header.
    top = pd.Series([] if reading.no_header else [column])
    ids, wanted, first = (as_text(c) for c in (frame[id_name], known[column], top))
    for loosen in (bare_names, loose_ids, lambda texts: texts.map(fold)):
        if loosen(ids).nunique() == ids.nunique():  # it must not make two ids one
            ids, wanted, first = loosen(ids), loosen(wanted), loosen(first)
    wanted = pd.concat([first[first.isin(ids)], wanted[wanted != ""]]).drop_duplicates()
    strangers = wanted[~wanted.isin(ids)]
    text = f"{len(strangers):,} of the {len(wanted):,} ids in {positives} are not in {data}"
    if 2 * len(strangers) > len(wanted):
        raise BenchError(
            f"{text}, such as {listed(strangers, 3)}. As rows of their own they would need the "
            f"column {listed(absent)}."
        )
    labels = np.where(ids.isin(wanted), POSITIVE, UNLABELED)
    return [frame], labels, [f"{text}: {listed(strangers)}."] if len(strangers) else []
