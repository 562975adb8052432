"""Turning scores into probabilities that keep their order.

If labels fall at random, the odds of having one are proportional to the chance that an unlabeled
row is positive. So the labels give the curve its shape, and the prior gives it its level. Neither
is known exactly, and a probability is the mean over the shapes and levels that are plausible.
"""

from array import array
from functools import cached_property

import numpy as np
from pydantic import BaseModel
from scipy.optimize import isotonic_regression, minimize
from scipy.special import expit, logit, logsumexp, ndtri, softmax
from scipy.stats import norm, rankdata

from bench.core.spec import Array, stream
from bench.fit.audit.sample import Sample
from bench.prior.result import INTERVAL_ERRORS
from bench.userdata.labels import NEGATIVE, POSITIVE, UNLABELED

KNOTS = 2000
TIE_BREAK = 0.01
RESAMPLES = 40
# Imagined rows at both ends, where isotonic regression would be certain from a few real ones.
UNLABELED_AT_TOP, LABELED_AT_BOTTOM = 3.0, 0.5
LEVELS_TRIED = 200
WRONG_ANSWERS = 0.002  # the share of an audit's answers that are assumed to be mistakes
RIDGE = 0.1
# The free fit gets half the weight if its log-likelihood is this much above that of the labels'
# shape.
FREE_FIT_HANDICAP = 7.0


class Curve(BaseModel):
    """A rising, piecewise linear map."""

    x: list[float]
    y: list[float]

    @classmethod
    def through(cls, x: Array, y: Array) -> "Curve":
        return cls(x=x.tolist(), y=y.tolist())

    def __call__(self, values: Array) -> Array:
        return np.asarray(np.interp(values, *self._points))

    @cached_property
    def _points(self) -> "tuple[array[float], array[float]]":
        """Return the points in a form that NumPy takes without converting each number."""
        return array("d", self.x), array("d", self.y)

    def crossing(self, level: float) -> float:
        """Return the score at which the curve reaches `level`.

        It is -1 if the whole curve is above that level, and 1 if it is below, as scores lie in 0 to
        1.
        """
        return float(np.interp(level, *self._points[::-1], left=-1, right=1))


def rank_curve(scores: Array) -> Curve:
    """Map a score to the share of `scores` below it, so that methods' scores can be averaged."""
    knots = np.unique(np.quantile(scores, np.linspace(0, 1, KNOTS), method="nearest"))
    order = scores.argsort()
    ranks = (rankdata(scores) - 0.5) / len(scores)
    return Curve.through(knots, np.interp(knots, scores[order], ranks[order]))


class Calibrator:
    """A maker of curves from a score to the chance of being positive, all on the same knots."""

    def __init__(self, scores: Array, labels: Array, measured: Array | None = None) -> None:
        """Take all rows. `measured` marks those that a prior refers to, if not all of U."""
        ranks = rank_curve(scores)
        self.scores, self.knots, self.knot_ranks = scores, np.array(ranks.x), np.array(ranks.y)
        of_p, of_u, of_n = (
            self._counts(scores[labels == side]) for side in (POSITIVE, UNLABELED, NEGATIVE)
        )
        counts = of_u if measured is None else self._counts(scores[measured])
        self.shares = counts / counts.sum()
        of_u[-1] += UNLABELED_AT_TOP
        of_p[0] += LABELED_AT_BOTTOM
        rng = stream(0, "calibration")
        of_p, of_u, of_n = (rng.gamma([side] * RESAMPLES) for side in (of_p, of_u, of_n))
        self.labeled = _rising_share(of_p, of_u + of_n).mean(0)
        self.not_negative = _rising_share(of_p + of_u, of_n).mean(0)
        chance = _rising_share(of_p, of_u).clip(max=0.999)
        self.odds = chance / (1 - chance) + 1e-9 * self.knot_ranks  # a row for each resample

    def from_labels(self, prior: float, error: float = 0) -> Curve:
        """Return the curve whose mean over U is `prior`, allowing for its standard `error`."""
        steps = ndtri((np.arange(RESAMPLES) + 0.5) / RESAMPLES)
        priors = prior + steps * min(error, min(prior, 1 - prior) / steps[-1])
        curves = [self._at_levels(*pair) for pair in zip(self.odds, priors[:, None], strict=True)]
        return self._in_order(np.mean(curves, (0, 1)))

    def flat(self, prior: float) -> Curve:
        return self._in_order(np.full(len(self.knots), prior))

    def from_answers(self, sample: Sample, expected: tuple[float, float] | None) -> Curve:
        """Return the labels' curve at the level that the audit's answers support.

        If the answers contradict its shape, a fit of the answers alone takes over. `expected` is
        the prior, with its error, that was in use before the audit. The rows were drawn by score
        alone, so they need no weights for their strata.
        """
        low, high = sample.prior.interval
        reach = (high - low) / 2
        priors = np.linspace(max(low - reach, 0), min(high + reach, 1), LEVELS_TRIED)
        belief = np.ones(LEVELS_TRIED)
        if expected:
            belief += norm.pdf(priors, expected[0], expected[1] or reach / 4 or 1e-6)
        places = self._places(self.scores[sample.rows]).round().astype(int)
        fits = np.log(belief / belief.sum() / RESAMPLES) + [
            _log_likelihood(self._at_levels(odds, priors, places), sample) for odds in self.odds
        ]
        # The shape can be wrong, so the level also leans on the audit's mean, which needs none.
        leaning = norm.logpdf(priors, sample.prior.value, reach / INTERVAL_ERRORS + 1e-6)
        weighted = zip(softmax(fits + leaning), self.odds, strict=True)
        shaped = sum(weights @ self._at_levels(odds, priors) for weights, odds in weighted)
        free = self._free_fit(places, sample)
        say = expit(_log_likelihood(free[places], sample) - FREE_FIT_HANDICAP - logsumexp(fits))
        return self._in_order(say * free + (1 - say) * shaped)

    def for_population(self, if_unlabeled: Curve) -> Curve:
        """Convert a curve for unlabeled rows into one for new rows of the whole population.

        A new row is positive if it would have got a label, or would get none and is still positive.
        """
        unlabeled = np.maximum(self.not_negative - self.labeled, 0)
        chance = np.maximum.accumulate(self.labeled + unlabeled * np.array(if_unlabeled.y))
        return Curve.through(self.knots, (1 - 1e-6) * chance + 1e-6 * self.knot_ranks)

    def _free_fit(self, places: Array, sample: Sample) -> Array:
        """Fit a rising logistic curve to the answers, assuming nothing about who gets a label."""
        odds = self.odds.mean(0)
        shapes = np.column_stack([logit(self.knot_ranks), np.log(odds / odds.mean() + 0.01)])
        shapes = (shapes - shapes.mean(0)) / (shapes.std(0) + 1e-9)

        def loss(weights: Array) -> float:
            logits, slopes = shapes[places] @ weights[1:] + weights[0], weights[1:]
            each = np.logaddexp(0, logits) - sample.answers * logits
            return float(each @ sample.relevance + RIDGE * slopes @ slopes)

        weights = minimize(loss, np.zeros(3), bounds=[(-20, 20), (0, 10), (0, 10)]).x
        return np.asarray(expit(shapes @ weights[1:] + weights[0]))

    def _at_levels(self, odds: Array, priors: Array, places: Array | slice = slice(None)) -> Array:
        """For each prior, scale the odds, capped at 1, so that their mean over U is that prior."""
        # The mean is linear in the multiple between those at which one more knot is capped.
        means = 1 - self.shares.cumsum() + (self.shares * odds).cumsum() / odds
        multiples = np.interp(priors, np.append(0, means[::-1]), np.append(0, 1 / odds[::-1]))
        return np.asarray(np.minimum(1, multiples[:, None] * odds[places]))

    def _in_order(self, chances: Array) -> Curve:
        """Mix in a little of the rank, so that rows on a plateau stay in order. Keeps the mean."""
        mean = np.clip(self.shares @ chances, 1e-6, 1 - 1e-6)
        tilted = mean + min(mean, 1 - mean) * (self.knot_ranks - self.shares @ self.knot_ranks)
        return Curve.through(self.knots, (1 - TIE_BREAK) * chances + TIE_BREAK * tilted)

    def _places(self, scores: Array) -> Array:
        return np.asarray(np.interp(scores, self.knots, np.arange(len(self.knots))))

    def _counts(self, scores: Array) -> Array:
        """Count the rows at each knot. A row between two knots is shared between them."""
        part, below = np.modf(self._places(scores))
        ends, shares = np.append(below, below + 1).astype(int), np.append(1 - part, part)
        return np.bincount(ends, shares, len(self.knots) + 1)[:-1].astype(float)


def _rising_share(yes: Array, no: Array) -> Array:
    """Fit a rising share of yes to each row of counts, by isotonic regression."""
    pairs = zip(yes, yes + no + 1e-12, strict=True)
    return np.array([isotonic_regression(some / total, weights=total).x for some, total in pairs])


def _log_likelihood(chances: Array, sample: Sample) -> Array:
    right = np.where(sample.answers == 1, chances, 1 - chances)
    return np.asarray(np.log(WRONG_ANSWERS + (1 - 2 * WRONG_ANSWERS) * right) @ sample.relevance)
