"""The table of the time and memory that a trial takes."""

from collections.abc import Callable
from statistics import fmean

from bench.report.layout.matrix import Matrix
from bench.report.parts import Heading, Table, Text
from bench.report.tables.builder import Slot, build_table
from bench.report.text.machines import machine_notes, origin_notes
from bench.report.text.notes import setup_notes
from bench.report.text.wording import seconds
from bench.store import Run

CAPTION = (
    "Cost of one trial, evaluation included: mean CPU and wall-clock seconds, and peak memory."
)
COSTS: dict[str, Callable[[list[Run]], str]] = {
    "CPU s": lambda runs: seconds(fmean(run.cpu_seconds for run in runs)),
    "Wall s": lambda runs: seconds(fmean(run.wall_seconds for run in runs)),
    "GB": lambda runs: f"{max(run.peak_memory_mb for run in runs) / 1024:.1f}",
}


def cost_table(name: str, matrix: Matrix) -> Table:
    slots = []
    for column in matrix.columns:
        runs = {row: [r.run for r in matrix.cell(row, column).records] for row in matrix.rows}
        for heading, show in COSTS.items():
            texts = {row: Text(show(own)) for row, own in runs.items() if own}
            slots.append(Slot(Heading(heading, column.label, column.dataset), texts))
    notes = setup_notes(matrix) + origin_notes(matrix) + machine_notes(matrix)
    return build_table(name, "Cost", CAPTION, matrix.rows, slots, notes, marks_rows=False)
