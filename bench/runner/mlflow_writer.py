"""One MLflow run per trial, written so that a crash or a repeat leaves no duplicate."""

import logging
import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from filelock import FileLock

from bench.core.files import partial_name
from bench.core.spec import digest
from bench.store import Record

# MLflow reads these on import. By default it reports usage and retries for four minutes.
os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", MLFLOW_MODEL_CATALOG_URI="")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "8")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "ERROR")

from mlflow import MlflowClient
from mlflow.entities import Metric, Param

ID_TAG = "bench.trial_id"
DONE_TAG = "bench.record"  # set last: a run without it was cut off
SQLITE = "sqlite:///"
STATUS = {"ok": "FINISHED", "failed": "FAILED", "pruned": "KILLED"}


class Writer:
    def __init__(self, uri: str, lock_path: Path) -> None:
        logging.getLogger("alembic").setLevel(logging.ERROR)
        database = Path(uri.removeprefix(SQLITE)) if uri.startswith(SQLITE) else None
        # Stores that share one database must also share the lock.
        self._lock = FileLock(f"{database}.lock" if database else lock_path)
        with self._lock:
            if database:
                _prepare(database)
            self._client = MlflowClient(uri)
            name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or "pu-baselines"
            self._experiment = self._open_experiment(name, database)
        self._done = {run.data.tags.get(DONE_TAG) for run in self._search("")}

    def write(self, record: Record) -> None:
        version = digest([record.spec.id, record.metadata.role == "tune", record.run.finished])
        if version in self._done:
            return
        trial_id = record.spec.id + ("-tune" if record.metadata.role == "tune" else "")
        with self._lock:
            runs = list(self._search(f"tags.`{ID_TAG}` = '{trial_id}'"))
            # A finished run may be another store's copy of this trial, which is as good.
            whole = [run for run in runs if DONE_TAG in run.data.tags]
            if not any(
                r.data.tags[DONE_TAG] == version or r.info.status == "FINISHED" for r in whole
            ):
                for run in runs:
                    self._client.delete_run(run.info.run_id)
                self._create(record, trial_id, version)
        self._done.add(version)

    def _create(self, record: Record, trial_id: str, version: str) -> None:
        client, spec, metadata = self._client, record.spec, record.metadata
        ended = int(1000 * record.run.finished)
        tags = {
            ID_TAG: trial_id,
            "role": metadata.role,
            "budget": metadata.budget,
            "title": metadata.title,
        }
        tags |= {"error": record.error[:5000]} if record.error else {}
        run_id = client.create_run(
            self._experiment, ended - int(1000 * record.run.wall_seconds), tags, str(spec)
        ).info.run_id
        params = spec.model_dump(exclude={"settings"}, exclude_none=True)
        params |= {f"settings.{name}": value for name, value in spec.settings.items()}
        client.log_batch(
            run_id,
            [Metric(_key(name), value, ended, step) for name, value, step in _metrics(record)],
            [Param(_key(name), str(value)) for name, value in params.items()],
        )
        client.set_terminated(run_id, STATUS[record.status], ended)
        client.set_tag(run_id, DONE_TAG, version)

    def _open_experiment(self, name: str, database: Path | None) -> str:
        experiment = self._client.get_experiment_by_name(name)
        if experiment is None:
            artifacts = (database.absolute().parent / "mlruns").as_uri() if database else None
            # Untagged, it would open in MLflow's views for language models.
            tags = {"mlflow.experimentKind": "custom_model_development"}
            return str(self._client.create_experiment(name, artifacts, tags))
        if experiment.lifecycle_stage != "active":  # a deleted experiment keeps its name
            self._client.restore_experiment(experiment.experiment_id)
        return str(experiment.experiment_id)

    def _search(self, condition: str) -> Iterator[Any]:
        token = None
        while True:
            page = self._client.search_runs(
                [self._experiment], condition, max_results=200, page_token=token
            )
            yield from page
            if not (token := page.token):
                return


def _prepare(database: Path) -> None:
    if not database.exists():
        # A kill during creation would ruin it, so it is built under another name.
        building = partial_name(database)
        try:
            MlflowClient(f"{SQLITE}{building}").search_experiments()
            building.replace(database)
        finally:
            building.unlink(missing_ok=True)
    # MLflow would retry a damaged file for minutes.
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("SELECT count(*) FROM sqlite_master")


def _metrics(record: Record) -> Iterator[tuple[str, float, int]]:
    for name, curve in record.curves.items():
        yield from ((name, value, step) for step, value in enumerate(curve, 1) if value is not None)
    yield "cpu_seconds", record.run.cpu_seconds, 0
    if record.prior is not None:
        yield "prior", record.prior, 0
    for rule in record.rules:
        yield f"selected_{rule}/epoch", record.selected_epoch(rule) + 1, 0
        for name, value in record.selected(rule).items():
            if "/" not in name:
                yield f"selected_{rule}/{name}", value, 0


def _key(name: str) -> str:
    return re.sub(r"[^\w\-./ ]", "_", name)
