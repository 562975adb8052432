"""A split's estimated prior, made once per machine and shared by all its trials."""

import json
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict, replace

import numpy as np
from filelock import BaseFileLock, FileLock, Timeout

from bench import prior
from bench.core.files import cache_dir, write_text
from bench.core.heartbeat import still_working
from bench.core.pu_math import prior_with_positives
from bench.core.spec import Array, digest
from bench.datasets.decoded import DecodedDataset
from bench.datasets.scaling import scaling
from bench.datasets.split import Split

CACHE_FORMAT = 4  # increment it when an estimate's interval, status or warning changes
WAIT_SECONDS = 10


def estimate_for(data: DecodedDataset, split: Split, estimator: str, seed: int) -> prior.Estimate:
    """Estimate the share of positives in the split's U."""
    prior.check_estimator(estimator)
    # A row's copy in U would teach a classifier that the held-out original is unlabeled.
    apart = estimator not in prior.KERNEL_ESTIMATORS
    rest = np.setdiff1d(split.unlabeled, split.positive) if apart else split.unlabeled
    samples = [prior.sample_rows(rows, estimator, seed) for rows in (split.positive, rest)]
    found = _cached(data, samples, estimator)
    if not (taken_out := len(split.unlabeled) - len(rest)):
        return found

    def in_whole(share: float) -> float:
        return prior_with_positives(share, taken_out, len(rest))

    return replace(
        found,
        value=in_whole(found.value),
        bounds=found.bounds and (in_whole(found.bounds[0]), in_whole(found.bounds[1])),
        other_values={name: in_whole(value) for name, value in found.other_values.items()},
    )


def _cached(data: DecodedDataset, samples: list[Array], estimator: str) -> prior.Estimate:
    version = [CACHE_FORMAT, estimator, prior.REVISIONS[estimator]]
    key = digest([*version, data.hash, *(rows.tolist() for rows in samples)])
    path = cache_dir() / "priors" / f"{key}.json"
    with _in_turn(FileLock(cache_dir() / "locks" / f"{key}.lock")):
        with suppress(FileNotFoundError, ValueError, TypeError):
            return prior.Estimate(**json.loads(path.read_text()))
        centre, spread = scaling(data)
        rows = np.concatenate(samples)
        x, labeled = (data.train_x[rows] - centre) / spread, np.arange(len(rows)) < len(samples[0])
        groups = None if data.train_groups is None else data.train_groups[rows]
        estimate = prior.estimate(x, labeled, estimator, groups=groups)
        with suppress(OSError):  # on a full disk it is simply made again
            write_text(path, json.dumps(asdict(estimate)))
        return estimate


def _in_turn(lock: BaseFileLock) -> AbstractContextManager[object]:
    """Wait for the worker that is making this estimate."""
    while True:
        with suppress(Timeout):
            return lock.acquire(timeout=WAIT_SECONDS)
        still_working()
