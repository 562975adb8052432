"""`bench fit` on tables whose truth is known. Name the parts to run, or none for all."""

import json
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, make_classification
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import StandardScaler

from bench.core.options import FitOptions
from bench.core.spec import Array
from bench.data.copies import obtain
from bench.data.decoded import open_decoded
from bench.data.tasks import TASKS, get_source
from bench.engine.machine import hardware
from bench.fit.selection import fit_examples
from bench.userdata.examples import examples_of
from bench.userdata.preprocess import read_cells
from benchmarks.common import python

LABELED_SHARE = 0.3
DRAWS = 5
TABLES = ("spambase", "mushroom", "letter", "creditcard", "digits")


def whole(name: str) -> tuple[Array, Array]:
    task = TASKS[name]
    data = open_decoded(obtain(get_source(task.source)).hash)
    classes = np.concatenate([data.train_classes, data.test_classes])
    return np.concatenate([data.train_x, data.test_x]), np.isin(classes, task.positive)


def draw_labels(truth: Array, draw: int) -> Array:
    positives = np.random.default_rng(draw).permutation(np.flatnonzero(truth))
    return np.isin(np.arange(len(truth)), positives[: round(LABELED_SHARE * len(positives))])


def ours(x: Array, labeled: Array, truth: Array, draw: int) -> dict[str, float]:
    options = FitOptions(seed=draw)
    outcome = fit_examples(examples_of([read_cells(x, options)], 1 * labeled, options), options)
    hidden, estimate = truth[~labeled], outcome.estimate
    prior, (low, high) = hidden.mean(), estimate.interval or (np.nan, np.nan)
    aucs = {
        candidate.kind.name: roc_auc_score(hidden, candidate.logits[~labeled])
        for candidate in outcome.candidates
        if candidate.logits is not None
    }
    chosen = roc_auc_score(hidden, outcome.probabilities[~labeled])
    return {
        **{"true prior": prior, "error": abs(estimate.prior - prior)},
        **{"relative": abs(estimate.prior / prior - 1), "covered": low <= prior <= high},
        **{"width": high - low, "AUC": chosen, "gap to best": max(aucs.values()) - chosen},
        "accuracy": ((outcome.probabilities[~labeled] > 0.5) == hidden).mean(),
        **dict(sorted(aucs.items())),
    }


def peer(x: Array, labeled: Array, truth: Array, draw: int) -> dict[str, float]:
    """pulearn's two estimators at their defaults, and its Elkan-Noto on a forest, out of fold."""
    from pulearn import ElkanotoPuClassifier
    from pulearn.priors import HistogramMatchPriorEstimator, ScarEMPriorEstimator

    x, y, found = StandardScaler().fit_transform(x), labeled.astype(int), {}
    for name, kind in (("histogram", HistogramMatchPriorEstimator), ("EM", ScarEMPriorEstimator)):
        in_unlabeled = (kind().estimate(x, y).pi - y.mean()) / (1 - y.mean())  # its `pi` counts P
        found[f"pulearn {name} error"] = abs(in_unlabeled - truth[~labeled].mean())
    scores = np.empty(len(x))
    for train, held in StratifiedKFold(5, shuffle=True, random_state=draw).split(x, y):
        forest = RandomForestClassifier(50, min_samples_leaf=5, random_state=draw)
        model = ElkanotoPuClassifier(forest, random_state=draw).fit(x[train], y[train])
        scores[held] = model.predict_proba(x[held])[:, 1]
    return found | {"pulearn AUC": roc_auc_score(truth[~labeled], scores[~labeled])}


def compare(tables: Iterator[tuple[str, Array, Array]], with_peer: bool) -> None:
    rows = []
    for name, x, truth in tables:
        for draw in range(DRAWS):
            case = x, draw_labels(truth, draw), truth, draw
            rows.append({"table": name} | ours(*case) | (peer(*case) if with_peer else {}))
            print(rows[-1], file=sys.stderr, flush=True)
    frame = pd.DataFrame(rows).set_index("table").astype(float)
    means = frame.groupby("table", sort=False).mean()
    means.loc["all"] = frame.mean()
    print(means.to_markdown(floatfmt=".4f"))
    print(f"Largest gap to the best candidate in one draw: {frame['gap to best'].max():.4f}")


def quality() -> None:
    compare(((name, *whole(name)) for name in TABLES), with_peer=True)


def unseen() -> None:
    """Tables that played no part in choosing the estimator or the candidates."""
    x, benign = load_breast_cancer(return_X_y=True)
    images, truth = (part[:10_000] for part in whole("fmnist1"))
    components = PCA(50, random_state=0).fit_transform(images.reshape(len(images), -1) / 255)
    tables = [("breast cancer", x, benign == 0), ("F-MNIST-1 components", components, truth)]
    compare(iter(tables), with_peer=False)


def scale() -> None:
    """The whole command on a CSV file of 30 numbers, a category and a date."""
    for rows in (20_000, 200_000):
        x, truth = make_classification(rows, 30, n_informative=10, weights=[0.7], random_state=0)
        frame = pd.DataFrame(x.round(4)).assign(
            kind=np.array(list("abcdef"))[np.digitize(x[:, 0], range(-2, 3))],
            day=pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(rows) % 700, "D"),
            label=draw_labels(truth == 1, 0).astype(int),
        )
        with tempfile.TemporaryDirectory() as folder:
            frame.to_csv(Path(folder, "data.csv"), index=False)
            before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
            python("-m", "bench", "fit", Path(folder, "data.csv"), "--out", folder)
            after, wall = (
                resource.getrusage(resource.RUSAGE_CHILDREN),
                time.perf_counter() - started,
            )
            method = json.loads(Path(folder, "summary.json").read_text())["method"]
        cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        print(
            f"{rows:,} rows: {wall:.0f} s, {cpu:.0f} CPU s, {after.ru_maxrss // 1024} MB, {method}"
        )


PARTS: list[Callable[[], None]] = [quality, unseen, scale]

if __name__ == "__main__":
    print(hardware("cpu"))
    by_name = {part.__name__: part for part in PARTS}
    for name in sys.argv[1:] or by_name:
        by_name[name]()
