"""`bench report`."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Option

from bench.cli.options import Datasets, Methods, Results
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
    methods: Methods = "",
    datasets: Datasets = "",
    against: Annotated[str, Option(metavar="METHOD", help="Test it against each other one.")] = "",
    reference: Annotated[bool, Option("--reference", help="Add the package's trials.")] = False,
    full: Annotated[bool, Option("--full", help="Write every table and figure.")] = False,
) -> None:
    """Write tables, figures, index.html and trials.csv from the stored trials."""
    from bench.report.plain import to_terminal
    from bench.report.sections import Wanted, plan_sections
    from bench.report.writer import write_report
    from bench.store import Store
    from bench.store.contents import read_contents

    contents = read_contents(Store(results), as_names(methods), as_names(datasets), reference)
    if not (contents.entries or contents.tuning):
        raise BenchError(
            f"{results} holds no {'such ' if methods or datasets else ''}trials. Run `bench run` "
            "first, point --results at another "
            "store, or add --reference."
        )
    wanted = Wanted(
        select, as_names(metric or ""), against, full, figures=not (methods or datasets)
    )
    sections = plan_sections(contents, wanted)
    write_report(out, contents, sections, select)
    for section in sections:
        print(f"{section.title}\n\n{to_terminal(section.tables[0])}")
    if edited := sorted({entry.spec.method for entry in contents.outdated}):
        log.info(
            "%d trials of %s ran with earlier code, and only trials.csv has them.",
            len(contents.outdated),
            ", ".join(edited),
        )
    if not sections:
        log.info("There are only tuning trials, which no table shows. Try `bench run --settings`.")
    main = [f"{section.tables[0].name}.tex" for section in sections[:1]]
    log.info("Wrote %s to %s", " and ".join(["index.html", *main]), out)
