"""What the figures share: panels, legends, bands, labels and captions."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bench.core.metrics import metric_named
from bench.core.options import Rule
from bench.core.plotting import COLUMN_INCHES, PAGE_INCHES
from bench.core.spec import Array
from bench.report.layout.matrix import Cell, Matrix, Row
from bench.report.text import wording
from bench.report.text.marks import cell_marks
from bench.report.text.notes import table_notes

PANEL_INCHES = 1.9
LEGEND_LINE_INCHES = 0.16
LABEL_WIDTH = 26
BANDS = "Bands show one standard deviation over seeds."
BARS = "Bars show one standard deviation over seeds."


def panels(count: int, inches: float = PANEL_INCHES, **sharing: bool) -> tuple[Figure, list[Axes]]:
    """Make a figure as wide as a paper's column for one panel, or as its page for several."""
    across = count if count <= 4 else 3
    down = math.ceil(count / across)
    height = inches * down + 0.3
    figure = Figure((COLUMN_INCHES if count == 1 else PAGE_INCHES, height), layout="constrained")
    options: dict[str, Any] = {"squeeze": False, **sharing}
    every = list(figure.subplots(down, across, **options).flat)
    for spare in every[count:]:
        spare.remove()
    return figure, every[:count]


def add_legend(figure: Figure, title: str | None = None) -> None:
    """Add one legend for all panels, and room for it. A label may start with an underscore."""
    drawn = (line for axes in figure.axes for line in axes.get_lines())
    lines = {textwrap.fill(str(line.get_label()), 2 * LABEL_WIDTH): line for line in drawn}
    longest = max(map(len, lines), default=0)
    across = max(1, int(figure.get_figwidth() / (0.4 + 0.055 * longest)))
    down = math.ceil(len(lines) / across) + bool(title)
    figure.set_figheight(figure.get_figheight() + LEGEND_LINE_INCHES * down)
    layout: dict[str, Any] = {"loc": "outside lower center", "ncols": across, "columnspacing": 1}
    figure.legend(list(lines.values()), list(lines), title=title, **layout)


def summary(samples: Sequence[Sequence[float]], metric: str) -> tuple[Array, Array]:
    """Return each sample's mean and standard deviation, in the units of the axis."""
    scale = metric_named(metric).scale
    means = [fmean(sample) if sample else math.nan for sample in samples]
    spreads = [np.std(sample, ddof=1) if len(sample) > 1 else 0 for sample in samples]
    return scale * np.array(means), scale * np.array(spreads)


def over_seeds(cells: Sequence[Cell], metric: str, rule: Rule) -> tuple[Array, Array]:
    return summary([list(cell.values(metric, rule).values()) for cell in cells], metric)


def band(axes: Axes, xs: Sequence[Any], means: Array, spreads: Array, **style: Any) -> None:
    axes.plot(xs, means, **style)
    axes.fill_between(xs, means - spreads, means + spreads, color=style["color"], alpha=0.18, lw=0)


def finished_cells(matrix: Matrix) -> dict[Row, Cell]:
    """Return the cells that have a finished trial, for a matrix of one column."""
    cells = {row: matrix.cell(row, matrix.columns[0]) for row in matrix.rows}
    return {row: cell for row, cell in cells.items() if cell.records}


def label_of(matrix: Matrix, row: Row, rule: Rule) -> str:
    """Return a row's label, with the marks that a table would put on it and its cells."""
    text, cells = wording.row_text(row), [matrix.cell(row, column) for column in matrix.columns]
    marks = ",".join(filter(None, [text.marks, cell_marks(cells, rule)]))
    is_short = len(cells) == 1 and len(cells[0].records) < matrix.seed_count
    return str(replace(text, marks=marks)) + (f" (n={len(cells[0].records)})" if is_short else "")


def caption(text: str, matrix: Matrix, rules: Sequence[Rule]) -> str:
    return " ".join([text + wording.alarm(matrix, rules), *table_notes(matrix, rules).printed])
