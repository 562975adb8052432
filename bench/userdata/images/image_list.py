"""The images that a folder or a table lists, with their names and their subjects."""

import logging
import posixpath
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from bench.core.errors import BenchError, option
from bench.core.questions import Question, ask
from bench.core.reading_options import Parsing, Reading
from bench.core.spec import Array
from bench.core.text import listed
from bench.datasets.groups import row_groups
from bench.readers.cells import as_text
from bench.userdata.checks.dependence import FEWEST_GROUPS, SHARED_BY_AN_ID
from bench.userdata.checks.recurring_codes import SHARED, is_a_scale, shared_label_key
from bench.userdata.features.preprocess import grouping_key, id_column, named
from bench.userdata.features.row_names import ID_NAME
from bench.userdata.images.folders import is_folder, levels_of
from bench.userdata.images.paths import files_of, naming_columns, path_column

log = logging.getLogger(__name__)
MAX_IMAGES = 100_000
FOR_FEATURES = ("categorical", "numeric", "text", "text_encoder")
FOR_FILES = ("sheet", "no_header", "encoding", "decimal", "dates")


@dataclass(frozen=True)
class ImageList:
    files: list[Path]
    column: str  # of their paths
    ids: pd.Series
    cells: pd.DataFrame | None  # those of a table
    keys: list[Array]  # images that share a value of one of these are not independent
    is_trusted: bool  # to have no near-copies
    remarks: list[str]


def image_list(
    parts: list[pd.DataFrame], labeled: Array, reading: Reading, are_true: bool = False
) -> ImageList | None:
    """Return the images that frames with the same columns list, or None if they list none."""
    first = parts[0]
    if not (column := path_column(first, reading.ignore)):
        for name in set(naming_columns(first, reading.ignore)) - {id_column(first, reading)}:
            log.warning("Column %s names images that are not there, so they are not used.", name)
        return None
    is_only_folders = all(map(is_folder, parts)) and not getattr(reading, "positives", None)
    refuse_options(reading, FOR_FEATURES + FOR_FILES if is_only_folders else FOR_FEATURES)
    if len(labeled) > MAX_IMAGES:
        raise BenchError(
            f"{first.attrs['source']} has {len(labeled):,} images, and the limit is "
            f"{MAX_IMAGES:,}. Use a random sample."
        )
    frame = pd.concat(parts, ignore_index=True)
    id_name = id_column(frame, reading) or column
    group = reading.group and named(frame, reading.group, "group")
    ignored, trusted = (
        {named(frame, name, by) for name in getattr(reading, by)} for by in ("ignore", "trust")
    )
    given = [name for name in (id_name, group) if name and name != column]
    keys = [grouping_key(frame[name], labeled) for name in given]
    others = [name for name in frame.columns if name not in {column, *given, *ignored}]
    doubted = frame[[name for name in others if name not in trusted]]
    if is_folder(first):
        subjects = {} if group else _subject_folders(doubted, labeled)
        remarks = []
    else:
        folders = as_text(frame[column]).str.replace("\\", "/").map(posixpath.dirname)
        doubted = doubted if column in trusted else doubted.assign(**{column: folders})
        subjects = _subject_columns(doubted, labeled, are_true)
        remarks = [f"The images are read from column {column}."]
        if others:
            remarks.append(
                f"Only their pixels are used, and not {listed(others)}. To learn from the columns "
                f"instead, give {option('ignore', column)}."
            )
    remarks += [
        f"Images with the same {f'folder in {name}' if name == column else name} stay together, "
        f"such as those of {max(key)}. If they are independent, give {option('trust', name)}."
        for name, key in subjects.items()
    ]
    ids = as_text(frame[id_name]).rename(id_name)
    if parts[1:] and is_folder(parts[1]):  # two folders may both hold a 1.png
        ids.iloc[len(first) :] = f"{Path(parts[1].attrs['source']).name}/" + ids.iloc[len(first) :]
    return ImageList(
        [file for part in parts for file in files_of(part[column])],
        column,
        ids,
        None if is_folder(first) else frame.drop(columns=list({id_name, *ignored})),
        keys + list(subjects.values()),
        column in trusted,
        remarks,
    )


def refuse_options(reading: Parsing, names: tuple[str, ...], what: str = "images") -> None:
    """Refuse any of these options that was given, since it could not apply."""
    for name in (name for name in names if getattr(reading, name, None)):
        raise BenchError(f"{option(name)} does not apply to {what}. Leave it out.")


def _fewest_groups(key: Array, labeled: Array) -> int:
    groups = row_groups(np.arange(len(key)), key)
    return min(len(np.unique(groups[side])) for side in (labeled, ~labeled))


def _subject_folders(frame: pd.DataFrame, labeled: Array) -> dict[str, Array]:
    """Return the first level of folders that are many enough to be subjects, such as patients."""
    questions = []
    for name in levels_of(frame):
        key = as_text(frame[name]).to_numpy(object)
        if not pd.Series(key[key != ""]).duplicated().any():
            continue
        if (count := _fewest_groups(key, labeled)) >= FEWEST_GROUPS:
            return {name: key}
        if count > 1 and all(key):
            answers = {
                "each holds one subject, such as a patient": option("group", name),
                "their images are independent": option("trust", name),
            }
            finding = f"The images lie in the subfolders {listed(np.unique(key))}."
            questions.append(Question(finding, answers))
    ask(questions[:1])
    return {}


def _subject_columns(frame: pd.DataFrame, labeled: Array, are_true: bool) -> dict[str, Array]:
    """Return the columns in which images with the same value share a label, as in any table."""
    subjects = {}
    for name in frame.columns:
        key, is_id = as_text(frame[name]).to_numpy(object), bool(ID_NAME.search(name))
        least = SHARED_BY_AN_ID if are_true and is_id else SHARED
        if (shared := shared_label_key(key, labeled, np.arange(len(key)), least)) is None:
            continue
        numbers, key = pd.to_numeric(key, errors="coerce"), np.where(shared < 0, "", key)
        is_measured = not is_id and np.isfinite(numbers).any() and is_a_scale(numbers, labeled)
        if not is_measured and _fewest_groups(key, labeled) >= FEWEST_GROUPS:
            subjects[name] = key
    return subjects
