"""Best bin estimation (Garg et al., NeurIPS 2021)."""

import math

import numpy as np

from bench.spec import Array

DELTA = 0.1
SLACK = 1.01


def counts_at_least(scores: Array, thresholds: Array) -> Array:
    return len(scores) - np.searchsorted(np.sort(scores), thresholds)


def best_bin_estimate(positive: Array, unlabeled: Array) -> float:
    """The share of positives in U, from held-out scores of which only the order matters."""
    thresholds = np.unique(unlabeled[unlabeled <= positive.max()])
    if not len(thresholds):
        return 1.0
    in_p, in_u = (counts_at_least(s, thresholds) / len(s) for s in (positive, unlabeled))
    margin = SLACK * sum(
        math.sqrt(math.log(4 / DELTA) / (2 * len(s))) for s in (positive, unlabeled)
    )
    best = ((in_u + margin) / in_p).argmin()
    return min(float(in_u[best] / in_p[best]), 1.0)
