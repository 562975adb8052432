"""Deciding which tables and figures a store gives."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from bench.core.errors import unknown
from bench.core.options import Rule
from bench.report import figures
from bench.report.cases import cases_table
from bench.report.matrix import Matrix, arrange
from bench.report.published import published_table
from bench.report.results import cost_table, results_table
from bench.report.significance import significance_table
from bench.report.table import Table
from bench.store.contents import Contents, ExperimentTrials
from bench.store.record import METRIC_TITLES

MOST_METHODS_IN_A_FIGURE = 35


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    tables: list[Table]  # the first is the one that the terminal shows
    plots: list[figures.Plot]


Named = TypeVar("Named", Section, Table, figures.Plot)


def plan_sections(contents: Contents, rule: Rule | None, metrics: Sequence[str]) -> list[Section]:
    records = [entry.record for entry in contents.entries if entry.record]
    stored = {*METRIC_TITLES, *(name for record in records for name in record.curves)}
    for metric in set(metrics) - stored:
        raise unknown("metric", metric, sorted(stored))
    sections = [
        _overview(matrix, matrix.rules(rule)[0], metrics or ["accuracy"])
        for matrix in arrange(contents.listings)
    ]
    for experiment in contents.experiments:
        matrices = arrange(experiment.entries, experiment.param)
        first = len(sections)
        for matrix in matrices:
            name = f"{experiment.name}-{matrix.suffix}" if len(matrices) > 1 else experiment.name
            sections.append(_experiment(_slug(name), experiment, matrix, rule, metrics))
            if len(matrices) > 1:
                title = f"{sections[-1].title}: {_case(matrix)}"
                sections[-1] = replace(sections[-1], title=title)
        if len(matrices) > 1 and all(m.columns == matrices[0].columns for m in matrices):
            name, shown = _slug(experiment.name), metrics or experiment.view.metrics
            table = cases_table(name, matrices, shown, rule)
            sections.insert(
                first, Section(name, experiment.view.title or experiment.name, [table], [])
            )
    return _with_unique_names(sections)


def _overview(matrix: Matrix, rule: Rule, metrics: Sequence[str]) -> Section:
    suffix, metric = _slug(matrix.suffix), metrics[0]
    tables = [
        results_table(f"results-{suffix}", "Results", matrix, metrics, [rule]),
        significance_table(f"tests-{suffix}", matrix, metric, rule),
        published_table(f"published-{suffix}", matrix, metrics, [rule]),
    ]
    plots = []
    by_auc: list[Rule] = ["proxy_auc"] if matrix.protocol == "pu" else []
    compared = matrix.rules("val", "val_threshold", "last", "proxy", *by_auc, "oracle")
    for column in matrix.columns:
        part, tail = matrix.only(column), f"{suffix}-{_slug(column.label)}"
        title = f"Selection rules on {column.label}"
        tables.append(results_table(f"rules-{tail}", title, part, [metric], compared))
        if _has_values(part, metric) and len(part.rows) <= MOST_METHODS_IN_A_FIGURE:
            plots.append(figures.learning_curves(f"curves-{tail}", part, metric))
            plots.append(figures.against_cost(f"cost-{tail}", part, metric, rule))
    tables.append(cost_table(f"cost-{suffix}", matrix))
    title = f"All trials: {_case(matrix)}"
    return Section(f"all-{suffix}", title, [table for table in tables if table], plots)


def _experiment(
    name: str,
    experiment: ExperimentTrials,
    matrix: Matrix,
    rule: Rule | None,
    metrics: Sequence[str],
) -> Section:
    view = experiment.view
    rules = matrix.rules(rule) if rule else matrix.rules(*view.select)
    metrics = metrics or view.metrics
    table = results_table(name, "Results", matrix, metrics, rules)
    tables = [table]
    if view.published:
        beside = published_table(f"{name}-published", matrix, metrics, rules, view.published)
        tables += [beside] if beside else []
    tables = [replace(t, notes=[view.note, *t.notes]) if view.note else t for t in tables]
    plots = []
    if view.kind == "sensitivity" and _has_values(matrix, metrics[0]):
        plots.append(figures.sensitivity(name, matrix, metrics[0], rules))
    for column in matrix.columns if view.kind == "curves" else ():
        if _has_values(part := matrix.only(column), metrics[0]):
            plots.append(figures.compared_curves(f"{name}-{_slug(column.label)}", part, metrics))
    return Section(name, view.title or experiment.name, tables, plots)


def _case(matrix: Matrix) -> str:
    protocol = [f"{matrix.protocol} protocol"] if matrix.protocol != "paper" else []
    options = [f"{name.replace('_', ' ')} {value}" for name, value in matrix.options.items()]
    return ", ".join([f"{matrix.budget} budget", *protocol, *options])


def _with_unique_names(sections: Sequence[Section]) -> list[Section]:
    """Names become file names and anchors, so a second use would hide the first."""

    def renamed(part: Named, taken: set[str]) -> Named:
        names = (f"{part.name}-{n}" if n > 1 else part.name for n in itertools.count(1))
        taken.add(name := next(name for name in names if name not in taken))
        return replace(part, name=name)

    of_sections, of_tables, of_plots = set[str](), {"trials"}, set[str]()
    return [
        replace(
            renamed(section, of_sections),
            tables=[renamed(table, of_tables) for table in section.tables],
            plots=[renamed(plot, of_plots) for plot in section.plots],
        )
        for section in sections
    ]


def _has_values(matrix: Matrix, metric: str) -> bool:
    return any(record.curve(metric) for cell in matrix.cells.values() for record in cell.records)


def _slug(text: str) -> str:
    """Safe as a file name, a LaTeX label and an HTML id."""
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-") or "experiment"
