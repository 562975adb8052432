"""Telling a user's file from one of our datasets' names."""

from pathlib import Path

from bench.data.sources import SOURCES
from bench.data.tasks import TASKS


def is_own(dataset: str) -> bool:
    """A name of ours wins over a folder of that name; `./digits` is the folder."""
    if dataset in TASKS or dataset.partition(":")[0] in SOURCES:
        return False
    path = path_and_classes(dataset)[0]
    return path.exists() or bool(path.suffix) or "/" in dataset


def path_and_classes(dataset: str) -> tuple[Path, list[str]]:
    path, colon, classes = dataset.rpartition(":")
    if not colon or Path(dataset).exists():
        return Path(dataset), []
    return Path(path), classes.split("+")
