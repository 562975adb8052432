"""`bench tune`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from bench.cli.options import RunOptions, with_run_options


@with_run_options
def tune(
    options: RunOptions,
    trials: Annotated[int, Option(min=1, metavar="N", help="Trials in each study.")] = 20,
    prune: Annotated[bool, Option("--prune", help="Stop trials that trail the median.")] = False,
    select: Annotated[
        Literal["val", "val_threshold", "proxy", "proxy_auc"] | None,
        Option(help="The rule for epoch and score. [default: val, or proxy under `pu`]"),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="For settings and plots. [default: RESULTS/tuning]")
    ] = None,
) -> None:
    """Search each method's declared ranges on rows that no method sees, on seeds from 100 up."""
    from bench.cli.studies import run_tuning

    run_tuning(options, trials, prune, select, out)
