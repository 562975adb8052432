"""A split's estimated prior, made once per machine and shared by all its trials."""

import json
from contextlib import suppress
from dataclasses import asdict

from filelock import FileLock

from bench import prior
from bench.data.decoded import Dataset, cache_dir
from bench.data.scaling import scaling
from bench.data.split import Split
from bench.files import write_text
from bench.spec import digest


def estimate_for(data: Dataset, split: Split, estimator: str, seed: int) -> prior.Estimate:
    samples = [prior.sample_rows(rows, seed) for rows in (split.positive, split.unlabeled)]
    key = digest([prior.REVISION, estimator, data.hash, *(rows.tolist() for rows in samples)])
    path = cache_dir() / "priors" / f"{key}.json"
    with FileLock(cache_dir() / "locks" / f"{key}.lock"):
        with suppress(FileNotFoundError, ValueError, TypeError):
            return prior.Estimate(**json.loads(path.read_text()))
        centre, spread = scaling(data)
        positive, unlabeled = ((data.train_x[rows] - centre) / spread for rows in samples)
        estimate = prior.estimate(positive, unlabeled, estimator)
        with suppress(OSError):  # on a full disk it is simply made again
            write_text(path, json.dumps(asdict(estimate)))
        return estimate
