"""A user's images as a dataset, in which related images stay on one side."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bench.backbones.encoders.pixels import SMALL_SIDE
from bench.core.errors import BenchError
from bench.core.files import cache_dir, write_text
from bench.core.spec import Array, digest
from bench.core.text import listed, to_csv
from bench.datasets.formats.raw import Part, Raw
from bench.datasets.groups import row_groups
from bench.readers.cells import MAX_BYTES
from bench.userdata.benchmark.held_out import HeldOut, related_to_test, sides_of
from bench.userdata.images.copies import copy_keys, thumbnails
from bench.userdata.images.features import ImageFeatures
from bench.userdata.images.image_list import ImageList
from bench.userdata.images.pixels import Survey

log = logging.getLogger(__name__)


def raw_of_files(
    images: ImageList, classes: Array, held_out: HeldOut | None, keeps_all: bool
) -> Raw:
    """Read the images. Unless it `keeps_all`, those related to `held_out` ones are left out."""
    survey = Survey.of(images.files)
    side = min(survey.side, SMALL_SIDE)
    if (size := survey.channels * len(classes) * side**2) > MAX_BYTES / 2:
        raise BenchError(
            f"The {len(classes):,} images take {size / 2**30:.1f} GB at {side}×{side} pixels, "
            "and the limit is 1 GB. Use a random sample, or smaller images."
        )
    log.info("\n".join(images.remarks + ImageFeatures(side=side, tones=survey.tones).notes))
    x = np.empty((len(classes), survey.channels, side, side), np.uint8)
    for row, path in enumerate(images.files):
        x[row] = survey.tones.load(path, side)[: survey.channels]
    keys = images.keys + ([] if images.is_trusted else near_copies(x, classes))
    return raw_of_pixels(x, classes, keys, list(map(str, images.files)), held_out, keeps_all)


def near_copies(x: Array, classes: Array) -> list[Array]:
    keys, remarks = copy_keys(thumbnails(x), classes == 1)
    for remark in remarks:
        log.info(remark)
    return keys


def raw_of_pixels(
    x: Array,
    classes: Array,
    keys: list[Array],
    names: Sequence[str],
    held_out: HeldOut | None,
    keeps_all: bool,
) -> Raw:
    test, groups = sides_of(x, classes, keys, held_out)
    train = ~test
    if held_out and not keeps_all:
        related = row_groups(x, *keys)
        train &= ~(leaking := related_to_test(related, held_out))
        if leaking.any():
            _name_pairs(pd.Series(names, related), leaking, test)
    rows = Part(x, classes, groups)
    return Raw((rows[train],), (rows[test],))


def _name_pairs(names: pd.Series, leaking: Array, test: Array) -> None:
    """Name each image that is left out, with a test image of its group, which is the index."""
    tested = names[test].groupby(level=0).first().to_dict()
    pairs = [(name, tested[group]) for group, name in names[leaking].items()]
    path = cache_dir() / "left-out" / f"{digest(pairs)}.csv"
    write_text(path, to_csv([("left_out", "test_image"), *pairs]))
    shown = listed((f"{name} (like {other})" for name, other in pairs), 3)
    log.info(f"Left out: {shown}. The whole list is in {path}.")
