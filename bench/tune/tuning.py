"""Running many studies side by side, a round at a time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

import optuna

from bench.engine.job import Job
from bench.errors import BenchError
from bench.presets import settings_class
from bench.runner.grid import Grid
from bench.runner.planner import Planner
from bench.spec import Rule
from bench.store import Record, Store
from bench.tune.study import Study


def plan_studies(
    planner: Planner, grid: Grid, trials: int, prune: bool, rule: Rule | None = None
) -> list[Study]:
    pairs = {
        (job.trial.spec.method, job.trial.spec.dataset): dataset
        for dataset in grid.datasets
        for job in planner.jobs(grid.model_copy(update={"datasets": (dataset,)}))
        if job.trial.applicable
    }
    studies = []
    for (method, _), dataset in pairs.items():
        fields = settings_class(planner.registry[method]).model_fields
        own = {k: v for k, v in grid.set.items() if k.removeprefix(f"{method}.") in fields}
        single = grid.model_copy(update={"methods": (method,), "datasets": (dataset,), "set": own})
        studies.append(Study(planner, single, trials, prune, rule))
    return studies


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


def run_studies(
    studies: Sequence[Study], store: Store, run: Callable[[list[Job]], list[Record]]
) -> None:
    while asked := [(study, *pair) for study in studies if study.remaining for pair in study.ask()]:
        records = {r.spec.id: r for r in run([job for _, _, jobs in asked for job in jobs])}
        for study, point, jobs in asked:
            with store.writing(study.path(store)):
                study.tell(point, [records[job.id] for job in jobs])
