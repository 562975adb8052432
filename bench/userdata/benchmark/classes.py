"""From a user's labels to classes: true ones, or real PU labels in the training rows."""

import logging
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from bench.core.errors import BenchError, option
from bench.core.options import Labeling
from bench.core.questions import Question
from bench.core.spec import Array
from bench.datasets.formats.raw import UNKNOWN_CLASS
from bench.userdata.labels import NO, UNKNOWN, YES, listing, spelled

log = logging.getLogger(__name__)
FAR_MORE = 1.5  # times the training rows' share of positives, as when a third have no label
CHANCE = 1e-3


def read_classes(
    path: Path,
    labels: pd.Series,
    positive: list[str],
    test: Array | None,
    labeling: Labeling | None,
) -> Array:
    """Return 1 or 0 for each row. Under `natural`, the training rows' 0 becomes the unknown class.

    `test` marks the test rows, if the user set any apart.
    """
    words, natural = spelled(labels), option("labeling", "natural")
    is_true = np.ones(len(words), bool) if labeling != "natural" else test
    if is_true is None:
        raise BenchError(
            f"{natural} needs test rows with true labels, and {path} has none set apart. Give "
            f"them with {option('test')}. Without any, `bench fit` can still rank the rows."
        )
    counts, true_counts = (dict(Counter(each).most_common()) for each in (words, words[is_true]))
    if true_counts.keys() & (UNKNOWN[:3] if positive else UNKNOWN):
        remedy = f"If the test rows all have one, give {natural}. Otherwise use `bench fit`."
        raise BenchError(
            f"`bench run` scores against true labels, and {path} has rows without one: "
            f"{listing(true_counts)}. {remedy if is_true.all() else 'Give each test row its own.'}"
        )
    wanted = set(spelled(pd.Series(positive, dtype="string"))) or counts.keys() & YES
    rest, unlabeled = true_counts.keys() - wanted, set(words[~is_true]) - wanted
    plain = (rest <= set(NO) or rest == {"-1"}) and unlabeled <= {*NO, *UNKNOWN, "-1"}
    if not (wanted and (rest or unlabeled) and (positive or plain) and wanted <= counts.keys()):
        absent = "".join(f", and none is '{name}'" for name in sorted(wanted - counts.keys())[:1])
        raise BenchError(
            f"The classes of {path} are {listing(counts) or 'none'}{absent}. Name the positive "
            f"ones, and leave some out, as in {path}:{next(iter(counts), 'CLASS')}."
        )
    if labeling == "natural" and not unlabeled:
        raise BenchError(f"Every training row of {path} is positive. Add the unlabeled ones.")
    others = " The other training rows are unlabeled." if unlabeled else ""
    log.info("%s: %s; positive: %s.%s", path, listing(counts), ", ".join(sorted(wanted)), others)
    return np.where(words.isin(wanted), 1, np.where(is_true, 0, UNKNOWN_CLASS))


def labeling_questions(
    path: Path, classes: Array, test: Array | None, labeling: Labeling | None
) -> list[Question]:
    """Ask whether the training labels are real PU labels, if the test has far more positives."""
    from scipy.stats import hypergeom  # slow to import

    if labeling or test is None or test.all() or not test.any():
        return []
    trained, tested = classes[~test].mean(), classes[test].mean()
    chance = hypergeom.sf(classes[test].sum() - 1, len(classes), classes.sum(), test.sum())
    if tested < FAR_MORE * trained or chance > CHANCE:
        return []
    return [
        Question(
            f"In {path}, {trained:.1%} of the training rows are positive, but {tested:.1%} of the "
            "test rows are.",
            {
                "only some of the training positives have a label": option("labeling", "natural"),
                "all labels are true, and the population differs": option("labeling", "random"),
            },
        )
    ]
