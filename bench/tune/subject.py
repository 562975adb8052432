"""One dataset's part in a study: where it starts, and the trials that score a point on it."""

from bench.api import Settings
from bench.api.method import settings_class
from bench.core.options import Rule
from bench.engine.job import Job
from bench.runner.plan.grid import Grid
from bench.runner.plan.planner import Planner
from bench.settings.fields import offered
from bench.settings.presets import OF_A_STUDY
from bench.tune.space import Point


class Subject:
    def __init__(
        self, planner: Planner, grid: Grid, rule: Rule | None, length: float, on_true_labels: bool
    ) -> None:
        """Find the starting point for `grid`, which must have one method and one dataset."""
        self._planner, self._grid, self._length = planner, grid, length
        self._on_true_labels = on_true_labels
        self.rule = planner.jobs(grid)[0].trial.rule(rule)
        self.spec = spec = planner.jobs(grid, self.rule)[0].trial.spec
        self.method = planner.registry[spec.method]
        self.start: Settings = settings_class(self.method).model_validate(spec.settings)
        self.pinned = [key.rpartition(".")[2] for key in grid.set]
        # The result replaces the shipped entry, so it must hold every setting of that entry.
        tuned = [layer for layer in planner.layers[spec.id].layers if layer.name in OF_A_STUDY]
        given = [*(name for layer in tuned for name in layer.values), *self.pinned]
        self._fixed: Point = {name: getattr(self.start, name) for name in given}

    def settings_at(self, point: Point) -> Point:
        """Return a point's settings, with the fixed ones and those that keep the compute equal."""
        derived = self.method.at_equal_compute(self.start, self.start.model_copy(update=point))
        can_change = offered(type(self.start)).keys() - self.pinned
        free = {name: value for name, value in derived.items() if name in can_change}
        return self._fixed | free | point

    def jobs(self, settings: Point) -> list[Job]:
        """Return a job for each seed, at the study's length."""
        if self._length != 1:
            whole = self.start.model_copy(update=settings)
            settings = settings | self.method.at_length(whole, self._length)
        named = {f"{self.spec.method}.{name}": value for name, value in settings.items()}
        grid = self._grid.model_copy(update={"set": self._grid.set | named})
        return self._planner.jobs(grid, self.rule, holdout_truth=self._on_true_labels)
