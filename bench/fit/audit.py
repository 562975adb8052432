"""True answers on a stratified random sample of U, which assume nothing about labels or overlap."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import BaseModel
from scipy.stats import beta

from bench.core.spec import Array, stream

# Shares of U, from its top. Strata are narrow there, and sampled more densely.
EDGES = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.55, 0.7, 0.85, 1.0)
ALLOCATION_POWER = 0.6
FEWEST_ANSWERS = 20
# Added to a stratum's count of each answer, or one with no yes would claim to be certain.
SMOOTHING = 0.15


class Audit(BaseModel):
    """Rows are counted from 0, in the order of the scores."""

    format: Literal[1] = 1
    rounds: list[list[int]] = []  # the rows of each sheet
    sampled: dict[int, bool] = {}  # answers to drawn rows
    chosen: dict[int, bool] = {}  # answers to rows that the user picked, which are no sample

    @property
    def drawn(self) -> set[int]:
        return {row for rows in self.rounds for row in rows}


class Share(BaseModel):
    value: float
    interval: tuple[float, float]


class Strata:
    def __init__(self, scores: Array, unlabeled: Array) -> None:
        rng = stream(0, "audit")
        shuffled = rng.permutation(np.flatnonzero(unlabeled))
        self.rows = shuffled[np.argsort(-scores[shuffled], kind="stable")]
        ends = np.unique(np.ceil(np.array(EDGES) * len(self.rows) - 1e-9).astype(int))
        self.sizes = np.diff(ends, prepend=0)
        self.of_row = np.full(len(scores), -1)
        self.of_row[self.rows] = np.arange(len(ends)).repeat(self.sizes)
        # Any beginning of this order is a stratified sample, and a row's place hints at no score.
        turns = [(rng.permutation(n) + rng.random(n)) / n**ALLOCATION_POWER for n in self.sizes]
        self.order = self.rows[np.concatenate(turns).argsort()]

    def draw(self, audit: Audit, count: int) -> list[int]:
        """New rows, and when they run out, those that an earlier sheet left open."""
        drawn = audit.drawn
        open_rows = [row for row in self.order.tolist() if row not in audit.sampled]
        return sorted(open_rows, key=lambda row: row in drawn)[:count]

    def sample(self, audit: Audit) -> "Sample | None":
        """None until the answers reach every stratum."""
        rows = np.array(list(audit.sampled), int)
        counts = np.bincount(self.of_row[rows], minlength=len(self.sizes))
        if len(rows) < min(FEWEST_ANSWERS, len(self.rows)) or not counts.all():
            return None
        return Sample(self, rows, np.array(list(audit.sampled.values()), float), counts)


@dataclass(frozen=True)
class Sample:
    strata: Strata
    rows: Array
    answers: Array
    counts: Array  # by stratum

    @property
    def weights(self) -> Array:
        """The rows of U that each answer stands for."""
        return np.asarray((self.strata.sizes / self.counts)[self.strata.of_row[self.rows]])

    @property
    def prior(self) -> Share:
        share = self.precision(np.ones(len(self.rows), bool))
        assert share is not None
        return share

    def precision(self, flagged: Array) -> Share | None:
        return self._ratio(self.answers * flagged, 1.0 * flagged)

    def recall(self, flagged: Array) -> Share | None:
        return self._ratio(self.answers * flagged, self.answers)

    @property
    def rows_to_halve(self) -> int:
        """A quarter of the variance, which also falls as the sample nears all of U."""
        done, total = len(self.rows), len(self.strata.rows)
        return math.ceil(4 * done * total / (total + 3 * done)) - done

    def _ratio(self, above: Array, below: Array) -> Share | None:
        """Clopper and Pearson's interval at the effective sample size (Korn and Graubard, 1998)."""
        if not (total := self.weights @ below):
            return None
        value, stratum, sizes = (
            self.weights @ above / total,
            self.strata.of_row[self.rows],
            self.strata.sizes,
        )
        residuals = above - value * below
        centred = residuals - (np.bincount(stratum, residuals) / self.counts)[stratum]
        reached = np.bincount(stratum, below) > 0
        squares = np.bincount(stratum, centred**2) + SMOOTHING * reached
        spread = squares / np.maximum(self.counts - 1, 1) + 0.25 * (reached & (self.counts == 1))
        variance = (sizes * (sizes - self.counts) * spread / self.counts).sum() / total**2
        if not variance:
            return Share(value=value, interval=(value, value))
        size = value * (1 - value) / variance
        size = (
            max(size, total**2 / (self.weights**2 @ below))
            if min(value, 1 - value) * size < 1
            else size
        )
        yes = value * size
        low = beta.ppf(0.025, yes, size - yes + 1) if value > 0 else 0
        high = beta.ppf(0.975, yes + 1, size - yes) if value < 1 - 1e-12 else 1
        return Share(value=value, interval=(low, high))
