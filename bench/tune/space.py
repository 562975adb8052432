"""Search spaces, and drawing points from them reproducibly."""

import math
import warnings
from collections.abc import Collection, Sequence

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import FrozenTrial, TrialState

from bench.api import Range, Settings
from bench.api.settings import search_space
from bench.errors import BenchError
from bench.spec import Value, digest

Point = dict[str, Value]
Space = dict[str, BaseDistribution]
# Points are drawn this many at a time whatever the number of workers, so that it cannot matter.
ROUND = 4
GUIDED_ATTEMPTS = 3
ATTEMPTS = 10_000


def space_around(start: Settings, pinned: Collection[str]) -> Space:
    """The declared ranges, stretched where needed to hold the starting point."""
    space: Space = {}
    for name, search in search_space(type(start)).items():
        value = getattr(start, name)
        if name in pinned:
            continue
        if not isinstance(search, Range):
            space[name] = CategoricalDistribution(search if value in search else (*search, value))
            continue
        low, high = min(search.low, value), max(search.high, value)
        log = search.log and low > 0
        if isinstance(value, int):
            space[name] = IntDistribution(math.ceil(low), math.floor(high), log)
        else:
            space[name] = FloatDistribution(low, high, log)
    return space


def point_count(space: Space) -> float:
    def size(distribution: BaseDistribution) -> float:
        if isinstance(distribution, CategoricalDistribution):
            return len(distribution.choices)
        if isinstance(distribution, IntDistribution):
            return distribution.high - distribution.low + 1
        return 1 if distribution.single() else math.inf

    return math.prod(map(size, space.values()))


def draw_round(
    space: Space, start: Point, earlier: Sequence[FrozenTrial], count: int, key: str
) -> list[Point]:
    """The next `count` new points: a function of the earlier rounds and `key` alone.

    They are asked of a throwaway study. The stored one only ever receives finished trials, so a
    kill leaves nothing half-asked in it, and the rerun draws the same points again.
    """
    points: list[Point] = [] if earlier else [start]
    while len(points) < count:
        pending = [
            optuna.create_trial(state=TrialState.RUNNING, params=point, distributions=space)
            for point in points
        ]
        points.append(_draw(space, [*earlier, *pending], key))
    return points


def _draw(space: Space, known: Sequence[FrozenTrial], key: str) -> Point:
    for attempt in range(ATTEMPTS):
        seed = int(digest([key, len(known), attempt])[:8], 16)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
            guided = optuna.samplers.TPESampler(
                seed=seed, n_startup_trials=ROUND, multivariate=True, constant_liar=True
            )
        sampler = guided if attempt < GUIDED_ATTEMPTS else optuna.samplers.RandomSampler(seed)
        scratch = optuna.create_study(direction="maximize", sampler=sampler)
        scratch.add_trials(known)
        drawn = scratch.ask(space).params
        point = {name: _rounded(value, space[name]) for name, value in drawn.items()}
        if all(point != trial.params for trial in known):
            return point
    raise BenchError("The search ranges hold no new point. Ask for fewer --trials.")


def _rounded(value: Value, distribution: BaseDistribution) -> Value:
    """Three digits, so that a setting can be typed and printed in full."""
    if not isinstance(distribution, FloatDistribution):
        return value
    return min(max(float(f"{value:.3g}"), distribution.low), distribution.high)
