"""Mirroring in the background, so that a slow or broken MLflow never holds up a trial."""

import itertools
import logging
import os
import queue
import re
import threading
import time
from pathlib import Path

from bench.core.errors import first_line
from bench.store import Record, Store

log = logging.getLogger(__name__)
PATIENCE_SECONDS = 30


class Mirror:
    """First catches up with the store, then takes records as they come. It warns at most once."""

    def __init__(self, store: Store, database: Path) -> None:
        self._store = store
        self.uri = os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{database.absolute()}"
        self.failed = False
        self._inbox: queue.SimpleQueue[Record | None] = queue.SimpleQueue()
        self._last_progress = time.monotonic()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def add(self, record: Record) -> None:
        self._inbox.put(record)

    def finish(self) -> bool:
        """Wait for what is queued, for as long as the mirror keeps moving. True if all went in."""
        self._inbox.put(None)
        self._last_progress = time.monotonic()
        while self._thread.is_alive():
            self._thread.join(0.2)
            if time.monotonic() - self._last_progress > PATIENCE_SECONDS:
                self._give_up("it does not answer")
                break
        return not self.failed

    def _work(self) -> None:
        try:
            from bench.runner.mlflow_writer import Writer

            writer = Writer(self.uri, lock_path=self._store.root / "locks" / "mlflow.lock")
            stored = itertools.chain(self._store.records(), self._store.tuning.records())
            for record in itertools.chain(stored, iter(self._inbox.get, None)):
                writer.write(record)
                self._last_progress = time.monotonic()
        except Exception as error:
            self._give_up(first_line(error)[:200])

    def _give_up(self, reason: str) -> None:
        if self.failed:
            return
        self.failed = True
        message = (
            f"MLflow at {self.uri} cannot be written ({reason}). No result is lost. "
            "Once it works, or MLFLOW_TRACKING_URI names another, any run brings it up to date."
        )
        log.warning(re.sub(r"//[^/@\s]+@", "//", message))  # no passwords in logs
