"""From the shared options to a grid and a planner."""

from typing import Any

from pydantic import ValidationError

from bench.cli.options import RunOptions
from bench.errors import BenchError
from bench.registry import Registry
from bench.runner.grid import Case, Grid, parse_assignment, parse_names, parse_seeds
from bench.runner.planner import Planner


def make_planner(options: RunOptions) -> Planner:
    return Planner(Registry.with_files(options.plugin), options.data_dir)


def make_grid(options: RunOptions, base: Grid | None = None, first_seed: int = 0) -> Grid:
    """The options given, over an experiment's grid if there is one."""
    if base is None and not (options.methods and options.datasets):
        raise BenchError(
            "Give --methods and --datasets, as in `--methods all --datasets digits`. "
            "`bench list` shows the names."
        )
    values: dict[str, Any] = base.model_dump(exclude_unset=True) if base else {}
    given = {
        "methods": options.methods and parse_names(options.methods),
        "datasets": options.datasets and parse_names(options.datasets),
        "seeds": None if options.seeds is None else parse_seeds(options.seeds, first_seed),
        "use_tuned": False if options.untuned else None,
        "backbones": (options.backbone,) if options.backbone else None,
        "set": values.get("set", {})
        | dict(parse_assignment(a, "--set") for a in options.set or ()),
    }
    for name in ("budget", "precision", "label", "id", *Case.model_fields):
        given[name] = getattr(options, name)
        if given[name] is not None and any(name in case for case in values.get("cases", ())):
            raise BenchError(f"The experiment's cases set {name}. Copy its file to change that.")
    try:
        grid = Grid(**values | {k: value for k, value in given.items() if value not in (None, "")})
    except ValidationError as error:
        first = error.errors()[0]
        raise BenchError(f"--{first['loc'][0]}: {first['msg']}.".replace("_", "-")) from None
    return grid.model_copy(update={"tuned": options.choices}) if options.settings else grid
