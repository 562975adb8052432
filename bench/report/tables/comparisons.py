"""The tables of paired tests, against one method or against each column's best."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from bench.core.metrics import metric_named
from bench.core.options import Rule
from bench.report.layout.matrix import Column, Matrix, Row, row_named
from bench.report.parts import Heading, Notes, Table, Text
from bench.report.statistics import (
    FEWEST_PAIRS,
    LEVEL,
    average_ranks,
    best_rows,
    contenders,
    holm,
    paired_p,
)
from bench.report.tables.builder import Slot, build_table
from bench.report.text import wording
from bench.report.text.notes import table_notes

MARK_MEANINGS = {"•": "worse", "◦": "better", "↓": "lower", "↑": "higher"}
COLUMNS_NOTE = "Δ: mean difference over the shared seeds. p: paired t-test with Holm's correction."
TOO_FEW_SEEDS = f"Significance tests need at least {FEWEST_PAIRS} shared seeds."
Comparisons = dict[tuple[Row, Column], tuple[float, float | None]]  # mean difference, adjusted p


@dataclass(frozen=True)
class Tests:
    """Paired tests, as marks for a table of results and as a table of their own."""

    marks: dict[tuple[Row, Column], str]
    legend: Notes
    table: Table


def against_best(name: str, matrix: Matrix, metric: str, rule: Rule) -> Tests | None:
    """Test the PU methods against each column's best, with a correction within that column."""
    best = {c: rows[0] for c in matrix.columns if (rows := best_rows(matrix, [c], metric, rule))}
    if not best:
        return None
    matrix, slots = matrix.only(*matrix.columns, rows=matrix.pu_rows), []
    found: Comparisons = {}
    for column, own in best.items():
        found |= _compared(matrix, own, [column], metric, rule)
        slots += _slots(found, column, metric, rule, best=own)
    ranks = average_ranks([contenders(matrix, [c], metric, rule) for c in best], metric)
    mean_ranks = {row: Text(f"{rank:.1f}") for row, rank in ranks.items()}
    how = _method_notes("within each column", matrix.seed_count)
    how += Notes(details=["The best method was picked on these same trials."])
    table = build_table(
        name,
        "Paired tests",
        _caption(matrix, metric, rule, "the best PU method"),
        matrix.rows,
        [*slots, Slot(Heading("Mean rank", rule=rule), mean_ranks)],
        Notes([COLUMNS_NOTE]) + how + table_notes(matrix, [rule]),
    )
    return _tests(found, metric, "the column's best", how, table)


def against_method(method: str, name: str, matrix: Matrix, metric: str, rule: Rule) -> Tests | None:
    """Test the PU methods against one method, with a correction over the whole table."""
    own = row_named(matrix.rows, method)
    if not own or not (rivals := [row for row in matrix.pu_rows if row != own]):
        return None
    matrix = matrix.only(*matrix.columns, rows=[own, *rivals])
    found = _compared(matrix, own, matrix.columns, metric, rule)
    tested = sum(p is not None for _, p in found.values())
    how = _method_notes(f"over this table's {tested} comparisons", matrix.seed_count)
    table = build_table(
        name,
        f"Paired tests against {own.label}",
        _caption(matrix, metric, rule, own.label),
        rivals,
        [slot for column in matrix.columns for slot in _slots(found, column, metric, rule)],
        Notes([COLUMNS_NOTE]) + how + table_notes(matrix, [rule]),
    )
    return _tests(found, metric, own.label, how, table)


def _compared(
    matrix: Matrix, base: Row, columns: Sequence[Column], metric: str, rule: Rule
) -> Comparisons:
    """Subtract `base` from each other row. The correction covers these pairs and no others."""
    differences = {}
    for column in columns:
        theirs = matrix.cell(base, column).values(metric, rule)
        for row in (row for row in matrix.rows if row != base):
            ours = matrix.cell(row, column).values(metric, rule)
            if shared := sorted(ours.keys() & theirs.keys()):
                differences[row, column] = [ours[seed] - theirs[seed] for seed in shared]
    testable = [key for key, values in differences.items() if len(values) >= FEWEST_PAIRS]
    adjusted = dict(zip(testable, holm([paired_p(differences[k]) for k in testable]), strict=True))
    return {key: (fmean(values), adjusted.get(key)) for key, values in differences.items()}


def _slots(
    found: Comparisons, column: Column, metric: str, rule: Rule, best: Row | None = None
) -> list[Slot]:
    gaps, ps = ({best: Text("best", bold=True)}, {best: Text("")}) if best else ({}, {})
    for (row, where), (gap, p) in found.items():
        if where == column:
            gaps[row] = Text(metric_named(metric).show(gap).replace("-", "−"))
            ps[row] = Text("n/a" if p is None else wording.p_text(p))
    place = column.label, column.dataset, rule
    return [Slot(Heading("Δ", *place), gaps), Slot(Heading("p", *place), ps)]


def _caption(matrix: Matrix, metric: str, rule: Rule, base: str) -> str:
    alarm = wording.alarm(matrix, [rule])
    return f"{wording.measured([metric], [rule])}: difference from {base}.{alarm}"


def _tests(found: Comparisons, metric: str, than: str, how: Notes, table: Table) -> Tests:
    kind = metric_named(metric)

    def mark(gap: float) -> str:
        if kind.direction:
            return "◦" if kind.direction * gap > 0 else "•"
        return "↑" if gap > 0 else "↓"

    tested = {key: (gap, p) for key, (gap, p) in found.items() if p is not None}
    marks = {key: mark(gap) for key, (gap, p) in tested.items() if p < LEVEL}
    test = f"paired t-test, Holm-corrected p < {LEVEL}"
    if not tested:
        legend = TOO_FEW_SEEDS
    elif not marks:
        legend = f"No method differs significantly from {than} ({test})."
    else:
        used = {sign: word for sign, word in MARK_MEANINGS.items() if sign in marks.values()}
        legend = f"{'/'.join(used)}: {'/'.join(used.values())} than {than} ({test})."
    return Tests(marks, Notes([legend], [f"The tests are of {kind.title}.", *how.details]), table)


def _method_notes(scope: str, seeds: int) -> Notes:
    if seeds < FEWEST_PAIRS:
        return Notes([TOO_FEW_SEEDS])
    details = [
        f"Each test is two-sided and pairs the shared seeds, with Holm's correction {scope}.",
        "A large p does not show that two methods are equal. All seeds share one test set, so p "
        "reflects only the draw of labels and weights.",
    ]
    if seeds <= 10:
        details.append(
            f"With {seeds} seeds, p assumes normal differences: a test without that assumption "
            f"could not go below {2.0 ** (1 - seeds):.3g}, even before the correction."
        )
    return Notes(details=details)
