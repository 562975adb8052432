"""A grid as the user states it, on the command line or in an experiment file."""

from decimal import Decimal, InvalidOperation

from pydantic import BaseModel, ConfigDict, Field, field_validator

from bench.errors import BenchError
from bench.settings_file import Choice
from bench.spec import Budget, Labeling, Precision, Sampling, Value, digest

MAX_SWEEP_VALUES = 1000
SWEEPABLE = ("labeled", "labeled_share", "prior_factor")


class Sweep(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    param: str  # a setting, or one of SWEEPABLE
    values: tuple[Value, ...] = Field(min_length=1)


class Case(BaseModel):
    """The conditions of a table, apart from its methods, datasets and budget."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    protocol: str = "paper"
    labeled: int | None = None
    labeled_share: float | None = None
    validation: int | None = None
    labeling: Labeling = "random"
    sampling: Sampling = "inside"
    prior: str | float = "true"
    prior_factor: float = 1.0

    @field_validator("prior", mode="before")
    @classmethod
    def _unquoted_true(cls, value: object) -> object:
        return "true" if value is True else value


class Grid(Case):
    methods: tuple[str, ...] = Field(min_length=1)
    datasets: tuple[str, ...] = Field(min_length=1)
    seeds: tuple[int, ...] = Field(default=(0, 1, 2, 3, 4), min_length=1)
    budget: Budget = "short"
    backbones: tuple[str, ...] = ()  # none: each dataset's own
    backbone_of: dict[str, str] = {}  # by dataset, in place of its own
    precision: Precision = "auto"
    label: str | None = None  # the column of true labels, when a dataset is a file
    id: str | None = None
    use_tuned: bool = True  # whether the presets that were tuned per dataset apply
    cases: tuple[Case, ...] = ()  # the whole grid is run under each
    set: dict[str, Value] = {}  # "METHOD.SETTING", or "SETTING" for every method that has it
    tuned: dict[str, dict[str, Choice]] = {}  # by method, then dataset; `set` wins
    sweep: Sweep | None = None

    @property
    def key(self) -> str:
        return digest(self.model_dump(exclude_defaults=True))


def parse_names(text: str) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(name.strip() for name in text.split(",") if name.strip()))
    if not names:
        raise BenchError("A list of names is empty. See `bench list`.")
    return names


def parse_seeds(text: str, first: int = 0) -> tuple[int, ...]:
    """A count of seeds from `first` up, or a list. A list of one is written "100,"."""
    words = [word.strip() for word in text.split(",") if word.strip()]
    if words and all(word.isdecimal() for word in words):
        if "," in text:
            return tuple(dict.fromkeys(map(int, words)))
        if int(words[0]) > 0:
            return tuple(range(first, first + int(words[0])))
    raise BenchError(
        f"--seeds takes a count (5), a list (3,7) or one seed with a comma (0,), not '{text}'."
    )


def parse_assignment(text: str, flag: str) -> tuple[str, str]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not (name and equals and value):
        raise BenchError(f"{flag} takes NAME=VALUE, as in gamma=0.8, not '{text}'.")
    return name, value


def parse_sweep(text: str, methods: tuple[str, ...] = ()) -> Sweep:
    """NAME=A,B,C or NAME=START:STOP:STEP, with STOP included."""
    name, listed = parse_assignment(text, "--param")
    owner, _, name = name.rpartition(".")
    name = name.replace("-", "_")
    if owner and methods not in ((owner,), (owner.replace("-", "_"),)):
        raise BenchError(f"A sweep covers all its methods. Write {name}, or --methods {owner}.")
    if ":" not in listed:
        return Sweep(param=name, values=parse_names(listed))
    try:
        start, stop, step = map(Decimal, listed.split(":"))
        if step <= 0 or stop < start:
            raise ValueError
        count = int((stop - start) // step) + 1
    except (ValueError, InvalidOperation, OverflowError):
        raise BenchError(
            f"'{listed}' is not a range. Write START:STOP:STEP, rising, as in 0.1:1.0:0.1."
        ) from None
    if count > MAX_SWEEP_VALUES:
        raise BenchError(f"'{listed}' has {count:,} values; a sweep takes {MAX_SWEEP_VALUES:,}.")
    return Sweep(param=name, values=tuple(str(start + index * step) for index in range(count)))


def parse_shard(text: str) -> tuple[int, int]:
    index, _, count = text.partition("/")
    if not (index.isdecimal() and count.isdecimal() and int(index) < int(count)):
        raise BenchError(f"--shard takes i/n with i from 0 to n-1, as in 0/4, not '{text}'.")
    return int(index), int(count)
