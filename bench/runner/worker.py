"""A worker process: jobs come in on standard input, events go out on standard output."""

import gc
import os
import pickle
import queue
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, BinaryIO


def main() -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a method prints must not land among the events
    inbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()

    # Only now, so that a driver that dies during these slow imports is noticed too.
    with _never_collected():
        from bench.engine.job import OutOfMemory
        from bench.engine.machine import finish_imports
        from bench.engine.trial import run_trial
        from bench.runner.events import Advanced, Finished, Lost

        finish_imports()

    def send(event: Any) -> None:
        try:
            pickle.dump(event, replies)
            replies.flush()
        except BrokenPipeError:
            os._exit(0)

    def advanced(trial_id: str, epochs: int) -> None:
        send(Advanced(trial_id, epochs))

    while True:
        job, device, checkpoint = pickle.loads(inbox.get())
        try:
            send(Finished(job.id, run_trial(job, device, checkpoint, partial(advanced, job.id))))
        except OutOfMemory as error:
            send(Lost(job.id, f"it ran out of memory ({error})", out_of_memory=True))
        sys.stdout.flush()


@contextmanager
def _never_collected() -> Iterator[None]:
    """What imports create lasts as long as the process, and scanning it for cycles is slow."""
    gc.disable()
    yield
    gc.freeze()
    gc.enable()


def _listen(requests: BinaryIO, inbox: queue.SimpleQueue[bytes]) -> None:
    """The pipe closes when the driver dies, however it dies. An orphan would race its rerun."""
    try:
        while True:
            inbox.put(pickle.load(requests))
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
