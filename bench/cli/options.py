"""The options that `run`, `sweep` and `tune` share."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

if TYPE_CHECKING:
    from bench.settings_file import Choice

DEFAULT_RESULTS = Path("results/runs")

Results = Annotated[Path, Option(metavar="DIR", help="The store of trials.")]
DataDir = Annotated[
    Path | None,
    Option(metavar="DIR", envvar="BENCH_DATA_DIR", help="Look for datasets here first."),
]
Plugins = Annotated[
    list[Path] | None, Option(metavar="FILE", help="A file that defines methods. Repeatable.")
]
Labeled = Annotated[int | None, Option(metavar="N", help="Labeled positives. [default: 1000]")]
Validation = Annotated[int | None, Option(metavar="N", help="Validation rows. [default: 500]")]
LabelColumn = Annotated[
    str | None, Option(metavar="COLUMN", help="Of your file. [default: label, target or class]")
]
IdColumn = Annotated[
    str | None, Option(metavar="COLUMN", help="Of your file; never a feature. [default: id]")
]
Overrides = Annotated[
    list[str] | None, Option(metavar="[METHOD.]NAME=VALUE", help="Override a setting. Repeatable.")
]


def _text(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help)


@dataclass(frozen=True)
class RunOptions:
    """None means "not given", so that an experiment's own value stands."""

    methods: Annotated[str | None, _text("LIST", "Methods or groups: all, ablation, extra.")] = None
    datasets: Annotated[str | None, _text("LIST", "Tasks, SOURCE:0+3+5, or your files.")] = None
    seeds: Annotated[str | None, _text("N|LIST", "A count (5) or a list (3,7 or 100,).")] = None
    budget: Annotated[
        Literal["smoke", "short", "paper"] | None, Option(help="Training length. [default: short]")
    ] = None
    protocol: Annotated[str | None, _text("NAME", "paper, or pu: no negative label.")] = None
    backbone: Annotated[str | None, _text("NAME", "A network or a pretrained encoder.")] = None
    labeled: Labeled = None
    labeled_share: Annotated[
        float | None, _text("SHARE", "Of the positives, in place of --labeled.")
    ] = None
    validation: Validation = None
    labeling: Annotated[
        Literal["random", "easy", "hard", "subclass"] | None,
        Option(help="Which positives get a label. [default: random]"),
    ] = None
    sampling: Annotated[
        Literal["inside", "one-sample", "two-sample"] | None,
        Option(help="How U relates to P. [default: P lies inside U]"),
    ] = None
    prior: Annotated[str | None, _text("SOURCE", "true, auto, km2 and so on, or a number.")] = None
    prior_factor: Annotated[float | None, _text("X", "Multiply the prior by this.")] = None
    label: LabelColumn = None
    id: IdColumn = None
    precision: Annotated[
        Literal["auto", "fp32", "bf16"] | None, Option(help="Of the network's passes.")
    ] = None
    set: Overrides = None
    settings: Annotated[Path | None, _text("FILE", "Settings from `bench tune`.")] = None
    untuned: Annotated[
        bool, Option("--untuned", help="Leave out the presets that were tuned per dataset.")
    ] = False
    plugin: Plugins = None
    devices: Annotated[str | None, _text("LIST", "cpu, mps or cuda:0,cuda:1. [default: all]")] = (
        None
    )
    jobs: Annotated[
        int | None, Option(min=1, metavar="N", help="Trials at once on each GPU, or on the CPU.")
    ] = None
    ray: Annotated[str | None, _text("ADDRESS", "Run on this Ray cluster.")] = None
    shard: Annotated[str | None, _text("i/n", "Run only part i of n, counted from 0.")] = None
    results: Results = DEFAULT_RESULTS
    data_dir: DataDir = None
    no_mlflow: Annotated[bool, Option("--no-mlflow", help="Do not mirror to MLflow.")] = False
    dry_run: Annotated[bool, Option("--dry-run", help="Show the plan; train nothing.")] = False

    @functools.cached_property  # a pipe can be read only once
    def choices(self) -> "dict[str, dict[str, Choice]]":
        """The entries of `--settings`, by method and then by the name that trials give the data."""
        from bench.data.tasks import get_task
        from bench.settings_file import read_settings

        methods = read_settings(self.settings).methods if self.settings else {}
        return {
            method: {get_task(dataset).name: choice for dataset, choice in choices.items()}
            for method, choices in methods.items()
        }


def with_run_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of `RunOptions` in place of the command's first parameter."""
    own = list(inspect.signature(command).parameters.values())[1:]
    shared = list(inspect.signature(RunOptions).parameters.values())

    @functools.wraps(command)
    def wrapper(**given: Any) -> None:
        fields = {field.name: given.pop(field.name) for field in dataclasses.fields(RunOptions)}
        command(RunOptions(**fields), **given)

    vars(wrapper)["__signature__"] = inspect.Signature(own + shared)
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in own + shared}
    return wrapper
