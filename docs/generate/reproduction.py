"""The table that says which methods have reached their published accuracy."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from bench.core.metrics import METRICS
from bench.plugins.registry import Registry
from bench.report.layout.arrangement import arrange
from bench.report.tables.published import published_figures
from bench.runner.plan.experiment import load_experiment
from bench.store.contents import Entry
from benchmarks.common import markdown

# docs/methods/README.md states both.
MARGIN = 1.0  # in points
FEWEST_SEEDS = 3

ALL, SOME, NONE = "Reached on every task", "Reached on some", "Fell short on every task"
UNLIKE = "No comparable trials"


def is_like_the_papers(entry: Entry) -> bool:
    about = entry.metadata
    changed = about.options.keys() - {"presets"} or about.overrides or about.data_caveat
    return (entry.spec.protocol, entry.spec.recipe) == ("paper", "plain") and not changed


def comparisons(entries: Sequence[Entry]) -> Iterator[tuple[str, str, bool]]:
    """Yield the method, the task and whether it reached the figure, for each comparable cell."""
    for matrix in arrange(filter(is_like_the_papers, entries)):
        for (row, column), cell in matrix.cells.items():
            figures = published_figures().get((row.method, column.dataset, "accuracy"), [])
            figure = next((each for each in figures if each.backbone == column.backbone), None)
            if figure and figure.text[0].isdigit() and len(cell.records) >= FEWEST_SEEDS:
                rule = matrix.rules(*load_experiment(figure.source).view.select)[0]
                ours = METRICS["accuracy"].show(matrix.mean(row, [column], "accuracy", rule) or 0)
                gap = round(float(figure.text.split()[0]) - float(ours), 1)
                yield row.method, column.dataset, gap <= MARGIN


def verdicts(entries: Sequence[Entry]) -> str:
    """Return the table as Markdown. A task is reached if it is reached under any budget."""
    tasks: dict[str, dict[str, bool]] = defaultdict(dict)
    for method, task, is_reached in comparisons(entries):
        tasks[method][task] = is_reached or tasks[method].get(task, False)
    published = {method for method, _, _ in published_figures()}
    methods: dict[str, list[str]] = {name: [] for name in (ALL, SOME, NONE, UNLIKE)}
    for name in Registry(installed=False).methods:
        if own := tasks.get(name):
            reached = sum(own.values())
            verdict = ALL if reached == len(own) else SOME if reached else NONE
            methods[verdict].append(f"`{name}` ({reached} of {len(own)})")
        elif name in published:
            methods[UNLIKE].append(f"`{name}`")
    rows = [[verdict, ", ".join(names)] for verdict, names in methods.items() if names]
    return markdown([["Published accuracy", "Methods"], *rows])
