"""A store's plans and records joined, so that every trial has a status."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from bench.core.spec import OWN_PREFIX, TrialSpec
from bench.store.filters import groups, in_cases, selector
from bench.store.folder import Store
from bench.store.merging import merged
from bench.store.plan import Plan, View
from bench.store.record import Metadata, Record, Trial
from bench.store.reference import shipped_plans, shipped_record


@dataclass(frozen=True)
class Entry:
    spec: TrialSpec
    metadata: Metadata
    record: Record | None
    applicable: bool = True
    copy: str = ""  # tells its data from another file of the same name

    @property
    def dataset(self) -> str:
        return f"{self.spec.dataset} ({self.copy})" if self.copy else self.spec.dataset

    @property
    def status(self) -> str:
        if self.record:
            return self.record.status
        return "missing" if self.applicable else "not_applicable"


@dataclass(frozen=True)
class ExperimentTrials:
    """An experiment or a sweep, with the trials of every command that ran it."""

    name: str
    view: View
    params: tuple[str, ...]
    entries: list[Entry]


@dataclass(frozen=True)
class Contents:
    entries: list[Entry]  # each trial once
    listings: list[Entry]  # each trial once for every row of the usual tables that it was asked for
    experiments: list[ExperimentTrials]
    tuning: list[Entry]
    outdated: list[Entry]  # of a plugin's earlier code: among the entries, and in no table


def join(trials: Iterable[Trial], records: Mapping[str, Record | None]) -> list[Entry]:
    """Pair requests, which say where a result goes, with records of what the method was given."""
    entries = []
    for trial in trials:
        metadata, record = trial.metadata, records.get(trial.spec.id)
        of_the_run = ("needs", "plugin_hash", "data_caveat", "data_copy")
        facts = {name: getattr((record or trial).metadata, name) for name in of_the_run}
        if any(getattr(metadata, name) != value for name, value in facts.items()):
            metadata = metadata.model_copy(update=facts)
        entries.append(Entry(trial.spec, metadata, record, trial.applicable))
    return _told_apart(_judged_alike(entries))


def _judged_alike(entries: list[Entry]) -> list[Entry]:
    """Judge a task by ranking if any request does, so that older and shipped trials join it."""

    def task(spec: TrialSpec) -> tuple[object, ...]:
        return spec.dataset, spec.data_hash, spec.true_prior

    ranked = {task(entry.spec) for entry in entries if entry.metadata.by_ranking}
    return [
        replace(e, metadata=e.metadata.model_copy(update={"by_ranking": True}))
        if task(e.spec) in ranked
        else e
        for e in entries
    ]


def _told_apart(entries: list[Entry]) -> list[Entry]:
    """Tell files of one name apart by their paths, or by their content if those are the same."""
    paths: dict[str, dict[str, str]] = defaultdict(dict)
    for entry in (entry for entry in entries if entry.spec.dataset.startswith(OWN_PREFIX)):
        known = paths[entry.spec.dataset]
        known[entry.spec.data_hash] = known.get(entry.spec.data_hash) or entry.metadata.data_path

    def copy(name: str, content: str) -> str:
        path = paths[name][content]
        return path if path and [*paths[name].values()].count(path) == 1 else f"copy {content[:6]}"

    return [
        replace(e, copy=copy(e.spec.dataset, e.spec.data_hash))
        if len(paths[e.spec.dataset]) > 1
        else e
        for e in entries
    ]


def read_contents(
    store: Store,
    methods: Sequence[str] = (),
    datasets: Sequence[str] = (),
    reference: bool = False,
    cases: Sequence[str] = (),
) -> Contents:
    """Read a store. With `reference`, add the package's trials that are comparable to its own."""
    records = {record.spec.id: record for record in store.records()}
    plans = sorted(store.plans(), key=lambda plan: plan.written)
    every = shipped_plans() if reference else []
    if cases:
        plans, every = in_cases(cases, plans, every)
    trials = [trial for plan in plans for trial in plan.trials]
    planned = {trial.spec.id for trial in trials}
    unplanned = [record for key, record in records.items() if not (cases or key in planned)]
    is_current = _of_current_code([*sorted(unplanned, key=lambda r: r.run.finished), *trials])
    trials += unplanned
    ran = {(plan.name, plan.source) for plan in plans}
    boards = [p for p in every if p.is_leaderboard and (not trials or (p.name, p.source) in ran)]
    on_boards = {id(t) for plan in (*boards, *plans) if plan.is_leaderboard for t in plan.trials}
    loose = [trial for trial in trials if id(trial) not in on_boards]
    shipped = [*boards, _comparable(every, loose, methods, datasets)] if trials else every
    trials = [trial for plan in shipped for trial in plan.trials] + trials
    is_selected = selector((trial.spec for trial in trials), methods, datasets)
    trials = [trial for trial in trials if is_selected(trial.spec)]
    for key, spec in {trial.spec.id: trial.spec for trial in trials if reference}.items():
        if (key not in records or records[key].status != "ok") and (ours := shipped_record(spec)):
            records[key] = ours
    plans = boards + plans if planned or unplanned or methods or datasets else shipped
    ordinary = [trial for trial in trials if trial.metadata.role != "sweep"]

    def once(
        listed: Iterable[Trial], key: Callable[[Trial], str], in_order: bool = False
    ) -> list[Entry]:
        unique = {key(trial): trial for trial in listed}
        return join((unique[name] for name in (unique if in_order else sorted(unique))), records)

    named: dict[tuple[str, tuple[str, ...]], list[Plan]] = defaultdict(list)
    for plan in plans:
        if plan.view:
            named[plan.name, plan.params].append(plan)
    experiments = []
    for (name, params), same in sorted(named.items()):
        newest = same[-1]
        same = [plan for plan in same if plan.source == newest.source]
        runs = merged(same) if newest.is_leaderboard else [[t for p in same for t in p.trials]]
        for count, run in enumerate(runs, 1):
            current = (trial for trial in run if is_current(trial) and is_selected(trial.spec))
            # One trial can stand for several cases, or for several of a sweep's values.
            if entries := once(current, _place_in_experiment, newest.is_leaderboard):
                own, view = name, newest.view or View()
                if count > 1:
                    title = f"{view.title or name} under other conditions"
                    own, view = f"{name}-{count}", view.model_copy(update={"title": title})
                experiments.append(ExperimentTrials(own, view, params, entries))
    tuning = {
        record.spec.id: record for record in store.tuning.records() if is_selected(record.spec)
    }
    outdated = [trial for trial in trials if not is_current(trial) and trial.spec.id in records]
    return Contents(
        once([*outdated, *filter(is_current, [*trials, *ordinary])], lambda trial: trial.spec.id),
        once((t for t in ordinary if id(t) not in on_boards and is_current(t)), _place),
        experiments,
        join(tuning.values(), tuning),
        once(outdated, lambda trial: trial.spec.id),
    )


def _of_current_code(oldest_first: Sequence[Trial]) -> Callable[[Trial], bool]:
    """Return a test of whether a trial has the plugin code that the last command used."""

    def versions(spec: TrialSpec) -> dict[tuple[str, str], str]:
        return {
            ("method", spec.method): spec.code_hash,
            ("backbone", spec.backbone): spec.backbone_hash,
            ("dataset", spec.dataset): spec.task_hash,
        }

    newest = {
        name: version for trial in oldest_first for name, version in versions(trial.spec).items()
    }
    return lambda trial: all(newest.get(k, v) == v for k, v in versions(trial.spec).items())


def _comparable(
    plans: Sequence[Plan], own: Sequence[Trial], methods: Sequence[str], datasets: Sequence[str]
) -> Plan:
    """Return the baselines among the shipped plans that match a user's `own` trials."""

    def conditions(trial: Trial) -> str:
        return str((trial.metadata.budget, trial.spec.protocol, trial.metadata.options))

    columns = {
        (conditions(t), t.spec.dataset, t.spec.backbone) for t in own if t.metadata.role != "sweep"
    }
    others = set(datasets) - {trial.spec.dataset for trial in own}
    cases, baselines = {column[0] for column in columns}, groups()["all"]
    trials = [
        Trial(spec=trial.spec, metadata=trial.metadata.model_copy(update={"role": "preset"}))
        for plan in plans
        for trial in plan.trials
        if trial.metadata.role != "custom" and not trial.metadata.overrides
        if methods or trial.spec.method in baselines
        if (conditions(trial), trial.spec.dataset, trial.spec.backbone) in columns
        or (trial.spec.dataset in others and conditions(trial) in cases)
    ]
    return Plan(trials=trials)


def _place_in_experiment(trial: Trial) -> str:
    return f"{_place(trial)} {trial.metadata.swept} {trial.metadata.case}"


def _place(trial: Trial) -> str:
    metadata = trial.metadata
    return str(
        (trial.spec.id, metadata.budget, metadata.overrides, metadata.tuned, metadata.options)
    )
