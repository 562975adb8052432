"""Names for a report's parts. They become file names, LaTeX labels and HTML ids."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from bench.report.parts import Plot, Section, Table

Named = TypeVar("Named", Section, Table, Plot)
LONGEST = 150  # file systems allow 255 characters, of which a suffix takes some


def slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-") or "experiment"


def with_unique_names(sections: Sequence[Section]) -> list[Section]:
    """Shorten long names, and number those that recur."""

    def renamed(part: Named, taken: set[str]) -> Named:
        short = part.name[:LONGEST]
        names = (f"{short}-{n}" if n > 1 else short for n in itertools.count(1))
        taken.add(name := next(name for name in names if name not in taken))
        return replace(part, name=name)

    of_sections, of_tables, of_plots = set[str](), {"trials", "leaderboard-tasks"}, set[str]()
    return [
        replace(
            renamed(section, of_sections),
            tables=[renamed(table, of_tables) for table in section.tables],
            plots=[renamed(plot, of_plots) for plot in section.plots],
        )
        for section in sections
    ]
