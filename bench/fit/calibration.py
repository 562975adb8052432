"""From scores to probabilities that keep their order and agree with the prior."""

from collections.abc import Callable

import numpy as np
from pydantic import BaseModel
from scipy.optimize import brentq, minimize
from scipy.special import expit, logit
from scipy.stats import rankdata
from sklearn.isotonic import IsotonicRegression

from bench.core.spec import Array
from bench.userdata.labels import NEGATIVE, POSITIVE, UNLABELED

KNOTS = 2000
TIE_BREAK = 0.01
RIDGE = 0.1


class Curve(BaseModel):
    """A rising, piecewise linear map."""

    x: list[float]
    y: list[float]

    @classmethod
    def through(cls, x: Array, y: Array) -> "Curve":
        return cls(x=x.tolist(), y=y.tolist())

    def __call__(self, values: Array) -> Array:
        return np.asarray(np.interp(values, self.x, self.y))

    def crossing(self, level: float) -> float:
        """For a map of scores, which lie between 0 and 1."""
        return float(np.interp(level, self.y, self.x, left=-1, right=1))


def rank_curve(scores: Array) -> Curve:
    """To the share of these scores that lie below, so that any two methods' can be averaged."""
    knots = np.unique(np.quantile(scores, np.linspace(0, 1, KNOTS), method="nearest"))
    order = scores.argsort()
    ranks = (rankdata(scores) - 0.5) / len(scores)
    return Curve.through(knots, np.interp(knots, scores[order], ranks[order]))


class Calibrator:
    """Its curves give the chance of being positive. They share their knots."""

    def __init__(self, scores: Array, labels: Array) -> None:
        self.ranks, self.unlabeled = rank_curve(scores), scores[labels == UNLABELED]
        self.knots, self.knot_ranks = np.array(self.ranks.x), np.array(self.ranks.y)
        self.labeled = self._chance(scores, labels == POSITIVE).clip(max=0.999)
        self.not_negative = self._chance(scores, labels != NEGATIVE)
        used = labels != NEGATIVE
        chance = self._chance(scores[used], labels[used] == POSITIVE).clip(max=0.999)
        self.odds = chance / (1 - chance) + 1e-9 * self.knot_ranks

    def from_labels(self, prior: float) -> Curve:
        """With labels given at random, the odds of having one are proportional to that chance."""
        return self._meeting(prior, lambda shift: np.minimum(1, np.exp(shift) * self.odds))

    def flat(self, prior: float) -> Curve:
        return self._meeting(prior, lambda shift: np.full(len(self.knots), expit(shift)))

    def from_answers(self, scores: Array, answers: Array, prior: float) -> Curve:
        """A rising logistic fit. The rows were drawn by score alone, so they need no weights."""
        shapes = np.column_stack(
            [logit(self.knot_ranks), np.log(self.odds / np.mean(self.odds) + 0.01)]
        )
        shapes = (shapes - shapes.mean(0)) / (shapes.std(0) + 1e-9)
        x = np.column_stack([np.interp(scores, self.knots, shape) for shape in shapes.T])

        def loss(weights: Array) -> float:
            logits, slopes = x @ weights[1:] + weights[0], weights[1:]
            return float(
                (np.logaddexp(0, logits) - answers * logits).sum() + RIDGE * slopes @ slopes
            )

        slopes = minimize(loss, np.zeros(3), bounds=[(-20, 20), (0, 10), (0, 10)]).x[1:]
        return self._meeting(prior, lambda shift: expit(shapes @ slopes + shift))

    def for_population(self, if_unlabeled: Curve) -> Curve:
        """A new row is of the kind that got a label, or is positive although it would get none."""
        unlabeled = np.maximum(self.not_negative - self.labeled, 0)
        chance = np.maximum.accumulate(self.labeled + unlabeled * np.array(if_unlabeled.y))
        return Curve.through(self.knots, (1 - 1e-6) * chance + 1e-6 * self.knot_ranks)

    def _chance(self, scores: Array, targets: Array) -> Array:
        """Isotonic regression. Two steps are joined by a ramp as wide as the narrower one."""
        ranks = np.sort(self.ranks(scores))
        fitted = IsotonicRegression().fit(self.ranks(scores), 1.0 * targets).predict(ranks)
        levels, first = np.unique(fitted, return_index=True)
        edges = np.concatenate([[0], (ranks[first[1:] - 1] + ranks[first[1:]]) / 2, [1]])
        widths = np.diff(edges)
        half = np.concatenate([[0], np.minimum(widths[:-1], widths[1:]) / 2, [0]])
        corners = np.column_stack([edges[:-1] + half[:-1], edges[1:] - half[1:]]).ravel()
        return np.asarray(
            np.interp(self.knot_ranks, np.maximum.accumulate(corners), levels.repeat(2))
        )

    def _meeting(self, prior: float, shifted: Callable[[float], Array]) -> Curve:
        """The curve of the family whose mean over the unlabeled rows is the prior."""
        prior = min(max(prior, 1e-6), 1 - 1e-6)
        # A little of the rank, so that rows at the floor and at the ceiling stay in order.
        blend = TIE_BREAK * min(prior, 1 - prior)

        def blended(shift: float) -> Array:
            return np.asarray((1 - blend) * shifted(shift) + blend * self.knot_ranks)

        def excess(shift: float) -> float:
            return float(np.interp(self.unlabeled, self.knots, blended(shift)).mean() - prior)

        return Curve.through(self.knots, blended(brentq(excess, -300, 300)))
