"""Sorting trials into tables, rows and columns, so that a cell differs only by seed."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from operator import attrgetter
from statistics import mode
from typing import Any, TypeVar

from bench.core.options import Conditions, Value
from bench.core.spec import digest
from bench.report.layout.matrix import Cell, Column, Matrix, Point, Row, family_of
from bench.report.text.parameters import phrase, show_value, symbol, value_order
from bench.store.contents import Entry

Key = TypeVar("Key")
# What tells the tasks of a named case apart. The prior's source differs by method.
OF_A_TASK = ("backbone", *(name for name in Conditions.model_fields if name != "prior"))


def arrange(
    entries: Iterable[Entry], params: Sequence[str] = (), rare_apart: bool = True
) -> list[Matrix]:
    """Sort trials into matrices. Each combination of the swept `params` gets its own columns."""
    swept = {*params, "recipe"} if "without" in params else set(params)

    def conditions(entry: Entry) -> tuple[str, str, Point, str, bool]:
        recipe = {"recipe": entry.spec.recipe, "without": entry.spec.without}
        options = entry.metadata.options | {
            k: v for k, v in recipe.items() if v not in ("plain", "")
        }
        if family := family_of(entry):  # its columns are averaged, so each value gets a table
            options |= dict(_point(entry, params))
        shared = tuple(item for item in options.items() if family or item[0] not in swept)
        is_rare = rare_apart and entry.metadata.by_ranking
        return entry.metadata.budget, entry.spec.protocol, shared, family, is_rare

    matrices = []
    groups = _grouped(entries, conditions)
    for (budget, protocol, options, family, _), members in sorted(
        groups.items(), key=lambda group: (*group[0][:2], len(group[0][2]), str(group[0]))
    ):
        across = () if family else tuple(params)
        columns = _columns(members, across)
        rows, cells = _cells(columns, params)
        matrices.append(Matrix(budget, protocol, dict(options), across, rows, list(columns), cells))
    return matrices


def arrange_cases(entries: Iterable[Entry], params: Sequence[str] = ()) -> dict[str, Matrix]:
    """Sort trials into a matrix for each named case, whose tasks may have their own conditions."""

    def case_of(entry: Entry) -> str:
        return ", ".join([entry.metadata.case, *(phrase(*p) for p in _point(entry, params))])

    matrices = {}
    for case, members in _grouped(entries, case_of).items():
        columns = _tasks(members)
        rows, cells = _cells(columns, params)
        budget, protocol = members[0].metadata.budget, mode(e.spec.protocol for e in members)
        shared = {
            name: value
            for name, value in members[0].metadata.options.items()
            if all(entry.metadata.options.get(name) == value for entry in members)
        }
        matrices[case] = Matrix(budget, protocol, shared, (), rows, list(columns), cells)
    return matrices


def _tasks(entries: list[Entry]) -> dict[Column, list[Entry]]:
    """Return a column for each task. Its title has what tells it from its dataset's others."""
    facts_of, columns = attrgetter(*OF_A_TASK), {}
    for dataset, of_dataset in _grouped(entries, lambda entry: entry.dataset).items():
        tasks = _grouped(of_dataset, lambda entry: facts_of(entry.spec))
        differs = [len(set(values)) > 1 for values in zip(*tasks, strict=True)]
        for facts, members in tasks.items():
            first, own = members[0], zip(OF_A_TASK, facts, differs, strict=True)
            shown = [phrase(name, value) for name, value, tells in own if tells and value]
            title = ", ".join(filter(None, [first.metadata.dataset_title, first.copy, *shown]))
            columns[Column(dataset, first.spec.backbone, title)] = members
    return columns


def values_as_rows(matrix: Matrix) -> Matrix:
    """Turn a sweep so that it has a row for each method and value, and a column per dataset."""
    cells = {}
    for row in matrix.rows:
        for column in (column for column in matrix.columns if (row, column) in matrix.cells):
            parts = [row.variant, *(phrase(*each) for each in column.point)]
            own = replace(row, variant=", ".join(filter(None, parts)))
            cells[own, replace(column, point=())] = matrix.cells[row, column]
    rows = list(dict.fromkeys(row for row, _ in cells))
    columns = list(dict.fromkeys(replace(column, point=()) for column in matrix.columns))
    return replace(matrix, rows=rows, columns=columns, cells=cells)


def _point(entry: Entry, params: Sequence[str]) -> Point:
    return tuple(zip(params, entry.metadata.sweep_point, strict=False))


def _grouped(entries: Iterable[Entry], key: Callable[[Entry], Key]) -> dict[Key, list[Entry]]:
    groups: dict[Key, list[Entry]] = defaultdict(list)
    for entry in entries:
        groups[key(entry)].append(entry)
    return groups


def _columns(entries: list[Entry], params: Sequence[str]) -> dict[Column, list[Entry]]:
    weights = Counter(name for name, _ in {(e.spec.backbone, e.spec.encoder_hash) for e in entries})
    reweighted = {name for name, count in weights.items() if count > 1}

    def facts(entry: Entry) -> tuple[str, ...]:
        spec = entry.spec
        return (
            spec.backbone,
            f"copy {spec.data_hash[:6]}",
            f"weights {spec.encoder_hash[:6]}" if spec.backbone in reweighted else "",
            f"{spec.labeled} labeled",
            f"{spec.validation} validation",
            "" if "prior" in params else f"prior {spec.prior}",
            f"{spec.test_rows or 'all'} test rows",
            f"recipe rev. {spec.recipe_revision}",
            f"augmentations {spec.augmentations or 'none'}" if spec.recipe_revision else "",
            "no flips" if spec.no_flips else "flips allowed",
        )

    groups = _grouped(entries, lambda entry: (entry.dataset, _point(entry, params), facts(entry)))
    at_point = defaultdict(list)
    for dataset, point, own in groups:
        at_point[dataset, point].append(own)
    # A fact is shown if it tells two of a dataset's columns apart at the same point.
    telling: dict[str, set[int]] = defaultdict(set)
    for (dataset, _), siblings in at_point.items():
        by_fact = enumerate(zip(*siblings, strict=True))
        telling[dataset] |= {place for place, same in by_fact if len(set(same) - {""}) > 1}
    columns = {}
    for (dataset, point, own), members in groups.items():
        first, backbone = members[0], own[0]
        shown = [own[place] for place in sorted(telling[dataset])]
        if first.spec.encoder_hash:
            shown = [f"{backbone} features", *(fact for fact in shown if fact != backbone)]
        title = ", ".join(filter(None, [first.metadata.dataset_title, first.copy, *shown]))
        columns[Column(dataset, backbone, title, point)] = members

    def order(column: Column) -> tuple[Any, ...]:
        values = [value_order(*each) for each in reversed(column.point)]
        place = columns[column][0].metadata.dataset_order
        return (
            place,
            column.dataset,
            "" if {"recipe", "without"} & {*params} else column.backbone,
            column.title,
            values,
        )

    return {column: columns[column] for column in sorted(columns, key=order)}


def _cells(
    columns: dict[Column, list[Entry]], params: Sequence[str]
) -> tuple[list[Row], dict[tuple[Row, Column], Cell]]:
    entries = [entry for in_column in columns.values() for entry in in_column]
    revisions = Counter(name for name, _ in {(e.spec.method, _revision(e)) for e in entries})
    revised = {name for name, count in revisions.items() if count > 1}
    partly_tuned = _partly_tuned(columns)
    # Built-in methods come tuned, so a user's method that always is needs no word to say so.
    not_remarkable = {e.spec.method for e in entries if e.spec.code_hash} - {
        e.spec.method for e in entries if not (e.metadata.tuned and e.metadata.tuning_trials)
    }

    # Records from before this was stored do not say it.
    not_pu = {e.spec.method for e in entries if not e.metadata.trains_on_pu}

    def row_of(entry: Entry, extra: str = "") -> Row:
        method, about = entry.spec.method, entry.metadata
        changes = [
            f"{symbol(k)}={show_value(v)}" for k, v in about.overrides.items() if k not in params
        ]
        says_tuned = about.tuned and method not in partly_tuned | not_remarkable
        parts = [
            *changes,
            "tuned" if says_tuned else "",
            f"rev. {_revision(entry)}" if method in revised else "",
            extra,
        ]
        variant = ", ".join(filter(None, parts))
        facts = bool(changes), method not in not_pu
        return Row(method, about.title, about.needs, about.order, variant, *facts)

    cells = {}
    for column, in_column in columns.items():
        for row, members in _grouped(in_column, row_of).items():
            # Presets can change between commands, and settings files differ. Neither is pooled.
            versions = _grouped(members, lambda entry: tuple(sorted(entry.spec.settings.items())))
            for settings, same in versions.items():
                if len(versions) > 1:
                    row = row_of(same[0], f"settings {digest(settings)[:6]}")
                cells[row, column] = Cell(
                    sorted(same, key=lambda entry: entry.spec.seed),
                    tuned_alone=same[0].metadata.tuned and row.method in partly_tuned,
                    has_other_prior=_has_other_prior(same[0], dict(column.point)),
                )
    return sorted({row for row, _ in cells}, key=_row_order), cells


def _has_other_prior(entry: Entry, point: dict[str, Value]) -> bool:
    spec = entry.spec
    return point.get("prior_factor", spec.prior_factor) != spec.prior_factor or str(
        point.get("prior", "true")
    ) not in ("true", spec.prior)


def _partly_tuned(columns: dict[Column, list[Entry]]) -> set[str]:
    """Return the methods that are tuned in only some columns, and so need only one row."""
    kinds: dict[str, dict[Column, set[bool]]] = defaultdict(lambda: defaultdict(set))
    for column, entries in columns.items():
        for entry in entries:
            kinds[entry.spec.method][column].add(entry.metadata.tuned)
    return {
        method
        for method, by_column in kinds.items()
        if {False} in by_column.values() and {True} in by_column.values()
        if {False, True} not in by_column.values()
    }


def _revision(entry: Entry) -> str:
    return f"{entry.spec.core_revision}.{entry.spec.method_revision}"


def _row_order(row: Row) -> tuple[Any, ...]:
    natural = [part.zfill(9) for part in re.split(r"(?<![.\d])(\d+)", row.variant)]
    return row.is_reference, row.order, row.method, natural, row.title
