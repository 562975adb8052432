"""Expanding a grid into jobs. All bad input is refused here, before any training."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import ValidationError

from bench import presets
from bench.api import Method, Settings
from bench.api.method import rows_processed
from bench.api.settings import identity
from bench.data.split import holdout_size
from bench.data.tasks import TASKS, get_task
from bench.engine.job import Job
from bench.errors import BenchError
from bench.inputs.paths import is_own
from bench.registry import Registry, title_of
from bench.runner.columns import Column, Columns
from bench.runner.grid import SWEEPABLE, Case, Grid
from bench.spec import CORE_REVISION, Role, Rule, TrialSpec, Value
from bench.store import About, Trial

SMOKE_TEST_ROWS = 400
EVALUATION_COST = 0.3  # of a training pass over the same rows


class Planner:
    def __init__(self, registry: Registry, data_dir: Path | None) -> None:
        self.registry = registry
        self._columns = Columns(data_dir)

    def jobs(self, grid: Grid, holdout_rule: Rule | None = None) -> list[Job]:
        """The grid's jobs, each once. With a `holdout_rule` they are tuning trials."""
        methods = self.registry.expand(grid.methods)
        for name in grid.datasets:  # a misspelt one is refused before any is downloaded
            if not is_own(name):
                get_task(name)
        jobs: dict[str, Job] = {}
        for point in (point for case in _cases(grid) for point in _sweep_points(case, methods)):
            overrides = presets.overrides_by_method(point.set, methods)
            for dataset in grid.datasets:
                for backbone in point.backbones or (None,):
                    column = self._columns.build(point, dataset, backbone)
                    for method in methods:
                        given = overrides[method]
                        for job in self._seeds(point, column, method, given, holdout_rule):
                            jobs.setdefault(job.id, job)
        return list(jobs.values())

    def _seeds(
        self,
        grid: Grid,
        column: Column,
        method: type[Method],
        given: dict[str, Value],
        holdout_rule: Rule | None,
    ) -> Iterator[Job]:
        data, task = column.data, column.task
        encoder_hash = column.encoder_hash
        targets = presets.targets_for(data.kind, column.backbone, bool(encoder_hash))
        shipped = None
        # What was set for one dataset was chosen with its labeled negatives.
        if grid.use_tuned and grid.protocol == "paper":
            targets.append(task.name)
            shipped = presets.tuned_preset(method, grid.budget, task.name, column.backbone)
        chosen = shipped.settings if shipped else {}
        preset = presets.resolve(method, grid.budget, targets, chosen)
        own = grid.tuned.get(method.name, {}).get(task.name)
        from_file, study = own.settings if own else {}, own or shipped
        settings = presets.resolve(method, grid.budget, targets, chosen | from_file | given)
        presets.check(method, settings, column.network, column.validation, task.name)

        changed = {name: value for name, value in settings if value != getattr(preset, name)}
        role: Role = "custom" if changed else "preset"
        holdout = 0
        if holdout_rule:
            role = "tune"
            holdout = holdout_size(
                data, task, column.labeled, column.validation, grid.protocol, grid.labeling
            )
        elif grid.sweep and grid.sweep.param in changed | column.options:
            role = "sweep"
        plugin = self.registry.plugin_of.get(method.name)
        about = About(
            role=role,
            budget=grid.budget,
            title=title_of(method),
            order=method.order,
            dataset_title=task.title,
            dataset_order=list(TASKS).index(task.name) if task.name in TASKS else len(TASKS),
            needs=tuple(sorted(method.needs_for(settings))),
            overrides={name: value for name, value in changed.items() if name in given},
            swept=_swept(grid, settings),
            tuned=any(name not in given for name in from_file),
            options=column.options,
            data_caveat=column.caveat,
            plugin_hash=plugin.hash if plugin else "",
            unlabeled=len(data.train_x) - column.validation - holdout,
            tuning_trials=study.trials if study else 0,
        )
        test_rows = SMOKE_TEST_ROWS if (grid.budget, data.kind) == ("smoke", "image") else None
        if test_rows:
            holdout = min(holdout, test_rows)
        evaluated = 0 if holdout else settings.epochs * (test_rows or len(data.test_x))
        rows = rows_processed(method, settings, len(data.train_x)) + EVALUATION_COST * evaluated
        resolved = identity(settings)
        for seed in grid.seeds:
            spec = TrialSpec(
                method=method.name,
                method_revision=method.revision,
                core_revision=CORE_REVISION,
                settings=resolved,
                dataset=task.name,
                data_hash=data.hash,
                labeled=column.labeled,
                validation=column.validation,
                protocol=grid.protocol,
                backbone=column.backbone,
                prior=column.prior,
                precision=grid.precision,
                seed=seed,
                test_rows=test_rows,
                encoder_hash=encoder_hash,
                labeling=grid.labeling,
                sampling=grid.sampling,
                prior_factor=grid.prior_factor,
                holdout=holdout,
                holdout_rule=holdout_rule,
            )
            plugins = (plugin,) if plugin else ()
            yield Job(Trial(spec=spec, about=about), plugins, rows * column.network.cost)


def shard(jobs: Sequence[Job], index: int, count: int) -> list[Job]:
    """Deal the jobs out by cost, the same way on every machine."""
    return sorted(jobs, key=lambda job: (-job.cost, job.id))[index::count]


def _cases(grid: Grid) -> list[Grid]:
    return [grid.model_copy(update=c.model_dump(exclude_unset=True)) for c in grid.cases] or [grid]


def _swept(grid: Grid, settings: Settings) -> Value | None:
    if grid.sweep is None:
        return None
    value: Value = getattr(grid if grid.sweep.param in SWEEPABLE else settings, grid.sweep.param)
    return value


def _sweep_points(grid: Grid, methods: Sequence[type[Method]]) -> Iterator[Grid]:
    if grid.sweep is None:
        yield grid
        return
    param = grid.sweep.param
    fixed = {key.rpartition(".")[2] for key in grid.set} | (grid.model_fields_set & {*SWEEPABLE})
    if param in fixed:
        raise BenchError(f"{param} is swept, so it cannot also be given one value.")
    for value in grid.sweep.values:
        if param in SWEEPABLE:
            try:
                case = Case.model_validate({param: value})
            except ValidationError:
                raise BenchError(f"{param} cannot be '{value}'.") from None
            yield grid.model_copy(update={param: getattr(case, param)})
        else:
            swept = {f"{method.name}.{param}": value for method in methods}
            yield grid.model_copy(update={"set": grid.set | swept})
