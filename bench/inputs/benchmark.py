"""A user's file or folder with true labels, as a dataset for `bench run`."""

import logging
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from bench.data.decoded import store_decoded
from bench.data.formats.raw import Part, Raw
from bench.data.holdout import hold_out_test, test_mask
from bench.data.library import Copy
from bench.data.tasks import OWN_PREFIX, Task, get_task
from bench.encoders.images import SMALL_SIDE
from bench.errors import BenchError
from bench.inputs.features import TableFeatures
from bench.inputs.images import PIXEL_SIDE, ImageFeatures, images_by_subfolder, typical_side
from bench.inputs.labels import NO, UNKNOWN, YES, listing, spelled
from bench.inputs.options import Reading
from bench.inputs.paths import path_and_classes
from bench.inputs.tables import check_size, read_table
from bench.spec import Array

log = logging.getLogger(__name__)


def import_own(dataset: str, label: str | None, id_column: str | None) -> tuple[Task, Copy]:
    """`PATH`, or `PATH:a+b` to name the positive classes."""
    path, positive = path_and_classes(dataset)
    if path.is_dir():
        raw = _from_folder(path, positive)
    else:
        raw = _from_table(path, positive, Reading(label=label, id=id_column))
    name = f"{OWN_PREFIX}{path.resolve().name}" + f":{'+'.join(sorted(positive))}" * bool(positive)
    return get_task(name), Copy(store_decoded(raw), str(path), "")


def _from_table(path: Path, positive: list[str], reading: Reading) -> Raw:
    table = read_table(path, reading)
    classes = _binary(path, table.labels, positive)
    features = TableFeatures.fit(table.values, table.kinds)
    check_size(path, len(classes), features.width, "features")
    test = test_mask(features.transform(table.values), classes)
    # Learnt again from the training rows, so that the test rows shape no feature.
    x = TableFeatures.fit(table.values[~test], table.kinds).transform(table.values)
    return Raw((Part(x[~test], classes[~test]),), (Part(x[test], classes[test]),))


def _from_folder(root: Path, positive: list[str]) -> Raw:
    by_class = images_by_subfolder(root)
    files = [path for paths in by_class.values() for path in paths]
    names = pd.Series([name for name, paths in by_class.items() for _ in paths], dtype="string")
    classes = _binary(root, names, positive)
    side = min(max(typical_side(files), PIXEL_SIDE), SMALL_SIDE)
    return hold_out_test(ImageFeatures(side=side).transform(files), classes)


def _binary(path: Path, column: pd.Series, positive: list[str]) -> Array:
    words = spelled(column)
    counts = dict(Counter(words).most_common())
    if counts.keys() & UNKNOWN:
        raise BenchError(
            f"`bench run` scores against true labels, and {path} has rows without one: "
            f"{listing(counts)}. `bench fit` is for such data."
        )
    wanted = set(spelled(pd.Series(positive, dtype="string"))) or counts.keys() & YES
    rest = counts.keys() - wanted
    plain = positive or rest <= set(NO) or rest == {"-1"}
    if not (wanted and rest and plain and wanted <= counts.keys()):
        raise BenchError(
            f"The classes of {path} are {listing(counts) or 'none'}. Name the positive ones, and "
            f"leave some out, as in {path}:{next(iter(counts), 'CLASS')}."
        )
    log.info("%s: %s; positive: %s.", path, listing(counts), ", ".join(sorted(wanted)))
    return words.isin(wanted).to_numpy(np.int64)
