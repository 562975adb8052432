"""The positives and unknowns that a user brings, ready to learn from."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bench.backbones.encoders import DEFAULT_ENCODER, PIXELS, is_encoder
from bench.core.errors import BenchError, option
from bench.core.reading_options import LabelReading, Reading
from bench.core.spec import Array
from bench.datasets.groups import row_groups
from bench.readers.cells import ROW_NAMES, as_text, check_size, find_columns
from bench.readers.columnar import as_rows, load_arrays
from bench.readers.sparse import is_sparse, read_sparse
from bench.userdata.checks.dependence import near_copy_keys, with_dependence
from bench.userdata.checks.twins import merge_twins
from bench.userdata.choices import Choices
from bench.userdata.features.columns import TableFeatures
from bench.userdata.features.inputs import Inputs, SparseFeatures, sketch
from bench.userdata.features.preprocess import id_column, read_cells, take_labels, to_table
from bench.userdata.images.arrays import as_bytes
from bench.userdata.images.copies import copy_keys, thumbnails
from bench.userdata.images.features import ImageFeatures
from bench.userdata.images.folders import is_folder, with_class_folders
from bench.userdata.images.image_list import ImageList, image_list
from bench.userdata.images.paths import path_column
from bench.userdata.labels import (
    FEWEST_ROWS,
    NEGATIVE,
    POSITIVE,
    UNLABELED,
    question_of,
    read_labels,
    spelled,
)
from bench.userdata.positives import LabeledTable, with_positives

ROW_NUMBER = "row"
SAME_COLUMNS = "The positive and the unlabeled rows must have the same columns."


Features = TableFeatures | ImageFeatures | SparseFeatures


@dataclass(frozen=True)
class Examples:
    x: Array
    labels: Array  # POSITIVE, UNLABELED or NEGATIVE
    features: Features
    ids: pd.Series | None = None
    notes: list[str] = field(default_factory=list)  # how the input was read
    warnings: list[str] = field(default_factory=list)
    cells: pd.DataFrame | None = None  # as typed
    keys: list[Array] = field(default_factory=list)
    sparse: Any = None
    kept: Array | None = None  # if some were merged: for each row that was given, its row here
    remarks: list[str] = field(default_factory=list)  # notes that a caller in Python needs too
    question: str = ""  # what "positive" means, if a column of labels said so
    choices: Choices = field(default_factory=Choices)

    @property
    def inputs(self) -> Inputs:
        return Inputs(self.x, self.sparse, self.cells)

    @cached_property
    def groups(self) -> Array:
        """Return a group number for each row. Rows that are not independent share one."""
        return row_groups(self.x, *self.keys)

    @property
    def names(self) -> pd.Series:
        if self.ids is not None:
            return self.ids
        if self.kept is None:
            return pd.Series(range(1, len(self.x) + 1), name=ROW_NUMBER)
        return pd.Series(np.unique(self.kept, return_index=True)[1] + 1, name=ROW_NUMBER)


def read_examples(
    path: Path,
    reading: LabelReading,
    backbone: str = PIXELS,
    device: str = "cpu",
    earlier: Choices | None = None,
) -> Examples:
    """Read a table, a sparse matrix, or images in a folder or in a table of paths.

    Images become features if `backbone` is an encoder, or is empty, which means the default one.
    """
    if is_sparse(path):
        _refuse_encoder(backbone)
        if not reading.positives:
            raise BenchError(f"{path} is a sparse matrix. Give another as {option('positives')}.")
        if reading.label or reading.positive:
            raise BenchError(f"A sparse matrix has no column for {option('label')} to name.")
        matrices = [read_sparse(path), read_sparse(reading.positives)]
        labels = np.repeat([UNLABELED, POSITIVE], [matrix.shape[0] for matrix in matrices])
        _check_counts(labels, "")
        return examples_of_sparse(matrices, labels, reading)
    table, choices, notes = _read_table(path, reading, earlier or Choices())
    _check_counts(table.labels, notes[0])
    if images := image_list(table.parts, table.labels == POSITIVE, table.reading):
        name = backbone or DEFAULT_ENCODER
        examples = _of_files(images, table.labels, name if is_encoder(name) else None, device)
    else:
        _refuse_encoder(backbone)
        examples = examples_of(table.parts, table.labels, table.reading)
    return replace(
        examples,
        notes=notes + examples.notes,
        warnings=table.warnings + examples.warnings,
        question=table.question,
        choices=choices,
    )


def _read_table(
    path: Path, reading: LabelReading, earlier: Choices
) -> tuple[LabeledTable, Choices, list[str]]:
    """Read a table's cells and labels, and return them with the choices that apply and notes."""
    if positives := reading.positives:
        if positives.is_dir() and not path.is_dir():
            raise BenchError(f"{positives} is a folder of images, so {path} must be one too.")
        frame = read_cells(path, reading, reading.id or "id")
        id_name = id_column(frame, reading) or path_column(frame, reading.ignore)
        known = read_cells(positives, reading.model_copy(update={"sheet": None}), id_name)
        reading, recalled = earlier.added_to(reading, [*frame.columns, *known.columns])
        table = with_positives(frame, known, reading)
        summary = f"Positives from {positives}: {(table.labels == POSITIVE).sum():,} rows."
    else:
        frame = with_class_folders(read_cells(path, reading, reading.label), reading)
        labels, summary = read_labels(column := take_labels(frame, reading), reading)
        reading, recalled = earlier.added_to(reading, frame.columns)
        question = question_of(column.name, spelled(column[labels == POSITIVE]))
        table = LabeledTable([frame], labels, reading, question, [])
    return table, Choices.of(reading), [summary, *recalled]


def examples_of(
    parts: list[pd.DataFrame], labels: Array, reading: Reading, groups: Any = None
) -> Examples:
    table = to_table(parts, labels == POSITIVE, reading, labels != NEGATIVE)
    merged = merge_twins(table.x, table.ids, labels)
    if merged.remarks:
        by_part = np.split(merged.stays, np.cumsum([len(part) for part in parts[:-1]], dtype=int))
        parts = [part[stays] for part, stays in zip(parts, by_part, strict=True) if stays.any()]
        table = to_table(parts, merged.labels == POSITIVE, reading, merged.labels != NEGATIVE)
    keys = table.keys + [key[merged.stays] for key in _keys(groups, len(labels))]
    table = replace(table, keys=keys, remarks=table.remarks + merged.remarks)
    table = with_dependence(table, merged.labels == POSITIVE)
    return Examples(
        table.x,
        merged.labels,
        table.features,
        table.ids,
        table.notes,
        table.warnings,
        table.cells,
        table.keys,
        table.features.sparse(table.values),
        merged.rows,
        table.notes[1:],
    )


def examples_of_sparse(
    matrices: list[Any], labels: Array, reading: Reading, groups: Any = None
) -> Examples:
    from scipy.sparse import vstack  # slow to import

    _refuse_group_column(reading)
    if len({matrix.shape[1] for matrix in matrices}) > 1:
        raise BenchError(SAME_COLUMNS)
    matrix = vstack(matrices, "csr")
    features = SparseFeatures.fit(matrix)
    check_size("The sparse matrix", len(labels), len(features.fullest), "dense features")
    note = f"A sparse matrix of {len(labels):,} rows and {features.width:,} columns."
    inputs, keys = features.inputs(matrix), _keys(groups, len(labels))
    return _plain(inputs, sketch(matrix), labels, features, None, [note], keys)


def _plain(
    inputs: Inputs,
    likeness: Array,
    labels: Array,
    features: Features,
    ids: pd.Series | None,
    notes: list[str],
    keys: list[Array],
    is_trusted: bool = False,
) -> Examples:
    """Make examples of images or sparse rows, comparing them by `likeness` to find copies."""
    merged = merge_twins(likeness, None, labels)
    if merged.remarks:
        inputs, likeness = inputs[merged.stays], likeness[merged.stays]
        ids, keys = None if ids is None else ids[merged.stays], [key[merged.stays] for key in keys]
    labeled = merged.labels == POSITIVE
    if isinstance(features, ImageFeatures):
        subjects, remarks = ([], []) if is_trusted else copy_keys(likeness, labeled)
    else:
        subjects, remarks = near_copy_keys(likeness, labeled, row_groups(inputs.dense, *keys))
    return Examples(
        inputs.dense,
        merged.labels,
        features,
        ids,
        notes + merged.remarks + remarks,
        cells=inputs.cells,
        keys=keys + subjects,
        sparse=inputs.sparse,
        kept=merged.rows,
        remarks=merged.remarks + remarks,
    )


def _of_files(
    images: ImageList, labels: Array, encoder: str | None = None, device: str = "cpu"
) -> Examples:
    features = ImageFeatures.fit(images.files, encoder, images.column)
    notes = images.remarks + features.notes
    x, small = features.read(images.files, device)
    inputs = Inputs(x, cells=images.cells)
    examples = _plain(
        inputs, small, labels, features, images.ids, notes, images.keys, images.is_trusted
    )
    return replace(examples, remarks=images.remarks + examples.remarks)


def _of_pixels(x: Array, labels: Array, groups: Any) -> Examples:
    small, keys = thumbnails(as_bytes([x])[0]), _keys(groups, len(x))
    return _plain(Inputs(x), small, labels, ImageFeatures(), None, [], keys)


def _refuse_encoder(backbone: str) -> None:
    if is_encoder(backbone):
        raise BenchError(f"{backbone} encodes images. For text, use {option('text_encoder')}.")


def _refuse_group_column(reading: Reading) -> None:
    if reading.group:
        raise BenchError(
            f"Arrays of images and sparse matrices have no column for {option('group')} to name. "
            "In Python, `groups` takes a value for each row."
        )


def _keys(groups: Any, rows: int) -> list[Array]:
    if groups is not None and np.size(groups) != rows:
        raise BenchError(f"`groups` needs a value for each of the {rows:,} rows.")
    return [] if groups is None else [as_text(pd.Series(np.ravel(groups))).to_numpy(object)]


def examples_of_pair(
    positive: Any, unlabeled: Any, reading: Reading, groups: Any = None
) -> Examples:
    """Make examples of two files, DataFrames or matrices with the same columns, or image arrays."""
    if is_sparse(positive) or is_sparse(unlabeled):
        matrices = [read_sparse(positive), read_sparse(unlabeled)]
        labels = np.repeat([POSITIVE, UNLABELED], [matrix.shape[0] for matrix in matrices])
        return examples_of_sparse(matrices, labels, reading, groups)
    parts: list[Any] = [
        load_arrays(part)["x"] if isinstance(part, Path) and part.suffix == ".npy" else part
        for part in (positive, unlabeled)
    ]
    parts = [as_rows(part) if isinstance(part, np.ndarray) else part for part in parts]
    if are_images := all(getattr(part, "ndim", 0) > 2 for part in parts):
        same = parts[0].shape[1:] == parts[1].shape[1:]
    else:
        parts = [read_cells(part, reading, reading.id or "id") for part in parts]
        if not all(ROW_NAMES in part for part in parts):
            parts = [part.drop(columns=ROW_NAMES, errors="ignore") for part in parts]
        names = find_columns(parts[1], parts[0].columns)
        same = all(map(is_folder, parts)) or (all(names) and len(names) == parts[1].shape[1])
    if not same:
        raise BenchError(SAME_COLUMNS)
    labels = np.repeat([POSITIVE, UNLABELED], list(map(len, parts)))
    if are_images:
        _refuse_group_column(reading)
        return _of_pixels(np.concatenate(parts), labels, groups)
    if images := image_list(parts, labels == POSITIVE, reading):
        return _of_files(images, labels)
    both = [parts[0], parts[1][names].set_axis(parts[0].columns, axis=1)]
    return examples_of(both, labels, reading, groups)


def _check_counts(labels: Array, summary: str) -> None:
    for kind, what, remedy in (
        (POSITIVE, "labeled positives", "Label more; 100 or more give a usable prior."),
        (UNLABELED, "unlabeled rows", "Add rows whose class is unknown."),
    ):
        if (count := int((labels == kind).sum())) < FEWEST_ROWS:
            found = f"Too few {what}: {count}" if count else f"There are no {what}"
            raise BenchError(
                f"{found}. At least {FEWEST_ROWS} are needed. {remedy} {summary}".strip()
            )
