"""Whether the settings that a user gave reach the methods that they seem to, and suit them."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from bench.api import Method
from bench.api.method import settings_class
from bench.core.errors import BenchError, option
from bench.core.options import Value
from bench.core.text import listed
from bench.engine.job import Job
from bench.runner.plan.grid import Grid
from bench.runner.plan.planner import Planner
from bench.settings.fields import offered
from bench.settings.settings_file import TunedSettings
from bench.store import Trial

log = logging.getLogger(__name__)


def check_settings(jobs: Sequence[Job], grid: Grid, planner: Planner, path: Path | None) -> None:
    """Warn of or refuse settings that do not suit the jobs. `path` is the settings file, if any."""
    registry = planner.registry
    warn_of_partial_reach(grid.set, registry.expand(grid.methods))
    warnings, is_used = list[str](), False
    for trial in (job.trial for job in jobs):
        method, dataset = registry[trial.spec.method], trial.spec.dataset
        if choice := planner.from_file.get(trial.spec.id):
            is_used = True
            warnings += _misfits(trial, choice, is_borrowed=dataset in grid.settings_of)
        elif method in registry.plugin_of:
            warnings += _untuned_variant(method, dataset, grid)
    if path and not is_used:
        raise BenchError(
            " ".join([f"{path} has no settings for these methods and datasets.", *warnings[:1]])
        )
    for warning in dict.fromkeys(warnings):
        log.warning("%s", warning)


def warn_of_partial_reach(given: Mapping[str, Value], methods: Sequence[type[Method]]) -> None:
    for name in given:
        reached = [kind.name for kind in methods if name in offered(settings_class(kind))]
        if 0 < len(reached) < len(methods):
            log.warning(
                "%s changes only %s. The other methods have no such setting.",
                option("set", f"{name}={given[name]}"),
                listed(reached, most=len(methods)),
            )


def _untuned_variant(method: type[Method], dataset: str, grid: Grid) -> list[str]:
    """Return a warning if only the method's parent is tuned, which makes them unfair to compare."""
    parents = (vars(kind).get("name", "") for kind in method.__mro__[1:])
    return [
        f"{method.name} extends {parent}, but does not get its tuned settings. If it is a "
        f'variant, give its class `tuned_as = "{parent}"`.'
        for parent in parents
        if dataset in grid.tuned.get(parent, {})
    ][:1]


def _misfits(trial: Trial, choice: TunedSettings, is_borrowed: bool) -> Iterator[str]:
    spec, budget = trial.spec, trial.metadata.budget
    tuned = f"{spec.method} on {spec.dataset} was tuned"
    if choice.study and (recipe := choice.recipe or "plain") != spec.recipe:
        raise BenchError(
            f"{tuned} under the {recipe} recipe, and those settings do not suit the "
            f"{spec.recipe} one. Give {option('recipe', recipe)}, or tune again."
        )
    if is_borrowed or choice.serves_all:  # it is meant for other data
        if choice.budget not in (None, budget):
            yield f"{spec.method} was tuned at another budget, {choice.budget}."
        return
    if spec.protocol == "pu" and choice.saw_negatives:
        yield f"{tuned} with labeled negatives."
    if choice.data_hash not in (None, spec.data_hash):
        yield f"{tuned} on other data, whose training rows may be test rows here."
    if choice.budget not in (None, budget) or choice.backbone not in (None, spec.backbone):
        yield f"{tuned} under other conditions: the {choice.budget} budget on {choice.backbone}."
