"""Mirroring in the background, so that a slow or broken MLflow never holds up a trial."""

import logging
import os
import queue
import re
import shlex
import threading
import time
from collections import deque
from contextlib import closing
from pathlib import Path

from bench.core.errors import first_line
from bench.core.options import DEFAULT_RESULTS
from bench.store import Record, Store, Trial
from bench.store.record import Curves

log = logging.getLogger(__name__)
PATIENCE_SECONDS = 30
# A run does not wait for more earlier trials than this.
BACKLOG_AT_THE_END = 20


class Mirror:
    """Running trials come first, and the store's earlier ones fill the time between."""

    def __init__(self, results: Path, everything: bool = False) -> None:
        """With `everything` it also takes the package's trials, and waits for the last one."""
        self._store, self._everything = Store(results), everything
        # For the default store, the file that a bare `mlflow ui` opens.
        database = (Path() if results == DEFAULT_RESULTS else results) / "mlflow.db"
        self.uri = os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{database.absolute()}"
        self.failed = False
        self._inbox: queue.SimpleQueue[Record | tuple[Trial, Curves] | None] = queue.SimpleQueue()
        self._newest: dict[str, Curves] = {}
        self._backlog: deque[Record] = deque()
        self._last_progress = time.monotonic()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def advance(self, trial: Trial, curves: Curves) -> None:
        self._newest[trial.spec.id] = curves
        self._inbox.put((trial, curves))

    def add(self, record: Record) -> None:
        self._newest.pop(record.spec.id, None)
        self._inbox.put(record)

    def finish(self) -> None:
        """Wait for this command's trials, for as long as the mirror keeps moving."""
        self._inbox.put(None)
        self._last_progress = shown = time.monotonic()
        while self._thread.is_alive() and not self.failed:
            self._thread.join(0.05)
            if time.monotonic() - self._last_progress > PATIENCE_SECONDS:
                self._give_up("it does not answer")
            if time.monotonic() - shown > PATIENCE_SECONDS / 3:
                log.info("Writing to MLflow: %d to go.", len(self._backlog) + self._inbox.qsize())
                shown = time.monotonic()
        if self._backlog and not self.failed:
            log.info(
                "%d earlier trials are not in MLflow yet. `bench mirror` adds them.",
                len(self._backlog),
            )
        if self.uri.startswith("sqlite:") and not self.failed:
            command = "MLFLOW_DISABLE_TELEMETRY=true mlflow ui --backend-store-uri"
            log.info("Curves: %s %s", command, shlex.quote(self.uri))

    def _work(self) -> None:
        try:
            from bench.runner.mlflow_writer import Writer

            with closing(Writer(self.uri, self._store.root / "locks")) as writer:
                stored = [*self._store.records(), *self._store.tuning.records()]
                wanted = (record for record in stored if self._everything or not record.reference)
                self._backlog.extend(record for record in wanted if not writer.has(record))
                while True:
                    item = (
                        self._backlog.pop()
                        if self._backlog and self._inbox.empty()
                        else self._inbox.get()
                    )
                    if item is None:
                        break
                    if isinstance(item, Record):
                        writer.write(item)
                    elif self._newest.get(item[0].spec.id) is item[1]:  # or it has been overtaken
                        writer.advance(*item)
                    self._last_progress = time.monotonic()
                while self._backlog and (
                    self._everything or len(self._backlog) <= BACKLOG_AT_THE_END
                ):
                    writer.write(self._backlog.pop())
                    self._last_progress = time.monotonic()
        except Exception as error:
            self._give_up(first_line(error)[:200])

    def _give_up(self, reason: str) -> None:
        if self.failed:
            return
        self.failed = True
        message = (
            f"MLflow at {self.uri} cannot be written ({reason}). No result is lost. "
            "Once it works, or MLFLOW_TRACKING_URI names another, `bench mirror` brings it up to "
            "date."
        )
        log.warning(re.sub(r"//[^/@\s]+@", "//", message))  # no passwords in logs
