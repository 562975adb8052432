"""The local executor: one long-lived process per slot, each replaceable on its own."""

import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress

from bench.engine.job import Job
from bench.engine.machine import WORKER_ENVIRONMENT
from bench.runner.devices import Placement
from bench.runner.events import Advanced, Event, Finished, Lost
from bench.store import Store


class _Worker:
    def __init__(self, slot: int, inbox: "queue.SimpleQueue[tuple[_Worker, Event | None]]") -> None:
        self.slot = slot
        self.job: Job | None = None
        # Its own session, so that Ctrl-C reaches the driver alone, which then stops it.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "bench.runner.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | WORKER_ENVIRONMENT,
            start_new_session=True,
        )
        threading.Thread(target=self._relay, args=(inbox,), daemon=True).start()

    def send(self, request: object) -> None:
        assert self.process.stdin
        with suppress(BrokenPipeError):  # `_relay` reports the death
            # Wrapped, so that the worker's listening thread imports nothing.
            pickle.dump(pickle.dumps(request), self.process.stdin)
            self.process.stdin.flush()

    def stop(self) -> None:
        assert self.process.stdin
        self.process.kill()
        self.process.wait()
        with suppress(BrokenPipeError):
            self.process.stdin.close()

    def _relay(self, inbox: "queue.SimpleQueue[tuple[_Worker, Event | None]]") -> None:
        assert self.process.stdout
        with self.process.stdout as replies, suppress(EOFError, pickle.UnpicklingError):
            while True:
                inbox.put((self, pickle.load(replies)))
        inbox.put((self, None))


class Pool:
    def __init__(self, devices: Sequence[str], store: Store) -> None:
        self._placement, self._store = Placement(devices), store
        self._workers: dict[int, _Worker] = {}
        self._inbox: queue.SimpleQueue[tuple[_Worker, Event | None]] = queue.SimpleQueue()

    def has_room(self, job: Job) -> bool:
        return self._placement.free_slot(job.alone) is not None

    def start(self, job: Job) -> None:
        slot, devices = self._placement.take(job.alone), self._placement.devices
        if job.alone:  # idle workers still hold memory on the device
            for worker in [w for w in self._workers.values() if devices[w.slot] == devices[slot]]:
                self._retire(worker)
        if slot not in self._workers:
            self._workers[slot] = _Worker(slot, self._inbox)
        self._workers[slot].job = job
        self._workers[slot].send((job, devices[slot], self._store.checkpoint_path(job.id)))

    def poll(self, timeout: float) -> list[Event]:
        try:
            worker, event = self._inbox.get(timeout=timeout)
        except queue.Empty:
            return []
        if isinstance(event, Advanced):
            return [event]
        job, worker.job = worker.job, None
        if event is None or _spoils_worker(event, self._placement.devices[worker.slot]):
            self._retire(worker)
        if job is None:
            return []
        self._placement.release(worker.slot)
        return [event or Lost(job.id, _cause_of_death(worker.process.returncode))]

    def close(self) -> None:
        for worker in list(self._workers.values()):
            self._retire(worker)

    def _retire(self, worker: _Worker) -> None:
        worker.stop()
        if self._workers.get(worker.slot) is worker:
            del self._workers[worker.slot]


def _spoils_worker(event: Finished | Lost, device: str) -> bool:
    """A CUDA error outlives its trial, and would fail every later one in that process."""
    return isinstance(event, Lost) or (device != "cpu" and event.record.status == "failed")


def _cause_of_death(code: int) -> str:
    return f"its worker was killed by signal {-code}" if code < 0 else f"its worker exited ({code})"
