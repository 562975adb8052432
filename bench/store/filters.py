"""Choosing some of a store's trials by method, dataset and case."""

import tomllib
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib import resources

from bench.core.errors import unknown
from bench.core.spec import OWN_PREFIX, TrialSpec
from bench.core.text import split_names
from bench.store.plan import Plan


def groups() -> dict[str, list[str]]:
    return tomllib.loads((resources.files("bench.store") / "groups.toml").read_text("utf-8"))


def selector(
    present: Iterable[TrialSpec], methods: Sequence[str], datasets: Sequence[str]
) -> Callable[[TrialSpec], bool]:
    """Return a filter for trials. An empty list selects all, and an unknown name is refused."""
    specs, known = list(present), groups()
    stored = sorted({spec.method for spec in specs})
    for name in set(methods) - {*stored, *known}:
        raise unknown("method among the stored trials:", name, [*stored, *known])
    wanted = {member for name in methods for member in known.get(name, [name])}
    tasks = sorted({spec.dataset for spec in specs})
    chosen = set()
    typed = {
        form.replace(", ", ","): form for t in tasks for form in (t, t.removeprefix(OWN_PREFIX))
    }
    for text in split_names(",".join(datasets), ",", typed):
        name = typed.get(text, text)  # a user's file is stored under its name alone
        family = {task for task in tasks if task.startswith(f"{name}:")}
        if not (found := family | ({name, OWN_PREFIX + name.rpartition("/")[2]} & set(tasks))):
            raise unknown("dataset among the stored trials:", name, tasks)
        chosen |= found
    return lambda spec: (
        (not methods or spec.method in wanted) and (not datasets or spec.dataset in chosen)
    )


def in_cases(cases: Sequence[str], *lists: Sequence[Plan]) -> Iterator[list[Plan]]:
    """Yield each list of plans with only the trials of these named cases."""
    named = {trial.metadata.case for plans in lists for plan in plans for trial in plan.trials}
    for name in set(cases) - named:
        raise unknown("case among the stored trials:", name, sorted(named - {""}))
    for plans in lists:
        kept = ([trial for trial in plan.trials if trial.metadata.case in cases] for plan in plans)
        pairs = zip(plans, kept, strict=True)
        yield [plan.model_copy(update={"trials": trials}) for plan, trials in pairs if trials]
