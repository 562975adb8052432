"""A store's report: `bench.write_report`, `bench.leaderboard`, and what the command calls."""

import gc
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bench.core.errors import BenchError, option
from bench.core.report_options import ReportOptions
from bench.core.text import listed, show_messages
from bench.report.leaderboard.boards import find_boards
from bench.report.leaderboard.exports import method_rows
from bench.report.leaderboard.scores import FEWEST_TASKS
from bench.report.outline import plan_sections
from bench.report.parts import Section
from bench.report.render.writer import write_report_files
from bench.store import Store
from bench.store.contents import Contents, read_contents
from bench.store.mismatches import explain_unmatched

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)


@contextmanager
def _long_lived() -> Iterator[None]:
    """Keep Python from searching the objects that are made here for garbage again and again."""
    usual = gc.get_threshold()
    gc.set_threshold(0)
    try:
        yield
    finally:
        gc.freeze()
        gc.unfreeze()  # into the oldest generation, with no search
        gc.set_threshold(*usual)


def write_report(
    results: str | Path | None = None, out: str | Path | None = None, **given: Any
) -> Path:
    """Write tables, figures and trials.csv from the stored trials. Return the path of index.html.

    The keywords are the options of `bench report`. Methods and datasets may be classes.
    """
    show_messages()
    folders = {name: path for name, path in (("results", results), ("out", out)) if path}
    options = ReportOptions.of(**folders, **given)
    make_report(options)
    return options.out / "index.html"


def leaderboard(results: str | Path | None = None, **given: Any) -> "pd.DataFrame":
    """Return the rows of leaderboard.csv: one for each method in each experiment and case.

    The keywords are those of `bench report`: methods, datasets, case, select, against, reference.
    """
    import pandas as pd  # slow to import

    show_messages()
    options = ReportOptions.of(**({"results": results} if results else {}), **given)
    if not (boards := find_boards(_read(options), options)):
        raise BenchError(
            f"A leaderboard needs two methods that share {FEWEST_TASKS} tasks under the same "
            f"conditions, and {options.results} has none. Run more datasets."
        )
    return pd.DataFrame(row for board in boards for row in method_rows(board))


@_long_lived()
def _read(options: ReportOptions) -> Contents:
    selection = options.methods, options.datasets
    contents = read_contents(Store(options.results), *selection, options.reference, options.case)
    if not (contents.entries or contents.tuning):
        raise BenchError(
            f"{options.results} holds no {'such ' if any(selection) else ''}trials. "
            f"Run some first, name another folder with {option('results')}, "
            f"or add {option('reference')}."
        )
    return contents


def make_report(options: ReportOptions) -> list[Section]:
    contents = _read(options)
    own = [e.record for e in contents.listings if e.record and not e.record.reference]
    for sentence in explain_unmatched(own) if options.reference and own else ():
        log.info("%s", sentence)
    sections = plan_sections(contents, options)
    write_report_files(options.out, contents, sections, options.select)
    if edited := sorted({entry.spec.method for entry in contents.outdated}):
        log.info(
            "%d trials of %s ran with earlier code. They are in trials.csv, and in no table.",
            len(contents.outdated),
            listed(edited),
        )
    if not sections and contents.entries:
        log.info("No trial has finished yet, so there is no leaderboard.")
    elif not sections:
        log.info(
            "There are only tuning trials, which no table shows. Run the methods with %s.",
            option("settings"),
        )
    return sections
