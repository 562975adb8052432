"""A grid as the user states it, in options or in an experiment file."""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PositiveInt

from bench.api import Method
from bench.api.method import settings_class
from bench.core.errors import BenchError, option, unknown
from bench.core.options import Budget, Case, Value, as_seeds
from bench.core.reading_options import BenchmarkReading
from bench.core.run_options import RunOptions
from bench.core.spec import digest
from bench.datasets.builtin import DATASETS
from bench.datasets.tasks import get_task
from bench.runner.plan.sweeps import Sweep
from bench.settings.settings_file import TunedSettings, read_settings

Seeds = Annotated[tuple[int, ...], BeforeValidator(lambda v: as_seeds(v))]


class _ConditionsInAFile(Case):
    most_labeled: PositiveInt | None = None  # a limit on what `labeled_share` gives


class GridCase(_ConditionsInAFile):
    name: str = ""  # a leaderboard has one table for each name
    real_labels: bool = True  # whether the datasets that have them take part

    @property
    def changes(self) -> dict[str, Any]:
        return self.model_dump(exclude_unset=True, exclude={"name", "real_labels"})


class Grid(_ConditionsInAFile, BenchmarkReading):
    methods: tuple[str, ...] = Field(min_length=1)
    datasets: tuple[str, ...] = Field(min_length=1)
    seeds: Seeds = (0, 1, 2, 3, 4)
    budget: Budget = "short"
    backbones: tuple[str, ...] = ()  # none: each dataset's own
    backbone_of: dict[str, str] = {}  # by dataset, in place of its own
    seeds_of: dict[str, Seeds] = {}  # by dataset, in place of `seeds`
    cut: tuple[PositiveInt, PositiveInt] | None = None  # training and test rows; not of real labels
    optional: tuple[str, ...] = ()  # datasets that are left out if their files are not there
    reference_rows: tuple[str, ...] = ()  # methods that get the true labels under `pu` too
    use_tuned: bool = True  # whether the presets that were tuned apply
    settings_of: dict[str, str] = {}  # by dataset, another whose presets it takes
    cases: tuple[GridCase, ...] = ()  # the whole grid is run under each
    set: dict[str, Value] = {}  # "METHOD.SETTING", or "SETTING" for every method that has it
    tuned: dict[str, dict[str, TunedSettings]] = {}  # by method, then dataset; `set` wins
    sweep: Sweep | tuple[Sweep, ...] = ()  # several are run in every combination

    @property
    def sweeps(self) -> tuple[Sweep, ...]:
        return (self.sweep,) if isinstance(self.sweep, Sweep) else self.sweep

    @property
    def params(self) -> tuple[str, ...]:
        return tuple(sweep.param for sweep in self.sweeps)

    def tuned_for(self, method: type[Method], *keys: str) -> TunedSettings | None:
        """Return the method's first entry in `tuned`, or else that of the one it is tuned as."""
        own, parents = (
            next((self.tuned[name][key] for key in keys if key in self.tuned.get(name, {})), None)
            for name in (method.name, method.tuned_as)
        )
        if own or not parents:
            return own
        taken = settings_class(method).model_fields.keys() - method.switches.keys()
        settings = {name: value for name, value in parents.settings.items() if name in taken}
        return parents.model_copy(update={"settings": settings})

    @property
    def key(self) -> str:
        return digest(self.model_dump(exclude_defaults=True))


def make_grid(options: RunOptions, base: Grid | None = None) -> Grid:
    """Build a grid from the options that were given, over an experiment's `base` if any."""
    if base is None and options.add:
        raise BenchError(
            f"{option('add')} joins methods to an experiment that is run, such as modern. "
            f"With no experiment, list them all in {option('methods')}."
        )
    if base is None and not (options.methods and options.datasets):
        raise BenchError(f"Give {option('methods')} and {option('datasets')}. See `bench list`.")
    values: dict[str, Any] = base.model_dump(exclude_unset=True) if base else {}
    for name in options.model_fields_set & Grid.model_fields.keys():
        if any(name in case for case in values.get("cases", ())):
            raise BenchError(
                f"{name} is set by the experiment's cases. Edit a copy of its file to change it."
            )
        values[name] = getattr(options, name)
    if options.case:
        values["cases"] = _named_cases(values.get("cases", ()), options.case)
    values["methods"] = [
        getattr(method, "name", method) for method in (*values["methods"], *options.add)
    ]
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
        values["tuned"] = (base.tuned if base else {}) | {
            method: {_canonical(dataset): choice for dataset, choice in choices.items()}
            for method, choices in read_settings(options.settings).methods.items()
        }
    return Grid.of(**values)


def _named_cases(cases: Sequence[dict[str, Any]], wanted: Sequence[str]) -> list[dict[str, Any]]:
    names = [case["name"] for case in cases if case.get("name")]
    if not names:
        raise BenchError(f"{option('case')} needs an experiment with named cases, as suite-tables.")
    for name in set(wanted) - set(names):
        raise unknown("case", name, names)
    return [case for case in cases if case.get("name") in wanted]


def _canonical(dataset: str) -> str:
    return get_task(dataset).name if dataset.partition(":")[0] in DATASETS else dataset


def parse_shard(text: str | None) -> tuple[int, int]:
    index, _, count = (text or "0/1").partition("/")
    if not (index.isdecimal() and count.isdecimal() and int(index) < int(count)):
        raise BenchError(f"{option('shard')} takes i/n with i from 0 to n-1, not '{text}'.")
    return int(index), int(count)
