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

from bench.api import Method, Range, Settings
from bench.core.errors import BenchError
from bench.core.options import Value
from bench.core.spec import digest
from bench.settings.fields import search_space

Point = dict[str, Value]
Space = dict[str, BaseDistribution]
# Points are drawn this many at a time, so that the number of workers cannot change them.
ROUND = 4
FIRST_REACH = 0.25  # of a range's length, to each side of the starting point
GUIDED_ATTEMPTS = 3
ATTEMPTS = 10_000
EDGE = 0.01  # of a range's length


def space_around(method: type[Method], start: Settings, pinned: Collection[str]) -> Space:
    """Return the declared ranges, stretched where needed to hold the starting point."""
    space: Space = {}
    left_out = {*pinned, *method.switches, *_without_effect(method, start, pinned)}
    for name, search in search_space(type(start), start.optimizer).items():
        value = getattr(start, name)
        if name in left_out:
            continue
        if not isinstance(search, Range):
            space[name] = CategoricalDistribution(search if value in search else (*search, value))
            continue
        if search.log and value <= 0:
            value = type(value)(search.low)
        low, high = min(search.low, value), max(search.high, value)
        if isinstance(value, int):
            space[name] = IntDistribution(math.ceil(low), math.floor(high), search.log)
        else:
            space[name] = FloatDistribution(low, high, search.log)
    return space


def _without_effect(method: type[Method], start: Settings, pinned: Collection[str]) -> set[str]:
    """Name the settings that do nothing here, or that cannot change at equal compute."""
    names = set()
    if "steps" in pinned or not method.uses_network:
        names |= {"batch_size", "positives"}
    if not (start.positives and start.steps):
        names.add("positives")
    if not start.max_unlabeled:
        names.add("redraw_unlabeled")
    return names


def nearest_point(settings: Settings, space: Space) -> Point:
    """Return the settings as a point of the space. A value outside it moves to its edge."""
    point = {name: getattr(settings, name) for name in space}
    for name, distribution in space.items():
        if isinstance(distribution, FloatDistribution | IntDistribution):
            point[name] = min(max(point[name], distribution.low), distribution.high)
        elif isinstance(distribution, CategoricalDistribution):
            is_choice = point[name] in distribution.choices
            point[name] = point[name] if is_choice else distribution.choices[0]
    return point


def at_an_edge(values: Point, kind: type[Settings], optimizer: str = "") -> list[str]:
    """Name the settings that lie at an end of their range, or past it."""
    names = []
    for name, search in search_space(kind, optimizer).items():
        value = values.get(name)
        if isinstance(search, Range) and isinstance(value, int | float) and value > 0:
            scale = math.log if search.log else float
            place = (scale(value) - scale(search.low)) / (scale(search.high) - scale(search.low))
            if not EDGE < place < 1 - EDGE:
                names.append(name)
    return names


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
    """Draw the next `count` new points, which depend only on the earlier rounds and `key`.

    They are asked of a throwaway study. The stored one only ever receives finished trials, so a
    kill leaves nothing half-asked in it, and the rerun draws the same points again.
    """
    points: list[Point] = [] if earlier else [start]
    region = space if earlier else {name: _near(start[name], space[name]) for name in space}
    while len(points) < count:
        pending = [
            optuna.create_trial(state=TrialState.RUNNING, params=point, distributions=space)
            for point in points
        ]
        points.append(_draw(space, region, [*earlier, *pending], key))
    return points


def _near(value: Value, distribution: BaseDistribution) -> BaseDistribution:
    """Narrow a range to near `value`, so that the first round is not wasted on far corners."""
    if not isinstance(distribution, FloatDistribution | IntDistribution):
        return distribution
    centre, low, high = float(value), distribution.low, distribution.high
    if distribution.log:
        factor = (high / low) ** FIRST_REACH
        low, high = max(low, centre / factor), min(high, centre * factor)
    else:
        reach = (high - low) * FIRST_REACH
        low, high = max(low, centre - reach), min(high, centre + reach)
    if isinstance(distribution, IntDistribution):
        return IntDistribution(math.floor(low), math.ceil(high), distribution.log)
    return FloatDistribution(low, high, distribution.log)


def _draw(space: Space, region: Space, known: Sequence[FrozenTrial], key: str) -> Point:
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
        drawn = scratch.ask(region if attempt < GUIDED_ATTEMPTS else space).params
        point = {name: _rounded(value, space[name]) for name, value in drawn.items()}
        if all(point != trial.params for trial in known):
            return point
    raise BenchError("The search ranges hold no new point. Ask for fewer trials.")


def _rounded(value: Value, distribution: BaseDistribution) -> Value:
    """Round to three digits, so that a setting can be typed and printed in full."""
    if not isinstance(distribution, FloatDistribution):
        return value
    return min(max(float(f"{value:.3g}"), distribution.low), distribution.high)
