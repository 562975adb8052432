"""`bench report`."""

import logging
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from bench.cli.options import DEFAULT_RESULTS, Results
from bench.errors import BenchError

log = logging.getLogger(__name__)


def report(
    results: Results = DEFAULT_RESULTS,
    out: Annotated[Path, Option(metavar="DIR", help="Where to write.")] = Path("reports/latest"),
    select: Annotated[
        Literal["val", "val_threshold", "last", "proxy", "proxy_auc", "oracle"] | None,
        Option(help="How the epoch is chosen. [default: the protocol's or the experiment's]"),
    ] = None,
    metric: Annotated[
        str | None, Option(metavar="LIST", help="Stored metrics to table. [default: accuracy]")
    ] = None,
) -> None:
    """Write tables, figures, index.html and trials.csv from the stored trials."""
    from bench.report.outline import outline
    from bench.report.plain import to_terminal
    from bench.report.writer import write_report
    from bench.runner.grid import parse_names
    from bench.store import Store
    from bench.store.contents import read_contents

    contents = read_contents(Store(results))
    if not (contents.entries or contents.tuning):
        raise BenchError(
            f"{results} holds no trials. Run `bench run --methods all --datasets digits` first, "
            "or point --results at another store."
        )
    sections = outline(contents, select, parse_names(metric) if metric else ())
    write_report(out, contents, sections, select)
    for section in sections:
        print(f"{section.title}\n\n{to_terminal(section.tables[0])}")
    if not sections:
        log.info("There are only tuning trials, which no table shows. Try `bench run --settings`.")
    log.info("Wrote %s", out / "index.html")
