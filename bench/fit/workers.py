"""Training folds side by side, in forked processes that share the rows and the imports."""

import multiprocessing
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

from bench.core.errors import BenchError, option
from bench.fit.candidates import Candidate
from bench.fit.folds import Folds, Member

Task = tuple[Candidate, int, float]  # with the fold and the deadline
Trained = tuple[dict[int, Member] | str, float]  # with its seconds
_inherited: tuple[Folds, Sequence[Task]]


def train_all(folds: Folds, tasks: Sequence[Task], jobs: int) -> Iterator[Trained]:
    """In the tasks' order. Elsewhere than on Linux and its CPU, forking is not safe."""
    jobs = min(jobs, len(tasks))
    if jobs < 2 or sys.platform != "linux" or folds.options.device != "cpu":
        yield from (_train(folds, task) for task in tasks)
        return
    fork = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(jobs, fork, initializer=_start, initargs=(folds, tasks))
    try:
        # The other threads are idle pools of numerical libraries, which a worker never uses.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            results = pool.map(_train_inherited, range(len(tasks)))
        yield from results
    except BrokenProcessPool:
        raise BenchError(
            f"A worker was killed, perhaps for lack of memory. Lower {option('jobs')}."
        ) from None
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _start(folds: Folds, tasks: Sequence[Task]) -> None:
    global _inherited
    _inherited = folds, tasks
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=_follow, args=[os.getppid()], daemon=True).start()


def _follow(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def _train_inherited(number: int) -> Trained:
    folds, tasks = _inherited
    return _train(folds, tasks[number])


def _train(folds: Folds, task: Task) -> Trained:
    started = time.monotonic()
    return folds.train(*task), time.monotonic() - started
