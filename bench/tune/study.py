"""One study: a method on a dataset, kept in a journal file that plain Optuna opens."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean, median

import optuna
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock
from optuna.trial import FrozenTrial, TrialState

from bench.catalog.presets import settings_class, tuned_preset
from bench.core.errors import BenchError
from bench.core.options import Rule
from bench.core.spec import digest
from bench.engine.job import Job
from bench.runner.grid import Grid
from bench.runner.planner import Planner
from bench.store import Record, Store
from bench.store.record import holdout_scores, rule_under
from bench.tune.space import ROUND, Point, draw_round, nearest_point, point_count, space_around

FORMAT = 2
PRUNE_FROM_SHARE = 1 / 3


class Study:
    def __init__(
        self, planner: Planner, grid: Grid, trials: int, prune: bool, rule: Rule | None = None
    ) -> None:
        """`grid` has one method and one dataset."""
        self._planner, self._grid, self._prune, self.wanted = planner, grid, prune, trials
        self.rule = rule_under(planner.jobs(grid)[0].trial.spec.protocol, rule)
        self.first_jobs = planner.jobs(grid, self.rule)
        self.spec = spec = self.first_jobs[0].trial.spec
        self._method = planner.registry[spec.method]
        self.start = settings_class(self._method).model_validate(spec.settings)
        pinned = [key.rpartition(".")[2] for key in grid.set]
        from_file = grid.tuned.get(spec.method, {}).get(spec.dataset)
        # The result takes the shipped entry's place, so it must hold all that that one sets.
        shipped = tuned_preset(self._method, grid.budget, spec.dataset, spec.backbone)
        given = [*(name for e in (shipped, from_file) if e for name in e.settings), *pinned]
        self._fixed: Point = {name: getattr(self.start, name) for name in given}
        self._pinned = pinned
        self.space = space_around(self._method, self.start, pinned)
        self._start = nearest_point(self.start, self.space)
        if not self.space:
            raise BenchError(
                f"{spec.method} has no setting left to tune. See `bench list {spec.method}`."
            )
        if trials > point_count(self.space):
            raise BenchError(
                f"{spec.method} has only {point_count(self.space)} points to try as trials."
            )
        # The data's hash names the study but does not seed it: it covers the test rows too.
        self._key = digest([spec.method, spec.dataset, grid.seeds])
        identity = [[job.id for job in self.first_jobs], str(self.space), prune]
        self.name = re.sub(r"[^\w-]+", "_", f"{spec.method}-{spec.dataset}-{digest(identity)[:8]}")

    @property
    def objective(self) -> str:
        if self.rule == "proxy_auc":
            return "Holdout proxy AUC"
        by_proxy = self.rule == "proxy" or self.spec.protocol == "pu"
        return "Holdout proxy accuracy" if by_proxy else "Holdout accuracy"

    def settings_at(self, point: Point) -> Point:
        """All that a point sets: what is fixed, itself, and what keeps the compute equal."""
        if point == self._start:
            point = {name: getattr(self.start, name) for name in point}
        derived = self._method.at_equal_compute(self.start, self.start.model_copy(update=point))
        free = {name: value for name, value in derived.items() if name not in self._pinned}
        return self._fixed | free | point

    def path(self, store: Store) -> Path:
        return store.root / "studies" / f"{self.name}.log"

    def open(self, store: Store) -> None:
        """The caller holds this study's claim."""
        path = self.path(store)
        with store.writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("a+b") as journal:  # appending to half a line would ruin the file
                journal.truncate(path.read_bytes().rfind(b"\n") + 1)
            try:
                storage = JournalStorage(JournalFileBackend(str(path), _AlreadyLocked(str(path))))
            except (ValueError, KeyError) as error:
                raise BenchError(
                    f"{path} is damaged ({error}). Delete it: the same command rebuilds it from "
                    "the stored trials, without training them again."
                ) from error
            self.stored = optuna.create_study(
                storage=storage, study_name=self.name, direction="maximize", load_if_exists=True
            )
            if "format" not in self.stored.user_attrs:
                self.stored.set_user_attr("format", FORMAT)
        if self.stored.user_attrs["format"] > FORMAT:
            raise BenchError(f"{path} is from a newer pu-baselines. Upgrade.")

    @property
    def remaining(self) -> int:
        return max(0, self.wanted - len(self.stored.trials))

    @property
    def best(self) -> FrozenTrial | None:
        """The earliest of the best, so that the preset keeps its place on a tie."""
        complete = self.stored.get_trials(states=[TrialState.COMPLETE])
        return max(complete, key=lambda trial: round(trial.value or 0, 9), default=None)

    def ask(self) -> list[tuple[Point, list[Job]]]:
        """The rest of the current round, each point with its job for every seed."""
        trials = self.stored.trials
        earlier = trials[: len(trials) - len(trials) % ROUND]
        count = min(ROUND, self.wanted - len(earlier))
        points = draw_round(self.space, self._start, earlier, count, self._key)
        median_curve = _median_curve(earlier) if self._prune else {}
        return [(point, self._jobs(point, median_curve)) for point in points[len(trials) % ROUND :]]

    def tell(self, point: Point, records: Sequence[Record]) -> None:
        """The objective is the holdout score at the selected epoch, averaged over seeds."""
        statuses = {record.status for record in records}
        state, value, curve = TrialState.FAIL, None, {}
        if "failed" not in statuses:
            state = TrialState.PRUNED if "pruned" in statuses else TrialState.COMPLETE
            by_seed = [holdout_scores(record.curves) for record in records]
            curve = {epoch: fmean(scores[epoch] for scores in by_seed) for epoch in by_seed[0]}
            value = curve[max(curve)]
        self.stored.add_trial(
            optuna.create_trial(
                state=state,
                value=value,
                params=point,
                distributions=self.space,
                intermediate_values=curve,
                user_attrs={"trial_ids": [record.spec.id for record in records]},
            )
        )

    def _jobs(self, point: Point, prune_below: dict[int, float]) -> list[Job]:
        settings = {
            f"{self.spec.method}.{name}": value for name, value in self.settings_at(point).items()
        }
        grid = self._grid.model_copy(update={"set": self._grid.set | settings})
        return [
            replace(job, prune_below=prune_below) for job in self._planner.jobs(grid, self.rule)
        ]


class _AlreadyLocked(JournalFileOpenLock):
    """Optuna's own lock would survive a kill and stall the rerun for 30 seconds."""

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        pass


def _median_curve(trials: Sequence[FrozenTrial]) -> dict[int, float]:
    """The median rule, worked out before a round starts, so that timing cannot change it."""
    curves = [t.intermediate_values for t in trials if t.state == TrialState.COMPLETE]
    epochs = sorted({epoch for curve in curves for epoch in curve})
    return {
        epoch: median(curve[epoch] for curve in curves if epoch in curve)
        for epoch in epochs[int(PRUNE_FROM_SHARE * len(epochs)) :]
    }
