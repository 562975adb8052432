"""Running a grid: `bench.run`, and what the commands call."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from bench.core.errors import BenchError, option
from bench.core.options import Kept
from bench.core.run_options import RunOptions
from bench.core.spec import digest
from bench.core.text import listed, show_messages
from bench.engine.job import Job
from bench.runner.execution import open_executor, running
from bench.runner.experiment import Experiment, load_experiment
from bench.runner.grid import make_grid, parse_shard
from bench.runner.planner import Planner, shard
from bench.runner.plugins import registry_for
from bench.runner.preflight import applicable, check_tuned, duration, print_plan
from bench.runner.scheduler import finished_record
from bench.store import Plan, Store
from bench.store.contents import Entry, join
from bench.store.frame import trials_frame
from bench.store.reference import shipped_record

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)


def run(experiment: str | Path | None = None, **options: Any) -> "pd.DataFrame":
    """Train a grid of trials, and return a row for each, as trials.csv has them.

    The keywords are the options of `bench run`, with underscores. Methods, datasets and the
    backbone may be classes.
    """
    show_messages()
    loaded = None if experiment is None else load_experiment(str(experiment))
    return trials_frame(run_grid(RunOptions.of(**options), loaded))


def run_grid(options: RunOptions, experiment: Experiment | None = None) -> list[Entry]:
    """Finished trials are skipped, and unfinished ones resumed."""
    planner = Planner(registry_for(options), options.data_dir)
    grid = make_grid(options, experiment.grid if experiment else None)
    plan = Plan(param=grid.sweep.param if grid.sweep else "", trials=[])
    if experiment:
        plan.name, plan.view, plan.source = experiment.name, experiment.view, experiment.source
    store, everything = Store(options.results), planner.jobs(grid)
    check_tuned(everything, grid, options.settings)
    jobs = shard(everything, *parse_shard(options.shard))
    if options.force and options.reference:
        raise BenchError(
            f"{option('force')} trains what {option('reference')} would take. Give one."
        )
    runnable = [replace(job, keep=options.keep, force=options.force) for job in applicable(jobs)]
    pending = [job for job in runnable if not finished_record(job, store)]
    shipped = {job.id: record for job in pending if (record := shipped_record(job.trial.spec))}
    counts = f"{len(runnable)} trials: {len(runnable) - len(pending)} finished, "
    if options.reference:
        counts += f"{len(shipped)} from the package, "
        pending = [job for job in pending if job.id not in shipped]
    counts += f"{len(pending)} to run."
    if pending:
        counts += f" That takes {duration(pending, planner, options)}."
    if shipped and not (options.reference or options.force or options.keep):
        counts += f" {option('reference')} would spare {len(shipped)}, which come with the package."
    if shipped and options.reference and options.keep:
        log.warning(
            "The package's trials have no scores or weights. Those of %s are not kept.",
            listed(dict.fromkeys(r.spec.method for r in shipped.values())),
        )
    trained = {}
    if options.dry_run:
        print_plan(runnable, pending)
        print(f"\n{counts}")
    else:
        with open_executor(options, store, len(pending)) as executor:
            plan.trials = [job.trial for job in everything]
            store.write_plan(digest([plan.name, grid.key]), plan)
            for record in shipped.values() if options.reference else ():
                if not ((own := store.read(record.spec.id)) and own.status == "ok"):
                    store.write(record)
            log.info("%s", counts)
            with running(options, store, executor, pending) as train:
                trained = {r.spec.id: r for r in train([_keeping(job, store) for job in pending])}
    return join((job.trial for job in jobs), {job.id: store.read(job.id) for job in jobs} | trained)


def _keeping(job: Job, store: Store) -> Job:
    """What an earlier training of the trial kept must not outlive it."""
    there = (what for what in get_args(Kept) if store.kept_path(job.id, what).exists())
    return replace(job, keep=tuple({*job.keep, *there}))
