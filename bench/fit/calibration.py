"""From a method's logits to probabilities that keep their order and agree with the prior."""

import numpy as np
from pydantic import BaseModel
from scipy.optimize import brentq
from scipy.stats import rankdata
from sklearn.isotonic import IsotonicRegression

from bench.core.spec import Array

KNOTS = 2000
TIE_BREAK = 0.01


class Calibration(BaseModel):
    """A rising, piecewise linear map to the chance that an unlabeled row is positive."""

    logits: list[float]
    probabilities: list[float]

    def __call__(self, logits: Array) -> Array:
        return np.asarray(np.interp(logits, self.logits, self.probabilities))


def calibrate(logits: Array, labeled: Array, prior: float) -> Calibration:
    """With labels given at random, the odds of having one are proportional to that chance."""
    ranks = rankdata(logits) / len(logits)
    chances = IsotonicRegression().fit_transform(ranks, labeled.astype(float))
    levels, step = np.unique(chances, return_inverse=True)
    centres = np.bincount(step, ranks) / np.bincount(step)

    knots = np.unique(np.quantile(logits, np.linspace(0, 1, KNOTS), method="nearest"))
    order = logits.argsort()
    knot_ranks = np.interp(knots, logits[order], ranks[order])
    chance = np.interp(knot_ranks, centres, levels).clip(max=0.999)
    odds = chance / (1 - chance) + 1e-9 * knot_ranks
    # A little of the rank, so that rows at the floor and at the ceiling stay in order.
    blend = TIE_BREAK * min(prior, 1 - prior)

    def scaled(log_factor: float) -> Array:
        return np.asarray(
            (1 - blend) * np.minimum(1, np.exp(log_factor) * odds) + blend * knot_ranks
        )

    def excess(log_factor: float) -> float:
        return float(np.interp(logits[~labeled], knots, scaled(log_factor)).mean() - prior)

    probabilities = scaled(brentq(excess, -50, 50))
    return Calibration(logits=knots.tolist(), probabilities=probabilities.tolist())
