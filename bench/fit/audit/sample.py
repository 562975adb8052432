"""A stratified random sample of U with true answers, which assumes nothing about the labeling.

An audit names rows by their keys, and keeps the strata that it was drawn from. So it outlives the
fit that it began with, and each batch of rows that arrives later gets strata of its own.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy.stats import beta

from bench.core.spec import Array, stream
from bench.userdata.labels import NEGATIVE, POSITIVE, UNLABELED

# Shares of U, from its top. Strata are narrow there, and sampled more densely.
EDGES = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.55, 0.7, 0.85, 1.0)
ALLOCATION_POWER = 0.6
USUAL_ROWS = 200
FEWEST_ANSWERS = 20
FEWEST_FOR_NEW_ROWS = 5
FEWEST_TO_STRATIFY = 40  # answers, which then reach every stratum
# Added to a stratum's count of each answer, so that a stratum with no yes does not look certain.
SMOOTHING = 0.15


class Drawn(BaseModel):
    key: str
    id: str  # as the sheet shows it
    mark: str  # the sheet's own name for the line


class Answer(BaseModel):
    yes: bool
    sampled: bool  # or else the user picked the row


class Audit(BaseModel):
    format: Literal[2] = 2
    strata: list[list[str]] = []  # keys, each list in a random order
    batch_starts: list[int] = []  # where the strata of each batch of rows begin
    rounds: list[list[Drawn]] = []
    answers: dict[str, Answer] = {}

    @property
    def drawn(self) -> list[Drawn]:
        return [line for lines in self.rounds for line in lines]

    def renamed(self, keys: Mapping[str, str]) -> "Audit":
        def new(key: str) -> str:
            return keys.get(key, key)

        return Audit(
            strata=[list(map(new, members)) for members in self.strata],
            batch_starts=self.batch_starts,
            rounds=[[d.model_copy(update={"key": new(d.key)}) for d in r] for r in self.rounds],
            answers={new(key): answer for key, answer in self.answers.items()},
        )


class Share(BaseModel):
    value: float
    interval: tuple[float, float]


def stratify(scores: Array, rows: Array, edges: tuple[float, ...] = EDGES) -> list[Array]:
    """Split rows into strata by score, from the highest down, and shuffle each stratum."""
    rng = stream(0, "audit")
    shuffled = rng.permutation(rows)
    ranked = shuffled[np.argsort(-scores[shuffled], kind="stable")]
    ends = np.unique(np.ceil(np.array(edges) * len(rows) - 1e-9).astype(int))
    return [rng.permutation(part) for part in np.split(ranked, ends[:-1]) if len(part)]


class Strata:
    """An audit's strata and answers, matched to the rows of one fit."""

    def __init__(self, audit: Audit, keys: pd.Index, labels: Array) -> None:
        self.audit, self.keys, self.labels = audit, keys, labels
        self.of_row, self.turns = np.full(len(keys), -1), np.zeros(len(keys))
        for number, members in enumerate(audit.strata):
            rows, size = keys.get_indexer(pd.Index(members)), len(members)
            # Rows are drawn in the order of their turns. Then the first rows of a sheet are a
            # stratified sample however many are answered, and a row's place does not reveal its
            # score.
            turns = np.arange(size) + stream(0, "audit turns", number).random(size)
            self.of_row[rows[rows >= 0]] = number
            self.turns[rows[rows >= 0]] = turns[rows >= 0] / size**ALLOCATION_POWER
        sampled = pd.Index([key for key, answer in audit.answers.items() if answer.sampled])
        self.answered = keys.isin(sampled) & (self.of_row >= 0)
        self.unreached = (labels == UNLABELED) & ~np.isin(self.of_row, self.of_row[self.answered])
        # Strata go by score, so a part of a batch's strata is no fair sample of anything.
        batch = np.where(self.of_row < 0, -1, np.digitize(self.of_row, audit.batch_starts))
        self.covered = ~np.isin(batch, batch[self.unreached])

    @property
    def rows_needed(self) -> int:
        """Count the answers needed to cover the rest of U as densely as the part now covered."""
        answers, left = int(self.answered.sum()), int(self.unreached.sum())
        if answers < FEWEST_ANSWERS:
            return 0
        wanted = math.ceil(left * answers / max((self.labels == UNLABELED).sum() - left, 1))
        return min(max(wanted, FEWEST_FOR_NEW_ROWS), USUAL_ROWS, left)

    def with_new_rows(self, scores: Array) -> "Strata":
        unlabeled = self.labels == UNLABELED
        new = np.flatnonzero(unlabeled & (self.of_row < 0))
        answers = self.rows_needed or USUAL_ROWS * len(new) / unlabeled.sum()
        parts = stratify(scores, new, EDGES if answers >= FEWEST_TO_STRATIFY else (1.0,))
        audit = self.audit.model_copy(deep=True)
        if parts:
            audit.batch_starts.append(len(audit.strata))
            audit.strata += [self.keys[rows].tolist() for rows in parts]
        return Strata(audit, self.keys, self.labels)

    def draw(self, count: int) -> Array:
        """Choose `count` rows: first those never drawn, then those an earlier sheet left open."""
        rows = np.flatnonzero((self.labels == UNLABELED) & ~self.answered)
        drawn = self.keys[rows].isin([line.key for line in self.audit.drawn])
        rows = rows[np.lexsort((self.turns[rows], drawn))]
        first = rows[self.unreached[rows]][: self.rows_needed]
        return np.asarray(np.append(first, rows[~np.isin(rows, first)])[:count])

    def sample(self) -> "Sample | None":
        """Return the answered sample of the covered rows, or None until it is large enough."""
        rows, unlabeled = np.flatnonzero(self.answered & self.covered), self.labels == UNLABELED
        if len(rows) < min(FEWEST_ANSWERS, unlabeled.sum()) or not self.covered[unlabeled].any():
            return None
        reached, stratum = np.unique(self.of_row[rows], return_inverse=True)
        sizes = np.bincount(self.of_row[self.of_row >= 0])[reached]
        expansion, relevance = (sizes / np.bincount(stratum))[stratum], np.ones(len(rows))
        answers = np.array([self.audit.answers[key].yes for key in self.keys[rows]], float)
        # Users label what an audit found. Dropping those rows would leave only the other answers,
        # so each still stands for the rows like it that have not been labeled since.
        for side in (POSITIVE, NEGATIVE):
            if (among := self.labels[rows] == side).any():
                labeled = (np.isin(self.of_row, reached) & (self.labels == side)).sum()
                relevance[among] = max(1 - labeled / expansion[among].sum(), 0)
                answers[among] = side == POSITIVE
        if not relevance.any():
            return None
        return Sample(rows, answers, stratum, sizes, expansion, relevance, self.covered & unlabeled)


@dataclass(frozen=True)
class Sample:
    rows: Array
    answers: Array
    stratum: Array  # of each of the rows
    sizes: Array  # of the strata
    expansion: Array  # for each row, its stratum's size over the number answered there
    relevance: Array  # 1 for a row that is still unlabeled
    covers: Array  # a mask over all rows: the unlabeled ones that the answers stand for

    @property
    def weights(self) -> Array:
        """Return the number of rows of U that each answer stands for."""
        return np.asarray(self.expansion * self.relevance)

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
        """Count the further answers that would halve the interval, given that U is finite."""
        done, total = len(self.rows), self.sizes.sum()
        return int(math.ceil(4 * done * total / (total + 3 * done)) - done)

    def _ratio(self, above: Array, below: Array) -> Share | None:
        """Estimate a ratio of two totals over U, with a 95% interval.

        The interval is Clopper and Pearson's, at the effective sample size (Korn and Graubard,
        1998).
        """
        above, below, weights = above * self.relevance, below * self.relevance, self.expansion
        if not (total := weights @ below):
            return None
        stratum, sizes, counts = self.stratum, self.sizes, np.bincount(self.stratum)
        value = weights @ above / total
        residuals = above - value * below
        centred = residuals - (np.bincount(stratum, residuals) / counts)[stratum]
        reached = np.bincount(stratum, below) > 0
        squares = np.bincount(stratum, centred**2) + SMOOTHING * reached
        spread = squares / np.maximum(counts - 1, 1) + 0.25 * (reached & (counts == 1))
        variance = (sizes * (sizes - counts) * spread / counts).sum() / total**2
        if not variance:
            return Share(value=value, interval=(value, value))
        size = value * (1 - value) / variance
        if min(value, 1 - value) * size < 1:
            size = max(size, total**2 / (weights**2 @ below))
        yes = value * size
        low = beta.ppf(0.025, yes, size - yes + 1) if value > 0 else 0
        high = beta.ppf(0.975, yes + 1, size - yes) if value < 1 - 1e-12 else 1
        return Share(value=value, interval=(low, high))
