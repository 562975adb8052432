"""Finding columns that may have been filled in because of the label."""

import numpy as np
import pandas as pd

from bench.core.errors import option
from bench.core.questions import Question
from bench.core.spec import Array, stream

ROWS_OF_EACH_KIND = 5000
# An honest column cannot reach this F1 unless nine in ten of all positives are labeled.
GIVEAWAY_F1 = 0.95
TRUTH_F1 = 0.995  # a good column may well tell true classes apart
FEWEST_ROWS = 40
FEW_VALUES = 5
ONLY = 0.97
CHANCE = 1e-6


def ignore_or_trust(finding: str, if_misleading: str, if_honest: str, names: list[str]) -> Question:
    """Return the question of whether to leave some columns out or to use them."""
    ignore, trust = (option(by, ",".join(names)) for by in ("ignore", "trust"))
    return Question(finding, {if_misleading: ignore, if_honest: trust})


def leaking_columns(
    values: pd.DataFrame, features: dict[str, Array], labeled: Array, are_true: bool
) -> tuple[dict[str, str], list[Question]]:
    """Return the reason for each column that surely leaks, and a question on each that may.

    `are_true` says that no positive lacks a label.
    """
    sides = [stream(0, "leak sample").permutation(np.flatnonzero(s)) for s in (~labeled, labeled)]
    rows = np.concatenate([side[:ROWS_OF_EACH_KIND] for side in sides])
    weights = np.array([max(1, len(side) / ROWS_OF_EACH_KIND) for side in sides])[1 * labeled[rows]]
    least = TRUTH_F1 if are_true else GIVEAWAY_F1
    telling = [n for n, x in features.items() if _f1(x[rows], labeled[rows], weights) >= least]
    if len(labeled) < FEWEST_ROWS:  # chance can part so few
        telling = []
    # If many measurements predict the label, the classes really differ, and nothing leaks.
    classes_differ = 2 * len(telling) >= len(features)
    honest = "it was known before any label was"
    honest += "" if are_true else ", and nearly all positives are labeled already"
    leaks, questions = {}, []
    for name in features:
        how, share = _where_labeled(values[name].to_numpy(), labeled, are_true)
        if share == 1:
            leaks[name] = f"it {how} only on labeled rows"
        elif how or (
            name in telling and (not classes_differ or values[name].nunique() <= FEW_VALUES)
        ):
            finding = (
                f"Column {name} {how} almost only on labeled rows."
                if how
                else f"Column {name} alone predicts the labels almost perfectly."
            )
            questions.append(
                ignore_or_trust(finding, "it was filled in because of the label", honest, [name])
            )
    return leaks, questions


def _where_labeled(column: Array, labeled: Array, are_true: bool) -> tuple[str, float]:
    """Return what a column does almost only on labeled rows, and their share of where it does."""
    empty = column == "" if column.dtype == object else np.isnan(column)
    patterns = {"is filled": ~empty, "is empty": empty}
    if not are_true:  # a column that is the same in all unlabeled rows cannot help to rank them
        places = pd.factorize(column, use_na_sentinel=False)[0]
        patterns["varies"] = places != np.bincount(places[~labeled]).argmax()
    for how, rows in patterns.items():
        unlikely = (
            labeled.mean() ** rows.sum() < CHANCE and labeled[~rows].sum() < ONLY * (~rows).sum()
        )
        if unlikely and (share := labeled[rows].mean()) >= ONLY:
            return how, share
    return "", 0


def _f1(x: Array, labeled: Array, weights: Array) -> float:
    """Return a small tree's F1 on the class that it finds harder."""
    from sklearn.tree import DecisionTreeClassifier  # slow to import

    if not x.size:
        return 0
    tree = DecisionTreeClassifier(max_leaf_nodes=6, min_samples_leaf=5, random_state=0)
    right = tree.fit(x, labeled, weights, check_input=False).predict(x, False) == labeled
    hits = np.bincount(labeled, weights * right).min()
    return float(2 * hits / (2 * hits + weights[~right].sum()))
