"""Which method leads, and whether a difference is significant."""

from collections.abc import Mapping, Sequence
from functools import cache
from statistics import fmean

import numpy as np

from bench.core.metrics import OF_RANKING, metric_named
from bench.core.options import Rule
from bench.core.spec import Array, stream
from bench.report.layout.matrix import Column, Matrix, Row, rule_for

FEWEST_PAIRS = 3
LEVEL = 0.05
RESAMPLES = 4000
DIGITS = 9  # values that differ only beyond these are tied


def contenders(
    matrix: Matrix, columns: Sequence[Column], metric: str, rule: Rule
) -> dict[Row, float]:
    """Return the mean of each PU method that has one in all these columns."""
    means = {row: matrix.mean(row, columns, metric, rule) for row in matrix.pu_rows}
    return {row: mean for row, mean in means.items() if mean is not None}


def best_rows(matrix: Matrix, columns: Sequence[Column], metric: str, rule: Rule) -> list[Row]:
    """Return the rows that print the best mean, best first. A metric with no direction has none.

    A one-class predictor never leads, except in ranking rare positives. Nor does a method with a
    failed seed, if another has none: its mean is of the survivors.
    """
    means, rule = contenders(matrix, columns, metric, rule), rule_for(metric, rule)
    kind = metric_named(metric)
    if len(means) < 2 or not kind.direction:
        return []
    cells = {row: [matrix.cell(row, column) for column in columns] for row in means}
    alive = [r for r in cells if any(len(c.collapsed(rule)) < len(c.records) for c in cells[r])]
    if matrix.by_ranking and metric in OF_RANKING:  # with rare positives, many predict none
        alive = list(cells)
    whole = [row for row in alive if not any(cell.seeds("failed") for cell in cells[row])]
    ranked = sorted(whole or alive, key=lambda row: -kind.direction * means[row])
    return [row for row in ranked if kind.show(means[row]) == kind.show(means[ranked[0]])]


def average_ranks(means: Sequence[Mapping[Row, float]], metric: str) -> dict[Row, float]:
    """Rank only the methods that have a mean in every column, since gaps would flatter others."""
    complete = [row for row in means[0] if all(row in column for column in means)]
    values = np.array([[column[row] for column in means] for row in complete])
    ranks = ranks_by_task(metric_named(metric).direction * values)
    return {row: fmean(own) for row, own in zip(complete, ranks, strict=True)}


def ranks_by_task(values: Array) -> Array:
    """Rank the rows within each column, with 1 for the highest. Tied rows share their ranks."""
    values = values.round(DIGITS)
    others = values[:, None]
    return np.asarray((others > values).sum(0) + ((others == values).sum(0) + 1) / 2)


def friedman_p(ranks: Array) -> float:
    """Return the p of Friedman's test, corrected for ties, from the ranks of methods by tasks."""
    from scipy.special import chdtrc  # slow to import

    freedom, centred = len(ranks) - 1, ranks - (len(ranks) + 1) / 2
    if not centred.any():
        return 1.0
    statistic = freedom * np.square(centred.sum(1)).sum() / np.square(centred).sum()
    return float(chdtrc(freedom, statistic))


@cache
def critical_difference(methods: int, tasks: int) -> float:
    """Return the least gap in mean rank that Nemenyi's test calls significant (Demšar, 2006)."""
    from scipy.special import ndtr  # scipy.stats would add a second to every report

    # The distribution of the range of `methods` normal values, integrated over the highest one.
    highest, ranges = np.linspace(-8, 8, 161), np.linspace(2, 10, 1601)
    within = (ndtr(highest) - ndtr(highest - ranges[:, None])) ** (methods - 1)
    chances = methods * np.average(within, axis=1, weights=np.exp(-(highest**2) / 2))
    quantile = np.interp(1 - LEVEL, chances, ranges)
    return float(quantile * np.sqrt(methods * (methods + 1) / (12 * tasks)))


def bootstrap_interval(values: Array) -> tuple[float, float]:
    """Return the 95% percentile interval of the mean. The same values always give the same one."""
    means, tail = np.sort(_resamples(len(values)) @ np.sort(values)), round(RESAMPLES * LEVEL / 2)
    return float(means[tail - 1]), float(means[-tail])


@cache
def _resamples(count: int) -> Array:
    """Return each value's weight in each resample."""
    return stream(0, "bootstrap").multinomial(count, np.full(count, 1 / count), RESAMPLES) / count


def paired_p(differences: Sequence[float]) -> float:
    """Return the two-sided t-test's p, or the sign test's if all differences are equal."""
    from scipy.special import stdtr  # slow to import

    if np.ptp(differences) < 1e-9:
        return 1.0 if abs(differences[0]) < 1e-9 else 2.0 ** (1 - len(differences))
    t = np.mean(differences) / np.std(differences, ddof=1) * np.sqrt(len(differences))
    return float(2 * stdtr(len(differences) - 1, -abs(t)))


def signed_rank_p(differences: Sequence[float] | Array) -> float:
    """Return the exact p of Wilcoxon's two-sided signed-rank test, also with ties."""
    rounded = np.round(differences, DIGITS)
    gaps = rounded[rounded != 0]
    ranks = (2 * ranks_by_task(-np.abs(gaps))).astype(int)  # doubled, since ties give halves
    smaller = min(ranks[gaps > 0].sum(), ranks[gaps < 0].sum())
    chances = np.zeros(smaller + 1)  # of each sum up to that one, under random signs
    chances[0] = 1
    for rank in ranks:
        chances[rank:] += chances[:-rank].copy()
        chances /= 2
    return min(1.0, float(2 * chances.sum()))


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.maximum.accumulate(scaled).clip(max=1)
    return list(map(float, adjusted))
