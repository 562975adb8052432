"""Running many studies side by side, a round at a time, from their plan to a settings file."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import optuna
import pandas as pd
from optuna.trial import TrialState

from bench.backbones import MODERN_FOR_TABLES
from bench.core.errors import BenchError, option
from bench.core.files import check_writable
from bench.core.options import as_seeds
from bench.core.run_options import TuneOptions
from bench.core.text import counted, listed, show_messages
from bench.plugins.registry import Registry
from bench.runner.execute.launch import Runner, open_executor, running
from bench.runner.plan.experiment import load_experiment
from bench.runner.plan.grid import make_grid, parse_shard
from bench.runner.plan.planner import Planner
from bench.runner.plan.preflight import duration
from bench.settings.settings_file import TunedSettings, read_settings, update_settings
from bench.store import Store
from bench.tune.planning import plan_studies, studies_of_experiment
from bench.tune.plots import write_plots
from bench.tune.space import at_an_edge
from bench.tune.study import Study

log = logging.getLogger(__name__)
# Far from the seeds that tables report, so that tuning sees other splits.
FIRST_SEED = 100


def run_tuning(experiment: str | Path | None = None, **given: Any) -> pd.DataFrame:
    """Tune each method on each dataset, write the chosen settings, and return a row for each.

    With an experiment, the methods get the studies that it lists. The keywords are the options of
    `bench tune`, with underscores. `methods` may hold classes.
    """
    show_messages()
    options = TuneOptions.of(**given)
    loaded = None if experiment is None else load_experiment(str(experiment))
    registry = Registry.of(options.plugin, options.named, Store(options.results).files_read())
    planner = Planner(registry, options.data_dir, not (loaded and loaded.is_shipped))
    seeded = options.model_copy(update={"seeds": as_seeds(options.seeds, FIRST_SEED)})
    grid = make_grid(seeded, loaded.grid if loaded else None)
    index, count = parse_shard(options.shard)
    store = Store(options.results).tuning
    settings_path = (options.out or store.root) / "settings.toml"
    if options.prune and (len(grid.seeds) > 1 or options.together or loaded):
        raise BenchError(
            f"{option('prune')} compares single trials, so it takes one seed, and does not go "
            f"with {option('together')} or an experiment."
        )
    check_writable(settings_path)
    if settings_path.exists():
        read_settings(settings_path)  # a file that cannot be updated is refused before training
    if options.keep or options.force:
        raise BenchError(f"Tuning takes neither {option('keep')} nor {option('force')}.")
    studies = (
        studies_of_experiment(planner, grid, options, loaded)
        if loaded
        else plan_studies(planner, grid, options)
    )[index::count]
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
    for subject in study.subjects[:1] if study.serves else study.subjects:
        spec = subject.spec
        key = study.serves or spec.dataset
        choice = TunedSettings(
            budget=study.first_jobs[0].trial.metadata.budget,
            recipe=None if spec.recipe == "plain" else spec.recipe,
            without=spec.without or None,
            backbone=MODERN_FOR_TABLES if study.serves else spec.backbone,
            data_hash=None if study.serves else spec.data_hash,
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
        update_settings(settings_path, spec.method, key, choice)
        names = {"method": spec.method, "dataset": key}
        yield names | counts | scores | {"settings": choice.settings}
