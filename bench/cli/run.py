"""`bench run` and `bench sweep`."""

from typing import Annotated

from typer import Argument, Option

from bench.cli.options import RunOptions, with_run_options


@with_run_options
def run(
    options: RunOptions,
    experiment: Annotated[
        str | None, Argument(help="A TOML file, or a shipped name such as p3mix-table2.")
    ] = None,
) -> None:
    """Train a grid of trials. Finished ones are skipped and unfinished ones resumed."""
    from bench.cli.grids import run_grid
    from bench.cli.request import make_grid
    from bench.runner.experiment import load_experiment

    if experiment is None:
        run_grid(options, make_grid(options))
    else:
        loaded = load_experiment(experiment)
        grid = make_grid(options, loaded.grid)
        run_grid(options, grid, loaded.name, loaded.view, loaded.grid.key)


@with_run_options
def sweep(
    options: RunOptions,
    param: Annotated[
        str,
        Option(
            metavar="NAME=VALUES",
            help="A setting, labeled or prior_factor: beta=0.1:1.0:0.1 or a list.",
        ),
    ],
) -> None:
    """Run one setting, or the number of labeled positives, over a list or a range."""
    from bench.cli.grids import run_grid
    from bench.cli.request import make_grid
    from bench.runner.grid import parse_sweep
    from bench.store import View

    grid = make_grid(options)
    swept = parse_sweep(param, grid.methods)
    view = View(kind="sensitivity", title=f"Sweep over {swept.param}", select=("last", "val"))
    run_grid(options, grid.model_copy(update={"sweep": swept}), f"sweep-{swept.param}", view)
