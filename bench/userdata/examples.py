"""The positives and unknowns that a user brings, ready to learn from."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bench.core.errors import BenchError, option
from bench.core.options import LabelReading, Reading
from bench.core.spec import Array
from bench.data.groups import row_groups
from bench.userdata.features import TableFeatures
from bench.userdata.images import ImageFeatures, file_ids, images_by_subfolder
from bench.userdata.labels import NEGATIVE, POSITIVE, UNLABELED, read_labels
from bench.userdata.preprocess import read_cells, take_labels, to_table
from bench.userdata.readers.cells import find_columns
from bench.userdata.readers.columnar import load_arrays

FEWEST_ROWS = 20
ROW_NUMBER = "row"


@dataclass(frozen=True)
class Examples:
    x: Array
    labels: Array  # POSITIVE, UNLABELED or NEGATIVE
    features: TableFeatures | ImageFeatures
    ids: pd.Series | None = None
    notes: list[str] = field(default_factory=list)  # how the input was read
    warnings: list[str] = field(default_factory=list)
    cells: pd.DataFrame | None = None  # the feature columns, as typed
    keys: list[Array] = field(default_factory=list)

    @cached_property
    def groups(self) -> Array:
        """A number for each row, shared with the rows that it is not independent of."""
        return row_groups(self.x, *self.keys)

    @property
    def names(self) -> pd.Series:
        return (
            pd.Series(range(1, len(self.x) + 1), name=ROW_NUMBER) if self.ids is None else self.ids
        )


def read_examples(
    path: Path, reading: LabelReading, image_encoder: str | None = None, device: str = "cpu"
) -> Examples:
    """A table with a column of labels, or a folder with `positive` and `unlabeled` images."""
    if path.is_dir():
        return _from_folder(path, image_encoder, device)
    if image_encoder:
        raise BenchError(f"{image_encoder} encodes images. For text, use {option('text_encoder')}.")
    frame = read_cells(path, reading, reading.label)
    labels = read_labels(take_labels(frame, reading), reading)
    _check_counts(labels.values, labels.summary)
    examples = examples_of([frame], labels.values, reading)
    return replace(examples, notes=[labels.summary, *examples.notes])


def examples_of(
    parts: list[pd.DataFrame], labels: Array, reading: Reading, groups: Any = None
) -> Examples:
    table = to_table(parts, labels == POSITIVE, reading, labels != NEGATIVE)
    keys = table.keys if groups is None else [*table.keys, np.ravel(groups).astype(str)]
    if any(len(key) != len(labels) for key in keys):
        raise BenchError(f"`groups` needs a value for each of the {len(labels):,} rows.")
    cells = table.cells.loc[:, table.cells.columns.isin(table.features.kinds)]
    return Examples(
        table.x, labels, table.features, table.ids, table.notes, table.warnings, cells, keys
    )


def examples_of_pair(
    positive: Any, unlabeled: Any, reading: Reading, groups: Any = None
) -> Examples:
    """Two files, DataFrames or arrays with the same columns, or two arrays of images."""
    parts: list[Any] = [
        load_arrays(part)["x"] if isinstance(part, Path) and part.suffix == ".npy" else part
        for part in (positive, unlabeled)
    ]
    if are_images := all(getattr(part, "ndim", 0) > 2 for part in parts):
        same = parts[0].shape[1:] == parts[1].shape[1:]
    else:
        parts = [read_cells(part, reading, reading.id or "id") for part in parts]
        names = find_columns(parts[1], parts[0].columns)
        same = all(names) and len(names) == parts[1].shape[1]
    if not same:
        raise BenchError("The positive and the unlabeled rows must have the same columns.")
    labels = np.repeat([POSITIVE, UNLABELED], list(map(len, parts)))
    if are_images:
        return Examples(np.concatenate(parts), labels, ImageFeatures())
    both = [parts[0], parts[1][names].set_axis(parts[0].columns, axis=1)]
    return examples_of(both, labels, reading, groups)


def _from_folder(root: Path, encoder: str | None, device: str) -> Examples:
    positive, unlabeled = images_by_subfolder(root, ("positive", "unlabeled")).values()
    files = positive + unlabeled
    labels = np.repeat([POSITIVE, UNLABELED], [len(positive), len(unlabeled)])
    notes = [f"Images: {len(positive):,} positive, {len(unlabeled):,} unlabeled."]
    _check_counts(labels, notes[0])
    features = ImageFeatures.fit(files, encoder)
    notes.append(f"Resized to {features.side}×{features.side} pixels.")
    if not encoder:
        notes.append(f"On photographs, {option('backbone', 'dinov2-small')} does far better.")
    x = features.transform(files, cache=True, device=device)
    return Examples(x, labels, features, file_ids(root, files), notes)


def _check_counts(labels: Array, summary: str) -> None:
    for kind, what, remedy in (
        (POSITIVE, "labeled positives", "Label more; 100 or more give a usable prior."),
        (UNLABELED, "unlabeled rows", "Add rows whose class is unknown."),
    ):
        if (count := int((labels == kind).sum())) < FEWEST_ROWS:
            raise BenchError(f"Too few {what}: {count}; it takes {FEWEST_ROWS}. {remedy} {summary}")
