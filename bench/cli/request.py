"""From the shared options to a grid and a planner."""

import logging
from typing import Any

from pydantic import ValidationError

from bench.cli.options import RunOptions
from bench.data.tasks import get_source, get_task
from bench.errors import BenchError
from bench.registry import Registry
from bench.runner.grid import Case, Grid, parse_assignment, parse_names, parse_seeds
from bench.runner.planner import Planner
from bench.settings_file import read_settings

log = logging.getLogger(__name__)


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
    return _with_settings_file(grid, options) if options.settings else grid


def _with_settings_file(grid: Grid, options: RunOptions) -> Grid:
    assert options.settings
    tuned: dict[str, dict[str, Any]] = {}
    for method, choices in read_settings(options.settings).methods.items():
        for dataset, choice in choices.items():
            task = get_task(dataset)
            tuned.setdefault(method, {})[task.name] = choice.settings
            usual = get_source(task.source).backbone if task.source else choice.backbone
            backbones = grid.backbones or [usual]
            fits = choice.budget in (None, grid.budget) and choice.backbone in (None, *backbones)
            if task.name in grid.datasets and grid.protocol == "pu" and choice.val_accuracy:
                log.warning("%s on %s was tuned with labeled negatives.", method, dataset)
            if task.name in grid.datasets and not fits:
                log.warning(
                    "%s on %s was tuned under other conditions: the %s budget on %s.",
                    *(method, dataset, choice.budget, choice.backbone),
                )
    return grid.model_copy(update={"tuned": tuned})
