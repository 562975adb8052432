"""Packs the reference records, and renders what the manual shows of them."""

import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import product
from pathlib import Path

from matplotlib.figure import Figure

from bench.core.options import Rule
from bench.core.plotting import paper_style, render
from bench.core.report_options import ReportOptions
from bench.plugins.registry import Registry, title_of
from bench.report.layout.arrangement import arrange
from bench.report.layout.matrix import Matrix, Row
from bench.report.leaderboard.boards import Board
from bench.report.outline import plan_sections
from bench.report.parts import Text
from bench.report.render.text_formats import to_markdown
from bench.report.tables.builder import mean_texts
from bench.report.tables.published import published_figures
from bench.report.text.caveats import undertrained
from bench.report.text.marks import CELL_NOTES, reference_notes
from bench.report.text.wording import row_text
from bench.runner.plan.experiment import load_experiment, shipped_experiments
from bench.runner.plan.grid import Grid
from bench.store.contents import Contents, Entry, read_contents
from bench.store.estimates import add_estimates
from bench.store.reference import reference_store
from benchmarks.common import markdown
from docs.generate import leaderboards, own_data, pictures, reproduction

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
RENDERED = ROOT / "reports" / "reference"
GENERATED = re.compile(r"(<!--table:(\S+)-->\n).*?(<!--end-->)", re.S)


@cache
def contents() -> Contents:
    return read_contents(reference_store())


@cache
def boards(experiment: str) -> list[Board]:
    return leaderboards.boards(contents(), experiment)


def entries_of(experiment: str) -> list[Entry]:
    return next((each.entries for each in contents().experiments if each.name == experiment), [])


def matrix_of(methods: Sequence[str], datasets: Sequence[str]) -> Matrix:
    """Arrange the default trials on pixels, or on a table's own columns."""
    names = [kind.name for kind in Registry().expand(methods)]
    (matrix,) = arrange(
        entry
        for entry in contents().listings
        if entry.spec.method in names and entry.spec.dataset in datasets
        if (entry.spec.protocol, entry.metadata.budget) == ("paper", "short")
        and not (entry.spec.encoder_hash or entry.metadata.options)
    )
    return matrix


def marked(row: Row) -> str:
    label = row_text(row)
    return f"{label.text} {label.marks}".strip()


def with_marks(text: Text) -> str:
    return text.text + (f"<sup>{text.marks}</sup>" if text.marks else "")


def with_notes(rows: Sequence[Sequence[str]], matrix: Matrix) -> str:
    """Return the table as Markdown, with the notes that the page's own prose does not give."""
    notes = reference_notes(matrix).printed
    if undertrained(matrix.cells.values()):
        notes = [*notes, CELL_NOTES["x"]]
    return markdown(rows) + (f"\n{' '.join(notes)}\n" if notes else "")


def beside_published(matrix: Matrix, rule: Rule, source: str) -> str:
    ours = {column: mean_texts(matrix, column, "accuracy", rule) for column in matrix.columns}
    rows = [["Method", *(name for c in matrix.columns for name in (c.label, "Published"))]]
    for row in matrix.rows:
        rows.append([marked(row)])
        for column in matrix.columns:
            figures = published_figures().get((row.method, column.dataset, "accuracy"), [])
            theirs = [figure.text.split()[0] for figure in figures if figure.source == source]
            rows[-1] += [with_marks(ours[column][row]), "".join(theirs)]
    return with_notes(rows, matrix)


def plain_main_table() -> str:
    """Return the table of the default methods, with the row of the validation set alone."""
    methods = ["all", "support_only"]
    return beside_published(matrix_of(methods, MAIN_TASKS), "val", "p3mix-table2")


def experiment_matrix(name: str, dataset: str = "") -> Matrix:
    (matrix,) = arrange(e for e in entries_of(name) if dataset in ("", e.spec.dataset))
    return matrix


def experiment_beside_table_2(name: str) -> str:
    return beside_published(experiment_matrix(name), "val", "p3mix-table2")


def accuracies(name: str, published: Sequence[str] = ()) -> str:
    """Return an experiment's table, with a line of figures for each method in `published`."""
    matrix = experiment_matrix(name)
    rows = [["Method", *(column.label for column in matrix.columns)]]
    columns = [mean_texts(matrix, column, "accuracy", "val") for column in matrix.columns]
    for row in matrix.rows:
        texts = (Text(c[row].text, "x" if "x" in c[row].marks else "") for c in columns)
        rows.append([marked(row), *map(with_marks, texts)])
    for method in published:
        figures = (published_figures()[method, c.dataset, "accuracy"][0] for c in matrix.columns)
        rows.append([f"{title_of(Registry()[method])}, published", *(f.text for f in figures)])
    return with_notes(rows, matrix)


def against_compute() -> Figure:
    task = "cifar10_1"
    return pictures.compute(
        {
            "Modern recipe, short": experiment_matrix("modern", task),
            "Plain recipe, short": matrix_of(["all"], [task]),
            "Modern recipe, long": experiment_matrix("modern-long", task),
            "P³Mix-C with its authors' settings": experiment_matrix("p3mix-authors", task),
        }
    )


def lacking(grid: Grid, dataset: str, entries: list[Entry]) -> list[str]:
    """Return the methods whose trials on the dataset are not all there."""
    family = dataset.partition(":")[0]
    planned = [
        e
        for e in entries
        if e.metadata.budget == grid.budget
        if e.spec.dataset == dataset or (e.metadata.region and e.spec.dataset.startswith(family))
    ]
    tasks, seeds = (
        {e.spec.dataset for e in planned} or {dataset},
        grid.seeds_of.get(dataset, grid.seeds),
    )

    def place(entry: Entry) -> tuple[str, str, int, str]:
        spec = entry.spec
        return spec.method, spec.dataset, spec.seed, spec.backbone if grid.backbones else ""

    done = {place(e) for e in planned}
    done -= {place(e) for e in planned if e.status not in ("ok", "not_applicable")}
    names = (kind.name for kind in Registry().expand(grid.methods))
    backbones = grid.backbones or [""]
    return [name for name in names if not done.issuperset(product([name], tasks, seeds, backbones))]


def missing_datasets(grid: Grid, entries: list[Entry]) -> list[str]:
    """Return a phrase for the datasets that lack trials, if there are any."""
    gaps = {d: absent for d in grid.datasets if (absent := lacking(grid, d, entries))}
    if not gaps:
        return []
    methods = dict.fromkeys(method for each in gaps.values() for method in each)
    lacks_all = len(methods) == len(Registry().expand(grid.methods))
    return [f"`{', '.join(gaps)}`" + ("" if lacks_all else f" for `{', '.join(methods)}`")]


def missing_cases(grid: Grid, entries: list[Entry]) -> list[str]:
    absent = {case.name for case in grid.cases} - {"", *(e.metadata.case for e in entries)}
    return [f"the case `{case}`" for case in sorted(absent)]


def unmeasured() -> str:
    """Return the table of what the shipped experiments still lack."""
    rows, without_trials = [["Experiment", "What is missing"]], []
    for name in shipped_experiments():
        experiment, entries = load_experiment(name), entries_of(name)
        # A leaderboard's case is shipped whole, and its notes would name any gap.
        missing_in = missing_cases if experiment.view.kind == "leaderboard" else missing_datasets
        if not entries:
            without_trials.append(f"`{name}`")
        elif missing := missing_in(experiment.grid, entries):
            rows.append([f"`{name}`", "; ".join(missing)])
    if without_trials:
        rows.append([", ".join(without_trials), "All trials"])
    return markdown(rows)


F_MNIST = ["fmnist1", "fmnist2"]
MAIN_TASKS = [*F_MNIST, "cifar10_1", "cifar10_2"]
PICTURES: dict[str, Callable[[], Figure]] = {
    "leaderboard.png": lambda: leaderboards.picture(boards("suite-tables")[0]),
    "plain-and-modern.png": lambda: pictures.recipes(
        matrix_of(["all"], MAIN_TASKS), experiment_matrix("modern")
    ),
    "accuracy-and-compute.png": against_compute,
}
TABLES: dict[str, Callable[[], str]] = {
    "suite-tables": lambda: leaderboards.markdown(boards("suite-tables")[0]),
    "suite-cases": lambda: leaderboards.cases(boards("suite-tables")[1:]),
    "suite-features": lambda: leaderboards.markdown(boards("suite-features")[0], top=5),
    "suite-images": lambda: leaderboards.markdown(boards("suite-images")[0], top=5),
    "modern": partial(accuracies, "modern"),
    "long": partial(accuracies, "modern-long-self-training", ["lagam"]),
    "main": plain_main_table,
    "authors": partial(experiment_beside_table_2, "p3mix-authors"),
    "ablation": lambda: beside_published(
        matrix_of(load_experiment("p3mix-table3").grid.methods, F_MNIST), "last", "p3mix-table3"
    ),
    "stl10": partial(experiment_beside_table_2, "p3mix-stl10"),
    "unmeasured": unmeasured,
    "reproduced": lambda: reproduction.verdicts(contents().listings),
    "own-data": own_data.by_table,
    "audit": own_data.by_labeling,
}


def updated(page: Path) -> str:
    return GENERATED.sub(lambda m: m[1] + TABLES[m[2]]() + m[3], page.read_text("utf-8"))


def linked_names() -> set[str]:
    texts = "".join(page.read_text("utf-8") for page in PAGES)
    return set(re.findall(r"\]\([./]*reports/reference/([^)]+)\)", texts))


def rendered(names: set[str]) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    for section in plan_sections(contents(), ReportOptions(full=True)):
        files |= {f"{table.name}.md": to_markdown(table).encode() for table in section.tables}
        for plot in (plot for plot in section.plots if f"{plot.name}.png" in names):
            with paper_style():
                files[f"{plot.name}.png"] = render(plot.draw()).files["png"]
    for name in names & PICTURES.keys():
        with paper_style():
            files[name] = render(PICTURES[name]()).files["png"]
    return {name: files[name] for name in names}


def pack() -> None:
    """Pack the records, and store the priors that were estimated for the suite's splits."""
    store = reference_store()
    ranked = {
        trial.spec.id for plan in store.plans() if plan.is_leaderboard for trial in plan.trials
    }
    on_boards = (record for record in store.records() if record.spec.id in ranked)
    add_estimates([*on_boards, *store.tuning.records()], store.root)
    store.pack()
    store.tuning.pack()


if __name__ == "__main__":
    pack()
    for page in PAGES:
        page.write_text(updated(page), "utf-8")
    current = rendered(linked_names())
    for stale in RENDERED.iterdir():
        stale.unlink()
    for name, content in current.items():
        (RENDERED / name).write_bytes(content)
