"""The tables of means: results under one or more rules and metrics, and cost."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from bench.core.options import Rule
from bench.report import wording
from bench.report.machines import machine_notes
from bench.report.matrix import Cell, Column, Matrix, Row
from bench.report.table import Table, Text

NOT_RUN = "–"
NOT_APPLICABLE = "n/a"


def results_table(
    name: str, title: str, matrix: Matrix, metrics: Sequence[str], rules: Sequence[Rule]
) -> Table:
    slots = [(c, metric, rule) for c in matrix.columns for metric in metrics for rule in rules]
    leaders = {slot: best_rows(matrix, *slot) for slot in slots}

    def cells(row: Row) -> list[Text]:
        return [
            mean_text(matrix, matrix.cell(row, c), metric, rule, row in leaders[c, metric, rule])
            for c, metric, rule in slots
        ]

    def subheading(metric: str, rule: Rule) -> str:
        bounds = rule == "oracle" and metric in ("accuracy", "error")
        words = [wording.sentence_case(wording.metric_title(metric))] if len(metrics) > 1 else []
        if len(rules) > 1:
            words.append(f"{rule} (bound)" if bounds else rule)
        return ", ".join(words)

    span = len(metrics) * len(rules)
    several_seeds = any(len(cell.records) > 1 for cell in matrix.cells.values())
    caption = wording.metric_phrase(metrics) + (", mean ± sample std." if several_seeds else ".")
    return Table(
        name,
        title,
        caption + wording.alarm(matrix, rules),
        ["Method", *(subheading(metric, rule) or c.label for c, metric, rule in slots)],
        sections(matrix, cells),
        [wording.conditions(matrix, rules), *wording.notes(matrix, rules, metrics)],
        [(column.label, span) for column in matrix.columns] if span > 1 else [],
        "the best PU method" if any(leaders.values()) else "",
        [(column.dataset, rule) for column, _, rule in slots],
    )


def cost_table(name: str, matrix: Matrix) -> Table:
    def cells(row: Row) -> list[Text]:
        texts = []
        for column in matrix.columns:
            runs = [record.run for record in matrix.cell(row, column).records]
            texts += [
                Text(_seconds(fmean(run.cpu_seconds for run in runs)) if runs else NOT_RUN),
                Text(_seconds(fmean(run.wall_seconds for run in runs)) if runs else NOT_RUN),
                Text(f"{max(run.peak_memory_mb for run in runs) / 1024:.1f}" if runs else NOT_RUN),
            ]
        return texts

    return Table(
        name,
        "Cost",
        "Cost of a finished trial, evaluation included: mean CPU and wall seconds, and the "
        "worker's peak host memory.",
        ["Method", *["CPU s", "Wall s", "GB"] * len(matrix.columns)],
        sections(matrix, cells, marks=False),
        [wording.conditions(matrix, ()), *machine_notes(matrix)],
        [(column.label, 3) for column in matrix.columns],
        keys=[(column.dataset, "") for column in matrix.columns for _ in range(3)],
    )


def sections(
    matrix: Matrix, cells: Callable[[Row], list[Text]], marks: bool = True
) -> list[list[list[Text]]]:
    """PU methods, and under a rule those that see every label."""

    def line(row: Row) -> list[Text]:
        label = wording.row_text(matrix, row)
        return [label if marks else replace(label, marks=""), *cells(row)]

    blocks = [[line(row) for row in matrix.rows if row.is_supervised == apart] for apart in (0, 1)]
    return [block for block in blocks if block]


def contenders(matrix: Matrix, column: Column, metric: str, rule: Rule) -> dict[Row, float]:
    """The mean of each PU method that has one."""
    values = {row: matrix.cell(row, column).values(metric, rule) for row in matrix.rows}
    return {row: fmean(v.values()) for row, v in values.items() if v and not row.is_supervised}


def best_rows(matrix: Matrix, column: Column, metric: str, rule: Rule) -> list[Row]:
    """Those that print the highest mean, best first. A one-class predictor never leads.

    Nor does a method with a failed seed, if another has none: its mean is of the survivors.
    """
    means = contenders(matrix, column, metric, rule)
    if len(means) < 2 or not wording.has_a_best(metric):
        return []
    cells = {row: matrix.cell(row, column) for row in means}
    alive = [row for row, cell in cells.items() if len(cell.collapsed(rule)) < len(cell.records)]
    whole = [row for row in alive if not cells[row].seeds("failed")]
    ranked = sorted(whole or alive, key=lambda row: -means[row])
    return [row for row in ranked if percent(means[row]) == percent(means[ranked[0]])]


def mean_text(matrix: Matrix, cell: Cell, metric: str, rule: Rule, bold: bool = False) -> Text:
    values = list(cell.values(metric, rule).values())
    if cell.seeds("not_applicable"):
        return Text(NOT_APPLICABLE)
    if cell.records and not values:
        return Text(wording.ABSENT)
    if not values:
        return Text(
            "failed" if cell.seeds("failed") else "missing" if cell.seeds("missing") else NOT_RUN
        )
    show = percent if wording.is_share(metric) else "{:.3g}".format
    text = show(fmean(values))
    if len(values) > 1:
        text += f" ± {show(float(np.std(values, ddof=1)))}"
    if len(values) < matrix.seed_count:
        text += f" (n={len(values)})"
    return Text(text, wording.marks([cell], rule), bold)


def percent(share: float) -> str:
    return f"{100 * share:.1f}"


def _seconds(seconds: float) -> str:
    return f"{seconds:,.0f}" if seconds >= 10 else f"{seconds:.1f}"
