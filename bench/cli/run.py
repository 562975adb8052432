"""`bench run`, `bench sweep` and `bench tune`."""

import logging
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from bench.cli.options import with_options
from bench.core.errors import unknown
from bench.core.run_options import RunOptions, TuneOptions

if TYPE_CHECKING:
    from bench.runner.experiment import Experiment

log = logging.getLogger(__name__)


@with_options(RunOptions)
def run(
    given: dict[str, Any],
    experiment: Annotated[
        str | None, Argument(help="A TOML file, or a shipped name such as p3mix-table2.")
    ] = None,
) -> None:
    """Train a grid of trials. Finished ones are skipped and unfinished ones resumed."""
    from bench.runner.experiment import load_experiment

    _run_and_print(RunOptions.of(**given), load_experiment(experiment) if experiment else None)


@with_options(RunOptions)
def sweep(
    given: dict[str, Any],
    param: Annotated[str, Option(metavar="NAME=VALUES", help="A list, or beta=0.1:1.0:0.1.")],
) -> None:
    """Run a setting, labeled, labeled_share or prior_factor over a list or a range."""
    from bench.runner.experiment import sweep_of

    options = RunOptions.of(**given)
    _run_and_print(options, sweep_of(param, options))


@with_options(TuneOptions)
def tune(given: dict[str, Any]) -> None:
    """Search each method's declared ranges on rows that no method sees, on seeds from 100 up."""
    from bench.tune.tuning import run_tuning

    studies = run_tuning(**given)
    print(studies.to_markdown(index=False, tablefmt="simple", floatfmt=".1%"))
    if any(studies.get("failed", ())):
        raise Exit(1)


def _run_and_print(options: RunOptions, experiment: "Experiment | None") -> None:
    from bench.report.matrix import arrange
    from bench.report.plain import to_terminal
    from bench.report.published import published_sources
    from bench.report.sections import main_tables
    from bench.runner.running import run_grid
    from bench.store import Store, View

    view = experiment.view if experiment else View()
    if view.published and view.published not in published_sources():
        raise unknown("published table", view.published, published_sources())
    entries, swept = run_grid(options, experiment), experiment.grid.sweep if experiment else None
    if options.dry_run:
        return
    for matrix in arrange(entries, swept.param if swept else ""):
        metrics = view.metrics if "metrics" in view.model_fields_set else [matrix.metric]
        tables = main_tables("", matrix, metrics, matrix.rules(*view.select), view.against)
        print(to_terminal(tables[0]))
    if failed := [entry for entry in entries if entry.status == "failed"]:
        path = Store(options.results).record_path(failed[0].spec.id)
        log.info("%d failed; the same command tries them again. Details: %s", len(failed), path)
        raise Exit(1)
