"""The protocols: which training rows are labeled, unlabeled or held out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bench.core.errors import BenchError, option
from bench.core.options import Labeling, Sampling
from bench.core.pu_math import prior_with_positives
from bench.core.spec import Array, TrialSpec, stream
from bench.datasets.decoded import DecodedDataset
from bench.datasets.formats.raw import UNKNOWN_CLASS
from bench.datasets.labeling import labeling_order, seen_classes
from bench.datasets.tasks import Task

LABELED = 1000
VALIDATION = 500
# Small sets scale the two counts down to these shares.
LABELED_SHARE = 0.3
VALIDATION_SHARE = 0.1
# Under `pu` only the labeled rows among them are known positives, so it takes many more.
PU_VALIDATION = 10_000
PU_VALIDATION_SHARE = 0.2
HOLDOUT = 5000
HOLDOUT_SHARE = 0.2


@dataclass(frozen=True)
class Split:
    """Positions in the training rows. `validation` and `holdout` are apart from all others."""

    positive: Array
    unlabeled: Array
    validation: Array
    labels: Array  # of all training rows: 1, 0, or -1 where nobody knows
    test_labels: Array
    one_sample: bool = False  # whether P was taken out of U, which leaves U short of positives
    validation_positive: Array | None = None  # under `pu`: the validation rows with a label
    holdout: Array | None = None  # in tuning
    holdout_positive: Array | None = None
    test: Array | None = None  # positions in the test rows, if only some of them count

    @property
    def population(self) -> Array:
        """The rows of U, with P put back if it was taken out."""
        return np.union1d(self.positive, self.unlabeled) if self.one_sample else self.unlabeled

    def population_prior(self, prior: float) -> float:
        """Convert the share of positives in `unlabeled` to that in `population`."""
        sizes = len(self.positive), len(self.unlabeled)
        return prior_with_positives(prior, *sizes) if self.one_sample else prior

    @property
    def true_prior(self) -> float | None:
        labels = self.labels[self.unlabeled]
        return None if (labels == UNKNOWN_CLASS).any() else float(labels.mean())


def has_negatives(data: DecodedDataset) -> bool:
    return len(np.setdiff1d(data.train_classes, [UNKNOWN_CLASS])) > 1


def binarise(classes: Array, task: Task) -> Array:
    return np.where(classes == UNKNOWN_CLASS, UNKNOWN_CLASS, np.isin(classes, task.positive))


def usual_validation(data: DecodedDataset, protocol: str = "paper") -> int:
    if protocol == "pu":
        return min(PU_VALIDATION, max(2, int(PU_VALIDATION_SHARE * _spare_rows(data, protocol))))
    return min(VALIDATION, max(2, int(VALIDATION_SHARE * _spare_rows(data, protocol))))


def _usual_holdout(data: DecodedDataset, protocol: str) -> int:
    return min(HOLDOUT, max(2, int(HOLDOUT_SHARE * _spare_rows(data, protocol))))


def holdout_size(
    data: DecodedDataset,
    task: Task,
    labeled: int,
    validation: int,
    protocol: str,
    labeling: Labeling,
) -> int:
    """Count the rows that tuning sets aside, which must leave enough positives to label."""
    holdout = _usual_holdout(data, protocol)
    if protocol == "pu":
        if labeled < 3:
            raise BenchError(f"Tuning under `pu` takes {option('labeled')} of at least 3.")
        return holdout
    available = _available_positives(data, task, (validation, holdout), labeling)
    if labeled > available:
        raise BenchError(
            f"Tuning sets {holdout:,} rows of {task.name} aside, which leaves {available:,} "
            f"positives that can get a label. Lower {option('labeled')} from {labeled:,}."
        )
    return holdout


def usual_labeled(
    data: DecodedDataset, task: Task, validation: int, protocol: str = "paper"
) -> int:
    """Count the positives that get a label, alike under both protocols. Real labels all count."""
    if task.labeled_class is not None:
        return _available_positives(data, task, [] if protocol == "pu" else [validation])
    validation = usual_validation(data) if protocol == "pu" else validation
    # Rows of unknown class hold positives too, so a set with many of them is not small.
    growth = len(data.train_classes) / _spare_rows(data, "paper")
    scaled = int(LABELED_SHARE * _available_positives(data, task, [validation]) * growth)
    if growth > 1:  # only known positives can get a label, and tuning holds some of them out
        held_out = [validation, _usual_holdout(data, "paper")]
        scaled = min(scaled, _available_positives(data, task, held_out))
    return task.labeled or max(1, min(LABELED, scaled))


def labeled_for_share(
    data: DecodedDataset, task: Task, share: float, true_prior: float | None = None
) -> int:
    labels = binarise(data.train_classes, task)
    if true_prior is not None:
        labels = labels[_with_share(labels, true_prior, seed=0)]
    return max(1, round(share * int((labels == 1).sum())))


def resolve_sizes(
    data: DecodedDataset,
    task: Task,
    labeled: int | None,
    validation: int | None,
    protocol: str = "paper",
    labeling: Labeling = "random",
) -> tuple[int, int]:
    """Fill in the protocol's counts, and refuse those that the data cannot give."""
    for name, classes in (("training", data.train_classes), ("test", data.test_classes)):
        needed = {1} if name == "training" and task.labeled_class is not None else {0, 1}
        if not needed <= set(np.unique(binarise(classes, task))):
            raise BenchError(f"The {name} rows of {task.name} are of one class, or too few groups.")
    if labeling == "subclass" and len(task.positive) < 2:
        raise BenchError(
            f"Labeling by subclass takes several positive classes; {task.name} has one."
        )
    validation = usual_validation(data, protocol) if validation is None else validation
    if not 2 <= validation <= (most := _spare_rows(data, protocol) // 2):
        raise BenchError(f"{option('validation')} must lie between 2 and {most:,} here.")
    labeled = usual_labeled(data, task, validation, protocol) if labeled is None else labeled
    available = _available_positives(data, task, [] if protocol == "pu" else [validation], labeling)
    fewest = 2 if protocol == "pu" else 1
    if not fewest <= labeled <= available:
        raise BenchError(
            f"{task.name} has {available:,} positives that can get a label, so {labeled:,} "
            f"cannot be labeled. Give {option('labeled')} a number from {fewest} to {available:,}."
        )
    return labeled, validation


def make_split(
    data: DecodedDataset,
    task: Task,
    labeled: int,
    validation: int,
    seed: int,
    protocol: str = "paper",
    labeling: Labeling = "random",
    sampling: Sampling = "inside",
    holdout: int = 0,
    true_prior: float | None = None,
) -> Split:
    """Draw P, U and the held-out rows. A `holdout` does not change the validation rows."""
    classes = np.asarray(data.train_classes)
    labels, rows = binarise(classes, task), np.arange(len(classes))
    test_labels, test = binarise(data.test_classes, task), None
    shuffled = stream(seed, "validation").permutation(len(classes))
    groups = rows if data.train_groups is None else np.asarray(data.train_groups)
    shuffled = shuffled[np.argsort(shuffled.argsort()[groups[shuffled]], kind="stable")]
    if true_prior is not None:
        # The held-out and the test rows follow U. Otherwise a method that finds U's best
        # threshold would be scored on a population for which it is the wrong one.
        rows = _with_share(labels, true_prior, seed)
        test = _with_share(test_labels, true_prior, seed=0)
        shuffled = shuffled[np.isin(shuffled, rows)]
        _check_subsample(task, labels[rows], labeled, validation + holdout, protocol, sampling)

    def whole_groups(part: Array) -> Array:
        return np.asarray(rows[np.isin(groups[rows], groups[part])])

    def draw_labeled(pool: Array) -> Array:
        can_be = labels == 1 if task.labeled_class is None else classes == task.labeled_class
        return labeling_order(data, labels, pool[can_be[pool]], labeling, seed)[:labeled]

    sizes = [validation, holdout] if holdout else [validation]
    parts: list[Array] = []
    labeled_parts: list[Array | None] = [None, None]
    if protocol == "pu":
        # Both kinds of row are held out in their natural proportion, as proxy accuracy needs.
        is_labeled = np.isin(shuffled, draw_labeled(rows))
        if is_labeled.sum() < labeled:
            raise BenchError(f"Too few positives can get a label. Lower {option('labeled')}.")
        positive, others = shuffled[is_labeled], shuffled[~is_labeled]
        for place, size in enumerate(sizes):
            most = len(positive) - (len(sizes) - place)
            count = min(max(round(labeled * size / len(rows)), 1), most)
            parts.append(whole_groups(np.append(positive[:count], others[: size - count])))
            labeled_parts[place] = np.intersect1d(positive, parts[-1])
            positive, others = (left[~np.isin(left, parts[-1])] for left in (positive, others))
        pool = np.setdiff1d(rows, np.concatenate(parts))
    else:
        for size in sizes:
            quotas = _class_quotas(classes[rows], task, size)
            by_class = [shuffled[classes[shuffled] == c][:count] for c, count in quotas.items()]
            parts.append(whole_groups(np.concatenate(by_class)))
            shuffled = shuffled[~np.isin(shuffled, parts[-1])]
        pool = np.sort(shuffled)
        positive = draw_labeled(pool)
    if len(positive) < (1 if protocol == "pu" else labeled):
        raise BenchError(f"Too few positives are left for training. Lower {option('labeled')}.")
    return Split(
        positive=np.sort(positive),
        unlabeled=_unlabeled_rows(pool, positive, labels, sampling, seed),
        validation=parts[0],
        labels=labels,
        test_labels=test_labels,
        one_sample=sampling == "one-sample",
        validation_positive=labeled_parts[0],
        holdout=parts[1] if holdout else None,
        holdout_positive=labeled_parts[1],
        test=test,
    )


def split_of(data: DecodedDataset, task: Task, spec: TrialSpec) -> Split:
    return make_split(
        data,
        task,
        spec.labeled,
        spec.validation,
        spec.seed,
        spec.protocol,
        spec.labeling,
        spec.sampling,
        spec.holdout,
        spec.true_prior,
    )


def _with_share(labels: Array, share: float, seed: int) -> Array:
    """Keep as many rows as possible, of which this share is positive."""
    shuffled = stream(seed, "true prior").permutation(len(labels))
    positive, negative = (shuffled[labels[shuffled] == label] for label in (1, 0))
    total = min(len(positive) / share, len(negative) / (1 - share))
    counts = (max(1, round(total * part)) for part in (share, 1 - share))
    return np.sort(np.append(positive[: next(counts)], negative[: next(counts)]))


def _check_subsample(
    task: Task, labels: Array, labeled: int, held_out: int, protocol: str, sampling: Sampling
) -> None:
    if sampling == "one-sample":
        raise BenchError(
            f"{option('true_prior')} does not go with {option('sampling', sampling)}, in which "
            "the number of labels changes the share of positives in U."
        )
    left = f"With this {option('true_prior')}, {task.name} keeps"
    if held_out > len(labels) // 2:
        raise BenchError(
            f"{left} {len(labels):,} rows, too few to hold out {held_out:,}. "
            f"Lower {option('validation')}."
        )
    available = int(labels.sum() * (1 if protocol == "pu" else 1 - held_out / len(labels)))
    if labeled > available:
        raise BenchError(
            f"{left} {available:,} positives that can get a label. "
            f"Lower {option('labeled')} from {labeled:,}."
        )


def _unlabeled_rows(
    pool: Array, positive: Array, labels: Array, sampling: Sampling, seed: int
) -> Array:
    if sampling == "inside":
        return pool
    rest = np.setdiff1d(pool, positive)
    if sampling == "one-sample" or not (labels == 0).any():  # or they were sampled apart
        return rest
    # The same share of the negatives leaves too, so that U keeps the population's prior.
    negative = stream(seed, "two-sample").permutation(pool[labels[pool] == 0])
    leaving = round(len(negative) * len(positive) / (labels[pool] == 1).sum())
    if leaving == len(negative):
        raise BenchError("With every positive labeled, two-sample data has no U. Label fewer.")
    return np.setdiff1d(rest, negative[:leaving])


def _class_quotas(classes: Array, task: Task, total: int) -> dict[int, int]:
    """Share out the rows by the classes' sizes, with at least one positive and one negative."""
    names, sizes = np.unique(classes[classes != UNKNOWN_CLASS], return_counts=True)
    positive = np.isin(names, task.positive)
    positives = min(max(round(total * sizes[positive].sum() / sizes.sum()), 1), total - 1)
    counts = np.zeros(len(names), int)
    for side, wanted in ((positive, positives), (~positive, total - positives)):
        running = np.round(np.cumsum(sizes[side]) * wanted / sizes[side].sum()).astype(int)
        counts[side] = np.diff(running, prepend=0)
    return dict(zip(names.tolist(), counts.tolist(), strict=True))


def _spare_rows(data: DecodedDataset, protocol: str) -> int:
    """Count the rows that can be held out: under `pu` any, and else those of a known class."""
    known = data.train_classes != UNKNOWN_CLASS
    return len(known) if protocol == "pu" else int(known.sum())


def _available_positives(
    data: DecodedDataset, task: Task, held_out: Sequence[int], labeling: Labeling = "random"
) -> int:
    can_be = task.positive if task.labeled_class is None else task.labeled_class
    classes = data.train_classes[np.isin(data.train_classes, can_be)]
    seen = seen_classes(classes) if labeling == "subclass" else np.unique(classes)
    quotas = [_class_quotas(data.train_classes, task, size) for size in held_out]
    taken = sum(quota.get(label, 0) for quota in quotas for label in seen.tolist())
    return int(np.isin(classes, seen).sum()) - taken
