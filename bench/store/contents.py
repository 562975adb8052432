"""A store's plans and records joined, so that every trial has a status."""

from collections import defaultdict
from collections.abc import Iterable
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

    @property
    def status(self) -> str:
        return self.record.status if self.record else "missing"


@dataclass(frozen=True)
class Showing:
    """An experiment or a sweep, with the trials of every command that ran it."""

    name: str
    view: View
    param: str
    entries: list[Entry]


@dataclass(frozen=True)
class Contents:
    entries: list[Entry]
    showings: list[Showing]
    tuning: list[Entry]


def read_contents(store: Store) -> Contents:
    records = {record.spec.id: record for record in store.records()}
    plans = list(store.plans())
    trials: dict[str, Trial] = dict(records)
    # One trial can be asked for in several ways. A sweep never hides it from the main tables.
    for trial in (trial for plan in plans for trial in plan.trials):
        if trial.spec.id not in trials or trial.about.role != "sweep":
            trials[trial.spec.id] = trial

    def join(listed: Iterable[Trial]) -> list[Entry]:
        unique = {trial.spec.id: trial for trial in listed}
        return [Entry(t.spec, t.about, records.get(key)) for key, t in sorted(unique.items())]

    named: dict[tuple[str, str], list[Plan]] = defaultdict(list)
    for plan in plans:
        if plan.view:
            named[plan.name, plan.param].append(plan)
    showings = [
        Showing(name, same[-1].view or View(), param, join(t for p in same for t in p.trials))
        for (name, param), same in sorted(named.items())
    ]
    tuning = [Entry(record.spec, record.about, record) for record in store.tuning.records()]
    return Contents(join(trials.values()), showings, tuning)
