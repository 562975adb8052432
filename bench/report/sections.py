"""Deciding which tables and figures a store gives."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from bench.core.errors import option, unknown
from bench.core.options import Rule
from bench.report.cases import cases_table
from bench.report.families import family_table
from bench.report.matrix import Matrix, arrange
from bench.report.published import published_table
from bench.report.results import cost_table, results_table
from bench.report.section import Plot, Section
from bench.report.significance import significance_table, tests_against
from bench.report.table import Table
from bench.store.contents import Contents, ExperimentTrials
from bench.store.record import METRIC_TITLES

MOST_METHODS_IN_A_FIGURE = 35


Named = TypeVar("Named", Section, Table, Plot)


@dataclass(frozen=True)
class Wanted:
    rule: Rule | None = None
    metrics: Sequence[str] = ()
    against: str = ""
    full: bool = False  # every table and figure
    figures: bool = True  # the main ones


def plan_sections(contents: Contents, wanted: Wanted) -> list[Section]:
    """The main table comes first."""
    rule, metrics = wanted.rule, wanted.metrics
    records = [entry.record for entry in contents.entries if entry.record]
    stored = {*METRIC_TITLES, *(name for record in records for name in record.curves)}
    for metric in set(metrics) - stored:
        raise unknown("metric", metric, sorted(stored))
    matrices = sorted(arrange(contents.listings), key=_prominence)
    rows = {name for matrix in matrices for row in matrix.rows for name in (row.method, row.label)}
    if wanted.against not in {"", *rows}:
        raise unknown(f"method for {option('against')}:", wanted.against, sorted(rows))
    sections = [_overview(matrix, wanted, matrix is matrices[0]) for matrix in matrices]
    for experiment in contents.experiments:
        matrices = arrange(experiment.entries, experiment.param)
        first = len(sections)
        for matrix in matrices:
            name = f"{experiment.name}-{matrix.suffix}" if len(matrices) > 1 else experiment.name
            sections.append(_experiment(_slug(name), experiment, matrix, rule, metrics))
            if len(matrices) > 1:
                title = f"{sections[-1].title}: {_case(matrix)}"
                sections[-1] = replace(sections[-1], title=title)
        cases = [matrix for matrix in matrices if not matrix.family]
        shared = [c for m in cases[:1] for c in m.columns if all(c in o.columns for o in cases)]
        if len(cases) > 1 and shared:
            name, shown = _slug(experiment.name), metrics or experiment.view.metrics
            chosen = rule or next(iter(experiment.view.select), None)
            table = cases_table(name, [m.only(*shared) for m in cases], shown, chosen)
            sections.insert(
                first, Section(name, experiment.view.title or experiment.name, [table], [])
            )
    return _with_unique_names(sections)


def main_tables(
    name: str, matrix: Matrix, metrics: Sequence[str], rules: Sequence[Rule], against: str = ""
) -> list[Table]:
    """The results, and then the paired tests if they need a table of their own."""
    if matrix.family:
        return [family_table(name, matrix, metrics[0], rules[0], against)]
    table = results_table(name, "Results", matrix, metrics, rules)
    if not against:
        return [table]
    tests = f"against-{name.removeprefix('results-')}"
    return tests_against(against, tests, table, matrix, metrics[0], rules[0])


def _prominence(matrix: Matrix) -> tuple[object, ...]:
    is_unusual = matrix.budget == "smoke", len(matrix.options), matrix.protocol != "paper"
    return *is_unusual, -len(matrix.entries)


def _overview(matrix: Matrix, wanted: Wanted, is_main: bool) -> Section:
    suffix, (rule,), metrics = (
        _slug(matrix.suffix),
        matrix.rules(wanted.rule),
        wanted.metrics or [matrix.metric],
    )
    metric = metrics[0]

    def results(rule: Rule) -> list[Table]:
        return main_tables(f"results-{suffix}", matrix, metrics, [rule], wanted.against)

    by_auc: list[Rule] = ["proxy_auc"] if matrix.protocol == "pu" else []
    compared = matrix.rules("val", "val_threshold", "last", "proxy", *by_auc, "oracle", rule)
    by_dataset, plots = [], []
    for column in () if matrix.family else matrix.columns:
        part, tail = matrix.only(column), f"{suffix}-{_slug(column.label)}"
        title = f"Selection rules on {column.label}, {_case(matrix)}"
        by_dataset.append(results_table(f"rules-{tail}", title, part, [metric], compared))
        is_drawn = wanted.full or (is_main and wanted.figures)
        if is_drawn and _has_values(part, metric) and len(part.rows) <= MOST_METHODS_IN_A_FIGURE:
            from bench.report import figures  # slow to import

            if wanted.full:
                plots.append(figures.learning_curves(f"curves-{tail}", part, metric))
            plots.append(figures.against_cost(f"cost-{tail}", part, metric, rule))
    tables = results(rule)
    if wanted.full and not matrix.family:
        tests = significance_table(f"tests-{suffix}", matrix, metric, rule)
        published = published_table(f"published-{suffix}", matrix, metrics, [rule])
        tables += filter(
            None, [tests, published, cost_table(f"cost-{suffix}", matrix), *by_dataset]
        )
    by_rule: dict[str, Table] = {other: results(other)[0] for other in compared if other != rule}
    title = f"All trials: {_case(matrix)}"
    return Section(f"all-{suffix}", title, tables, plots, by_rule, by_dataset)


def _experiment(
    name: str,
    experiment: ExperimentTrials,
    matrix: Matrix,
    rule: Rule | None,
    metrics: Sequence[str],
) -> Section:
    from bench.report import figures  # slow to import

    view = experiment.view
    rules = matrix.rules(rule) if rule else matrix.rules(*view.select)
    metrics = metrics or view.metrics
    tables = main_tables(name, matrix, metrics, rules, view.against)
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
    return ", ".join(
        [*filter(None, [matrix.family]), f"{matrix.budget} budget", *protocol, *options]
    )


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
