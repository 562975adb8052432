"""The Ray executor. It joins a cluster that the user started, and needs no shared disk."""

import logging
import os
import socket
import time
from typing import Any
from urllib.parse import urlsplit

from bench.core.errors import BenchError, option
from bench.core.files import cache_dir
from bench.data import decoded
from bench.engine.job import Job, OutOfMemory
from bench.engine.machine import WORKER_ENVIRONMENT
from bench.runner.events import Event, Finished, Lost

log = logging.getLogger(__name__)
CONNECT_SECONDS = 5


class Cluster:
    def __init__(self, address: str, devices: tuple[str, ...], jobs: int | None) -> None:
        if devices not in ((), ("cpu",), ("cuda",)):
            raise BenchError(f"On Ray, {option('devices')} is cpu or cuda: Ray chooses the GPU.")
        self._ray = ray = _join(address)
        self._gpus = devices != ("cpu",) and "GPU" in ray.cluster_resources()
        if devices == ("cuda",) and not self._gpus:
            ray.shutdown()
            raise BenchError(
                f"The Ray cluster at {address} has no GPU. Leave out {option('devices')}."
            )
        self._jobs = jobs
        # A process that has used one GPU cannot move to another, so it serves one trial only.
        self._task = ray.remote(max_calls=int(self._gpus), max_retries=0)(_run_on_node)
        self._datasets: dict[str, Any] = {}
        self._running: dict[Any, Job] = {}
        self._starved = False

    def has_room(self, job: Job) -> bool:
        resources = self._ray.cluster_resources()
        slots = resources.get("CPU", 0)
        if self._gpus:
            slots = min(slots, resources.get("GPU", 0) * (self._jobs or 1))
        elif self._jobs:
            slots = min(slots, self._jobs)
        if slots < 1 and not self._starved:
            log.warning("The Ray cluster has no node that can run a trial. Waiting for one.")
        self._starved = slots < 1
        return bool(len(self._running) + 1 <= slots)

    def start(self, job: Job) -> None:
        data_hash = job.trial.spec.data_hash
        if data_hash not in self._datasets:
            self._datasets[data_hash] = self._ray.put(decoded.open_decoded(data_hash).as_raw())
        share = (1 if job.alone else 1 / (self._jobs or 1)) if self._gpus else 0
        task = self._task.options(num_cpus=1, num_gpus=share, name=str(job.trial.spec))
        # Inside a list, Ray passes the reference on and only a node that lacks the data gets it.
        self._running[task.remote(job, self._gpus, [self._datasets[data_hash]])] = job

    def poll(self, timeout: float) -> list[Event]:
        if not self._running:
            time.sleep(timeout)
            return []
        ready, _ = self._ray.wait(list(self._running), timeout=timeout)
        events: list[Event] = []
        for reference in ready:
            job = self._running.pop(reference)
            try:
                events.append(self._ray.get(reference))
            except self._ray.exceptions.RayError as error:
                memory = isinstance(error, self._ray.exceptions.OutOfMemoryError)
                detail = str(error).strip().splitlines()[-1]
                events.append(
                    Lost(job.id, f"Ray lost it ({type(error).__name__}: {detail})", memory)
                )
        return events

    def close(self) -> None:
        self._ray.shutdown()


def _join(address: str) -> Any:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError:
        raise BenchError('Ray is an extra: pip install ".[ray]" in the checkout.') from None
    try:
        if address != "auto":  # Ray itself would retry for minutes
            parts = urlsplit(address if "://" in address else f"//{address}")
            if not (parts.hostname and parts.port):
                raise ValueError("an address is HOST:PORT or auto")
            socket.create_connection((parts.hostname, parts.port), CONNECT_SECONDS).close()
        ray.init(address, runtime_env={"env_vars": WORKER_ENVIRONMENT}, logging_level="ERROR")
    except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        raise BenchError(
            f"Cannot join a Ray cluster at {address}: {error}. Start one with `ray start --head`."
        ) from error
    return ray


def _run_on_node(job: Job, gpu: bool, dataset: list[Any]) -> Event:
    import ray
    import torch

    from bench.engine.trial import run_trial

    if not decoded.is_intact(job.trial.spec.data_hash):
        decoded.store_decoded(ray.get(dataset[0]))
    device = "cuda:0" if gpu and torch.cuda.is_available() else "cpu"
    checkpoint = cache_dir() / "checkpoints" / f"{job.id}.pt"
    try:
        record = run_trial(job, device, checkpoint)
    except OutOfMemory as error:
        return Lost(job.id, f"it ran out of memory ({error})", out_of_memory=True)
    if record.status != "failed":
        checkpoint.unlink(missing_ok=True)
    if gpu and device == "cpu":
        record.warnings.append("Ray gave it a GPU that torch cannot see, so it ran on the CPU.")
    return Finished(job.id, record)
