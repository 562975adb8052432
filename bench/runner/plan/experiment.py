"""Experiment files: a grid, and how to show it."""

from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from bench.core.errors import BenchError, unknown
from bench.core.files import read_toml
from bench.core.metrics import METRICS
from bench.core.run_options import RunOptions
from bench.plugins.registry import Registry
from bench.runner.plan.grid import Grid, make_grid
from bench.runner.plan.studies import StudyPlan
from bench.runner.plan.sweeps import Params, parse_sweeps
from bench.store import View

FORMAT = 1
SECTIONS = ("grid", "show", "study")


@dataclass(frozen=True)
class Experiment:
    name: str
    grid: Grid
    view: View
    source: str = ""  # a hash of the grid in its file
    is_shipped: bool = False
    studies: tuple[StudyPlan, ...] = ()

    def __post_init__(self) -> None:
        for metric in self.view.metrics:
            if metric not in METRICS and not metric.startswith("train/"):
                raise unknown("metric", metric, METRICS)
        if (against := self.view.against) and against not in {
            *self.grid.methods,
            *Registry().methods,
        }:
            raise unknown("method for `against`:", against, Registry().methods)
        if self.view.kind == "sensitivity" and not self.grid.sweep:
            raise BenchError("A sensitivity figure needs a `sweep` in the experiment's [grid].")


def shipped_experiments() -> list[str]:
    files = resources.files("bench.experiments").iterdir()
    return sorted(file.name.removesuffix(".toml") for file in files if file.name.endswith(".toml"))


def load_experiment(name: str) -> Experiment:
    """Load a shipped experiment by name, or a TOML file by path."""
    if is_shipped := name in shipped_experiments():
        path = Path(str(resources.files("bench.experiments") / f"{name}.toml"))
    elif not (path := Path(name)).is_file() and path.suffix != ".toml":
        raise unknown("experiment", name, shipped_experiments())
    content = read_toml(path, FORMAT)
    for section in content.keys() - {*SECTIONS}:
        raise unknown(f"section of {path}:", section, SECTIONS)
    grid = content.get("grid", {})
    if isinstance(grid, dict) and isinstance(grid.get("set"), dict):
        grid["set"] = _dotted(grid["set"])
    try:
        valid = Grid.model_validate(grid)
        view = View.model_validate(content.get("show", {}))
        studies = TypeAdapter(tuple[StudyPlan, ...]).validate_python(content.get("study", ()))
        return Experiment(path.stem, valid, view, valid.key, is_shipped, studies)
    except ValidationError as error:
        first = error.errors()[0]
        if first["type"] == "extra_forbidden":
            keys = [*Grid.model_fields, *View.model_fields, *StudyPlan.model_fields]
            raise unknown(f"key in {path}:", str(first["loc"][-1]), keys) from None
        raise BenchError(
            f"{path}: {'.'.join(map(str, first['loc'][:2]))}: {first['msg']}."
        ) from None


def sweep_of(param: Params, options: RunOptions) -> Experiment:
    grid = make_grid(options.model_copy(update={"settings": None}))  # a pipe can be read only once
    sweeps = parse_sweeps(param, grid.methods)
    grid = grid.model_copy(update={"sweep": sweeps if len(sweeps) > 1 else sweeps[0]})
    return Experiment("-".join(["sweep", *grid.params]), grid, View(kind="sensitivity"))


def _dotted(table: dict[str, Any]) -> dict[str, Any]:
    """Flatten the nested table that TOML makes of an unquoted `nnpu.lr = 0.1`."""
    flat = {key: value for key, value in table.items() if not isinstance(value, dict)}
    nested = ((key, value) for key, value in table.items() if isinstance(value, dict))
    return flat | {f"{key}.{name}": v for key, inner in nested for name, v in inner.items()}
