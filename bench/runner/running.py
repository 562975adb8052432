"""Running a grid: `bench.run`, and what the commands call."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from bench.core.errors import BenchError, option
from bench.core.options import Kept
from bench.core.run_options import RunOptions
from bench.core.spec import digest
from bench.core.text import counted, listed, show_messages
from bench.engine.job import Job
from bench.plugins.registry import Registry
from bench.runner.execute.launch import open_executor, running
from bench.runner.execute.scheduler import finished_record
from bench.runner.plan.experiment import Experiment, load_experiment, sweep_of
from bench.runner.plan.grid import Grid, make_grid, parse_shard
from bench.runner.plan.keeping import check_weights_can_be_kept
from bench.runner.plan.planner import Planner, distinct, shard
from bench.runner.plan.preflight import applicable, duration, print_plan
from bench.runner.plan.settings_checks import check_settings
from bench.runner.plan.sweeps import Params
from bench.store import Plan, Record, Store, View
from bench.store.contents import Entry, join
from bench.store.frame import trials_frame
from bench.store.mismatches import explain_misses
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
    entries = run_grid(RunOptions.of(**options), loaded)
    return trials_frame(entries, params=loaded.grid.params if loaded else ())


def run_sweep(param: Params, **given: Any) -> "pd.DataFrame":
    """Run a grid at every combination of the values in `param`, as in {"labeled": [100, 300]}.

    Each parameter's value is in a further column, such as `swept_labeled`.
    """
    show_messages()
    options = RunOptions.of(**given)
    sweep = sweep_of(param, options)
    return trials_frame(run_grid(options, sweep), params=sweep.grid.params)


def run_grid(options: RunOptions, experiment: Experiment | None = None) -> list[Entry]:
    """Train a grid and return its trials. Finished ones are skipped, and unfinished resumed."""
    if options.force and options.reference:
        raise BenchError(
            f"{option('force')} trains every trial again, so it does not go with "
            f"{option('reference')}. Give one of them."
        )
    registry = Registry.of(options.plugin, options.named, Store(options.results).files_read())
    planner = Planner(registry, options.data_dir, not (experiment and experiment.is_shipped))
    grid = make_grid(options, experiment.grid if experiment else None)
    plan = Plan(param=",".join(grid.params), trials=[])
    if experiment:
        plan.name, plan.view, plan.source = experiment.name, experiment.view, experiment.source
    if absent := planner.absent(grid):
        present = tuple(name for name in grid.datasets if name not in absent)
        grid = grid.model_copy(update={"datasets": present})
        note = f"{listed(absent)} is left out, since its files were not found."
        log.warning("%s `bench data` says where to get them.", note)
        if plan.view:
            plan.view = plan.view.model_copy(update={"note": f"{plan.view.note} {note}".strip()})
    store = Store(options.results)
    everything = planner.jobs(grid, selects_by_prior=_selects_by_prior(plan.view, grid))
    check_settings(everything, grid, planner, options.settings)
    jobs = shard(everything, *parse_shard(options.shard))
    view = plan.view or View()
    usual_rule = next(iter(view.select), None)
    runnable = [
        replace(
            job,
            keep=options.keep,
            keep_rule=view.select_of.get(job.trial.metadata.case, usual_rule),
            force=options.force,
        )
        for job in applicable(distinct(jobs))
    ]
    pending = [job for job in runnable if not finished_record(job, store)]
    shipped = {job.id: record for job in pending if (record := shipped_record(job.trial.spec))}
    counts = f"{counted(len(runnable), 'trial')}: {len(runnable) - len(pending)} finished, "
    if options.reference:
        counts += f"{len(shipped)} precomputed, "
        pending = [job for job in pending if job.id not in shipped]
        _explain_reference(pending, list(shipped.values()), options)
    counts += f"{len(pending)} to run."
    check_weights_can_be_kept(pending, registry)
    if pending:
        counts += f" That takes {duration(pending, planner, options)}."
    if shipped and not (options.reference or options.force or options.keep):
        counts += (
            f" {len(shipped)} of these are precomputed; add {option('reference')} to use them."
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


def _selects_by_prior(view: View | None, grid: Grid) -> bool:
    by_the_usual_rule = grid.protocol == "pu" and not (view and view.select)
    return bool(view and view.uses_prior) or (bool(grid.cases) and by_the_usual_rule)


def _explain_reference(missed: list[Job], taken: list[Record], options: RunOptions) -> None:
    for sentence in explain_misses([job.trial for job in missed]) if missed else ():
        log.info("%s", sentence)
    if taken and options.keep:
        log.warning(
            "Precomputed trials have no scores or weights, so none are kept for %s.",
            listed(dict.fromkeys(record.spec.method for record in taken)),
        )


def _keeping(job: Job, store: Store) -> Job:
    """Make a job replace the files that an earlier training of its trial kept."""
    there = (what for what in get_args(Kept) if store.kept_path(job.id, what).exists())
    return replace(job, keep=tuple({*job.keep, *there}))
