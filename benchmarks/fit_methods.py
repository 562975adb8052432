"""Which methods `bench fit` should try on a table, judged on the suite's development tables.

Each table's training rows are cut as in the suite, and 30% of their positives are labeled. The
figure is the AUC of the out-of-fold scores on the other training rows. No test row is used.
"""

import time

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import scale

from bench.core.fit_options import FitOptions
from bench.core.spec import Array
from bench.datasets.decoded import open_decoded
from bench.engine import machine
from bench.engine.job import Job
from bench.fit.train.fitting import fit_examples
from bench.runner.plan.experiment import load_experiment
from bench.userdata.examples import examples_of
from benchmarks.common import markdown, plan
from benchmarks.tables import draw_labels, ease

CHEAPEST = "logistic,pu_bagging"
THIRDS = ("", "pu_boosting", "puet", "vpu")
LABELINGS = ("random", "easy")


def training_rows(job: Job) -> tuple[Array, Array]:
    data = open_decoded(job.trial.content_hash)
    assert job.task
    return np.asarray(data.train_x, float), np.isin(data.train_classes, job.task.positive)


def auc(x: Array, truth: Array, labeling: str, third: str) -> float:
    weights = ease(scale(x), truth) if labeling == "easy" else np.ones(truth.sum())
    labeled = draw_labels(truth, weights, np.random.default_rng(0))
    network = {"backbone": "fastmlp"} if third == "vpu" else {}
    options = FitOptions.of(methods=f"{CHEAPEST},{third}".strip(","), jobs=1, **network)
    examples = examples_of([pd.DataFrame(x).add_prefix("x")], 1 * labeled, options)
    scores = fit_examples(examples, options).findings.scores
    return float(roc_auc_score(truth[~labeled], scores[~labeled]))


def main() -> None:
    suite = load_experiment("suite-tables")
    (study,) = suite.studies
    jobs = plan(methods=["logistic"], datasets=study.datasets, seeds=1, cut=suite.grid.cut)
    tables = list(map(training_rows, jobs))
    rows = [[f"Beside `{CHEAPEST}`", *(f"AUC, {name} labels" for name in LABELINGS), "CPU seconds"]]
    for third in THIRDS:
        started = time.process_time()
        means = [np.mean([auc(*table, name, third) for table in tables]) for name in LABELINGS]
        seconds = (time.process_time() - started) / (len(tables) * len(LABELINGS))
        rows.append([third or "Nothing", *(f"{100 * m:.1f}" for m in means), f"{seconds:.1f}"])
    print(machine.hardware("cpu"), markdown(rows), sep="\n")


if __name__ == "__main__":
    with machine.isolated_torch_state():
        main()
