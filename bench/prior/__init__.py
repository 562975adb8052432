"""Estimating the share of positives among the unlabeled rows."""

from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from bench.data.formats.raw import Array
from bench.errors import BenchError, unknown
from bench.spec import stream

# Move this when an estimate would change, so that cached ones are made again.
REVISION = 1
ESTIMATORS = ("km1", "km2")
MAX_ROWS = 2000
MAX_COLUMNS = 50
MIN_ROWS = 10


@dataclass(frozen=True)
class Estimate:
    prior: float
    estimator: str
    positives: int  # rows used
    unlabeled: int
    warning: str = ""


def estimate(positive: Array, unlabeled: Array, estimator: str = "km2", seed: int = 0) -> Estimate:
    """Use up to 2,000 rows of each; wider rows are cut to their first 50 principal components."""
    from bench.prior import km

    if estimator not in ESTIMATORS:
        raise unknown("estimator", estimator, ESTIMATORS)
    if min(len(positive), len(unlabeled)) < MIN_ROWS:
        raise BenchError(f"Estimating a prior takes at least {MIN_ROWS} rows of each kind.")
    positive = positive[sample_rows(np.arange(len(positive)), seed)]
    unlabeled = unlabeled[sample_rows(np.arange(len(unlabeled)), seed)]
    points = np.concatenate([unlabeled, positive]).reshape(len(unlabeled) + len(positive), -1)
    # One thread, so that the answer does not depend on the machine's cores.
    with threadpool_limits(1):
        if points.shape[1] > MAX_COLUMNS:
            points = _principal_components(points)
        prior = km.estimate(km.Mixture(points, len(unlabeled)), estimator)
    warning = ""
    if prior >= km.CEILING:
        warning = (
            f"{estimator.upper()} returned its ceiling of 0.875: it cannot tell P from U, and "
            "the true prior may lie anywhere. Give one with --prior if you can."
        )
    return Estimate(prior, estimator, len(positive), len(unlabeled), warning)


def sample_rows(rows: Array, seed: int) -> Array:
    if len(rows) <= MAX_ROWS:
        return rows
    return np.sort(stream(seed, "prior sample").choice(rows, MAX_ROWS, replace=False))


def _principal_components(points: Array) -> Array:
    from sklearn.decomposition import PCA

    pca = PCA(min(MAX_COLUMNS, len(points)), copy=False, svd_solver="randomized", random_state=0)
    with np.errstate(invalid="ignore"):  # identical rows have no variance to share out
        return np.asarray(pca.fit_transform(points.astype(np.float32)))
