"""Ranking methods by their scores, and comparing each with a baseline. The unit is the task."""

import functools
import tomllib
from dataclasses import dataclass, replace
from importlib import resources
from statistics import fmean

import numpy as np

from bench.core.options import Rule
from bench.core.spec import Array
from bench.report import statistics
from bench.report.layout.matrix import Matrix, Row, row_named
from bench.report.leaderboard.scores import (
    COUNTS,
    FEWEST_TASKS,
    METRICS,
    TIMES,
    Scores,
    mean_of_known,
    one_column_per_dataset,
    scores_of,
)
from bench.report.statistics import DIGITS

SCORES = ("auc", "f1")
FEWEST_TO_TEST = 12


@dataclass(frozen=True)
class Difference:
    """A row's score minus the baseline's, over the tasks that both have."""

    by_task: Array
    p: float | None = None  # with Holm's correction

    @property
    def mean(self) -> float:
        return float(self.by_task.mean())

    @property
    def wins(self) -> int:
        return int((self.by_task > 0).sum())

    @property
    def losses(self) -> int:
        return int((self.by_task < 0).sum())

    @functools.cached_property
    def interval(self) -> tuple[float, float] | None:
        has_enough = len(self.by_task) >= FEWEST_TASKS
        return statistics.bootstrap_interval(self.by_task) if has_enough else None

    @property
    def verdict(self) -> int:
        """Return 1 if significantly better, -1 if worse, or else 0.

        The side is that of the signed ranks, since one large loss can turn the mean against them.
        """
        if self.p is None or self.p >= statistics.LEVEL:
            return 0
        gaps = self.by_task[self.by_task != 0]
        return int(np.sign(statistics.ranks_by_task(-np.abs(gaps)) @ np.sign(gaps)))


@dataclass(frozen=True)
class Standing:
    row: Row
    tasks: int
    means: dict[str, float]  # by field, if it has any; the counts are sums
    ranks: dict[str, float]  # the mean rank by score; a reference row has none
    differences: dict[str, Difference]  # by score; the baseline has none
    place: int | None = None

    @property
    def mean_rank(self) -> float:
        return round(fmean(self.ranks.values()), DIGITS)


@dataclass(frozen=True)
class Ranking:
    scores: Scores
    ranked: list[Standing]  # best first
    references: list[Standing]
    baseline: Row
    is_from_leader: bool  # whether the baseline is one only because it leads
    ranks: dict[str, Array]  # by score, as ranked methods × the tasks that have the score

    @property
    def standings(self) -> list[Standing]:
        return self.ranked + self.references

    def task_count(self, score: str) -> int:
        return int(self.ranks[score].shape[1])

    def win_rate(self, standing: Standing, score: str) -> float | None:
        """Return the share of (rival, task) pairs that a method wins. A tie is half a win."""
        if score not in standing.ranks or len(self.ranked) < 2:
            return None
        return (len(self.ranked) - standing.ranks[score]) / (len(self.ranked) - 1)

    def friedman(self, score: str) -> tuple[float, float] | None:
        """Return Friedman's p and Nemenyi's critical difference, if there is enough to test."""
        methods, tasks = self.ranks[score].shape
        if methods < 2 or tasks < FEWEST_TASKS:
            return None
        p = statistics.friedman_p(self.ranks[score])
        return p, statistics.critical_difference(methods, tasks)


def rank(scores: Scores, against: str = "") -> Ranking:
    """Rank the methods. The baseline is `against`, or else the usual one, or else the leader."""
    rows = scores.matrix.rows
    is_ranked = np.array([not row.is_reference for row in rows])
    # A metric counts on the tasks where every ranked method has it.
    values = {
        m: scores.values[m][:, np.isfinite(scores.values[m][is_ranked]).all(0)] for m in METRICS
    }
    ranks = {s: statistics.ranks_by_task(values[s][is_ranked]) for s in SCORES if values[s].size}
    fields = {name: mean_of_known((scores.values | values)[name], 1) for name in (*METRICS, *TIMES)}
    fields |= {name: np.nansum(scores.values[name], 1) for name in COUNTS}
    mean_ranks = {score: iter(each.mean(1).tolist()) for score, each in ranks.items()}
    standings = [
        Standing(
            row,
            int(np.isfinite(values["auc"][index]).sum()),
            {name: float(each[index]) for name, each in fields.items() if np.isfinite(each[index])},
            {} if row.is_reference else {score: next(each) for score, each in mean_ranks.items()},
            {},
        )
        for index, row in enumerate(rows)
    ]
    ranked = sorted((s for s in standings if s.ranks), key=lambda s: (s.mean_rank, -s.means["auc"]))
    in_order = [standing.row for standing in ranked]
    named = row_named(in_order, against) or _usual_baseline(in_order)
    baseline = named or in_order[0]
    for score in ranks:
        # The leader is picked on these same scores, so tests against it would flatter it.
        found = _differences(rows, values[score], baseline, is_tested=bool(named))
        for standing in (standing for standing in standings if standing.row in found):
            standing.differences[score] = found[standing.row]
    order = [standing.mean_rank for standing in ranked]
    ranked = [replace(standing, place=order.index(standing.mean_rank) + 1) for standing in ranked]
    references = [standing for standing in standings if not standing.ranks]
    return Ranking(scores, ranked, references, baseline, not named, ranks)


def is_tested_across_tasks(matrix: Matrix, rule: Rule, against: str) -> bool:
    """Return whether a matrix's leaderboard has the tests against this method."""
    if matrix.params or len(matrix.columns) < FEWEST_TO_TEST:
        return False
    scores = scores_of(one_column_per_dataset(matrix), rule)
    if not scores or len(scores.tasks) < FEWEST_TO_TEST:
        return False
    return bool(row_named(scores.matrix.pu_rows, against))


def _usual_baseline(rows: list[Row]) -> Row | None:
    own = (row for row in rows if row.method == _baseline_method())
    return min(own, key=lambda row: (row.overridden, row.variant), default=None)


@functools.cache
def _baseline_method() -> str:
    text = (resources.files(__package__) / "baseline.toml").read_text("utf-8")
    return str(tomllib.loads(text)["method"])


def _differences(
    rows: list[Row], values: Array, baseline: Row, is_tested: bool
) -> dict[Row, Difference]:
    """Subtract the baseline from each other row. Holm's correction covers the ranked rivals."""
    found, p_values = {}, {}
    for row, own in zip(rows, values - values[rows.index(baseline)], strict=True):
        if row == baseline or not len(gaps := own[np.isfinite(own)].round(DIGITS)):
            continue
        found[row] = Difference(gaps)
        if is_tested and len(gaps) >= FEWEST_TO_TEST and not row.is_reference:
            p_values[row] = statistics.signed_rank_p(gaps)
    adjusted = zip(p_values, statistics.holm(list(p_values.values())), strict=True)
    return found | {row: replace(found[row], p=p) for row, p in adjusted}
