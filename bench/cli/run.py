"""`bench run`, `bench sweep` and `bench tune`."""

import logging
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from bench.cli.options import with_options
from bench.core.errors import unknown
from bench.core.reading_options import BenchmarkReading
from bench.core.run_options import RunOptions, TuneOptions

if TYPE_CHECKING:
    from bench.runner.plan.experiment import Experiment

log = logging.getLogger(__name__)


@with_options(RunOptions, last=BenchmarkReading)
def run(
    given: dict[str, Any],
    experiment: Annotated[
        str | None, Argument(help="A TOML file, or a shipped name such as p3mix-table2.")
    ] = None,
) -> None:
    """Train a grid of trials. Finished ones are skipped and unfinished ones resumed."""
    from bench.runner.plan.experiment import load_experiment

    _run_and_print(RunOptions.of(**given), load_experiment(experiment) if experiment else None)


@with_options(RunOptions, last=BenchmarkReading)
def sweep(
    given: dict[str, Any],
    param: Annotated[
        list[str],
        Option(
            metavar="NAME=VALUES",
            help="A list (labeled=100,300) or a range (beta=0.1:1.0:0.1). Give it several times to "
            "run every combination.",
        ),
    ],
) -> None:
    """Run the methods at several values of a setting or an option."""
    from bench.runner.plan.experiment import sweep_of

    options = RunOptions.of(**given)
    _run_and_print(options, sweep_of(param, options))


@with_options(TuneOptions, last=BenchmarkReading)
def tune(
    given: dict[str, Any],
    experiment: Annotated[
        str | None, Argument(help="An experiment whose studies to repeat, such as suite-tables.")
    ] = None,
) -> None:
    """Search for each method's best settings. They are scored on held-out training rows."""
    from bench.tune.tuning import run_tuning

    studies = run_tuning(experiment, **given)
    print(studies.to_markdown(index=False, tablefmt="simple", floatfmt=".1%"))
    if any(studies.get("failed", ())):
        raise Exit(1)


def _run_and_print(options: RunOptions, experiment: "Experiment | None") -> None:
    from bench.report.of_a_run import run_summary
    from bench.report.tables.published import published_sources
    from bench.runner.running import run_grid
    from bench.store import Store, View
    from bench.store.contents import ExperimentTrials

    view = experiment.view if experiment else View()
    if view.published and view.published not in published_sources():
        raise unknown("published table", view.published, published_sources())
    entries = run_grid(options, experiment)
    if options.dry_run:
        return
    name, params = (experiment.name, experiment.grid.params) if experiment else ("", ())
    for text in run_summary(ExperimentTrials(name, view, params, entries)):
        print(text)
    if failed := list({entry.spec.id: None for entry in entries if entry.status == "failed"}):
        path = Store(options.results).record_path(failed[0])
        log.info(
            "%d trials failed. The same command tries them again. Details: %s", len(failed), path
        )
        raise Exit(1)
