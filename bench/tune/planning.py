"""Which studies a command asks for: one for each method and dataset, or an experiment's own."""

from collections.abc import Iterator
from statistics import mode

from bench.api.method import settings_class
from bench.core.errors import BenchError, option
from bench.core.options import Value
from bench.core.recipe import Recipe
from bench.core.run_options import TuneOptions
from bench.runner.plan.experiment import Experiment
from bench.runner.plan.grid import Grid, GridCase
from bench.runner.plan.planner import Planner
from bench.runner.plan.preflight import applicable
from bench.runner.plan.settings_checks import check_settings
from bench.runner.plan.studies import StudyPlan
from bench.settings.presets import overrides_by_method, tuned_preset
from bench.tune.study import Study


def plan_studies(planner: Planner, grid: Grid, options: TuneOptions) -> list[Study]:
    jobs = planner.jobs(grid)
    check_settings(jobs, grid, planner, options.settings)
    if not applicable(jobs):
        raise BenchError("None of these methods can be tuned under `pu`.")
    if len({job.trial.spec.dataset for job in jobs}) < len(
        {(job.trial.spec.dataset, job.trial.spec.data_hash) for job in jobs}
    ):
        raise BenchError(
            "Settings are kept by a dataset's name, and two files have one. Rename it."
        )
    pairs = {
        (job.trial.spec.method, job.trial.spec.dataset): dataset
        for dataset in planner.expand(grid.datasets)
        for job in planner.jobs(grid.model_copy(update={"datasets": (dataset,)}))
        if job.trial.applicable
    }
    datasets_of: dict[tuple[str, str], list[str]] = {}
    for (method, name), dataset in pairs.items():
        datasets_of.setdefault((method, "" if options.together else name), []).append(dataset)
    like_baselines = options.reference and "trials" not in options.model_fields_set
    ranges = _ranges_by_method(planner, grid, options)
    studies = []
    for (method, _), datasets in datasets_of.items():
        part = _of_method(planner, grid, method).model_copy(update={"datasets": (*datasets,)})
        count = _baselines_trials(planner, part) if like_baselines else options.trials
        how = options.prune, options.select, options.length, ranges[method]
        studies.append(Study(planner, part, count, *how))
    return studies


def studies_of_experiment(
    planner: Planner, grid: Grid, options: TuneOptions, experiment: Experiment
) -> list[Study]:
    """Return the experiment's studies for each method."""
    if not experiment.studies:
        raise BenchError(
            f"{experiment.name} lists no [[study]]. Leave it out, and give {option('datasets')}."
        )
    if options.datasets and len(experiment.studies) > 1:
        raise BenchError(f"{experiment.name} has several studies. Leave out {option('datasets')}.")
    ranges, studies = _ranges_by_method(planner, grid, options), []
    given = options.model_dump(include=options.model_fields_set & {"trials", "length", "datasets"})
    for plan in (plan.model_copy(update=given) for plan in experiment.studies):
        for method in _with_studies_of_their_own(planner, grid):
            cases = _cases_that_suit(planner, _of_method(planner, grid, method), plan)
            if not (found := next(cases, None)):
                raise BenchError(f"{method} needs labeled negatives, which no case has.")
            case, part = found
            view = experiment.view
            rule = view.select_of.get(case, next(iter(view.select), None)) if plan.serves else None
            how = options.select or rule, plan.length, ranges[method], plan.serves
            studies.append(Study(planner, part, plan.trials, False, *how))
    return studies


def _with_studies_of_their_own(planner: Planner, grid: Grid) -> list[str]:
    """Leave out a variant that shares the settings of another of the methods."""
    methods = planner.registry.expand(grid.methods)
    return [kind.name for kind in methods if kind.tuned_as not in (m.name for m in methods)]


def _cases_that_suit(planner: Planner, grid: Grid, plan: StudyPlan) -> Iterator[tuple[str, Grid]]:
    """Yield the name and the grid of each case in which the grid's one method can run."""
    conditions = plan.model_dump(exclude_unset=True, include={*Grid.model_fields})
    conditions |= {"cases": (), "datasets": tuple(map(str, plan.datasets))}
    conditions |= {"use_tuned": False} if plan.serves else {}
    for case in grid.cases or [GridCase()]:
        part = grid.model_copy(update=case.changes | conditions)
        first = part.model_copy(update={"datasets": part.datasets[:1]})
        if planner.jobs(first)[0].trial.applicable:
            yield case.name, part


def _of_method(planner: Planner, grid: Grid, method: str) -> Grid:
    fields = settings_class(planner.registry[method]).model_fields
    own = {k: v for k, v in grid.set.items() if k.removeprefix(f"{method}.") in fields}
    return grid.model_copy(update={"methods": (method,), "set": own})


def _ranges_by_method(
    planner: Planner, grid: Grid, options: TuneOptions
) -> dict[str, dict[str, Value]]:
    by_class = overrides_by_method(options.range, planner.registry.expand(grid.methods))
    return {kind.name: ranges for kind, ranges in by_class.items()}


def _baselines_trials(planner: Planner, grid: Grid) -> int:
    """Return the most common number of trials that the baselines' studies had."""
    spec = planner.jobs(grid)[0].trial.spec
    baselines = planner.registry.expand(["all"])
    conditions = grid.budget, spec.dataset, spec.backbone, Recipe.of(spec)
    studies = (tuned_preset(kind, *conditions) for kind in baselines)
    if grid.protocol != "paper" or not (
        counts := [study.trials for study in studies if study and study.trials]
    ):
        raise BenchError(
            f"The baselines were not tuned on {spec.dataset} under these conditions. Give "
            f"{option('trials')}."
        )
    return mode(counts)
