"""The `paper` protocol: which training rows are labeled, unlabeled or held out."""

from dataclasses import dataclass

import numpy as np

from bench.data.decoded import Dataset
from bench.data.formats.raw import UNKNOWN_CLASS, Array
from bench.data.tasks import Task
from bench.errors import BenchError
from bench.spec import stream

LABELED = 1000
VALIDATION = 500
# Small sets scale the two counts down to these shares.
LABELED_SHARE = 0.3
VALIDATION_SHARE = 0.1


@dataclass(frozen=True)
class Split:
    """Positions in the training rows. `unlabeled` includes `positive`; `validation` is apart."""

    positive: Array
    unlabeled: Array
    validation: Array
    labels: Array  # of all training rows: 1, 0, or -1 where nobody knows
    test_labels: Array

    @property
    def true_prior(self) -> float | None:
        labels = self.labels[self.unlabeled]
        return None if (labels == UNKNOWN_CLASS).any() else float(labels.mean())


def binarise(classes: Array, task: Task) -> Array:
    return np.where(classes == UNKNOWN_CLASS, UNKNOWN_CLASS, np.isin(classes, task.positive))


def usual_validation(data: Dataset) -> int:
    return min(VALIDATION, max(2, int(VALIDATION_SHARE * _known_rows(data))))


def usual_labeled(data: Dataset, task: Task, validation: int) -> int:
    scaled = int(LABELED_SHARE * _available_positives(data, task, validation))
    return task.labeled or max(1, min(LABELED, scaled))


def resolve_sizes(
    data: Dataset, task: Task, labeled: int | None, validation: int | None
) -> tuple[int, int]:
    """Fill in the protocol's counts, and refuse those that the data cannot give."""
    for name, classes in (("training", data.train_classes), ("test", data.test_classes)):
        if not {0, 1} <= set(np.unique(binarise(classes, task))):
            raise BenchError(f"The {name} rows of {task.name} are all of one class.")
    validation = usual_validation(data) if validation is None else validation
    if not 2 <= validation <= _known_rows(data) // 2:
        raise BenchError(
            f"--validation must lie between 2 and {_known_rows(data) // 2:,} on {task.name}."
        )
    labeled = usual_labeled(data, task, validation) if labeled is None else labeled
    available = _available_positives(data, task, validation)
    if not 1 <= labeled <= available:
        raise BenchError(
            f"{task.name} has {available:,} positives outside its validation rows, so "
            f"{labeled:,} cannot be labeled. Give --labeled a number from 1 to {available:,}."
        )
    return labeled, validation


def make_split(data: Dataset, task: Task, labeled: int, validation: int, seed: int) -> Split:
    classes = np.asarray(data.train_classes)
    labels = binarise(classes, task)
    shuffled = stream(seed, "validation").permutation(len(classes))
    quotas = _validation_quotas(classes, task, validation)
    held_out = np.sort(
        np.concatenate([shuffled[classes[shuffled] == c][:count] for c, count in quotas.items()])
    )
    pool = np.setdiff1d(np.arange(len(classes)), held_out)
    # A prefix of one shuffle, so that a sweep over `labeled` only adds rows.
    positive = stream(seed, "labeled").permutation(pool[labels[pool] == 1])[:labeled]
    return Split(np.sort(positive), pool, held_out, labels, binarise(data.test_classes, task))


def _validation_quotas(classes: Array, task: Task, total: int) -> dict[int, int]:
    """Rows per class in proportion to its size, with at least one positive and one negative."""
    names, sizes = np.unique(classes[classes != UNKNOWN_CLASS], return_counts=True)
    positive = np.isin(names, task.positive)
    positives = min(max(round(total * sizes[positive].sum() / sizes.sum()), 1), total - 1)
    counts = np.zeros(len(names), int)
    for side, wanted in ((positive, positives), (~positive, total - positives)):
        running = np.round(np.cumsum(sizes[side]) * wanted / sizes[side].sum()).astype(int)
        counts[side] = np.diff(running, prepend=0)
    return dict(zip(names.tolist(), counts.tolist(), strict=True))


def _known_rows(data: Dataset) -> int:
    return int((data.train_classes != UNKNOWN_CLASS).sum())


def _available_positives(data: Dataset, task: Task, validation: int) -> int:
    quotas = _validation_quotas(data.train_classes, task, validation)
    held_out = sum(quotas.get(label, 0) for label in task.positive)
    return int(np.isin(data.train_classes, task.positive).sum()) - held_out
