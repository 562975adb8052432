"""`bench report`."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Option

from bench.cli.options import Results
from bench.core.errors import BenchError
from bench.core.options import DEFAULT_RESULTS, Rule, as_names

log = logging.getLogger(__name__)


def report(
    results: Results = DEFAULT_RESULTS,
    out: Annotated[Path, Option(metavar="DIR", help="Where to write.")] = Path("reports/latest"),
    select: Annotated[
        Rule | None,
        Option(help="How the epoch is chosen. [default: the protocol's or the experiment's]"),
    ] = None,
    metric: Annotated[
        str | None, Option(metavar="LIST", help="Stored metrics to table. [default: accuracy]")
    ] = None,
) -> None:
    """Write tables, figures, index.html and trials.csv from the stored trials."""
    from bench.report.plain import to_terminal
    from bench.report.sections import plan_sections
    from bench.report.writer import write_report
    from bench.store import Store
    from bench.store.contents import read_contents

    contents = read_contents(Store(results))
    if not (contents.entries or contents.tuning):
        raise BenchError(
            f"{results} holds no trials. Run `bench run --methods all --datasets digits` first, "
            "or point --results at another store."
        )
    sections = plan_sections(contents, select, as_names(metric or ""))
    write_report(out, contents, sections, select)
    for section in sections:
        print(f"{section.title}\n\n{to_terminal(section.tables[0])}")
    if not sections:
        log.info("There are only tuning trials, which no table shows. Try `bench run --settings`.")
    log.info("Wrote %s", out / "index.html")
