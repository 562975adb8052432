"""Search ranges as a user writes them: LOW:HIGH, LOW:HIGH:log, or a list of values."""

from collections.abc import Collection, Mapping

from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from pydantic import ValidationError

from bench.api import Settings
from bench.core.errors import BenchError, option
from bench.core.options import Value, as_names
from bench.tune.space import Space


def given_ranges(given: Mapping[str, Value], start: Settings, pinned: Collection[str]) -> Space:
    space: Space = {}
    for name, text in given.items():
        flag = option("range", f"{name}={text}")
        if name in pinned:
            raise BenchError(f"{flag} is for a setting that {option('set')} fixes. Give only one.")
        ends = str(text).lower().removesuffix(":log").split(":")
        is_log = str(text).lower().endswith(":log")
        try:
            if len(ends) == 1 and not is_log:
                values = [_valid(start, name, word) for word in as_names(str(text))]
                space[name] = CategoricalDistribution(values)
                continue
            low, high = (_valid(start, name, end) for end in ends)
            if type(low) is int and type(high) is int:
                space[name] = IntDistribution(low, high, is_log)
            else:
                space[name] = FloatDistribution(float(low), float(high), is_log)
        except ValidationError as error:
            raise BenchError(f"{flag}: {error.errors()[0]['msg']}.") from None
        except ValueError:
            raise BenchError(
                f"{flag} is not a range. Write LOW:HIGH, rising, or LOW:HIGH:log above 0, or A,B,C."
            ) from None
    return space


def _valid(start: Settings, name: str, word: str) -> Value:
    value: Value = getattr(type(start).model_validate(start.model_dump() | {name: word}), name)
    return value
