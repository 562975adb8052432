"""The positives and unknowns that a user brings, ready to learn from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from bench.errors import BenchError
from bench.inputs.features import TableFeatures
from bench.inputs.images import ImageFeatures, images_by_subfolder, in_pieces, list_images
from bench.inputs.labels import NEGATIVE, POSITIVE, UNLABELED, read_labels
from bench.inputs.leaks import leak_warnings
from bench.inputs.options import Reading
from bench.inputs.tables import ROW_NUMBER, Table, check_size, read_table, scored_chunks
from bench.spec import Array

FEWEST_ROWS = 20
SERIAL_DAYS = (36_526, 51_136)  # 2000 to 2040
FILE_COLUMN = "file"


@dataclass(frozen=True)
class Examples:
    x: Array
    labels: Array
    ids: pd.Series
    features: TableFeatures | ImageFeatures
    notes: list[str]  # how the input was read
    warnings: list[str] = field(default_factory=list)
    cells: pd.DataFrame | None = None
    id_column: str | None = None
    keys: list[Array] = field(default_factory=list)


def read_examples(
    path: Path, reading: Reading, image_encoder: str | None = None, device: str = "cpu"
) -> Examples:
    if path.is_dir():
        return _from_folder(path, image_encoder, device)
    if image_encoder:
        raise BenchError(f"{image_encoder} encodes images. For text columns use --text-encoder.")
    table = read_table(path, reading)
    labels = read_labels(table.labels, reading)
    _check_counts(labels.values, labels.summary)
    if reading.text_encoder and "text" not in table.kinds.values():
        raise BenchError(
            f"--text-encoder has no column of text; --text names one. {_describe(table)[0]}"
        )
    features = TableFeatures.fit(table.values, table.kinds, reading.text_encoder, table.habits)
    check_size(path, len(table.values), features.width, "features")
    x, used = features.transform(table.values, cache=True), labels.values != NEGATIVE
    warnings = leak_warnings(
        features, x if used.all() else x[used], labels.values[used] == POSITIVE
    )
    ids = pd.Series(range(1, len(x) + 1), name=ROW_NUMBER) if table.ids is None else table.ids
    if (repeated := ids[ids.duplicated()]).size:
        warnings.append(
            f"Some ids occur twice, such as '{repeated.iloc[0]}'. Their rows share a fold."
        )
    warnings += [
        f"Column {name} may hold a spreadsheet's day numbers, and is read as plain numbers. If "
        "they are dates, format them so."
        for name, kind in table.kinds.items()
        if kind == "number" and table.values[name].dropna().between(*SERIAL_DAYS).all()
    ]
    notes = [labels.summary, *_describe(table)]
    id_column = None if table.ids is None else str(ids.name)
    return Examples(
        x, labels.values, ids, features, notes, warnings, table.cells, id_column, table.keys
    )


def new_examples(
    path: Path, features: TableFeatures | ImageFeatures, id_column: str | None, reading: Reading
) -> Iterator[tuple[pd.Series, Array]]:
    """Ids and features of rows to score, a chunk at a time."""
    if isinstance(features, TableFeatures):
        yield from scored_chunks(path, features, id_column, reading)
    elif not path.is_dir():
        raise BenchError(f"The model was fitted on images, and {path} is not a folder.")
    else:
        for files in in_pieces(list_images(path)):
            yield _file_ids(path, files), features.transform(files)


def _file_ids(root: Path, files: Sequence[Path]) -> pd.Series:
    return pd.Series([path.relative_to(root).as_posix() for path in files], name=FILE_COLUMN)


def _from_folder(root: Path, encoder: str | None, device: str) -> Examples:
    positive, unlabeled = images_by_subfolder(root, ("positive", "unlabeled")).values()
    files, labels = (
        positive + unlabeled,
        np.repeat([POSITIVE, UNLABELED], [len(positive), len(unlabeled)]),
    )
    notes = [f"Images: {len(positive):,} positive, {len(unlabeled):,} unlabeled."]
    _check_counts(labels, notes[0])
    features = ImageFeatures.fit(files, encoder)
    notes.append(f"Resized to {features.side}×{features.side} pixels.")
    if not encoder:
        notes.append("For photographs, --backbone dinov2-small does far better than raw pixels.")
    return Examples(
        features.transform(files, cache=True, device=device),
        labels,
        _file_ids(root, files),
        features,
        notes,
    )


def _check_counts(labels: Array, summary: str) -> None:
    for kind, what, remedy in (
        (POSITIVE, "labeled positives", "Label more; 100 or more give a usable prior."),
        (UNLABELED, "unlabeled rows", "Add rows whose class is unknown."),
    ):
        if (count := int((labels == kind).sum())) < FEWEST_ROWS:
            raise BenchError(f"Too few {what}: {count}; it takes {FEWEST_ROWS}. {remedy} {summary}")


def _describe(table: Table) -> list[str]:
    by_kind: dict[str, list[str]] = {}
    for name, kind in table.kinds.items():
        by_kind.setdefault(kind, []).append(name)
    parts = [
        f"{kind}: {', '.join(names[:12])}" + f" and {len(names) - 12:,} more" * (len(names) > 12)
        for kind, names in by_kind.items()
    ]
    left_out = ", ".join(f"{name} ({reason})" for name, reason in table.left_out.items())
    return [f"Columns read as {'; '.join(parts)}.", *[f"Left out: {left_out}."] * bool(left_out)]
