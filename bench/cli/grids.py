"""Running a grid from start to table."""

import logging

from typer import Exit

from bench.cli.execution import open_executor, running
from bench.cli.options import RunOptions
from bench.cli.preflight import applicable, check_settings_file, print_plan, warn_of_edits
from bench.cli.request import make_planner
from bench.errors import BenchError, unknown
from bench.report.matrix import arrange
from bench.report.plain import to_terminal
from bench.report.published import published_sources
from bench.report.results import results_table
from bench.report.wording import METRIC_TITLES
from bench.runner.grid import Grid, parse_shard
from bench.runner.planner import shard
from bench.runner.scheduler import finished_record
from bench.spec import digest
from bench.store import Plan, Store, View
from bench.store.contents import entry_for

log = logging.getLogger(__name__)


def run_grid(
    options: RunOptions, grid: Grid, name: str = "", view: View | None = None, source: str = ""
) -> None:
    shown, param = view or View(), grid.sweep.param if grid.sweep else ""
    _check_view(shown, param)
    part = parse_shard(options.shard) if options.shard else (0, 1)
    store = Store(options.results)
    everything = make_planner(options).jobs(grid)
    check_settings_file(everything, options)
    jobs = shard(everything, *part) if options.shard else everything
    runnable = applicable(jobs)
    pending = [job for job in runnable if not finished_record(job, store)]
    warn_of_edits(jobs, store)
    if options.dry_run:
        print_plan(runnable, pending)
        return

    with open_executor(options, store) as executor:
        plan = Plan(
            name=name,
            view=view,
            param=param,
            source=source,
            trials=[job.trial for job in everything],
        )
        store.write_plan(digest([name, grid.key]), plan)
        done = len(runnable) - len(pending)
        log.info("%d trials: %d finished, %d to run.", len(runnable), done, len(pending))
        with running(options, store, executor, pending) as run:
            run(pending)

    entries = [entry_for(job.trial, store.read(job.id)) for job in jobs]
    for matrix in arrange(entries, param):
        print(
            to_terminal(results_table("", "", matrix, shown.metrics, matrix.rules(*shown.select)))
        )
    if failed := [entry for entry in entries if entry.status == "failed"]:
        path = store.record_path(failed[0].spec.id)
        log.info("%d failed; the same command tries them again. Details: %s", len(failed), path)
        raise Exit(1)


def _check_view(view: View, param: str) -> None:
    for metric in view.metrics:
        if metric not in METRIC_TITLES and not metric.startswith("train/"):
            raise unknown("metric", metric, METRIC_TITLES)
    if view.published and view.published not in published_sources():
        raise unknown("published table", view.published, published_sources())
    if view.kind == "sensitivity" and not param:
        raise BenchError("A sensitivity figure needs a `sweep` in the experiment's [grid].")
