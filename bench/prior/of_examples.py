"""The prior of a user's own rows."""

from bench.prior import Estimate, estimate
from bench.userdata.examples import Examples
from bench.userdata.labels import NEGATIVE, POSITIVE


def estimate_of(examples: Examples, estimator: str, seed: int, jobs: int = 1) -> Estimate:
    """Known negatives are not among the unlabeled rows."""
    used = examples.labels != NEGATIVE
    x, labeled = examples.x if used.all() else examples.x[used], examples.labels[used] == POSITIVE
    return estimate(x, labeled, estimator, seed, examples.groups[used], jobs)
