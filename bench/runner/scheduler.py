"""Feeding jobs to an executor, longest first. Only the driver claims trials and writes records."""

import logging
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import replace

from filelock import BaseFileLock

from bench.engine.job import Job
from bench.runner.events import Advanced, Executor, Finished, Lost
from bench.runner.progress import Progress
from bench.store import Record, Run, Store

log = logging.getLogger(__name__)
ATTEMPTS = 3
POLL_SECONDS = 0.2


def finished_record(job: Job, store: Store) -> Record | None:
    """The stored record that makes running `job` needless. Failed trials are tried again."""
    record = store.read(job.id)
    if record and record.status == "pruned":  # perhaps by another study, which asked for more
        return record if job.should_prune(record.curves) else None
    return record if record and record.status == "ok" else None


class Scheduler:
    def __init__(
        self,
        store: Store,
        executor: Executor,
        progress: Progress,
        on_record: Callable[[Record], None],
    ) -> None:
        self._store, self._executor = store, executor
        self._progress, self._on_record = progress, on_record
        self._started = time.time()
        self._queue: deque[Job] = deque()
        self._claims: dict[str, BaseFileLock] = {}
        self._running: dict[str, Job] = {}
        self._losses: Counter[str] = Counter()
        self._furthest: Counter[str] = Counter()
        self._records: dict[str, Record] = {}

    def run(self, jobs: Sequence[Job]) -> list[Record]:
        """The jobs' records, in their order, once every one is stored."""
        unique = {job.id: job for job in jobs}.values()
        self._queue.extend(sorted(unique, key=lambda job: -job.cost))
        try:
            while True:
                self._start_what_fits()
                if not (self._queue or self._running):
                    return [self._records[job.id] for job in jobs]
                for event in self._executor.poll(POLL_SECONDS):
                    if isinstance(event, Advanced):
                        self._advance(self._running[event.trial_id], event.epochs)
                    elif isinstance(event, Finished):
                        self._store_record(self._running.pop(event.trial_id), event.record)
                    else:
                        self._recover(self._running.pop(event.trial_id), event)
        finally:
            while self._claims:
                self._claims.popitem()[1].release()

    def _start_what_fits(self) -> None:
        elsewhere = []
        while self._queue and self._executor.has_room(self._queue[0]):
            job = self._queue.popleft()
            claim = self._claims.get(job.id) or self._store.claim(job.id)
            if claim is None:  # another command has it, and may yet die
                elsewhere.append(job)
                continue
            self._claims[job.id] = claim
            if record := finished_record(job, self._store) or self._just_failed(job):
                self._conclude(job, record)
            else:
                self._running[job.id] = job
                self._executor.start(job)
                self._progress.advanced(job, 0)
        self._queue.extend(elsewhere)

    def _just_failed(self, job: Job) -> Record | None:
        record = self._store.read(job.id)
        fresh = record and record.status == "failed" and record.run.finished > self._started
        return record if fresh else None

    def _advance(self, job: Job, epochs: int) -> None:
        if epochs > self._furthest[job.id]:  # only deaths with no progress between them add up
            self._furthest[job.id], self._losses[job.id] = epochs, 0
        self._progress.advanced(job, epochs)

    def _recover(self, job: Job, event: Lost) -> None:
        self._losses[job.id] += 1
        losses = self._losses[job.id]
        if losses == ATTEMPTS or (event.out_of_memory and job.alone):
            error = f"Given up after repeated attempts: {event.reason}."
            if event.out_of_memory:
                error += " Try setting a smaller `batch_size`."
            run = Run(finished=time.time())
            self._store_record(
                job, Record(**dict(job.trial), status="failed", error=error, run=run)
            )
            return
        # A second sudden death looks like the system's own out-of-memory killer.
        alone = job.alone or event.out_of_memory or losses > 1
        how = "alone on a device" if alone else "from its checkpoint"
        log.warning("%s: %s. Trying again %s.", job.trial.spec, event.reason, how)
        self._queue.appendleft(replace(job, alone=alone))

    def _store_record(self, job: Job, record: Record) -> None:
        self._store.write(record)
        self._on_record(record)
        self._conclude(job, record)

    def _conclude(self, job: Job, record: Record) -> None:
        self._claims.pop(job.id).release()
        self._records[job.id] = record
        self._progress.finished(job, record)
