"""A grid as the user states it, in options or in an experiment file."""

from collections.abc import Sequence
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from bench.catalog.settings_file import TunedSettings, read_settings
from bench.core.errors import BenchError, option
from bench.core.options import Budget, Case, Options, Value, as_names, as_seeds
from bench.core.reading_options import BenchmarkReading
from bench.core.run_options import RunOptions
from bench.core.spec import digest
from bench.data.sources import SOURCES
from bench.data.tasks import get_task

MAX_SWEEP_VALUES = 1000
SWEEPABLE = ("labeled", "labeled_share", "prior_factor")
Seeds = Annotated[tuple[int, ...], BeforeValidator(lambda v: as_seeds(v))]


class Sweep(Options):
    param: str  # a setting, or one of SWEEPABLE
    values: tuple[Value, ...] = Field(min_length=1)


class Grid(Case, BenchmarkReading):
    methods: tuple[str, ...] = Field(min_length=1)
    datasets: tuple[str, ...] = Field(min_length=1)
    seeds: Seeds = (0, 1, 2, 3, 4)
    budget: Budget = "short"
    backbones: tuple[str, ...] = ()  # none: each dataset's own
    backbone_of: dict[str, str] = {}  # by dataset, in place of its own
    seeds_of: dict[str, Seeds] = {}  # by dataset, in place of `seeds`
    use_tuned: bool = True  # whether the presets that were tuned per dataset apply
    cases: tuple[Case, ...] = ()  # the whole grid is run under each
    set: dict[str, Value] = {}  # "METHOD.SETTING", or "SETTING" for every method that has it
    tuned: dict[str, dict[str, TunedSettings]] = {}  # by method, then dataset; `set` wins
    sweep: Sweep | None = None

    @property
    def key(self) -> str:
        return digest(self.model_dump(exclude_defaults=True))


def make_grid(options: RunOptions, base: Grid | None = None) -> Grid:
    """The options that were given, over an experiment's grid if there is one."""
    if base is None and not (options.methods and options.datasets):
        raise BenchError(f"Give {option('methods')} and {option('datasets')}. See `bench list`.")
    values: dict[str, Any] = base.model_dump(exclude_unset=True) if base else {}
    for name in options.model_fields_set & Grid.model_fields.keys():
        if any(name in case for case in values.get("cases", ())):
            raise BenchError(f"The experiment's cases set {name}. Copy its file to change that.")
        values[name] = getattr(options, name)
    values["methods"] = [getattr(method, "name", method) for method in values["methods"]]
    values["datasets"] = [
        vars(d)["name"] if isinstance(d, type) else str(d) for d in values["datasets"]
    ]
    values["set"] = (base.set if base else {}) | options.set
    if "seeds" in options.model_fields_set:
        values["seeds_of"] = {}
    if options.untuned:
        values["use_tuned"] = False
    if options.backbone:
        values["backbones"] = [options.backbone_name]
    if options.settings:
        values["tuned"] = {
            method: {_canonical(dataset): choice for dataset, choice in choices.items()}
            for method, choices in read_settings(options.settings).methods.items()
        }
    return Grid.of(**values)


def _canonical(dataset: str) -> str:
    return get_task(dataset).name if dataset.partition(":")[0] in SOURCES else dataset


def parse_sweep(text: str, methods: Sequence[str] = ()) -> Sweep:
    """NAME=A,B,C or NAME=START:STOP:STEP, with STOP included."""
    name, _, listed = (part.strip() for part in text.partition("="))
    owner, _, name = name.replace("-", "_").rpartition(".")
    if not (name and as_names(listed)):
        raise BenchError(f"{option('param')} takes NAME=VALUES, as in gamma=0.6,0.8, not '{text}'.")
    if owner and [method.replace("-", "_") for method in methods] != [owner]:
        raise BenchError(f"A sweep covers all its methods. Write {name}, or run {owner} alone.")
    if ":" not in listed:
        return Sweep(param=name, values=as_names(listed))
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


def parse_shard(text: str | None) -> tuple[int, int]:
    index, _, count = (text or "0/1").partition("/")
    if not (index.isdecimal() and count.isdecimal() and int(index) < int(count)):
        raise BenchError(f"{option('shard')} takes i/n with i from 0 to n-1, not '{text}'.")
    return int(index), int(count)
