"""Running a grid: `bench.run`, and what the commands call."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bench.catalog.registry import Registry
from bench.core.options import RunOptions
from bench.core.spec import digest
from bench.core.text import show_messages
from bench.runner.execution import open_executor, running
from bench.runner.experiment import Experiment, load_experiment
from bench.runner.grid import make_grid, parse_shard
from bench.runner.planner import Planner, shard
from bench.runner.preflight import applicable, check_settings_file, print_plan, warn_of_edits
from bench.runner.scheduler import finished_record
from bench.store import Plan, Store
from bench.store.contents import Entry, join
from bench.store.frame import trials_frame

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)


def run(experiment: str | Path | None = None, **options: Any) -> "pd.DataFrame":
    """Train a grid of trials, and return a row for each, as trials.csv has them.

    The keywords are the options of `bench run`, with underscores. `methods` may hold classes.
    """
    show_messages()
    loaded = None if experiment is None else load_experiment(str(experiment))
    return trials_frame(run_grid(RunOptions.of(**options), loaded))


def run_grid(options: RunOptions, experiment: Experiment | None = None) -> list[Entry]:
    """Finished trials are skipped, and unfinished ones resumed."""
    planner = Planner(Registry.of(options.plugin, options.methods), options.data_dir)
    grid = make_grid(options, experiment.grid if experiment else None)
    plan = Plan(param=grid.sweep.param if grid.sweep else "", trials=[])
    if experiment:
        plan.name, plan.view, plan.source = experiment.name, experiment.view, experiment.source
    store, everything = Store(options.results), planner.jobs(grid)
    check_settings_file(everything, grid, options.settings)
    jobs = shard(everything, *parse_shard(options.shard))
    runnable = applicable(jobs)
    pending = [job for job in runnable if not finished_record(job, store)]
    warn_of_edits(jobs, store)
    if options.dry_run:
        print_plan(runnable, pending)
    else:
        with open_executor(options, store) as executor:
            plan.trials = [job.trial for job in everything]
            store.write_plan(digest([plan.name, grid.key]), plan)
            done = len(runnable) - len(pending)
            log.info("%d trials: %d finished, %d to run.", len(runnable), done, len(pending))
            with running(options, store, executor, pending) as train:
                train(pending)
    return join((job.trial for job in jobs), {job.id: store.read(job.id) for job in jobs})
