"""Merging the commands that ran a leaderboard's experiment, so that no task counts twice."""

from collections import defaultdict
from collections.abc import Sequence

from bench.store.mismatches import CONDITIONS, fact
from bench.store.plan import Plan
from bench.store.record import Trial

Conditions = dict[object, set[object]]


def merged(oldest_first: Sequence[Plan]) -> list[list[Trial]]:
    """Return the plans' trials in lists that can be ranked together. A smoke run comes last."""
    if len(oldest_first) == 1:
        return [oldest_first[0].trials]
    groups: list[tuple[Conditions, list[Plan]]] = []
    for plan in oldest_first:
        own = _conditions(plan)
        for known, members in groups:
            if all(known.get(key, value) == value for key, value in own.items()):
                known.update(own)
                members.append(plan)
                break
        else:
            groups.append((own, [plan]))
    groups.sort(key=lambda group: group[0]["budget"] == {"smoke"})
    return [_with_newest_settings(members) for _, members in groups]


def _conditions(plan: Plan) -> Conditions:
    """Return what another plan must agree with, wherever the two overlap."""
    found: Conditions = defaultdict(set)
    for trial in plan.trials:
        spec, about = trial.spec, trial.metadata
        found["budget"].add(about.budget)
        found["recipe"].add((spec.recipe, spec.without))
        place = about.case, spec.dataset, "prior" in about.needs
        found[place].add(tuple(fact(trial, name) for name in CONDITIONS))
    return found


def _with_newest_settings(oldest_first: Sequence[Plan]) -> list[Trial]:
    """Drop a method's earlier trials if a later command gave it other settings for a task."""
    rows: dict[object, list[Trial]] = defaultdict(list)
    for plan in oldest_first:
        later: dict[object, list[Trial]] = defaultdict(list)
        for trial in plan.trials:
            about = trial.metadata
            later[trial.spec.method, str(about.overrides), about.tuned].append(trial)
        for row, trials in later.items():
            old, new = _settings(rows[row]), _settings(trials)
            is_same = all(old[task] == new[task] for task in old.keys() & new.keys())
            rows[row] = rows[row] + trials if is_same else trials
    kept = {id(trial) for trials in rows.values() for trial in trials}
    return [trial for plan in oldest_first for trial in plan.trials if id(trial) in kept]


def _settings(trials: Sequence[Trial]) -> Conditions:
    found: Conditions = defaultdict(set)
    for trial in trials:
        spec = trial.spec
        version = spec.core_revision, spec.method_revision, *sorted(spec.settings.items())
        found[trial.metadata.case, spec.dataset].add(version)
    return found
