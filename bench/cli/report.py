"""`bench report`."""

import logging
from typing import Any

from bench.cli.options import with_options
from bench.core.report_options import ReportOptions

log = logging.getLogger(__name__)


@with_options(ReportOptions)
def report(given: dict[str, Any]) -> None:
    """Write tables, figures and a web page from the stored trials."""
    from bench.report.reporting import make_report
    from bench.report.text_formats import to_terminal

    options = ReportOptions.of(**given)
    sections = make_report(options)
    for section in sections:
        print(f"{section.title}\n\n{to_terminal(section.tables[0])}")
    main = [f"{section.tables[0].name}.tex" for section in sections[:1]]
    log.info("Wrote %s to %s", " and ".join(["index.html", *main]), options.out)
