"""What a run says about its jobs before any of them trains."""

import logging
from collections.abc import Sequence
from pathlib import Path

from tabulate import tabulate

from bench.core.errors import BenchError
from bench.engine.job import Job
from bench.runner.grid import Grid
from bench.runner.scheduler import finished_record
from bench.store import Store

log = logging.getLogger(__name__)


def applicable(jobs: Sequence[Job]) -> list[Job]:
    if left := dict.fromkeys(job.trial.spec.method for job in jobs if not job.trial.applicable):
        log.info("Not applicable under `pu`, which has no labeled negatives: %s.", ", ".join(left))
    return [job for job in jobs if job.trial.applicable]


def warn_of_edits(jobs: Sequence[Job], store: Store) -> None:
    edited = {
        record.spec.method
        for job in jobs
        if job.plugins and (record := finished_record(job, store))
        if record.metadata.plugin_hash != job.trial.metadata.plugin_hash
    }
    for method in sorted(edited):
        log.warning(
            "The file of %s has changed since its stored trials ran, and they are reused. "
            "If the change affects results, raise its `revision`.",
            method,
        )


def print_plan(jobs: Sequence[Job], pending: Sequence[Job]) -> None:
    to_run = {job.id for job in pending}
    groups: dict[tuple[object, ...], list[Job]] = {}
    for job in jobs:
        spec, about = job.trial.spec, job.trial.metadata
        changes = ", ".join(f"{name}={value}" for name, value in about.overrides.items())
        key = (spec.method, spec.dataset, spec.backbone, spec.labeled, spec.prior, changes)
        groups.setdefault((*key, spec.settings["epochs"]), []).append(job)
    rows = [[*key, len(same), sum(j.id in to_run for j in same)] for key, same in groups.items()]
    header = ["method", "dataset", "backbone", "labeled", "prior", "overrides", "epochs"]
    print(tabulate(rows, [*header, "trials", "to run"]))
    print(f"\n{len(jobs)} trials: {len(jobs) - len(pending)} finished, {len(pending)} to run.")


def check_settings_file(jobs: Sequence[Job], grid: Grid, path: Path | None) -> None:
    if not path:
        return
    uses = [
        (job.trial, choice)
        for job in jobs
        if (choice := grid.tuned.get(job.trial.spec.method, {}).get(job.trial.spec.dataset))
    ]
    if not uses:
        raise BenchError(f"{path} has no settings for these methods and datasets.")
    warnings = []
    for trial, choice in uses:
        spec, budget = trial.spec, trial.metadata.budget
        tuned = f"{spec.method} on {spec.dataset} was tuned"
        if spec.protocol == "pu" and choice.saw_negatives:
            warnings.append(f"{tuned} with labeled negatives.")
        if choice.data_hash not in (None, spec.data_hash):
            warnings.append(f"{tuned} on other data, whose training rows may be test rows here.")
        if choice.budget not in (None, budget) or choice.backbone not in (None, spec.backbone):
            conditions = f"the {choice.budget} budget on {choice.backbone}"
            warnings.append(f"{tuned} under other conditions: {conditions}.")
    for warning in dict.fromkeys(warnings):
        log.warning("%s", warning)
