"""Checking whether held-out scores bear out what every estimate of the prior assumes.

If labels fall at random and the high scores belong to positives alone, then labeled and unlabeled
rows are alike up there. Overlap and biased labeling both put the labeled ones higher.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.stats import binomtest

from bench.core.pu_math import proxy_auc
from bench.core.spec import Array

Scores = tuple[Array, Array]  # of P and of U
TOP_SHARE = 0.8  # of P
MOST_TILT = 0.575
MOST_ERROR = 0.06
SIGNAL_ERRORS = 4
STRONG_AUC = 0.75
MOST_IMPURITY = 0.2
NO_SIGNAL = "The columns do not tell the labeled positives from the other rows better than chance."
TOO_WEAK = "The columns tell the labeled positives from the other rows too weakly to estimate it."
TOO_FEW = "Too few rows score high to check that the high scores belong to positives alone."
TILTED = (
    "The share of positives cannot be estimated from this data: either the classes overlap, or "
    "the labeled positives are not typical."
)
NOT_SHOWN = "The data does not show that the high scores belong to typical positives alone."
IMPURE = "Many known negatives score as high as the positives, so the classes overlap."


@dataclass(frozen=True)
class Tilt:
    """The AUC of labeled against unlabeled rows among the high scores: a half, if all is well."""

    auc: float
    error: float

    @classmethod
    def of(
        cls, positive: Array, unlabeled: Array, noise_factor: float, second: Scores | None = None
    ) -> "Tilt":
        """Measure the tilt among the high scores.

        Noise in the scores hides a tilt, so it is also measured by a `second` model's scores, if
        they are given, and the greater counts.
        """
        lowest = _lowest_high_score(positive)
        in_p, in_u = positive >= lowest, unlabeled >= lowest
        if not in_u.any():
            return cls(0.5, math.inf)
        judges = [(positive, unlabeled), second] if second else [(positive, unlabeled)]
        error = _auc_error(in_p.sum(), in_u.sum(), noise_factor)
        return cls(max(proxy_auc(of_p[in_p], of_u[in_u]) for of_p, of_u in judges), error)

    @property
    def is_clear(self) -> bool:
        return self.auc - self.error > MOST_TILT

    @property
    def doubt(self) -> str:
        """Return the reason to doubt an estimate, or "" if the data shows that there is no tilt.

        With few rows, failing to see a tilt is not enough.
        """
        if self.auc - 2 * self.error > 0.5 and self.auc + self.error >= MOST_TILT:
            return TILTED
        if self.error > MOST_ERROR:
            return TOO_FEW
        return NOT_SHOWN if self.auc + self.error >= MOST_TILT else ""


def has_signal(positive: Array, unlabeled: Array, noise_factor: float) -> bool:
    """Tell whether the scores rank P above U by clearly more than chance.

    The margin is wide, since out-of-fold scores of noise vary more than a rank test expects, and
    the best of several may have been chosen.
    """
    auc = proxy_auc(positive, unlabeled)
    errors = (auc - 0.5) / _auc_error(len(positive), len(unlabeled), noise_factor)
    return errors > SIGNAL_ERRORS or (errors > SIGNAL_ERRORS - 1 and auc > STRONG_AUC)


def _lowest_high_score(positive: Array) -> float:
    return float(np.quantile(positive, 1 - TOP_SHARE, method="lower"))


def _auc_error(positives: int, unlabeled: int, noise_factor: float) -> float:
    """Return an AUC's standard error, assuming that P and U have the same distribution."""
    return noise_factor * math.sqrt((1 / positives + 1 / unlabeled) / 12)


def negatives_score_high(positive: Array, unlabeled: Array, negative: Array, prior: float) -> bool:
    """Tell whether known negatives show that the high scores of U are far from pure."""
    lowest = _lowest_high_score(positive)
    least = binomtest(int((negative >= lowest).sum()), len(negative)).proportion_ci().low
    return bool((1 - prior) * least > MOST_IMPURITY * (unlabeled >= lowest).mean())
