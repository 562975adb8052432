"""Deciding which tables and figures a store gives."""

from collections.abc import Sequence
from dataclasses import replace

from bench.core.errors import unknown
from bench.core.metrics import METRICS
from bench.core.options import Rule
from bench.core.report_options import ReportOptions
from bench.report.file_names import slug, with_unique_names
from bench.report.layout.arrangement import arrange
from bench.report.layout.matrix import Matrix
from bench.report.layout.recipes import RECIPE_OPTIONS, recipe_ablations, recipe_comparisons
from bench.report.leaderboard.boards import find_boards
from bench.report.leaderboard.sections import board_section
from bench.report.parts import Notes, Plot, Section, Table
from bench.report.tables.cases import cases_table
from bench.report.tables.comparisons import against_best
from bench.report.tables.published import published_table
from bench.report.tables.results import main_tables, results_table
from bench.report.tables.time_and_memory import cost_table
from bench.report.text.wording import case_name
from bench.store import View
from bench.store.contents import Contents, Entry, ExperimentTrials

MOST_METHODS_IN_A_FIGURE = 35
MOST_PANELS = 24


def plan_sections(contents: Contents, wanted: ReportOptions) -> list[Section]:
    """Return a report's sections: first the leaderboards asked for, then the main table."""
    records = [entry.record for entry in contents.entries if entry.record]
    stored = {*METRICS, *(name for record in records for name in record.curves)}
    for metric in set(wanted.metric) - stored:
        raise unknown("metric", metric, sorted(stored))
    matrices = sorted(arrange(contents.listings), key=_prominence)
    asked_for, unasked = _leaderboards(contents, wanted)
    main = [matrix for matrix in matrices[:1] if not asked_for or _has_own_trials(matrix)]
    sections = [_overview(matrix, wanted, matrix in main) for matrix in matrices]
    sections += unasked + _recipe_sections(contents.listings, wanted)
    for experiment in contents.experiments:
        if experiment.view.kind != "leaderboard":
            sections += experiment_sections(experiment, wanted)
    return with_unique_names(asked_for + sections)


def _leaderboards(contents: Contents, wanted: ReportOptions) -> tuple[list[Section], list[Section]]:
    """Return the leaderboards that experiments ask for, and the others.

    Figures are slow to draw, so of the wholly precomputed ones only a headline gets them unasked.
    """
    asked_for: list[Section] = []
    unasked: list[Section] = []
    seen = set()
    for board in find_boards(contents, wanted):
        is_asked_for = board.view.kind == "leaderboard"
        is_headline = is_asked_for and board.experiment not in seen
        seen.add(board.experiment)
        has_own = _has_own_trials(board.ranking.scores.matrix)
        section = board_section(board, wanted.full or is_headline or has_own)
        (asked_for if is_asked_for else unasked).append(section)
    return asked_for, unasked


def experiment_sections(experiment: ExperimentTrials, wanted: ReportOptions) -> list[Section]:
    """Return a section for each case, after one that sets several cases side by side."""
    name, view = slug(experiment.name), experiment.view
    title, matrices = view.title or experiment.name, arrange(experiment.entries, experiment.params)
    if len(matrices) == 1:
        return [_as_viewed(name, title, matrices[0], view, wanted)]
    sections = [
        _as_viewed(slug(f"{name}-{m.suffix}"), f"{title}: {case_name(m)}", m, view, wanted)
        for m in matrices
    ]
    if experiment.params:  # a mean over swept values would mean nothing
        return sections
    cases = [matrix for matrix in matrices if not matrix.family]
    if _differ_only_in_recipe(cases):
        both = recipe_ablations(experiment.entries) or recipe_comparisons(experiment.entries)
        swept = view.model_copy(update={"kind": "sensitivity", "published": ""})
        return [*(_as_viewed(name, title, matrix, swept, wanted) for matrix in both), *sections]
    shared = [c for m in cases[:1] for c in m.columns if all(c in o.columns for o in cases)]
    if len(cases) < 2 or not shared:
        return sections
    metrics = wanted.metric or view.metrics or cases[0].metrics
    rule = wanted.select or next(iter(view.select), None)
    table = cases_table(name, [matrix.only(*shared) for matrix in cases], metrics, rule)
    return [Section(name, title, [table], []), *sections]


def _differ_only_in_recipe(matrices: Sequence[Matrix]) -> bool:
    others = (
        (
            m.budget,
            m.protocol,
            *(item for item in m.options.items() if item[0] not in RECIPE_OPTIONS),
        )
        for m in matrices
    )
    return len(set(others)) == 1


def _has_own_trials(matrix: Matrix) -> bool:
    return any(entry.record and not entry.record.reference for entry in matrix.entries)


def _prominence(matrix: Matrix) -> tuple[object, ...]:
    options = matrix.options.keys() - {"recipe"}
    return matrix.budget == "smoke", len(options), matrix.protocol != "paper", -len(matrix.entries)


def _overview(matrix: Matrix, wanted: ReportOptions, is_main: bool) -> Section:
    suffix, (rule,) = slug(matrix.suffix), matrix.rules(wanted.select)
    metrics = wanted.metric or matrix.metrics

    def results(rule: Rule) -> list[Table]:
        return main_tables(f"results-{suffix}", matrix, metrics, [rule], wanted.against)

    by_auc: list[Rule] = ["proxy_auc"] if matrix.protocol == "pu" else []
    compared = matrix.rules("val", "val_threshold", "last", "proxy", *by_auc, "oracle", rule)
    by_dataset, plots = [], []
    for column in () if matrix.family else matrix.columns:
        part, tail = matrix.only(column), f"{suffix}-{slug(column.label)}"
        title = f"Selection rules on {column.label}, {case_name(matrix)}"
        by_dataset.append(results_table(f"rules-{tail}", title, part, metrics[:1], compared))
        plots += _dataset_plots(tail, part, metrics, wanted, is_main)
    tables = results(rule)
    if wanted.full and not matrix.family:
        tests = against_best(f"tests-{suffix}", matrix, metrics[0], rule)
        published = published_table(f"published-{suffix}", matrix, metrics, [rule])
        more = [tests.table if tests else None, published, cost_table(f"cost-{suffix}", matrix)]
        tables += filter(None, [*more, *by_dataset])
    by_rule: dict[str, Table] = {other: results(other)[0] for other in compared if other != rule}
    title = f"All trials: {case_name(matrix)}"
    return Section(f"all-{suffix}", title, tables, plots, by_rule, by_dataset)


def _dataset_plots(
    tail: str, part: Matrix, metrics: Sequence[str], wanted: ReportOptions, is_main: bool
) -> list[Plot]:
    if not (is_main or wanted.full or wanted.curves) or not _can_be_drawn(part, metrics[0]):
        return []
    from bench.report import figures  # slow to import

    plots = []
    if wanted.curves:
        plots.append(figures.overlaid_curves(f"overlay-{tail}", part, metrics))
    if wanted.full:
        plots.append(figures.learning_curves(f"curves-{tail}", part, metrics[0]))
    if wanted.full or is_main:
        plots.append(
            figures.against_cost(f"cost-{tail}", part, metrics[0], *part.rules(wanted.select))
        )
    return plots


def _recipe_sections(entries: Sequence[Entry], wanted: ReportOptions) -> list[Section]:
    kinds = [
        ("recipes", "The plain and the modern recipe", recipe_comparisons),
        ("recipe-ablation", "The modern recipe without its parts", recipe_ablations),
    ]
    view = View(kind="sensitivity")
    return [
        _as_viewed(slug(f"{name}-{m.suffix}"), f"{title}: {case_name(m)}", m, view, wanted)
        for name, title, matrices_of in kinds
        for m in matrices_of(entries)
    ]


def _as_viewed(name: str, title: str, matrix: Matrix, view: View, wanted: ReportOptions) -> Section:
    """Build the section that a view asks for. The report's options win over the view's."""
    rules = matrix.rules(wanted.select) if wanted.select else matrix.rules(*view.select)
    metrics = wanted.metric or view.metrics or matrix.metrics
    tables = main_tables(name, matrix, metrics, rules, wanted.against or view.against)
    if view.published:
        beside = published_table(f"{name}-published", matrix, metrics, rules, view.published)
        tables += [beside] if beside else []
    tables = [replace(table, notes=Notes([view.note]) + table.notes) for table in tables]
    if view.title:
        tables[0] = replace(tables[0], caption=f"{view.title.rstrip('.')}. {tables[0].caption}")
    plots = []
    if view.kind != "table" and _can_be_drawn(matrix, metrics[0]) and not matrix.family:
        from bench.report import figures  # slow to import

        panels = len(rules) * (len(matrix.series) if len(matrix.rows) > 1 else 1)
        if view.kind == "sensitivity" and panels <= MOST_PANELS:
            plots.append(figures.sweep_figure(name, matrix, metrics[0], rules))
        for column in matrix.columns if view.kind == "curves" else ():
            if _can_be_drawn(part := matrix.only(column), metrics[0]):
                plots.append(figures.overlaid_curves(f"{name}-{slug(column.label)}", part, metrics))
    return Section(name, title, tables, plots)


def _can_be_drawn(matrix: Matrix, metric: str) -> bool:
    records = (record for cell in matrix.cells.values() for record in cell.records)
    return len(matrix.rows) <= MOST_METHODS_IN_A_FIGURE and any(r.curve(metric) for r in records)
