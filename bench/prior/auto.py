"""The default for a user's data: a ratio of tails, its interval, and the reasons to doubt it.

Above any threshold, U's share over P's share is at least the prior, and equals it where no
negative scores that high.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.stats import mannwhitneyu

from bench.core.pu_math import best_bin_estimate, counts_at_least
from bench.core.spec import Array
from bench.prior.dedpul import dedpul
from bench.prior.result import Estimate

# The best of many thresholds is lucky, so the choice is made by a far upper bound.
CHOOSING_ERRORS = 4
INTERVAL_ERRORS = 1.96
FEWEST_SHARE = 0.4
TOP_SHARE = 0.2
DISAGREEMENT = 0.1
WIDE = 0.25


@dataclass(frozen=True)
class _Tail:
    ratio: float
    error: float  # of its logarithm

    def bound(self, errors: float) -> float:
        return self.ratio * math.exp(errors * self.error)


def auto(positive: Array, unlabeled: Array, noise_factor: float = 1) -> Estimate:
    """From out-of-fold balanced scores."""
    thresholds = np.unique(positive)
    in_p, in_u = (counts_at_least(scores, thresholds) for scores in (positive, unlabeled))
    in_u = np.maximum(in_u, 0.5)  # an empty tail does not show that the prior is 0
    ratios = (in_u / len(unlabeled)) / (in_p / len(positive))
    errors = noise_factor * np.sqrt(1 / in_p - 1 / len(positive) + 1 / in_u - 1 / len(unlabeled))
    tails = [_Tail(*pair) for pair in zip(ratios.tolist(), errors.tolist(), strict=True)]

    def holding(share: float) -> list[_Tail]:
        return tails[: int((in_p >= share * len(positive)).sum())]

    chosen = min(holding(FEWEST_SHARE), key=lambda tail: tail.bound(CHOOSING_ERRORS))
    half, top = holding(0.5)[-1], holding(TOP_SHARE)[-1]
    prior = min(chosen.ratio, 1.0)
    # Overlap only ever raises the ratio, so the lower end also listens to a purer tail.
    low = min(chosen.bound(-INTERVAL_ERRORS), half.bound(-INTERVAL_ERRORS), prior)
    high = min(chosen.bound(INTERVAL_ERRORS), 1.0)
    others = {"bbe": best_bin_estimate(positive, unlabeled), "dedpul": dedpul(positive, unlabeled)}
    doubts = []
    if mannwhitneyu(positive, unlabeled, alternative="greater").pvalue > 0.001:
        low, high = 0.0, 1.0
        doubts.append("The data cannot tell: the positives look like the unlabeled rows.")
    elif top.bound(INTERVAL_ERRORS) < prior:
        low = min(low, top.bound(-INTERVAL_ERRORS))
        doubts.append(
            "The classes may overlap, which puts the true prior below the interval; or the labeled "
            "positives may be the obvious ones, which puts it above."
        )
    elif high - low > WIDE:
        doubts.append("The data cannot tell the prior closely. More labeled positives would help.")
    if np.ptp([prior, *others.values()]) > min(DISAGREEMENT, prior):
        listed = ", ".join(f"{name} {value:.3f}" for name, value in others.items())
        doubts.append(f"The estimators disagree: auto {prior:.3f}, {listed}.")
    sizes = len(positive), len(unlabeled)
    return Estimate(prior, "auto", *sizes, " ".join(doubts), (low, high), others)
