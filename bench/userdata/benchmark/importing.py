"""A user's file or folder, as a dataset for `bench run`."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from bench.core.errors import BenchError
from bench.core.files import check_name
from bench.core.options import Labeling
from bench.core.questions import ask
from bench.core.reading_options import BenchmarkReading
from bench.core.spec import OWN_PREFIX, Array
from bench.core.text import split_names
from bench.datasets.decoded import CachedDataset, store_decoded
from bench.datasets.formats.raw import Raw
from bench.datasets.tasks import Task, get_task, own_parts
from bench.readers.cells import fold
from bench.readers.columnar import as_rows, check_stated_size, load_arrays
from bench.userdata.benchmark.arrays import raw_of
from bench.userdata.benchmark.classes import labeling_questions, read_classes
from bench.userdata.benchmark.held_out import HeldOut, leaking_rows, read_parts, sides_of
from bench.userdata.benchmark.image_dataset import near_copies, raw_of_files, raw_of_pixels
from bench.userdata.benchmark.table_dataset import exact_content, raw_of_table
from bench.userdata.checks.dependence import with_dependence
from bench.userdata.features.columns import TableFeatures
from bench.userdata.features.preprocess import PreparedTable, take_labels, to_table
from bench.userdata.images.image_list import image_list, refuse_options
from bench.userdata.labels import spelled

log = logging.getLogger(__name__)
ARRAY_WORDS = {"images": "x", "labels": "y", "label": "y"}


def import_own(
    dataset: str,
    reading: BenchmarkReading,
    labeling: Labeling | None = None,
    beside_a_table: bool = False,
) -> tuple[Task, CachedDataset]:
    """Read and cache `PATH`, or `PATH:a+b` with the positive classes named.

    `labeling` is the one that the user named, if any. All but `natural` say that labels are true.
    """
    path, words = own_parts(dataset)
    arrays = _load_arrays(path)
    if beside_a_table and (arrays or path.is_dir()):  # the other options are about the table
        reading = BenchmarkReading(test=reading.test, time=reading.time, group=reading.group)
    if arrays:
        labels = pd.Series(np.concatenate([y.ravel() for _, y in arrays]))
        is_test = np.arange(len(labels)) >= arrays[0][1].size
        held_out = HeldOut(is_test, "x_test", "x_test") if arrays[1:] else None
    else:
        parts, held_out = read_parts(path, reading)
        labels = pd.concat([take_labels(part, reading) for part in parts])
    positive = sorted(split_names(words, "+", set(spelled(labels))))
    name = OWN_PREFIX + path.resolve().name + (f":{'+'.join(positive)}" if positive else "")
    check_name(name)
    # The latest rows were labeled as the others were.
    tested = held_out.rows if held_out and not reading.time else None
    classes = read_classes(path, labels, positive, tested, labeling)
    questions = list(labeling_questions(path, classes, tested, labeling))
    keeps_all = held_out is not None and fold(held_out.source) in map(fold, reading.trust)
    if held_out and not reading.time:  # it is not among the table's columns
        others = {
            by: tuple(name for name in getattr(reading, by) if fold(name) != fold(held_out.source))
            for by in ("trust", "ignore")
        }
        reading = reading.model_copy(update=others)
    are_true = labeling != "natural"
    if arrays:
        what = f"{path}, whose arrays are x, y, x_test and y_test"
        refuse_options(reading, tuple(BenchmarkReading.model_fields), what)
        ask(questions)
        raw = _from_arrays(path, [x for x, _ in arrays], classes, held_out, keeps_all)
    elif images := image_list(parts, classes == 1, reading, are_true=True):
        ask(questions)
        raw = raw_of_files(images, classes, held_out, keeps_all)
    else:
        judged = np.ones(len(classes), bool) if are_true or tested is None else ~tested
        table = to_table(parts, classes == 1, reading, judged, are_true)
        table = replace(table, questions=questions + table.questions)
        raw = _from_table(table, classes, held_out, keeps_all, reading.text_encoder)
    origin = f"{path}, tested on {held_out.described}" if held_out and not arrays else str(path)
    task = replace(get_task(name, {}), labeled_class=None if are_true else 1)
    return task, CachedDataset(store_decoded(raw), origin, "")


def _load_arrays(path: Path) -> list[tuple[Array, Array]]:
    """Return x and y of an npz file with images or a test set. Any other file is a table."""
    if path.suffix.lower() != ".npz" or not path.is_file():
        return []
    check_stated_size(path)
    arrays = {
        "_".join(sorted(ARRAY_WORDS.get(w, w) for w in name.split("_") if w != "train")): as_rows(x)
        for name, x in load_arrays(path).items()
    }
    if not any("test" in name or array.ndim > 2 for name, array in arrays.items()):
        return []
    wanted = ["x", "y", "test_x", "test_y"][: 4 if any("test" in name for name in arrays) else 2]
    if not arrays.keys() >= set(wanted):
        raise BenchError(f"{path} must hold x and y, and for a test set x_test and y_test.")
    return [(arrays[x], arrays[y]) for x, y in zip(wanted[::2], wanted[1::2], strict=True)]


def _from_arrays(
    path: Path, xs: list[Array], classes: Array, held_out: HeldOut | None, keeps_all: bool
) -> Raw:
    count = int((~held_out.rows).sum()) if held_out else len(classes)
    raw = raw_of(str(path), (xs[0], classes[:count]), (xs[1], classes[count:]) if xs[1:] else None)
    if xs[0].ndim == 2:
        return raw
    x = np.concatenate([raw.train[0].x, raw.test[0].x])
    classes = np.append(raw.train[0].classes, raw.test[0].classes)
    names = [f"x[{row}]" if row < count else f"x_test[{row - count}]" for row in range(len(x))]
    return raw_of_pixels(x, classes, near_copies(x, classes), names, held_out, keeps_all)


def _from_table(
    table: PreparedTable,
    classes: Array,
    held_out: HeldOut | None,
    keeps_all: bool,
    text_encoder: str | None,
) -> Raw:
    table = with_dependence(table, classes == 1, are_true=True)
    log.info("\n".join(table.notes))
    for warning in table.warnings:
        log.warning(warning)
    content = exact_content(table.features, table.values, table.x)
    test, groups = sides_of(content, classes, table.keys, held_out)
    train = ~test
    if held_out and not keeps_all:
        train &= ~leaking_rows(table, classes == 1, held_out)
    # Learnt again from the training rows, so that the test rows shape no feature.
    features = TableFeatures.fit(
        table.values[train], table.features.kinds, text_encoder, table.features.dialect
    )
    return raw_of_table(features, table.values, classes, train, test, groups)
