"""Expanding a grid into jobs. All bad input is refused here, before any training."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from bench.api import Method, Settings
from bench.api.method import STEP_OVERHEAD_ROWS, settings_class
from bench.backbones import build_backbone
from bench.backbones.encoders import is_encoder
from bench.backbones.encoders.hub import image_fingerprint
from bench.core.errors import BenchError
from bench.core.options import Case, Rule, Value
from bench.core.spec import CORE_REVISION, Role, TrialSpec
from bench.datasets.split import has_negatives, holdout_size, split_of
from bench.engine.job import Job
from bench.engine.precision import uses_bf16
from bench.plugins.registry import Registry, title_of
from bench.prior import REVISIONS, prior_source
from bench.runner.plan.grid import Grid, GridCase
from bench.runner.plan.problems import Problem, Problems
from bench.runner.plan.sweeps import SWEEPABLE, points_of
from bench.runner.plan.timing import seconds_per_row
from bench.settings import presets
from bench.settings.cost import rows_processed
from bench.settings.fields import identity
from bench.settings.layers import Layers
from bench.settings.settings_file import TunedSettings
from bench.store import Metadata, Trial

SMOKE_TEST_ROWS = 400
OF_THE_PRIOR = ("prior", "prior_factor")
EVALUATION_COST = 0.3  # of a training pass over the same rows


class Tuning(NamedTuple):
    rule: Rule
    on_true_labels: bool


class Planner:
    def __init__(self, registry: Registry, data_dir: Path | None, ranks_rare: bool = True) -> None:
        """Without `ranks_rare`, rare positives change no rule, as in the shipped experiments."""
        self.registry, self._ranks_rare = registry, ranks_rare
        self._problems = Problems(registry, data_dir)
        self._timings: dict[str, tuple[Problem, float]] = {}  # by trial: with its rows
        self.layers: dict[str, Layers] = {}  # by trial: where its settings came from
        self.from_file: dict[str, TunedSettings] = {}  # by trial: its entry in a settings file
        self._checked_splits: set[str] = set()

    def jobs(
        self,
        grid: Grid,
        holdout_rule: Rule | None = None,
        selects_by_prior: bool = False,
        holdout_truth: bool = False,
    ) -> list[Job]:
        """Return the grid's jobs. With a `holdout_rule` they are tuning trials.

        Where a sweep or a named case varies only the prior, one job serves every value for a method
        that takes no prior, unless the prior chooses its epoch. It is listed once for each.
        """
        methods = self.registry.expand(grid.methods)
        datasets = self.expand(grid.datasets)
        own_seeds = {
            task: seeds
            for name, seeds in grid.seeds_of.items()
            if any(name.partition(":")[0] == task.partition(":")[0] for task in datasets)
            for task in self.expand([name])
        }
        tuning = Tuning(holdout_rule, holdout_truth) if holdout_rule else None
        jobs: dict[object, Job] = {}
        for case, point in _points(grid, methods):
            overrides = presets.overrides_by_method(point.set, methods)
            usual_prior = {} if selects_by_prior else _usual_prior(grid, case)
            for dataset, backbone in product(datasets, point.backbones or (None,)):
                is_biased_case = grid.cases and point.labeling != "random"
                needs_simulated = is_biased_case or not case.real_labels
                if needs_simulated and self._problems.has_real_labels(dataset):
                    continue
                seeded = point.model_copy(update={"seeds": own_seeds.get(dataset, point.seeds)})
                problem = priorless = self._problems.build(point, dataset, backbone)
                # Under `pu` the usual rule needs the prior, but a named case has its own rule.
                if usual_prior and (case.name or problem.conditions["protocol"] != "pu"):
                    unswept = point.model_copy(update=usual_prior)
                    priorless = self._problems.build(unswept, dataset, backbone)
                for method in methods:
                    of_seeds = partial(self._seeds, seeded, case.name, method, overrides[method])
                    own = list(of_seeds(problem, tuning))
                    if priorless is not problem and "prior" not in own[0].trial.metadata.needs:
                        own = list(of_seeds(priorless, tuning))
                    for job in (job for job in own if job.trial.applicable or not case.name):
                        jobs.setdefault((job.id, case.name, job.trial.metadata.swept), job)
        return list(jobs.values())

    def absent(self, grid: Grid) -> list[str]:
        """Return the grid's optional datasets whose files are not here."""
        wanted = (name for name in grid.optional if name in grid.datasets)
        return [name for name in wanted if not self._problems.is_at_hand(name)]

    def expand(self, datasets: Sequence[str]) -> list[str]:
        return self._problems.expand(datasets)

    def cpu_seconds(self, jobs: Sequence[Job]) -> list[float]:
        """Estimate the time of this planner's jobs from a few passes through each network."""
        rates, seconds = {}, []
        for job in jobs:
            (problem, rows), spec = self._timings[job.id], job.trial.spec
            bf16 = not spec.encoder_hash and uses_bf16(spec.precision, spec.backbone, "cpu")
            if (key := (problem.builds, problem.row_shape, bf16)) not in rates:
                build = partial(build_backbone, problem.builds, problem.row_shape)
                rates[key] = seconds_per_row(build, problem.row_shape, bf16)
            seconds.append(rates[key] * rows)
        return seconds

    def _seeds(
        self,
        grid: Grid,
        case: str,
        method: type[Method],
        given: dict[str, Value],
        problem: Problem,
        tuning: Tuning | None,
    ) -> Iterator[Job]:
        data, task, protocol = problem.data, problem.task, str(problem.conditions["protocol"])
        backbone, recipe, kind = problem.backbone, problem.recipe, problem.kind_of_input
        borrowed = grid.settings_of.get(task.name, "")
        # What was set for one dataset was chosen with its labeled negatives.
        tuned_for = borrowed or (task.name if protocol == "paper" else "")
        tuned_for = tuned_for if grid.use_tuned else ""
        shared_key = presets.shared_key(kind, backbone, recipe)
        own = grid.tuned_for(method, task.name, borrowed, shared_key)
        shipped = presets.tuned_preset(method, grid.budget, tuned_for, backbone, recipe, kind)
        study = own or (shipped if grid.use_tuned else None)
        resolved = partial(presets.layers_for, method, grid.budget, kind, backbone, recipe=recipe)
        resolved = partial(resolved, use_tuned=grid.use_tuned)
        layers = resolved(given, tuned_for, own)
        preset, settings = resolved({}, tuned_for).settings, layers.settings
        presets.check(method, settings, problem.network, problem.validation, task.name)

        changed = {name: value for name, value in settings if value != getattr(preset, name)}
        role: Role = "custom" if changed else "preset"
        holdout = 0
        if tuning:
            role = "tune"
            holdout = holdout_size(
                data, task, problem.labeled, problem.validation, protocol, grid.labeling
            )
        elif (changed | problem.options).keys() & grid.params:
            role = "sweep"
        plugin, network_plugin = map(self.registry.plugin_of.get, (method, problem.builds))
        metadata = Metadata(
            role=role,
            budget=grid.budget,
            title=title_of(method),
            order=method.order,
            dataset_title=task.title,
            dataset_order=task.order,
            needs=tuple(sorted(method.needs_for(settings))),
            overrides={name: value for name, value in changed.items() if name in given},
            swept=_swept(grid, settings),
            case=case,
            tuned=bool(own and own.settings.keys() - given.keys()),
            options=problem.options,
            data_caveat=problem.copy.caveat,
            data_copy=data.hash if problem.copy.identity else "",
            data_path="" if task.source else problem.copy.origin,
            unlabeled=len(data.train_x) - problem.validation - holdout,
            metric=task.metric,
            by_ranking=self._ranks_rare and problem.is_rare,
            region=task.region,
            tuning_trials=study.trials if study else 0,
            tuning_length=study.length if study else None,
            trains_on_pu=method.trains_on_pu,
            reference_row=method.name in grid.reference_rows and has_negatives(data),
        )
        test_rows = SMOKE_TEST_ROWS if (grid.budget, data.kind) == ("smoke", "image") else None
        if test_rows:
            holdout = min(holdout, test_rows)
        evaluated = 0 if holdout else settings.epochs * (test_rows or len(data.test_x))
        rows = rows_processed(method, settings, len(data.train_x)) + EVALUATION_COST * evaluated
        shared: dict[str, Any] = problem.conditions | {"settings": identity(settings)}
        for seed in grid.seeds:
            spec = TrialSpec(
                method=method.name,
                method_revision=method.revision,
                core_revision=CORE_REVISION,
                prior_revision=REVISIONS.get(shared["prior"], 1),
                recipe_revision=recipe.revision(is_encoder(backbone)),
                dataset=task.name,
                data_hash=problem.copy.identity or data.hash,
                backbone=problem.backbone,
                seed=seed,
                test_rows=test_rows,
                encoder_hash=image_fingerprint(problem.backbone)
                if is_encoder(problem.backbone)
                else "",
                holdout=holdout,
                holdout_rule=tuning.rule if tuning else None,
                holdout_truth=bool(tuning and tuning.on_true_labels),
                code_hash=plugin.code_hash if plugin else "",
                backbone_hash=network_plugin.code_hash if network_plugin else "",
                task_hash=task.hash,
                no_flips=problem.no_flips,
                **shared,
            )
            may_lack_rows = data.train_groups is not None or spec.true_prior
            if may_lack_rows and spec.split_key not in self._checked_splits:
                split_of(data, task, spec)
                self._checked_splits.add(spec.split_key)
            self.layers[spec.id] = layers
            if own:
                self.from_file[spec.id] = own
            self._timings[spec.id] = (
                problem,
                rows * (1 + STEP_OVERHEAD_ROWS / method.step_rows(settings)),
            )
            plugins = tuple(filter(None, (plugin, network_plugin)))
            yield Job(
                Trial(spec=spec, metadata=metadata),
                task,
                plugins,
                rows * problem.network.cost,
                uses_network=method.uses_network,
            )


def shard(jobs: Sequence[Job], index: int, count: int) -> list[Job]:
    """Deal the jobs out by cost, the same way on every machine."""
    by_cost = sorted(distinct(jobs), key=lambda job: (-job.cost, job.id))
    dealt = {job.id for job in by_cost[index::count]}
    return [job for job in jobs if job.id in dealt]


def distinct(jobs: Sequence[Job]) -> list[Job]:
    return list({job.id: job for job in jobs}.values())


def _points(grid: Grid, methods: Sequence[type[Method]]) -> Iterator[tuple[GridCase, Grid]]:
    for case in grid.cases or [GridCase()]:
        for point in _sweep_points(grid.model_copy(update=case.changes), methods):
            yield case, point


def _usual_prior(grid: Grid, case: GridCase) -> dict[str, Value]:
    """Return the grid's own values of what its sweep or this case changes about the prior."""
    only_the_prior = case.name and case.changes.keys() <= {*OF_THE_PRIOR}
    varied = {*grid.params, *(case.changes if only_the_prior else ())}
    return {name: getattr(grid, name) for name in OF_THE_PRIOR if name in varied}


def _swept(grid: Grid, settings: Settings) -> Value | tuple[Value, ...] | None:
    values = tuple(getattr(grid if name in SWEEPABLE else settings, name) for name in grid.params)
    return values[0] if len(values) == 1 else values or None


def _sweep_points(grid: Grid, methods: Sequence[type[Method]]) -> Iterator[Grid]:
    fixed = {key.rpartition(".")[2] for key in grid.set} | (grid.model_fields_set & {*SWEEPABLE})
    for name in fixed.intersection(grid.params):
        raise BenchError(f"{name} is swept, so it cannot also be given one value.")
    for name, method in product({*SWEEPABLE}.intersection(grid.params), methods):
        if name in settings_class(method).model_fields:
            raise BenchError(
                f"{name} is both an option and a setting of {method.name}. Rename the setting."
            )
    for point in points_of(grid.sweeps):
        case = Case.of(**{name: value for name, value in point.items() if name in SWEEPABLE})
        conditions = case.model_dump(exclude_unset=True)
        if "prior" in conditions:
            source = prior_source(case.prior)
            conditions["prior"] = float(source) if source[0].isdigit() else source
        settings = {
            f"{method.name}.{name}": point[name]
            for method, name in product(methods, point)
            if name not in SWEEPABLE
        }
        yield grid.model_copy(update={**conditions, "set": grid.set | settings})
