"""`bench report`."""

import logging
from typing import Any

from bench.cli.options import with_options
from bench.core.report_options import ReportOptions
from bench.core.text import listed

log = logging.getLogger(__name__)


@with_options(ReportOptions)
def report(given: dict[str, Any]) -> None:
    """Write tables, figures and a web page from the stored trials."""
    from bench.report.render.text_formats import to_terminal
    from bench.report.reporting import make_report

    options = ReportOptions.of(**given)
    sections = make_report(options)
    for section in sections:
        print(f"{section.title}\n\n{to_terminal(section.tables[0])}")
    main = [f"{s.tables[0].name}.tex" for s in sections if s.by_rule or s is sections[0]]
    ranked = ["leaderboard.csv"] if any(section.leaderboard for section in sections) else []
    log.info("Wrote to %s: %s.", options.out, listed(["index.html", *ranked, *main], 4))
