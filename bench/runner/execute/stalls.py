"""Noticing trials that have gone silent."""

import logging
import time
from dataclasses import dataclass
from datetime import timedelta

from bench.core.errors import option
from bench.engine.job import Job

log = logging.getLogger(__name__)
SHORTEST_STALL = 60.0
STALL_EPOCHS = 5


@dataclass
class _Heard:
    job: Job
    last: float
    patience: float


class Stalls:
    """A watch on silent trials. Each reports at its start, after each epoch, and by heartbeat."""

    def __init__(self, timeout: float | None) -> None:
        self.timeout = timeout
        self._trials: dict[str, _Heard] = {}

    def heard(self, job: Job) -> None:
        now, before = time.monotonic(), self._trials.get(job.id)
        epoch = now - before.last if before else 0
        self._trials[job.id] = _Heard(job, now, max(SHORTEST_STALL, STALL_EPOCHS * epoch))

    def forget(self, job: Job) -> None:
        self._trials.pop(job.id, None)

    def overdue(self) -> list[Job]:
        """Warn of silent trials, ever less often, and return those that are past the timeout."""
        now = time.monotonic()
        for trial in self._trials.values():
            if (silence := now - trial.last) > trial.patience:
                trial.patience *= 2
                advice = "" if self.timeout else f" {option('timeout')} fails such a trial."
                log.warning(
                    "%s has been silent for %s, and may have stalled.%s",
                    trial.job.trial.spec,
                    timedelta(seconds=round(silence)),
                    advice,
                )
        return [
            t.job for t in self._trials.values() if self.timeout and now - t.last > self.timeout
        ]
