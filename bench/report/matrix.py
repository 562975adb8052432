"""Sorting trials into tables, rows and columns, so that a cell differs only by seed."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

from bench.core.options import Rule, Value
from bench.core.spec import Need, digest
from bench.store import Record
from bench.store.contents import Entry
from bench.store.record import rule_under

Key = TypeVar("Key")
GREEK = {"alpha": "α", "beta": "β", "gamma": "γ", "eta": "η"}


@dataclass(frozen=True)
class Row:
    method: str
    title: str
    needs: tuple[Need, ...]
    order: int
    variant: str = ""  # overrides, or what tells it from another row of the method
    swept: Value | None = None
    overridden: bool = False
    says_tuned: bool = False

    @property
    def label(self) -> str:
        return f"{self.title} ({self.variant})" if self.variant else self.title

    @property
    def is_supervised(self) -> bool:
        return "labels" in self.needs


@dataclass(frozen=True)
class Column:
    dataset: str
    backbone: str
    label: str


@dataclass
class Cell:
    entries: list[Entry] = field(default_factory=list)
    tuned_alone: bool = False  # its settings are from a file, which its row does not say

    @cached_property
    def records(self) -> list[Record]:
        return [entry.record for entry in self.entries if entry.record and entry.status == "ok"]

    def values(self, metric: str, rule: Rule) -> dict[int, float]:
        """By seed, for the finished trials that store the metric."""
        found = {
            record.spec.seed: curve[record.selected_epoch(rule)]
            for record in self.records
            if rule in record.rules and (curve := record.curve(metric, rule))
        }
        return {seed: value for seed, value in found.items() if value is not None}

    def seeds(self, status: str) -> list[int]:
        return [entry.spec.seed for entry in self.entries if entry.status == status]

    @property
    def unlabeled_part(self) -> int:
        """The size of the fixed part of U that the method trains on, or 0 if it gets all of U."""
        for entry in self.entries[:1]:
            settings, whole = entry.spec.settings, entry.metadata.unlabeled
            part = 0 if settings.get("redraw_unlabeled") else int(settings.get("max_unlabeled", 0))
            if entry.metadata.budget != "smoke" and (whole is None or part < whole):
                return part
        return 0

    @property
    def has_own_model(self) -> bool:
        return any(not record.uses_backbone for record in self.records)

    def collapsed(self, rule: Rule) -> list[int]:
        return [record.spec.seed for record in self.records if record.collapsed(rule)]


@dataclass(frozen=True)
class Matrix:
    """Trials that share a budget, a protocol and the protocol's options."""

    budget: str
    protocol: str
    options: dict[str, Value]
    param: str  # what is swept down the rows, if anything
    rows: list[Row]
    columns: list[Column]
    cells: dict[tuple[Row, Column], Cell]

    @property
    def entries(self) -> list[Entry]:
        return [entry for cell in self.cells.values() for entry in cell.entries]

    @cached_property
    def seed_count(self) -> int:
        return len({entry.spec.seed for entry in self.entries})

    @property
    def family(self) -> str:
        """Of tasks that are shown as means, such as species."""
        return _family(self.entries[0])

    @cached_property
    def metric(self) -> str:
        """Accuracy, unless a dataset is judged by another metric."""
        return next((m for e in self.entries if (m := e.metadata.metric) != "accuracy"), "accuracy")

    @property
    def suffix(self) -> str:
        protocol = [] if self.protocol == "paper" else [self.protocol]
        return "-".join(
            [
                *filter(None, [self.family]),
                self.budget,
                *protocol,
                *(f"{k}_{v}" for k, v in self.options.items()),
            ]
        )

    def rules(self, *wanted: Rule | None) -> list[Rule]:
        """The wanted rules as this protocol has them, or else its own."""
        return list(dict.fromkeys(rule_under(self.protocol, rule) for rule in wanted or [None]))

    def cell(self, row: Row, column: Column) -> Cell:
        return self.cells.get((row, column), Cell())

    def only(self, *columns: Column) -> "Matrix":
        cells = {
            (r, c): self.cells[r, c] for r in self.rows for c in columns if (r, c) in self.cells
        }
        rows = list(dict.fromkeys(row for row, _ in cells))
        return replace(self, rows=rows, columns=list(columns), cells=cells)


def arrange(entries: Iterable[Entry], param: str = "") -> list[Matrix]:
    def conditions(entry: Entry) -> tuple[str, str, tuple[tuple[str, Value], ...], str]:
        options = tuple(item for item in entry.metadata.options.items() if item[0] != param)
        return entry.metadata.budget, entry.spec.protocol, options, _family(entry)

    matrices = []
    groups = _grouped(entries, conditions)
    for (budget, protocol, options, _), members in sorted(
        groups.items(), key=lambda group: (*group[0][:2], len(group[0][2]), str(group[0]))
    ):
        cells: dict[tuple[Row, Column], Cell] = {}
        columns = _columns(members, param)
        revisions = {(e.spec.method, _revision(e)) for e in members}
        several = {name for name, n in Counter(name for name, _ in revisions).items() if n > 1}
        partly_tuned = _partly_tuned(columns)
        for column, in_column in columns.items():
            for row, in_cell in _rows(in_column, param, several, partly_tuned).items():
                tuned_alone = in_cell[0].metadata.tuned and not row.says_tuned
                cells[row, column] = Cell(
                    sorted(in_cell, key=lambda entry: entry.spec.seed), tuned_alone
                )
        rows = sorted({row for row, _ in cells}, key=_row_order)
        matrices.append(Matrix(budget, protocol, dict(options), param, rows, list(columns), cells))
    return matrices


def _family(entry: Entry) -> str:
    return entry.spec.dataset.partition(":")[0] if entry.metadata.region else ""


def symbol(name: str) -> str:
    return GREEK.get(name, name)


def show_value(value: Value) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _grouped(entries: Iterable[Entry], key: Callable[[Entry], Key]) -> dict[Key, list[Entry]]:
    groups: dict[Key, list[Entry]] = defaultdict(list)
    for entry in entries:
        groups[key(entry)].append(entry)
    return groups


def _columns(entries: list[Entry], param: str) -> dict[Column, list[Entry]]:
    weights = Counter(name for name, _ in {(e.spec.backbone, e.spec.encoder_hash) for e in entries})
    reweighted = {name for name, count in weights.items() if count > 1}

    def facts(entry: Entry) -> tuple[str, ...]:
        spec = entry.spec
        return (
            entry.dataset,
            spec.backbone,
            f"copy {spec.data_hash[:6]}",
            f"weights {spec.encoder_hash[:6]}" if spec.backbone in reweighted else "",
            "" if param.startswith("labeled") else f"{spec.labeled} labeled",
            f"{spec.validation} validation",
            f"prior {spec.prior}",
            f"{spec.test_rows or 'all'} test rows",
        )

    groups = _grouped(entries, facts)
    columns = {}
    for key in sorted(groups, key=lambda key: (groups[key][0].metadata.dataset_order, key)):
        siblings = [other for other in groups if other[0] == key[0]]
        telling = [
            fact for i, fact in enumerate(key) if fact and any(s[i] != fact for s in siblings)
        ]
        first = groups[key][0]
        if first.spec.encoder_hash:
            telling = [f"{key[1]} features", *(fact for fact in telling if fact != key[1])]
        label = ", ".join(filter(None, [first.metadata.dataset_title, first.copy, *telling]))
        columns[Column(key[0], key[1], label)] = groups[key]
    return columns


def _partly_tuned(columns: dict[Column, list[Entry]]) -> set[str]:
    """Methods that are tuned in some columns and not in the others, and so need only one row."""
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


def _rows(
    entries: list[Entry], param: str, revised: set[str], partly_tuned: set[str]
) -> dict[Row, list[Entry]]:
    def row_of(entry: Entry, extra: str = "") -> Row:
        spec, metadata = entry.spec, entry.metadata
        parts = [
            f"{symbol(k)}={show_value(v)}" for k, v in metadata.overrides.items() if k != param
        ]
        overridden = bool(parts)
        if metadata.tuned and spec.method not in partly_tuned:
            parts.append("tuned")
        if spec.method in revised:
            parts.append(f"rev. {_revision(entry)}")
        swept = metadata.swept if param else None
        tuned = "tuned" in parts
        variant = ", ".join([*parts, *filter(None, [extra])])
        return Row(
            spec.method,
            metadata.title,
            metadata.needs,
            metadata.order,
            variant,
            swept,
            overridden,
            tuned,
        )

    rows: dict[Row, list[Entry]] = {}
    for row, members in _grouped(entries, row_of).items():
        # Presets can change between commands, and settings files differ. Neither is pooled.
        versions = _grouped(members, lambda entry: tuple(sorted(entry.spec.settings.items())))
        if len(versions) == 1:
            rows[row] = members
            continue
        for settings, same in versions.items():
            rows[row_of(same[0], f"settings {digest(settings)[:6]}")] = same
    return rows


def _revision(entry: Entry) -> str:
    return f"{entry.spec.core_revision}.{entry.spec.method_revision}"


def _row_order(row: Row) -> tuple[Any, ...]:
    natural = [part.zfill(9) for part in re.split(r"(?<![.\d])(\d+)", row.variant)]
    swept = (isinstance(row.swept, str), row.swept if row.swept is not None else -float("inf"))
    return row.is_supervised, row.order, row.method, natural, swept, row.title
