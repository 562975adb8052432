"""Paired tests against the best method, and average ranks."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np
from scipy import stats

from bench.core.options import Rule
from bench.report import wording
from bench.report.matrix import Column, Matrix, Row
from bench.report.results import NOT_RUN, best_rows, contenders, sections
from bench.report.table import Table, Text

FEWEST_PAIRS = 3


def paired_p(differences: Sequence[float]) -> float:
    """Two-sided. Equal differences have no t statistic, and get the sign test's p instead."""
    if np.ptp(differences) < 1e-9:
        return 1.0 if abs(differences[0]) < 1e-9 else 2.0 ** (1 - len(differences))
    return float(stats.ttest_1samp(differences, 0).pvalue)


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.maximum.accumulate(scaled).clip(max=1)
    return list(map(float, adjusted))


def average_ranks(means: Sequence[Mapping[Row, float]]) -> dict[Row, float]:
    """Over the methods that have a mean in every column, since gaps would flatter the others."""
    complete = [row for row in means[0] if all(row in column for column in means)]
    ranks = [stats.rankdata([-round(column[row], 9) for row in complete]) for column in means]
    return {row: fmean(column[place] for column in ranks) for place, row in enumerate(complete)}


def significance_table(name: str, matrix: Matrix, metric: str, rule: Rule) -> Table | None:
    columns = [column for column in matrix.columns if best_rows(matrix, column, metric, rule)]
    if not columns:
        return None
    tests = {column: _against_best(matrix, column, metric, rule) for column in columns}
    ranks = average_ranks([contenders(matrix, column, metric, rule) for column in columns])

    def cells(row: Row) -> list[Text]:
        texts = [text for c in columns for text in tests[c].get(row, (Text(NOT_RUN),) * 2)]
        return [*texts, Text(f"{ranks[row]:.1f}" if row in ranks else NOT_RUN)]

    pu_only = replace(matrix, rows=[row for row in matrix.rows if not row.is_supervised])
    return Table(
        name,
        "Paired tests",
        f"{wording.metric_phrase([metric])} against the best PU method on each dataset: the mean "
        "difference over shared seeds (Δ) and a two-sided paired t-test with Holm's correction "
        f"within the dataset (p). {wording.conditions(matrix, [rule])}",
        ["Method", *["Δ", "p"] * len(columns), "Mean rank"],
        sections(pu_only, cells),
        [_limits(matrix.seed_count), *wording.notes(pu_only, [rule])],
        [(column.label, 2) for column in columns],
    )


def _against_best(
    matrix: Matrix, column: Column, metric: str, rule: Rule
) -> dict[Row, tuple[Text, Text]]:
    best = best_rows(matrix, column, metric, rule)[0]
    reference = matrix.cell(best, column).values(metric, rule)
    differences = {}
    for row in contenders(matrix, column, metric, rule):
        values = matrix.cell(row, column).values(metric, rule)
        if row != best and (shared := values.keys() & reference.keys()):
            differences[row] = [values[seed] - reference[seed] for seed in sorted(shared)]
    testable = [row for row, pairs in differences.items() if len(pairs) >= FEWEST_PAIRS]
    adjusted = dict(zip(testable, holm([paired_p(differences[r]) for r in testable]), strict=True))
    texts = {best: (Text("best", bold=True), Text(""))}
    for row, pairs in differences.items():
        p = adjusted.get(row)
        shown = "n/a" if p is None else "< 0.001" if p < 0.001 else f"{p:.3f}"
        texts[row] = Text(f"{100 * fmean(pairs):z.1f}".replace("-", "−")), Text(shown)
    return texts


def _limits(seeds: int) -> str:
    if seeds < FEWEST_PAIRS:
        return f"A test needs at least {FEWEST_PAIRS} shared seeds."
    text = (
        "A large p is no evidence of a tie. The best was picked on these same runs, and all seeds "
        "share one test set, so p reflects the draw of labels and weights only."
    )
    if seeds <= 10:
        text += (
            f" With {seeds} seeds p rests on normal differences: a test without that assumption "
            f"could not go below {2.0 ** (1 - seeds):.3g}, even before the correction."
        )
    return text
