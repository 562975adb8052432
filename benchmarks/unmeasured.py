"""Rewrites the table of docs/results.md that lists the shipped experiments' empty cells."""

import re
from pathlib import Path

from bench.runner.experiment import load_experiment, shipped_experiments
from bench.store import Store
from bench.store.contents import read_contents

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "results.md"
HEADER = "| Experiment | Command that would measure the rest |\n|---|---|\n"


def table(store: Store) -> str:
    """A dataset counts as measured once the experiment has run on it with no trial missing."""
    entries = {showing.name: showing.entries for showing in read_contents(store).showings}
    lines = []
    for name in shipped_experiments():
        experiment, planned = load_experiment(name), entries.get(name, [])
        measured = {entry.spec.dataset for entry in planned}
        measured -= {entry.spec.dataset for entry in planned if entry.status == "missing"}
        if empty := [dataset for dataset in experiment.grid.datasets if dataset not in measured]:
            command = f"bench run {name} --datasets {','.join(empty)}"
            lines.append(f"| {experiment.view.title} | `{command}` |\n")
    return HEADER + "".join(lines)


def updated_page() -> str:
    current = table(Store(ROOT / "results" / "reference"))
    pattern = re.escape(HEADER) + r"(\|.*\n)*"
    page, found = re.subn(pattern, lambda _: current, PAGE.read_text("utf-8"))
    if found != 1:
        raise SystemExit(f"{PAGE} must have one table that starts:\n{HEADER}")
    return page


if __name__ == "__main__":
    PAGE.write_text(updated_page(), "utf-8")
