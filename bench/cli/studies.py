"""Running studies from start to settings file."""

import logging
from dataclasses import replace
from pathlib import Path

from optuna.trial import TrialState
from tabulate import tabulate
from typer import Exit

from bench.cli.execution import open_executor, running
from bench.cli.options import RunOptions
from bench.cli.preflight import applicable, check_settings_file, warn_of_edits
from bench.cli.request import make_grid, make_planner
from bench.errors import BenchError
from bench.files import check_writable
from bench.runner.grid import parse_shard
from bench.settings_file import Choice, read_settings, update_settings
from bench.spec import Rule
from bench.store import Store
from bench.tune.plots import write_plots
from bench.tune.space import at_an_edge
from bench.tune.study import Study
from bench.tune.tuning import opened, plan_studies, run_studies

log = logging.getLogger(__name__)
# Far from the seeds that tables report, so that tuning sees other splits.
FIRST_SEED = 100


def run_tuning(
    options: RunOptions, trials: int, prune: bool, rule: Rule | None, out: Path | None
) -> None:
    options = replace(options, seeds=options.seeds or "1")
    grid = make_grid(options, first_seed=FIRST_SEED)
    index, count = parse_shard(options.shard) if options.shard else (0, 1)
    store = Store(options.results).tuning
    settings_path = (out or store.root) / "settings.toml"
    if prune and len(grid.seeds) > 1:
        raise BenchError("--prune compares single trials, so it takes one seed. Drop one option.")
    check_writable(settings_path)
    if settings_path.exists():
        read_settings(settings_path)  # a file that cannot be updated is refused before training
    planner = make_planner(options)
    jobs = planner.jobs(grid)
    check_settings_file(jobs, options)
    if not applicable(jobs):
        raise BenchError("None of these methods can be tuned under `pu`.")
    studies = plan_studies(planner, grid, trials, prune, rule)[index::count]
    warn_of_edits([job for study in studies for job in study.first_jobs], store)
    if options.dry_run:
        rows = [[study.name, trials, ", ".join(study.space)] for study in studies]
        print(tabulate(rows, ["study", "trials", "settings searched"]))
        return

    with open_executor(options, store) as executor, opened(studies, store):
        expected = [job for study in studies for job in study.first_jobs * study.remaining]
        with running(options, store, executor, expected) as run:
            run_studies(studies, store, run)
        with store.writing(settings_path):
            rows = [_conclude(study, settings_path) for study in studies]
    print(
        tabulate(rows, ["method", "dataset", "trials", "start", "best", "settings"], floatfmt=".1f")
    )
    if studies:
        usage = f"bench run --settings {settings_path} ..."
        print(f"\n{studies[0].objective} (%). Use the best with: {usage}")
    failing = [study for study in studies if study.stored.get_trials(states=[TrialState.FAIL])]
    for study in failing:
        log.warning("A study has failed trials. To try them again, delete %s.", study.path(store))
    if failing:
        raise Exit(1)


def _conclude(study: Study, settings_path: Path) -> list[object]:
    spec, best, trials = study.spec, study.best, study.stored.trials
    row: list[object] = [spec.method, spec.dataset, len(trials)]
    if best is None or best.value is None:
        log.warning("Every trial of %s failed, so it has no settings.", study.name)
        return row
    choice = Choice(
        budget=study.first_jobs[0].trial.about.budget,
        backbone=spec.backbone,
        study=study.name,
        seeds=[job.trial.spec.seed for job in study.first_jobs],
        trials=len(trials),
        best_trial=best.number,
        protocol=spec.protocol,
        rule=study.rule,
        holdout_score=round(best.value, 6),
        settings=study.settings_at(best.params),
    )
    if edges := at_an_edge(
        {name: choice.settings[name] for name in study.space}, type(study.start)
    ):
        log.warning("%s: the best %s lies at the edge of its range.", study.name, ", ".join(edges))
    update_settings(settings_path, spec.method, spec.dataset, choice)
    write_plots(study, settings_path.parent)
    shown = ", ".join(f"{name}={value}" for name, value in choice.settings.items())
    return [*row, trials[0].value and 100 * trials[0].value, 100 * best.value, shown]
