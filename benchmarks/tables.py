"""Tables whose truth is known, and ways of hiding it. BENCH_DATA_DIR holds the files."""

import os
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.cluster import KMeans
from sklearn.linear_model import Ridge
from sklearn.preprocessing import scale

from bench.core.spec import Array
from bench.datasets.decoded import open_decoded
from bench.datasets.tasks import TASKS, get_source
from bench.userdata.benchmark.obtaining import Source

SEPARABLE = ("spambase", "mushroom", "letter", "creditcard", "digits")
OVERLAPPING = ("telco", "bank", "nhanes")
LABELINGS = ("random", "easy", "feature", "late", "never")
LABELED_SHARE = 0.3
MOST_ROWS = 10_000
BIAS = 3
DAYS = 730
LABELS_FADE = (0.6, 0.85)  # from and to, as shares of those days
KINDS = 3  # clusters of the positives; the one nearest a third in size is never labeled


@cache
def table(name: str) -> tuple[pd.DataFrame, Array]:
    """Return a table's columns, and which of its rows are positive."""
    folder = Path(os.environ.get("BENCH_DATA_DIR", "."), name)
    if name == "telco":
        frame = pd.read_csv(folder / "telco.csv", na_values=" ")
        return frame, (frame.pop("Churn") == "Yes").to_numpy()
    if name == "bank":  # one subscriber in seven gives the campaign's own rate
        frame = pd.read_csv(folder / "bank.csv")
        frame = frame[(frame.deposit == "no") | (frame.index % 7 == 0)].reset_index(drop=True)
        return frame, (frame.pop("deposit") == "yes").to_numpy()
    if name == "nhanes":
        frame = pd.read_csv(folder / "nhgh.tsv", sep="\t").drop(columns="seqn")
        truth = (frame.pop("gh") >= 6.5) | (frame.pop("dx") + frame.pop("tx") > 0)
        return frame, truth.to_numpy()
    data = open_decoded(Source(get_source(name)).obtain().hash)
    rows = np.random.default_rng(0).permutation(len(data.train_x) + len(data.test_x))[:MOST_ROWS]
    classes = np.concatenate([data.train_classes, data.test_classes])[rows]
    x = np.concatenate([data.train_x, data.test_x])[rows]
    return pd.DataFrame(x).add_prefix("x"), np.isin(classes, TASKS[name].positive)


def labeled_table(name: str, labeling: str, draw: int) -> tuple[pd.DataFrame, Array]:
    """Return a table's columns, and which of its rows get a label.

    `easy` and `feature` weigh a positive by the cube of its rank, in ease or in a random column.
    `late` adds a date, along which labels fall away. `never` leaves out one kind of positive.
    """
    (frame, truth), rng = table(name), np.random.default_rng(draw)
    x = scale(pd.get_dummies(frame).astype(float).fillna(frame.median(numeric_only=True)))
    weights = ease(x, truth) if labeling == "easy" else np.ones(truth.sum())
    if labeling == "feature":
        varied = np.flatnonzero(
            [np.unique(c, return_counts=True)[1].max() < 0.7 * len(c) for c in x[truth].T]
        )
        weights = rankdata(x[truth, rng.choice(varied)]) ** BIAS
    if labeling == "late":
        days = rng.integers(DAYS, size=len(frame))
        frame = frame.assign(entered=pd.Timestamp("2023-01-01") + pd.to_timedelta(days, "D"))
        weights = np.interp(days[truth] / DAYS, LABELS_FADE, [1, 0])
    if labeling == "never":
        kinds = KMeans(KINDS, random_state=draw).fit_predict(x[truth].clip(-3, 3))
        weights = 1.0 * (kinds != np.abs(np.bincount(kinds) / len(kinds) - 1 / KINDS).argmin())
    return frame, draw_labels(truth, weights, rng)


def ease(x: Array, truth: Array) -> Array:
    """Return a weight for each positive that favours those that a linear model finds easy."""
    return np.asarray(rankdata(Ridge().fit(x, truth).predict(x[truth])) ** BIAS)


def draw_labels(truth: Array, weights: Array, rng: np.random.Generator) -> Array:
    """Mark the usual share of the positives, which are drawn with these weights."""
    with np.errstate(divide="ignore"):
        order = np.argsort(rng.exponential(size=len(weights)) / weights)
    chosen = np.flatnonzero(truth)[order[: round(LABELED_SHARE * len(order))]]
    return np.isin(np.arange(len(truth)), chosen)
