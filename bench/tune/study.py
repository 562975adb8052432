"""One study: a method on its datasets, kept in a journal file that plain Optuna opens."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean, median

import optuna
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock
from optuna.trial import FrozenTrial, TrialState

from bench.core.errors import BenchError, option
from bench.core.options import Rule, Value
from bench.core.spec import digest
from bench.engine.job import Job
from bench.runner.plan.grid import Grid
from bench.runner.plan.planner import Planner
from bench.store import Record, Store
from bench.store.record import holdout_scores
from bench.tune.noise import least_clear_gain
from bench.tune.ranges import given_ranges
from bench.tune.space import ROUND, Point, draw_round, nearest_point, point_count, space_around
from bench.tune.subject import Subject

FORMAT = 2
PRUNE_FROM_SHARE = 1 / 3


class Study:
    def __init__(
        self,
        planner: Planner,
        grid: Grid,
        trials: int,
        prune: bool,
        rule: Rule | None = None,
        length: float = 1,
        ranges: Mapping[str, Value] | None = None,
        serves: str | None = None,
    ) -> None:
        """Plan a study of `grid`'s one method. A point scores its mean over datasets and seeds.

        One that `serves` all data of a kind is scored on true labels, and its best trial wins.
        """
        self._prune, self.wanted, self.length, self.serves = prune, trials, length, serves
        if not rule and any(job.trial.metadata.by_ranking for job in planner.jobs(grid)):
            rule = "proxy_auc"  # for all its datasets, since their scores are averaged
        parts = (grid.model_copy(update={"datasets": (dataset,)}) for dataset in grid.datasets)
        self.subjects = [Subject(planner, part, rule, length, bool(serves)) for part in parts]
        first = self.subjects[0]
        self.spec, self.rule, self.start = first.spec, first.rule, first.start
        spec, self.datasets = first.spec, [subject.spec.dataset for subject in self.subjects]
        if len({subject.rule for subject in self.subjects}) > 1:
            raise BenchError(
                "Only some of these datasets have known negatives, so their scores cannot be "
                f"averaged. Tune them apart, or give {option('protocol', 'pu')}."
            )
        self.first_jobs = [job for subject in self.subjects for job in subject.jobs({})]
        # Under the modern recipe, every method draws on all of U.
        pinned = [*first.pinned, *(["redraw_unlabeled"] if spec.recipe == "modern" else [])]
        # With equal steps, a larger batch would only be more training.
        pinned += ["steps"] if serves else []
        self._given = given_ranges(ranges or {}, self.start, pinned=first.pinned)
        self.space = space_around(first.method, self.start, pinned) | self._given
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
        self._key = digest([spec.method, *self.datasets, grid.seeds])
        identity = [[job.id for job in self.first_jobs], str(self.space), prune]
        named = self.datasets if len(self.datasets) <= 2 else [spec.dataset, "and_others"]
        named = [serves] if serves else named
        # It names files, and a long list of classes would be too long for one.
        start = "-".join([spec.method, *named]).encode()[:200].decode(errors="ignore")
        self.name = re.sub(r"[^\w-]+", "_", f"{start}-{digest(identity)[:8]}")

    @property
    def objective(self) -> str:
        if self.serves:
            return "Holdout mean of AUC and F1"
        if self.rule == "proxy_auc":
            return "Holdout proxy AUC"
        by_proxy = self.rule == "proxy" or self.spec.protocol == "pu"
        return "Holdout proxy accuracy" if by_proxy else "Holdout accuracy"

    def settings_at(self, point: Point, subject: Subject | None = None) -> Point:
        """Return a point's settings on a dataset. At the starting point, each keeps its own."""
        subject = subject or self.subjects[0]
        if point == self._start:
            own = {name: getattr(subject.start, name) for name in point if name not in self._given}
            point = point | own
        return subject.settings_at(point)

    def path(self, store: Store) -> Path:
        return store.root / "studies" / f"{self.name}.log"

    def open(self, store: Store) -> None:
        """Open or create the study's journal. The caller must hold this study's claim."""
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
        """Return the best trial, and on a tie the earliest, so that the preset keeps its place."""
        complete = self.stored.get_trials(states=[TrialState.COMPLETE])
        return max(complete, key=lambda trial: round(trial.value or 0, 9), default=None)

    @property
    def chosen(self) -> FrozenTrial | None:
        """Return the best trial if it beats the start by more than noise, and else the start."""
        best = self.best
        if best is None or self.serves or (start := self.stored.trials[0]).value is None:
            return best
        assert best.value is not None
        least = least_clear_gain(start.value, best.value, self.first_jobs)
        return best if best.value - start.value > least else start

    def ask(self) -> list[tuple[Point, list[Job]]]:
        """Return the round's remaining points, each with its jobs for every dataset and seed."""
        trials = self.stored.trials
        earlier = trials[: len(trials) - len(trials) % ROUND]
        count = min(ROUND, self.wanted - len(earlier))
        points = draw_round(self.space, self._start, earlier, count, self._key)
        median_curve = _median_curve(earlier) if self._prune else {}
        return [(point, self._jobs(point, median_curve)) for point in points[len(trials) % ROUND :]]

    def tell(self, point: Point, records: Sequence[Record]) -> None:
        """Store a point's result: its trials' mean holdout score at the selected epoch."""
        statuses = {record.status for record in records}
        state, value, curve = TrialState.FAIL, None, {}
        if "failed" not in statuses:
            state = TrialState.PRUNED if "pruned" in statuses else TrialState.COMPLETE
            by_seed = [holdout_scores(record.curves) for record in records]
            shared = [epoch for epoch in by_seed[0] if all(epoch in each for each in by_seed)]
            curve = {epoch: fmean(scores[epoch] for scores in by_seed) for epoch in shared}
            value = fmean(scores[max(scores)] for scores in by_seed)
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
        return [
            replace(job, prune_below=prune_below)
            for subject in self.subjects
            for job in subject.jobs(self.settings_at(point, subject))
        ]


class _AlreadyLocked(JournalFileOpenLock):
    """A lock that does nothing. Optuna's own would survive a kill and stall the rerun for 30 s."""

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        pass


def _median_curve(trials: Sequence[FrozenTrial]) -> dict[int, float]:
    """Return each epoch's pruning threshold, fixed before a round so timing cannot change it."""
    curves = [t.intermediate_values for t in trials if t.state == TrialState.COMPLETE]
    epochs = sorted({epoch for curve in curves for epoch in curve})
    return {
        epoch: median(curve[epoch] for curve in curves if epoch in curve)
        for epoch in epochs[int(PRUNE_FROM_SHARE * len(epochs)) :]
    }
