"""A user's file or folder, as a dataset for `bench run`."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from bench.backbones.encoders.pixels import SMALL_SIDE
from bench.core.errors import BenchError, option
from bench.core.files import check_name
from bench.core.options import Labeling
from bench.core.questions import ask
from bench.core.reading_options import BenchmarkReading
from bench.core.spec import OWN_PREFIX
from bench.datasets.decoded import CachedDataset, store_decoded
from bench.datasets.formats.raw import Part, Raw
from bench.datasets.groups import row_groups
from bench.datasets.tasks import Task, get_task
from bench.datasets.train_test import hold_out_test, in_test_set
from bench.readers.cells import fold
from bench.readers.columnar import check_stated_size, load_arrays
from bench.userdata.benchmark.arrays import raw_of
from bench.userdata.benchmark.classes import labeling_questions, read_classes
from bench.userdata.benchmark.held_out import leaking_rows, read_parts
from bench.userdata.benchmark.table_dataset import exact_content, raw_of_table
from bench.userdata.checks.dependence import with_dependence
from bench.userdata.features.columns import TableFeatures
from bench.userdata.features.preprocess import take_labels, to_table
from bench.userdata.images.folders import (
    PIXEL_SIDE,
    ImageFeatures,
    check_memory,
    images_by_subfolder,
    typical_side,
)

log = logging.getLogger(__name__)
ARRAY_WORDS = {"images": "x", "labels": "y", "label": "y"}
FEW_COPIES = 0.02  # too few to sway the validation rows


def import_own(
    dataset: str, reading: BenchmarkReading, labeling: Labeling | None = None
) -> tuple[Task, CachedDataset]:
    """Read and cache `PATH`, or `PATH:a+b` with the positive classes named.

    `labeling` is the one that the user named, if any. All but `natural` say that labels are true.
    """
    before, colon, after = dataset.rpartition(":")
    has_classes = colon and not Path(dataset).exists()
    path, positive = (
        (Path(before), sorted(after.split("+"))) if has_classes else (Path(dataset), [])
    )
    name = OWN_PREFIX + path.resolve().name + (f":{'+'.join(positive)}" if positive else "")
    check_name(name)
    if path.is_dir():
        if reading.time or (reading.test and not Path(reading.test).is_dir()):
            raise BenchError(
                f"{path} is a folder and has no columns. Give its test images as a folder in "
                f"{option('test')}."
            )
        raw, tested_on = _from_folders(path, reading.test, positive, labeling), reading.test
    elif arrays := _from_arrays(path, positive, labeling):
        if reading.time or reading.test:
            raise BenchError(f"{path} is not a table. Put its test rows in x_test and y_test.")
        raw, tested_on = arrays, None
    else:
        raw, tested_on = _from_table(path, positive, reading, labeling)
    origin = f"{path}, tested on {tested_on}" if tested_on else str(path)
    task = replace(get_task(name, {}), labeled_class=1 if labeling == "natural" else None)
    return task, CachedDataset(store_decoded(raw), origin, "")


def _from_arrays(path: Path, positive: list[str], labeling: Labeling | None) -> Raw | None:
    """Read an npz file with images or a test set. Return None for any other, which is a table."""
    if path.suffix.lower() != ".npz" or not path.is_file():
        return None
    check_stated_size(path)
    arrays = {
        "_".join(sorted(ARRAY_WORDS.get(w, w) for w in name.split("_") if w != "train")): array
        for name, array in load_arrays(path).items()
    }
    if not any("test" in name or array.ndim > 2 for name, array in arrays.items()):
        return None
    wanted = ["x", "y", "test_x", "test_y"][: 4 if any("test" in name for name in arrays) else 2]
    if not arrays.keys() >= set(wanted):
        raise BenchError(f"{path} must hold x and y, and for a test set x_test and y_test.")
    names = np.concatenate([arrays[name].ravel() for name in wanted[1::2]])
    count = arrays["y"].size
    tested = np.arange(len(names)) >= count if "test_x" in arrays else None
    classes = read_classes(path, pd.Series(names), positive, tested, labeling)
    ask(labeling_questions(path, classes, tested, labeling))
    test = (arrays["test_x"], classes[count:]) if "test_x" in arrays else None
    return raw_of(str(path), (arrays["x"], classes[:count]), test)


def _from_table(
    path: Path, positive: list[str], reading: BenchmarkReading, labeling: Labeling | None
) -> tuple[Raw, str]:
    """Read a table, and describe its test rows unless they are drawn at random."""
    parts, held_out = read_parts(path, reading)
    labels = pd.concat([take_labels(part, reading) for part in parts])
    # The latest rows were labeled as the others were.
    tested = held_out.rows if held_out and not reading.time else None
    classes = read_classes(path, labels, positive, tested, labeling)
    ask(labeling_questions(path, classes, tested, labeling))
    is_trusted = held_out is not None and fold(held_out.source) in map(fold, reading.trust)
    if held_out and not reading.time:  # it is not among the table's columns
        others = {
            by: tuple(name for name in getattr(reading, by) if fold(name) != fold(held_out.source))
            for by in ("trust", "ignore")
        }
        reading = reading.model_copy(update=others)
    are_true = labeling != "natural"
    judged = np.ones(len(classes), bool) if are_true or tested is None else ~tested
    table = to_table(parts, classes == 1, reading, judged, are_true)
    table = with_dependence(table, classes == 1, are_true=True)
    log.info("\n".join(table.notes))
    for warning in table.warnings:
        log.warning(warning)
    related = [key for key in table.keys if pd.Series(key[key != ""]).duplicated().any()]
    content = exact_content(table.features, table.values, table.x)
    groups = row_groups(content, *related)
    test = held_out.rows if held_out else in_test_set(content, classes, groups if related else None)
    train = ~test
    if held_out:
        log.info(f"Testing on {held_out.described}: {test.sum():,} of {len(test):,} rows.")
    if held_out and not is_trusted:
        train &= ~leaking_rows(table, classes == 1, held_out)
    independent = not related and len(np.unique(groups)) > (1 - FEW_COPIES) * len(classes)
    # Learnt again from the training rows, so that the test rows shape no feature.
    features = TableFeatures.fit(
        table.values[train], table.features.kinds, reading.text_encoder, table.features.dialect
    )
    raw = raw_of_table(
        features, table.values, classes, train, test, None if independent else groups
    )
    return raw, held_out.described if held_out else ""


def _from_folders(
    root: Path, test_root: str | None, positive: list[str], labeling: Labeling | None
) -> Raw:
    folders = [images_by_subfolder(Path(each)) for each in (root, test_root) if each]
    found = [(name, path) for each in folders for name, paths in each.items() for path in paths]
    files, count = [path for _, path in found], sum(map(len, folders[0].values()))
    labels = pd.Series([name for name, _ in found], dtype="string")
    tested = np.arange(len(files)) >= count if test_root else None
    classes = read_classes(root, labels, positive, tested, labeling)
    ask(labeling_questions(root, classes, tested, labeling))
    side = min(max(typical_side(files[:count]), PIXEL_SIDE), SMALL_SIDE)
    check_memory(root, len(files), side)
    x = ImageFeatures(side=side).with_depth_of(files).transform(files)
    if not test_root:
        return hold_out_test(x, classes)
    return Raw((Part(x[:count], classes[:count]),), (Part(x[count:], classes[count:]),))
