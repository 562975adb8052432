"""The tables of results, under one or more rules and metrics."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

from bench.core.metrics import metric_named
from bench.core.options import Rule
from bench.report.layout.arrangement import values_as_rows
from bench.report.layout.matrix import Column, Matrix, Row
from bench.report.leaderboard.ranking import is_tested_across_tasks
from bench.report.parts import Heading, Table
from bench.report.statistics import best_rows
from bench.report.tables.builder import Slot, build_table, mean_texts
from bench.report.tables.comparisons import against_best, against_method
from bench.report.tables.families import family_table
from bench.report.text import wording
from bench.report.text.notes import table_notes
from bench.report.text.parameters import axis_title, phrase

MOST_COLUMNS_FOR_ONE_ROW = 12


def main_tables(
    name: str, matrix: Matrix, metrics: Sequence[str], rules: Sequence[Rule], against: str = ""
) -> list[Table]:
    """Return the results, and then any tests. A sweep is tested against each column's best."""
    if matrix.family:
        return [family_table(name, matrix, metrics[0], rules[0], against)]
    width = len(matrix.columns) * len(metrics) * len(rules)
    if matrix.params and len(matrix.rows) == 1 and width > MOST_COLUMNS_FOR_ONE_ROW:
        return [results_table(name, "Results", values_as_rows(matrix), metrics, rules)]
    tail, tests = name.removeprefix("results-"), None
    if against and not is_tested_across_tasks(matrix, rules[0], against):
        tests = against_method(against, f"against-{tail}", matrix, metrics[0], rules[0])
    if matrix.params and not tests:
        tests = against_best(f"tests-{tail}", matrix, metrics[0], rules[0])
    table = results_table(name, "Results", matrix, metrics, rules, tests.marks if tests else {})
    return [replace(table, notes=table.notes + tests.legend), tests.table] if tests else [table]


def results_table(
    name: str,
    title: str,
    matrix: Matrix,
    metrics: Sequence[str],
    rules: Sequence[Rule],
    test_marks: Mapping[tuple[Row, Column], str] = {},
) -> Table:
    """Build a table of means. The `test_marks` go on the first metric under the first rule."""
    measures = list(product(metrics, rules))
    # Rows that are a sweep's values had different conditions, so none of them wins.
    has_winners = matrix.values_are_columns or not matrix.params

    def slot(column: Column, metric: str, rule: Rule) -> Slot:
        texts = mean_texts(matrix, column, metric, rule)
        for row in best_rows(matrix, [column], metric, rule) if has_winners else ():
            texts[row] = replace(texts[row], bold=True)
        for row, text in texts.items() if (metric, rule) == measures[0] else ():
            if mark := test_marks.get((row, column)):
                texts[row] = replace(text, marks=",".join(filter(None, [mark, text.marks])))
        measure = _measure_name(metric, rule, len(metrics) > 1, len(rules) > 1)
        if matrix.values_are_columns:
            value = wording.sentence_case(phrase(*column.point[0]))
            words = value, ", ".join(filter(None, [column.series, measure]))
        else:
            words = (measure, column.label) if measure else (column.label, "")
        return Slot(Heading(*words, column.dataset, rule), texts)

    # A dataset's measures stand together, and in a sweep a measure's values do.
    runs = matrix.series.values() if matrix.values_are_columns else [[c] for c in matrix.columns]
    return build_table(
        name,
        title,
        _caption(matrix, metrics, rules),
        matrix.rows,
        [slot(column, *measure) for run in runs for measure in measures for column in run],
        table_notes(matrix, rules, metrics),
        "the best PU method" + (" in each column" if matrix.params else ""),
    )


def _measure_name(metric: str, rule: Rule, names_metric: bool, names_rule: bool) -> str:
    words = [wording.sentence_case(metric_named(metric).title)] if names_metric else []
    if names_rule:
        is_bound = rule == "oracle" and metric in ("accuracy", "error")
        words.append(f"{rule} (bound)" if is_bound else rule)
    return ", ".join(words)


def _caption(matrix: Matrix, metrics: Sequence[str], rules: Sequence[Rule]) -> str:
    text = wording.measured(metrics, rules)
    if matrix.params:
        text += (
            f", by {wording.joined(wording.lower_case(axis_title(name)) for name in matrix.params)}"
        )
    if any(len(cell.records) > 1 for cell in matrix.cells.values()):
        text += f": mean ± standard deviation over {matrix.seed_count} seeds."
    else:
        text += ", from one seed."
    return text + wording.alarm(matrix, rules)
