"""The positives and unknowns that a user brings, ready to learn from."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bench.core.errors import BenchError, option
from bench.core.reading_options import LabelReading, Reading
from bench.core.spec import Array
from bench.datasets.groups import row_groups
from bench.readers.cells import as_text, check_size, find_columns
from bench.readers.columnar import load_arrays
from bench.readers.sparse import is_sparse, read_sparse
from bench.userdata.checks.dependence import near_copy_keys, with_dependence
from bench.userdata.checks.twins import merge_twins
from bench.userdata.features.columns import TableFeatures
from bench.userdata.features.inputs import Inputs, SparseFeatures, sketch
from bench.userdata.features.preprocess import read_cells, take_labels, to_table
from bench.userdata.images.folders import ImageFeatures, file_ids, images_by_subfolder
from bench.userdata.labels import (
    FEWEST_ROWS,
    NEGATIVE,
    POSITIVE,
    UNLABELED,
    question_of,
    read_labels,
    spelled,
)
from bench.userdata.positives import with_positives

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
    path: Path, reading: LabelReading, image_encoder: str | None = None, device: str = "cpu"
) -> Examples:
    """Read a table, a sparse matrix, or a folder with `positive` and `unlabeled` images."""
    if reading.positives and (reading.label or reading.positive or path.is_dir()):
        raise BenchError(f"{option('positives')} is for a file with no column of labels.")
    if path.is_dir():
        _refuse_group_column(reading)
        return _from_folder(path, image_encoder, device)
    if image_encoder:
        raise BenchError(f"{image_encoder} encodes images. For text, use {option('text_encoder')}.")
    if is_sparse(path):
        if not reading.positives:
            raise BenchError(f"{path} is a sparse matrix. Give another as {option('positives')}.")
        matrices = [read_sparse(path), read_sparse(reading.positives)]
        labels = np.repeat([UNLABELED, POSITIVE], [matrix.shape[0] for matrix in matrices])
        _check_counts(labels, "")
        return examples_of_sparse(matrices, labels, reading)
    warnings: list[str] = []
    question = ""
    if reading.positives:
        parts, labels, warnings = with_positives(path, reading.positives, reading)
        summary = f"Positives from {reading.positives}: {(labels == POSITIVE).sum():,} rows."
    else:
        parts = [read_cells(path, reading, reading.label)]
        labels, summary = read_labels(column := take_labels(parts[0], reading), reading)
        question = question_of(column.name, spelled(column[labels == POSITIVE]))
    _check_counts(labels, summary)
    examples = examples_of(parts, labels, reading)
    return replace(
        examples,
        notes=[summary, *examples.notes],
        warnings=warnings + examples.warnings,
        question=question,
    )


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
) -> Examples:
    """Make examples of rows that have no cells, comparing them by `likeness` to find copies."""
    merged = merge_twins(likeness, None, labels)
    if merged.remarks:
        inputs, likeness = inputs[merged.stays], likeness[merged.stays]
        ids, keys = None if ids is None else ids[merged.stays], [key[merged.stays] for key in keys]
    groups = row_groups(inputs.dense, *keys)
    subjects, remarks = near_copy_keys(likeness, merged.labels == POSITIVE, groups)
    return Examples(
        inputs.dense,
        merged.labels,
        features,
        ids,
        notes + merged.remarks + remarks,
        keys=keys + subjects,
        sparse=inputs.sparse,
        kept=merged.rows,
        remarks=merged.remarks + remarks,
    )


def _of_images(
    x: Array,
    labels: Array,
    features: Features,
    ids: pd.Series | None,
    notes: list[str],
    groups: Any = None,
) -> Examples:
    flat = x.reshape(len(x), -1)
    likeness = flat[:, :: 1 + 2 * (flat.shape[1] // 1000)].astype(np.float32)
    return _plain(Inputs(x), likeness, labels, features, ids, notes, _keys(groups, len(x)))


def _refuse_group_column(reading: Reading) -> None:
    if reading.group:
        raise BenchError(
            f"Images and sparse matrices have no column for {option('group')} to name. In Python, "
            "`groups` takes a value for each row."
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
    if are_images := all(getattr(part, "ndim", 0) > 2 for part in parts):
        same = parts[0].shape[1:] == parts[1].shape[1:]
    else:
        parts = [read_cells(part, reading, reading.id or "id") for part in parts]
        names = find_columns(parts[1], parts[0].columns)
        same = all(names) and len(names) == parts[1].shape[1]
    if not same:
        raise BenchError(SAME_COLUMNS)
    labels = np.repeat([POSITIVE, UNLABELED], list(map(len, parts)))
    if are_images:
        _refuse_group_column(reading)
        return _of_images(np.concatenate(parts), labels, ImageFeatures(), None, [], groups)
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
    return _of_images(x, labels, features, file_ids(root, files), notes)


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
