"""A folder of images as a table, with a row for each file and a column for each level."""

import logging
import os
import re
from itertools import zip_longest
from pathlib import Path

import pandas as pd

from bench.core.errors import BenchError, option
from bench.core.files import check_name
from bench.core.reading_options import Reading
from bench.core.text import listed
from bench.readers.cells import fold
from bench.userdata.benchmark.split_column import PART

log = logging.getLogger(__name__)
SUFFIXES = (".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif")
CLUTTER = (".", "__macosx", "thumbs.db", "desktop.ini")
FILE, LABEL, SPLIT, LEVEL = "file", "label", "split", "folder"
PART_IN_NAME = re.compile(rf"(?<![a-z])(?:{PART.pattern})(?![a-z])")


def folder_cells(root: Path) -> pd.DataFrame:
    """List a folder's images, in the columns `file`, `folder1`, `folder2` and so on.

    A level that holds train, test and the like is named `split` instead.
    """
    files = _image_files(root)
    frame = pd.DataFrame({FILE: ["/".join(file) for file in files]}, dtype="string")
    for depth, level in enumerate(zip_longest(*(file[:-1] for file in files), fillvalue=""), 1):
        names = pd.Series(level, dtype="string")
        parts = {name: part for name in set(level) if (part := _part(name))}
        is_split = len(set(parts.values())) > 1 and SPLIT not in frame
        frame[SPLIT if is_split else f"{LEVEL}{depth}"] = names.replace(parts if is_split else {})
    frame.index += 1
    frame.attrs.update(where=f"{root}, image", source=str(root), is_folder=True)
    return frame


def is_folder(frame: pd.DataFrame) -> bool:
    return bool(frame.attrs.get("is_folder"))


def levels_of(frame: pd.DataFrame) -> list[str]:
    return [name for name in frame.columns if name.startswith(LEVEL)]


def with_class_folders(frame: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """Name a folder's first level with several names `label`, unless the user chose another."""
    if not is_folder(frame) or fold(reading.label or LABEL) != LABEL:
        return frame
    levels = [name for name in levels_of(frame) if frame[name][frame[name] != ""].nunique() > 1]
    if not (levels := levels or levels_of(frame)):
        raise BenchError(
            f"{frame.attrs['source']} has no subfolders to give its images a class. Sort them "
            f"so, or list the files with their labels in a table. To fit, {option('positives')} "
            "may also list the known positives."
        )
    if (loose := frame[levels[0]] == "").any():
        warning = "%d images that are in no class folder are left out, such as %s."
        log.warning(warning, loose.sum(), frame[FILE][loose].iloc[0])
    return frame[~loose].rename(columns={levels[0]: LABEL})


def training_and_test(frame: pd.DataFrame) -> pd.DataFrame:
    """Keep a folder's training images, and its test images or else its validation images."""
    if not is_folder(frame) or SPLIT not in frame:
        return frame
    found = set(frame[SPLIT])
    used = [part for part in ("train", "test", "validation") if part in found][:2]
    if others := sorted(found - set(used)):
        log.info(
            "Only the folders for %s are used, and not %s.", " and ".join(used), listed(others)
        )
    return frame[frame[SPLIT].isin(used)]


def _part(name: str) -> str:
    """Return train, validation or test if a folder's name says so, as seg_train does, or ""."""
    found = PART_IN_NAME.search(name.lower())
    return str(found.lastgroup) if found else ""


def _image_files(root: Path) -> list[tuple[str, ...]]:
    """Return the parts of each image's path within `root`."""
    files = []
    for folder, subfolders, names in os.walk(root, followlinks=True):
        subfolders[:] = [name for name in subfolders if not name.lower().startswith(CLUTTER)]
        above = Path(folder).relative_to(root).parts
        files += [(*above, name) for name in names if not name.lower().startswith(CLUTTER)]
    images = sorted(file for file in files if file[-1].lower().endswith(SUFFIXES))
    if not images:
        raise BenchError(f"{root} holds no images ({', '.join(SUFFIXES)}).")
    for file in images:
        check_name(f"{root}/{'/'.join(file)}")
    if others := set(files) - set(images):
        warning = "%d files that are not images are left out, such as %s."
        log.warning(warning, len(others), root.joinpath(*min(others)))
    return images
