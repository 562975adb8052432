"""Methods' mean AUC and CPU time on the development tables, with no labeled negatives."""

import argparse
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import pandas as pd

from bench.core.options import as_names, as_seeds
from bench.core.spec import TrialSpec
from bench.datasets.decoded import open_decoded, store_decoded
from bench.datasets.formats.raw import Raw
from bench.datasets.split import LABELED_SHARE, labeled_for_share, usual_validation
from bench.engine import machine
from bench.engine.job import Job
from bench.engine.trial import run_trial
from benchmarks.common import plan

PMLB = ("shuttle", "wine_quality_red", "yeast", "nursery", "led24")
TASKS = ("digits", "spambase", "mushroom", "letter", "telco", *(f"pmlb:{name}" for name in PMLB))
RECIPE_OF = {"mlp6": "plain", "fastmlp": "modern"}
TRAINING_ROWS, TEST_ROWS, LABELED = 6000, 3000, 300


@cache
def cut_table(data_hash: str) -> str:
    """Keep a table's first rows. They are in the order of their hashes, so that is a sample."""
    whole = open_decoded(data_hash).as_raw()
    train, test = (
        part[0][:rows] for part, rows in ((whole.train, TRAINING_ROWS), (whole.test, TEST_ROWS))
    )
    return store_decoded(Raw((train,), (test,)))


def on_cut_table(job: Job) -> Job:
    data = open_decoded(cut_table(job.trial.spec.data_hash))
    assert job.task is not None
    sizes = {
        "data_hash": data.hash,
        "labeled": min(LABELED, labeled_for_share(data, job.task, LABELED_SHARE)),
        "validation": usual_validation(data, "pu"),
    }
    spec = TrialSpec.model_validate(job.trial.spec.model_dump() | sizes)
    return replace(job, trial=job.trial.model_copy(update={"spec": spec}))


def measure(job: Job) -> dict[str, object]:
    """Run a whole trial, and return its test scores at the epoch with the best proxy AUC."""
    with tempfile.TemporaryDirectory() as scratch:
        record, _ = run_trial(job, "cpu", Path(scratch, "checkpoint"))
    scores = {"AUC": 0.5, "F1": 0.0}  # a failed trial counts at chance
    if record.status == "ok":
        epoch = record.selected_epoch("proxy_auc")
        scores = {name: record.curves[name.lower()][epoch] or 0.0 for name in scores}
    else:
        print(f"{record.spec} failed: {record.error}")
    return {
        "method": record.spec.method,
        "network": record.spec.backbone if job.uses_network else "",
        "task": record.spec.dataset.removeprefix("pmlb:"),
        **{name: 100 * score for name, score in scores.items()},
        "CPU s": record.run.cpu_seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", type=as_names, default="naive,nnpu,vpu,pu_bagging")
    parser.add_argument("--backbones", nargs="+", default=[*RECIPE_OF], choices=RECIPE_OF)
    parser.add_argument("--datasets", type=as_names, default=TASKS)
    parser.add_argument(
        "--seeds", type=as_seeds, default="100,101,102", help="Write one seed as `100,`."
    )
    parser.add_argument("--prior", default="true")
    parser.add_argument("--set", action="append", default=[], metavar="[METHOD.]NAME=VALUE")
    options = vars(parser.parse_args())
    backbones = options.pop("backbones")
    options["set"] = dict(each.split("=") for each in options["set"])
    options |= {"protocol": "pu", "use_tuned": False}
    machine.become_a_cpu_worker()
    jobs = [
        on_cut_table(job)
        for name in backbones
        for job in plan(**options, recipe=RECIPE_OF[name], backbones=[name])
        if job.trial.applicable and (job.uses_network or name == backbones[0])
    ]
    # Side by side, so that a change in the machine's load affects all alike.
    jobs.sort(key=lambda job: (job.trial.spec.dataset, job.trial.spec.seed))
    trials = pd.DataFrame(map(measure, jobs))
    by_task = trials.pivot_table("AUC", ["method", "network"], "task")
    means = trials.drop(columns="task").groupby(["method", "network"]).mean()
    print(machine.hardware("cpu"), by_task.round(1).to_string(), means.round(2), sep="\n\n")


if __name__ == "__main__":
    main()
