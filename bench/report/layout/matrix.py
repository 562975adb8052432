"""Trials in rows and columns: what every table and figure is made from."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean

from bench.core.errors import BenchError, option
from bench.core.metrics import OF_RANKING, THRESHOLD_ACCURACY
from bench.core.options import Rule, Value
from bench.core.spec import Need
from bench.report.text.parameters import phrase
from bench.store import Record
from bench.store.contents import Entry
from bench.store.record import rule_under

Point = tuple[tuple[str, Value], ...]  # names with their values


@dataclass(frozen=True)
class Row:
    method: str
    title: str
    needs: tuple[Need, ...]
    order: int
    variant: str = ""  # overrides, or what tells it from another row of the method
    overridden: bool = False
    trains_on_pu: bool = True

    @property
    def label(self) -> str:
        return f"{self.title} ({self.variant})" if self.variant else self.title

    @property
    def is_reference(self) -> bool:
        """Return whether the row is a yardstick for the PU methods, which is never ranked."""
        return "labels" in self.needs or not self.trains_on_pu


@dataclass(frozen=True)
class Column:
    dataset: str
    backbone: str
    title: str  # of the dataset, with what tells it from the dataset's other columns
    point: Point = ()  # in a sweep

    @property
    def label(self) -> str:
        return ", ".join([self.title, *(phrase(*each) for each in self.point)])

    @property
    def series(self) -> str:
        """Return the label without the first swept parameter, which a run of columns shares."""
        return replace(self, point=self.point[1:]).label


@dataclass
class Cell:
    entries: list[Entry] = field(default_factory=list)
    tuned_alone: bool = False  # its settings are from a file, which its row does not say
    has_other_prior: bool = False  # than its column, in a sweep: the method takes none
    # A report asks for these many times over.
    _values: dict[tuple[str, Rule], dict[int, float]] = field(default_factory=dict, init=False)
    _collapsed: dict[Rule, list[int]] = field(default_factory=dict, init=False)

    @cached_property
    def records(self) -> list[Record]:
        return [entry.record for entry in self.entries if entry.record and entry.status == "ok"]

    def values(self, metric: str, rule: Rule) -> dict[int, float]:
        """Return the metric by seed, for the finished trials that store it."""
        if (metric, rule) not in self._values:
            self._values[metric, rule] = self._read(metric, rule_for(metric, rule))
        return self._values[metric, rule]

    def _read(self, metric: str, rule: Rule) -> dict[int, float]:
        if self.has_other_prior and (rule == "proxy" or metric == "proxy_accuracy"):
            return {}  # proxy accuracy depends on the prior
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
        """Return the size of the fixed part of U that the method trains on, or 0 for all of U."""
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
        if rule not in self._collapsed:
            self._collapsed[rule] = [r.spec.seed for r in self.records if r.collapsed(rule)]
        return self._collapsed[rule]


@dataclass(frozen=True)
class Matrix:
    """Trials that share a budget, a protocol and the protocol's options."""

    budget: str
    protocol: str
    options: dict[str, Value]
    params: tuple[str, ...]  # what is swept across the columns
    rows: list[Row]
    columns: list[Column]
    cells: dict[tuple[Row, Column], Cell]

    @cached_property
    def entries(self) -> list[Entry]:
        return [entry for cell in self.cells.values() for entry in cell.entries]

    @cached_property
    def pu_rows(self) -> list[Row]:
        return [row for row in self.rows if not row.is_reference]

    @cached_property
    def seed_count(self) -> int:
        return len({entry.spec.seed for entry in self.entries})

    @property
    def family(self) -> str:
        """Return the name of the tasks' family, such as species, if they are shown as means."""
        return family_of(self.entries[0])

    @cached_property
    def by_ranking(self) -> bool:
        return any(entry.metadata.by_ranking for entry in self.entries)

    @cached_property
    def metrics(self) -> list[str]:
        """Return the default metrics: accuracy, unless a dataset is judged in another way."""
        own = next((m for e in self.entries if (m := e.metadata.metric) != "accuracy"), "accuracy")
        return list(OF_RANKING) if self.by_ranking and own in ("accuracy", "auc") else [own]

    @property
    def suffix(self) -> str:
        protocol = "" if self.protocol == "paper" else self.protocol
        options = (f"{v}" if k == "recipe" else f"{k}_{v}" for k, v in self.options.items())
        rare = "rare" if self.by_ranking and not self.family else ""
        return "-".join(filter(None, [self.family, self.budget, protocol, *options, rare]))

    @property
    def values_are_columns(self) -> bool:
        return any(column.point for column in self.columns)

    @cached_property
    def series(self) -> dict[str, list[Column]]:
        """Return the columns of a sweep, in runs over its first parameter."""
        names = dict.fromkeys(column.series for column in self.columns)
        return {name: [c for c in self.columns if c.series == name] for name in names}

    def rules(self, *wanted: Rule | None) -> list[Rule]:
        """Return the wanted rules as this protocol has them, or else its own rule."""
        rules = (rule_under(self.protocol, rule, self.by_ranking) for rule in wanted or [None])
        return list(dict.fromkeys(rules))

    def cell(self, row: Row, column: Column) -> Cell:
        return self.cells.get((row, column)) or Cell()

    def mean(self, row: Row, columns: Sequence[Column], metric: str, rule: Rule) -> float | None:
        """Average over seeds and then over the columns. Return None if a column has no value."""
        values = [self.cell(row, column).values(metric, rule).values() for column in columns]
        return fmean(map(fmean, values)) if values and all(values) else None

    def only(self, *columns: Column, rows: Collection[Row] = ()) -> "Matrix":
        """Keep these columns, and these rows if any are given. What is left empty is dropped."""
        kept = [row for row in self.rows if row in rows] if rows else self.rows
        cells = {(r, c): cell for r in kept for c in columns if (cell := self.cells.get((r, c)))}
        kept, filled = list(dict.fromkeys(row for row, _ in cells)), {c for _, c in cells}
        return replace(self, rows=kept, columns=[c for c in columns if c in filled], cells=cells)


def row_named(rows: Sequence[Row], name: str) -> Row | None:
    """Return the row that a method's name or a label stands for. A tuned row comes first."""
    named = [row for row in rows if name in (row.method, row.label)]
    tuned, usual = ([row for row in named if row.variant == kind] for kind in ("tuned", ""))
    if len(named := tuned or usual or named) > 1:
        labels = "; ".join(row.label for row in named)
        raise BenchError(f"{name} has several rows. Give {option('against')} one of: {labels}.")
    return next(iter(named), None)


def rule_for(metric: str, rule: Rule) -> Rule:
    """Return the rule for a metric. The accuracy at a tuned threshold brings its own."""
    return "val_threshold" if metric == THRESHOLD_ACCURACY else rule


def family_of(entry: Entry) -> str:
    return entry.spec.dataset.partition(":")[0] if entry.metadata.region else ""
