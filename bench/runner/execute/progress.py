"""Progress on standard error: a live display on a terminal, plain lines anywhere else."""

import logging
import time
from datetime import timedelta
from typing import Self

from rich import progress as bars
from rich.console import Console

from bench.core.metrics import metric_named
from bench.core.options import Rule
from bench.engine.job import Job
from bench.store import Record
from bench.store.record import CRITERION, HOLDOUT_SCORE

log = logging.getLogger(__name__)
QUIET_SECONDS = 60


class Progress:
    """A progress display. It estimates the time left from the share of the cost that is done."""

    def __init__(self, trials: int, cost: float, live: bool = True) -> None:
        self._trials, self._cost, self._finished = trials, cost, 0
        self._cost_done: dict[str, float] = {}
        self._started = self._last_line = time.monotonic()
        console = Console(stderr=True)
        self._display = bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.TextColumn("{task.fields[note]}", markup=False),
            console=console,
            transient=True,
            redirect_stdout=False,
            disable=not (live and console.is_terminal),
        )
        self._overall = self._display.add_task("All trials", total=cost, note="")
        self._warned: set[tuple[str, str]] = set()
        self._bars: dict[str, bars.TaskID] = {}

    def __enter__(self) -> Self:
        if not self._display.disable:
            self._display.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if not self._display.disable:
            self._display.stop()

    def advanced(self, job: Job, epochs: int) -> None:
        total = int(job.trial.spec.settings["epochs"])
        if job.id not in self._bars:
            self._bars[job.id] = self._display.add_task(str(job.trial.spec), total=total, note="")
        self._display.update(self._bars[job.id], completed=epochs, note=f"epoch {epochs}/{total}")
        self._cost_done[job.id] = job.cost * epochs / total
        self._redraw()
        if self._display.disable and time.monotonic() - self._last_line > QUIET_SECONDS:
            self._say(f"{job.trial.spec}: epoch {epochs}/{total}")

    def finished(self, job: Job, record: Record) -> None:
        if job.id in self._bars:
            self._display.remove_task(self._bars.pop(job.id))
            self._cost_done[job.id] = job.cost
        else:  # it was already stored, so it says nothing of the speed
            self._cost -= job.cost
        self._finished += 1
        self._redraw()
        self._say(f"{record.spec}: {_outcome(record, job.rule)}")
        for warning in record.warnings:
            if (key := (record.spec.dataset, warning)) not in self._warned:  # once is enough
                self._warned.add(key)
                log.warning("%s: %s", record.spec, warning)
        if record.status == "ok" and record.collapsed(job.rule):
            log.warning("%s collapsed: it predicts one class for every test row.", record.spec)

    def dropped(self, job: Job) -> None:
        self._trials, self._cost = self._trials - 1, self._cost - job.cost
        self._redraw()

    def _redraw(self) -> None:
        done = sum(self._cost_done.values())
        self._display.update(self._overall, total=self._cost, completed=done, note=self._status())

    def _status(self) -> str:
        status = f"{self._finished}/{self._trials}"
        done = sum(self._cost_done.values())
        if done and self._finished < self._trials:
            left = (time.monotonic() - self._started) * max(self._cost - done, 0) / done
            status += f", {timedelta(seconds=round(left))} left"
        return status

    def _say(self, text: str) -> None:
        self._last_line = time.monotonic()
        log.info("[%s] %s", self._status(), text)


def _outcome(record: Record, rule: Rule) -> str:
    if record.status == "failed":
        return f"FAILED. {record.error.splitlines()[0]}"
    if record.status == "pruned":
        return "pruned"
    rule = record.spec.holdout_rule or rule
    metric = CRITERION.get(rule, CRITERION[record.rule()])  # the last epoch has no criterion
    name = metric_named(metric).title
    if record.spec.holdout_rule:
        name, metric = "holdout score", HOLDOUT_SCORE
    return f"{name} {100 * record.selected(rule)[metric]:.1f}, {record.run.cpu_seconds:.0f} CPU s"
