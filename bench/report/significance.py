"""Paired tests against the best method, and average ranks."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from bench.core.errors import BenchError, option
from bench.core.options import Rule
from bench.report import wording
from bench.report.matrix import Column, Matrix, Row
from bench.report.results import NOT_RUN, best_rows, contenders, sections
from bench.report.table import Table, Text

FEWEST_PAIRS = 3
LEVEL = 0.05
TEST = "a two-sided paired t-test, with Holm's correction"
Comparison = tuple[float, float | None]  # the mean difference, and its adjusted p


def paired_p(differences: Sequence[float]) -> float:
    """Two-sided. Equal differences have no t statistic, and get the sign test's p instead."""
    from scipy.special import stdtr  # slow to import

    if np.ptp(differences) < 1e-9:
        return 1.0 if abs(differences[0]) < 1e-9 else 2.0 ** (1 - len(differences))
    t = np.mean(differences) / np.std(differences, ddof=1) * np.sqrt(len(differences))
    return float(2 * stdtr(len(differences) - 1, -abs(t)))


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.maximum.accumulate(scaled).clip(max=1)
    return list(map(float, adjusted))


def average_ranks(means: Sequence[Mapping[Row, float]]) -> dict[Row, float]:
    """Over the methods that have a mean in every column, since gaps would flatter the others."""
    from scipy.stats import rankdata  # slow to import

    complete = [row for row in means[0] if all(row in column for column in means)]
    ranks = [rankdata([-round(column[row], 9) for row in complete]) for column in means]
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
        f"{wording.metric_phrase([metric])} against the best PU method on each dataset."
        + wording.alarm(matrix, [rule]),
        ["Method", *["Δ", "p"] * len(columns), "Mean rank"],
        sections(pu_only, cells),
        [
            f"Δ: the mean difference over shared seeds. p: {TEST} within the dataset. The best was "
            "picked on these same runs.",
            _limits(matrix.seed_count),
            wording.conditions(matrix, [rule]),
            *wording.notes(pu_only, [rule]),
        ],
        [(column.label, 2) for column in columns],
        keys=[*((column.dataset, rule) for column in columns for _ in range(2)), ("", rule)],
    )


def tests_against(
    method: str, name: str, main: Table, matrix: Matrix, metric: str, rule: Rule
) -> list[Table]:
    """The main table with marks in the columns of `metric`, and a table of the tests."""
    rows = [row for row in matrix.rows if method in (row.method, row.label)]
    tuned, plain = ([row for row in rows if row.variant == kind] for kind in ("tuned", ""))
    if len(rows := tuned or plain or rows) > 1:
        labels = "; ".join(row.label for row in rows)
        raise BenchError(f"{method} has several rows. Give {option('against')} one of: {labels}.")
    if not rows:
        return [main]
    (own,), others = rows, [row for row in matrix.rows if row != rows[0]]
    found = _compared(
        matrix, [(row, own, column) for row in others for column in matrix.columns], metric, rule
    )
    tested = sum(p is not None for _, p in found.values())
    how = f"{TEST} over this table's {tested} comparisons"
    is_loss = metric.endswith(("error", "brier"))

    def marked(cell: Text, row: Row, column: Column) -> Text:
        difference, p = found.get((row, column), (0, None))
        if p is None or p >= LEVEL:
            return cell
        mark = "•" if (difference > 0) == is_loss else "◦"
        return replace(cell, marks=",".join(filter(None, [mark, cell.marks])))

    span = (len(main.header) - 1) // len(matrix.columns)
    lines = dict(zip(matrix.rows, main.rows, strict=True))

    def with_marks(row: Row) -> list[Text]:
        cells = enumerate(lines[row][1:])
        return [
            cell if n % span else marked(cell, row, matrix.columns[n // span]) for n, cell in cells
        ]

    def tests(row: Row) -> list[Text]:
        return [text for column in matrix.columns for text in _texts(found.get((row, column)))]

    legend = (
        f"•/◦: worse/better than {own.label} in {wording.metric_title(metric)} at p < {LEVEL}, by "
        f"{how}."
    )
    legend = legend if tested else _limits(0)
    return [
        replace(main, sections=sections(matrix, with_marks), notes=[legend, *main.notes]),
        Table(
            name,
            f"Paired tests against {own.label}",
            f"{wording.metric_phrase([metric])}: each method less "
            f"{own.label}.{wording.alarm(matrix, [rule])}",
            ["Method", *["Δ", "p"] * len(matrix.columns)],
            sections(replace(matrix, rows=others), tests),
            [
                f"Δ: the mean difference over shared seeds. p: {how}.",
                _limits(matrix.seed_count),
                *main.notes,
            ],
            [(column.label, 2) for column in matrix.columns],
            keys=[(column.dataset, rule) for column in matrix.columns for _ in range(2)],
        ),
    ][: 2 if others else 1]


def _against_best(
    matrix: Matrix, column: Column, metric: str, rule: Rule
) -> dict[Row, tuple[Text, Text]]:
    best = best_rows(matrix, column, metric, rule)[0]
    pairs = [(row, best, column) for row in contenders(matrix, column, metric, rule) if row != best]
    texts = {
        row: _texts(found) for (row, _), found in _compared(matrix, pairs, metric, rule).items()
    }
    return texts | {best: (Text("best", bold=True), Text(""))}


def _compared(
    matrix: Matrix, pairs: Sequence[tuple[Row, Row, Column]], metric: str, rule: Rule
) -> dict[tuple[Row, Column], Comparison]:
    """Each first row less its second. The correction covers these pairs and no others."""
    differences = {}
    for row, other, column in pairs:
        first, second = (matrix.cell(each, column).values(metric, rule) for each in (row, other))
        if shared := sorted(first.keys() & second.keys()):
            differences[row, column] = [first[seed] - second[seed] for seed in shared]
    testable = [key for key, values in differences.items() if len(values) >= FEWEST_PAIRS]
    adjusted = dict(zip(testable, holm([paired_p(differences[k]) for k in testable]), strict=True))
    return {key: (fmean(values), adjusted.get(key)) for key, values in differences.items()}


def p_text(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


def _texts(comparison: Comparison | None) -> tuple[Text, Text]:
    if comparison is None:
        return Text(NOT_RUN), Text(NOT_RUN)
    difference, p = comparison
    shown = "n/a" if p is None else p_text(p)
    return Text(f"{100 * difference:z.1f}".replace("-", "−")), Text(shown)


def _limits(seeds: int) -> str:
    if seeds < FEWEST_PAIRS:
        return f"A test needs at least {FEWEST_PAIRS} shared seeds."
    text = (
        "A large p is no evidence of a tie. All seeds share one test set, so p reflects the draw "
        "of "
        "labels and weights only."
    )
    if seeds <= 10:
        text += (
            f" With {seeds} seeds p rests on normal differences: a test without that assumption "
            f"could not go below {2.0 ** (1 - seeds):.3g}, even before the correction."
        )
    return text
