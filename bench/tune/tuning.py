"""Running many studies side by side, a round at a time, from their plan to a settings file."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import mode
from typing import Any

import optuna
import pandas as pd
from optuna.trial import TrialState

from bench.api.method import settings_class
from bench.core.errors import BenchError, option
from bench.core.files import check_writable
from bench.core.options import as_seeds
from bench.core.recipe import Recipe
from bench.core.run_options import TuneOptions
from bench.core.text import counted, listed, show_messages
from bench.plugins.registry import Registry
from bench.runner.execute.launch import Runner, open_executor, running
from bench.runner.plan.grid import Grid, make_grid, parse_shard
from bench.runner.plan.planner import Planner
from bench.runner.plan.preflight import applicable, duration
from bench.runner.plan.settings_checks import check_settings
from bench.settings.presets import tuned_preset
from bench.settings.settings_file import TunedSettings, read_settings, update_settings
from bench.store import Store
from bench.tune.plots import write_plots
from bench.tune.space import at_an_edge
from bench.tune.study import Study

log = logging.getLogger(__name__)
# Far from the seeds that tables report, so that tuning sees other splits.
FIRST_SEED = 100


def run_tuning(**given: Any) -> pd.DataFrame:
    """Tune each method on each dataset, write the chosen settings, and return a row for each.

    The keywords are the options of `bench tune`, with underscores. `methods` may hold classes.
    """
    show_messages()
    options = TuneOptions.of(**given)
    registry = Registry.of(options.plugin, options.named, Store(options.results).files_read())
    planner = Planner(registry, options.data_dir)
    grid = make_grid(options.model_copy(update={"seeds": as_seeds(options.seeds, FIRST_SEED)}))
    index, count = parse_shard(options.shard)
    store = Store(options.results).tuning
    settings_path = (options.out or store.root) / "settings.toml"
    if options.prune and (len(grid.seeds) > 1 or options.together):
        raise BenchError(
            f"{option('prune')} compares single trials, so it takes one seed, and does not go "
            f"with {option('together')}."
        )
    check_writable(settings_path)
    if settings_path.exists():
        read_settings(settings_path)  # a file that cannot be updated is refused before training
    jobs = planner.jobs(grid)
    check_settings(jobs, grid, planner.registry, options.settings)
    if not applicable(jobs):
        raise BenchError("None of these methods can be tuned under `pu`.")
    if len({job.trial.spec.dataset for job in jobs}) < len(
        {(job.trial.spec.dataset, job.trial.spec.data_hash) for job in jobs}
    ):
        raise BenchError(
            "Settings are kept by a dataset's name, and two files have one. Rename it."
        )
    if options.keep or options.force:
        raise BenchError(f"Tuning takes neither {option('keep')} nor {option('force')}.")
    studies = plan_studies(planner, grid, options)[index::count]
    if options.dry_run:
        return pd.DataFrame(
            {"study": s.name, "trials": s.wanted, "searched": ", ".join(s.space)} for s in studies
        )
    with (
        open_executor(options, store, sum(study.wanted for study in studies)) as executor,
        opened(studies, store),
    ):
        expected = [job for study in studies for job in study.first_jobs * study.remaining]
        if expected:
            takes = duration(expected, planner, options)
            log.info("%s to run. That takes %s.", counted(len(expected), "trial"), takes)
        with running(options, store, executor, expected) as run:
            run_studies(studies, store, run)
        with store.writing(settings_path):
            settings_path.parent.mkdir(parents=True, exist_ok=True)
            rows = [row for study in studies for row in _conclude(study, store, settings_path)]
    if studies:
        usage = option("settings", str(settings_path))
        scores = listed(dict.fromkeys(s.objective.replace("Holdout", "holdout") for s in studies))
        log.info("Scores: %s. Use the settings with %s", scores, usage)
    return pd.DataFrame(rows)


def plan_studies(planner: Planner, grid: Grid, options: TuneOptions) -> list[Study]:
    pairs = {
        (job.trial.spec.method, job.trial.spec.dataset): dataset
        for dataset in planner.expand(grid.datasets)
        for job in planner.jobs(grid.model_copy(update={"datasets": (dataset,)}))
        if job.trial.applicable
    }
    datasets_of: dict[tuple[str, str], list[str]] = {}
    for (method, name), dataset in pairs.items():
        datasets_of.setdefault((method, "" if options.together else name), []).append(dataset)
    like_baselines = options.reference and "trials" not in options.model_fields_set
    studies = []
    for (method, _), datasets in datasets_of.items():
        fields = settings_class(planner.registry[method]).model_fields
        own = {k: v for k, v in grid.set.items() if k.removeprefix(f"{method}.") in fields}
        part = grid.model_copy(update={"methods": (method,), "datasets": (*datasets,), "set": own})
        count = _baselines_trials(planner, part) if like_baselines else options.trials
        studies.append(Study(planner, part, count, options.prune, options.select, options.length))
    return studies


def _baselines_trials(planner: Planner, grid: Grid) -> int:
    """Return the most common number of trials that the baselines' studies had."""
    spec = planner.jobs(grid)[0].trial.spec
    baselines = planner.registry.expand(["all"])
    conditions = grid.budget, spec.dataset, spec.backbone, Recipe.of(spec)
    studies = (tuned_preset(kind, *conditions) for kind in baselines)
    if grid.protocol != "paper" or not (
        counts := [study.trials for study in studies if study and study.trials]
    ):
        raise BenchError(
            f"The baselines were not tuned on {spec.dataset} under these conditions. Give "
            f"{option('trials')}."
        )
    return mode(counts)


@contextmanager
def opened(studies: Sequence[Study], store: Store) -> Iterator[None]:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    with ExitStack() as claims:
        for study in studies:
            claim = store.claim(study.name)
            if claim is None:
                raise BenchError(f"Another command is tuning {study.name}. Wait for it to end.")
            claims.callback(claim.release)
            study.open(store)
        yield


def run_studies(studies: Sequence[Study], store: Store, run: Runner) -> None:
    while asked := [(study, *pair) for study in studies if study.remaining for pair in study.ask()]:
        records = {r.spec.id: r for r in run([job for _, _, jobs in asked for job in jobs])}
        for study, point, jobs in asked:
            with store.writing(study.path(store)):
                study.tell(point, [records[job.id] for job in jobs])


def _conclude(study: Study, store: Store, settings_path: Path) -> Iterator[dict[str, object]]:
    """Write the settings for each of its datasets, and give a row for each."""
    best, chosen, trials = study.best, study.chosen, study.stored.trials
    if failed := sum(trial.state == TrialState.FAIL for trial in trials):
        log.warning("A study has failed trials. To try them again, delete %s.", study.path(store))
    counts = {"trials": len(trials), "failed": failed}
    if best is None or chosen is None:
        log.warning("Every trial of %s failed, so it has no settings.", study.name)
        yield from ({"method": study.spec.method, "dataset": d, **counts} for d in study.datasets)
        return
    if chosen.number != best.number:
        log.info("%s keeps its starting point: the best gain is within the noise.", study.name)
    searched = {name: study.settings_at(chosen.params)[name] for name in study.space}
    if edges := at_an_edge(searched, type(study.start), study.start.optimizer):
        log.warning("%s: the best %s lies at the edge of its range.", study.name, ", ".join(edges))
    write_plots(study, settings_path.parent)
    scores = {"start": trials[0].value, "best": best.value, "chosen": chosen.value}
    for subject in study.subjects:
        spec = subject.spec
        choice = TunedSettings(
            budget=study.first_jobs[0].trial.metadata.budget,
            recipe=None if spec.recipe == "plain" else spec.recipe,
            without=spec.without or None,
            backbone=spec.backbone,
            data_hash=spec.data_hash,
            study=study.name,
            datasets=study.datasets if len(study.datasets) > 1 else None,
            length=None if study.length == 1 else study.length,
            seeds=list(dict.fromkeys(job.trial.spec.seed for job in study.first_jobs)),
            trials=len(trials),
            best_trial=chosen.number,
            protocol=spec.protocol,
            rule=study.rule,
            holdout_score=round(chosen.value or 0, 6),
            settings=study.settings_at(chosen.params, subject),
        )
        update_settings(settings_path, spec.method, spec.dataset, choice)
        names = {"method": spec.method, "dataset": spec.dataset}
        yield names | counts | scores | {"settings": choice.settings}
