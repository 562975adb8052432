"""A column of paths, which makes a table a list of images."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

from bench.core.errors import BenchError, option
from bench.core.text import listed
from bench.readers.cells import as_text, cell_error, find_columns
from bench.userdata.images.folders import FILE, SUFFIXES, is_folder

PROBES = 20
LONGEST_NAME = 255


def naming_columns(frame: pd.DataFrame, ignored: Collection[str] = ()) -> list[str]:
    """Return the columns of a file whose first cells are names of image files."""
    if "source" not in frame.attrs:
        return []
    top = zip(frame.columns, frame.head(PROBES).to_numpy(object).T, strict=True)
    names = [name for name, cells in top if any(map(_names_an_image, cells))]
    return [name for name in names if name not in find_columns(frame, ignored)]


def path_column(frame: pd.DataFrame, ignored: Collection[str] = ()) -> str | None:
    """Return the column that leads to images, or None for an ordinary table."""
    if is_folder(frame):
        return FILE
    names = [name for name in naming_columns(frame, ignored) if _bases(frame[name])]
    if len(names) > 1:
        raise BenchError(
            f"The columns {listed(names)} all name images. Put all but one in {option('ignore')}."
        )
    return names[0] if names else None


def files_of(column: pd.Series) -> list[Path]:
    """Return the file that each cell names."""
    source = Path(column.attrs["source"])
    if column.attrs.get("is_folder"):
        return [source / name for name in column]
    base, *others = _bases(column) or [source.parent]
    if others:
        raise BenchError(
            f"The files of column {column.name} are both in {base} and in {others[0]}. Write "
            f"their paths from the folder of {source}."
        )
    files = [base / name for name in _paths(column)]
    for row in (row for row, file in enumerate(files) if not file.is_file()):
        raise cell_error(column, row, f"which is not a file in {base}. Correct or delete the row.")
    return files


def bare_names(ids: pd.Series) -> pd.Series:
    """Drop the folders and the suffix from names of images, as a list of them often does."""
    suffixes = "|".join(suffix[1:] for suffix in SUFFIXES)
    return ids.str.replace(rf"(?i)^(?:.*[/\\])?(.*)\.(?:{suffixes})$", r"\1", regex=True)


def _names_an_image(cell: object) -> bool:
    is_path = isinstance(cell, str) and "://" not in cell and len(cell) < LONGEST_NAME
    return is_path and str(cell).strip().lower().endswith(SUFFIXES)


def _paths(column: pd.Series) -> list[str]:
    return [text.replace("\\", "/") for text in as_text(column)]


def _bases(column: pd.Series) -> list[Path]:
    """Return where the paths start: at the table, the current folder, or folders beside it."""
    probes, home = _paths(column.head(PROBES)), Path(column.attrs["source"]).parent

    def holds_some(base: Path) -> bool:
        return any((base / name).is_file() for name in filter(_names_an_image, probes))

    nearest = list(filter(holds_some, [home, Path()]))[:1]
    return nearest or list(filter(holds_some, sorted(home.glob("*/"))))
