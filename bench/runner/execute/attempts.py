"""One attempt at a trial, told as events. Every executor runs this."""

from collections.abc import Callable
from pathlib import Path

from bench.core import heartbeat
from bench.engine import machine
from bench.engine.job import GpuBusy, Job, OutOfMemory
from bench.engine.trial import run_trial
from bench.runner.execute.events import Advanced, Finished, Lost


def attempt(
    job: Job, device: str, checkpoint: Path, send: Callable[[Advanced], None]
) -> Finished | Lost:
    send(Advanced(job.id, 0))
    listening = heartbeat.listener.set(lambda: send(Advanced(job.id, 0)))
    try:
        record, kept = run_trial(
            job, device, checkpoint, lambda done, curves: send(Advanced(job.id, done, curves))
        )
    except OutOfMemory as error:
        return Lost(job.id, f"it ran out of memory ({error})", out_of_memory=True)
    except GpuBusy as error:
        return Lost(job.id, f"another process holds its GPU ({error})", gpu_busy=True)
    finally:
        heartbeat.listener.reset(listening)
        machine.release_gpu_memory(device)
    return Finished(job.id, record, kept)
