"""A store's plans and records joined, so that every trial has a status."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from bench.spec import TrialSpec
from bench.store.folder import Store
from bench.store.plan import Plan, View
from bench.store.record import About, Record, Trial


@dataclass(frozen=True)
class Entry:
    spec: TrialSpec
    about: About
    record: Record | None
    applicable: bool = True

    @property
    def status(self) -> str:
        if self.record:
            return self.record.status
        return "missing" if self.applicable else "not_applicable"


@dataclass(frozen=True)
class Showing:
    """An experiment or a sweep, with the trials of every command that ran it."""

    name: str
    view: View
    param: str
    entries: list[Entry]


@dataclass(frozen=True)
class Contents:
    entries: list[Entry]  # each trial once
    listings: list[Entry]  # each trial once for every row that it was asked for in, sweeps aside
    showings: list[Showing]
    tuning: list[Entry]


def entry_for(trial: Trial, record: Record | None) -> Entry:
    """The request says where a result goes; only the record knows what the method was given."""
    about = trial.about
    if record and (record.about.needs, record.about.plugin_hash) != (
        about.needs,
        about.plugin_hash,
    ):
        facts = {"needs": record.about.needs, "plugin_hash": record.about.plugin_hash}
        about = about.model_copy(update=facts)
    return Entry(trial.spec, about, record, trial.applicable)


def read_contents(store: Store) -> Contents:
    records = {record.spec.id: record for record in store.records()}
    plans = sorted(store.plans(), key=lambda plan: plan.written)
    trials = [trial for plan in plans for trial in plan.trials]
    planned = {trial.spec.id for trial in trials}
    trials += [record for key, record in records.items() if key not in planned]
    ordinary = [trial for trial in trials if trial.about.role != "sweep"]

    def join(listed: Iterable[Trial], key: Callable[[Trial], str]) -> list[Entry]:
        unique = sorted({key(trial): trial for trial in listed}.items())
        return [entry_for(trial, records.get(trial.spec.id)) for _, trial in unique]

    named: dict[tuple[str, str], list[Plan]] = defaultdict(list)
    for plan in plans:
        if plan.view:
            named[plan.name, plan.param].append(plan)
    showings = []
    for (name, param), same in sorted(named.items()):
        newest = same[-1]
        current = (trial for plan in same if plan.source == newest.source for trial in plan.trials)
        showings.append(Showing(name, newest.view or View(), param, join(current, _place)))
    return Contents(
        join([*trials, *ordinary], lambda trial: trial.spec.id),
        join(ordinary, _place),
        showings,
        [entry_for(record, record) for record in store.tuning.records()],
    )


def _place(trial: Trial) -> str:
    about = trial.about
    return f"{trial.spec.id} {about.budget} {about.overrides} {about.tuned} {about.options}"
