"""Experiment files: a grid, and how to show it."""

from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from bench.errors import BenchError, unknown
from bench.files import read_toml
from bench.runner.grid import Grid, parse_seeds
from bench.store import View

FORMAT = 1


@dataclass(frozen=True)
class Experiment:
    name: str
    grid: Grid
    view: View


def shipped_experiments() -> list[str]:
    files = resources.files("bench.experiments").iterdir()
    return sorted(file.name.removesuffix(".toml") for file in files if file.name.endswith(".toml"))


def load_experiment(name: str) -> Experiment:
    """A shipped experiment by name, or a TOML file by path."""
    if name in shipped_experiments():
        path = Path(str(resources.files("bench.experiments") / f"{name}.toml"))
    elif not (path := Path(name)).is_file() and path.suffix != ".toml":
        raise unknown("experiment", name, shipped_experiments())
    content = read_toml(path, FORMAT)
    for section in content.keys() - {"grid", "show"}:
        raise unknown(f"section of {path}:", section, ["grid", "show"])
    grid = content.get("grid", {})
    if isinstance(grid, dict):
        if isinstance(grid.get("seeds"), int):
            grid["seeds"] = parse_seeds(str(grid["seeds"]))
        if isinstance(grid.get("set"), dict):
            grid["set"] = _dotted(grid["set"])
    try:
        return Experiment(path.stem, Grid.model_validate(grid), View(**content.get("show", {})))
    except ValidationError as error:
        first = error.errors()[0]
        if first["type"] == "extra_forbidden":
            keys = [*Grid.model_fields, *View.model_fields]
            raise unknown(f"key in {path}:", str(first["loc"][-1]), keys) from None
        raise BenchError(
            f"{path}: {'.'.join(map(str, first['loc'][:2]))}: {first['msg']}."
        ) from None
    except TypeError:
        raise BenchError(f"{path}: `show` must be a section, written [show].") from None


def _dotted(table: dict[str, Any]) -> dict[str, Any]:
    """TOML reads an unquoted `nnpu.lr = 0.1` as a nested table."""
    flat = {key: value for key, value in table.items() if not isinstance(value, dict)}
    nested = ((key, value) for key, value in table.items() if isinstance(value, dict))
    return flat | {f"{key}.{name}": v for key, inner in nested for name, v in inner.items()}
