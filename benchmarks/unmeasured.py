"""Rewrites the table of docs/results.md that lists the shipped experiments' empty cells."""

import re
from pathlib import Path

from bench.registry import Registry
from bench.runner.experiment import load_experiment, shipped_experiments
from bench.runner.grid import Grid
from bench.store import Store
from bench.store.contents import Entry, read_contents

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "results.md"
HEADER = "| Experiment | Command that would measure the rest |\n|---|---|\n"


def is_measured(grid: Grid, dataset: str, entries: list[Entry]) -> bool:
    planned = [e for e in entries if (e.spec.dataset, e.about.budget) == (dataset, grid.budget)]
    wanted = {(kind.name, seed) for kind in Registry().expand(grid.methods) for seed in grid.seeds}
    covered = wanted <= {(entry.spec.method, entry.spec.seed) for entry in planned}
    return covered and all(entry.status in ("ok", "not_applicable") for entry in planned)


def table(store: Store) -> str:
    entries = {showing.name: showing.entries for showing in read_contents(store).showings}
    lines = []
    for name in shipped_experiments():
        experiment = load_experiment(name)
        grid = experiment.grid
        if empty := [d for d in grid.datasets if not is_measured(grid, d, entries.get(name, []))]:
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
