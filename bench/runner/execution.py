"""Wiring an executor, the scheduler, progress and the MLflow mirror together for one call."""

import logging
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from bench.core.options import DEFAULT_RESULTS, RunOptions
from bench.engine.job import Job
from bench.runner.cluster import Cluster
from bench.runner.devices import slot_devices
from bench.runner.events import Executor
from bench.runner.mirror import Mirror
from bench.runner.pool import Pool
from bench.runner.progress import Progress
from bench.runner.scheduler import Scheduler
from bench.store import Record, Store

log = logging.getLogger(__name__)
Runner = Callable[[list[Job]], list[Record]]


@contextmanager
def open_executor(options: RunOptions, store: Store) -> Iterator[Executor]:
    if options.ray:
        executor: Executor = Cluster(options.ray, options.devices, options.jobs)
    else:
        executor = Pool(slot_devices(options.devices, options.jobs), store)
    with closing(executor):
        yield executor


@contextmanager
def running(
    options: RunOptions, store: Store, executor: Executor, expected: Sequence[Job]
) -> Iterator[Runner]:
    """A function that runs jobs. `expected` stands for all of them in the time remaining."""
    mirror = None if options.no_mlflow else Mirror(Store(options.results), _database(options))
    try:
        with Progress(len(expected), sum(job.cost for job in expected)) as progress:
            on_record = mirror.add if mirror else lambda record: None
            yield Scheduler(store, executor, progress, on_record).run
    except KeyboardInterrupt:
        log.info("Interrupted. Run the same command again to carry on from here.")
        raise
    executor.close()
    if mirror and mirror.finish() and mirror.uri.startswith("sqlite:"):
        log.info("Curves: mlflow ui --backend-store-uri %s", shlex.quote(mirror.uri))


def _database(options: RunOptions) -> Path:
    """For the default store, the file that a bare `mlflow ui` opens."""
    return (Path() if options.results == DEFAULT_RESULTS else options.results) / "mlflow.db"
