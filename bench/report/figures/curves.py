"""Metrics by epoch, for a matrix of one column."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bench.core.metrics import metric_named
from bench.core.plotting import COLOURS, COLUMN_INCHES, PAGE_INCHES, series_style
from bench.report.figures import drawing
from bench.report.layout.matrix import Cell, Matrix
from bench.report.parts import Plot
from bench.report.text import wording


def overlaid_curves(name: str, matrix: Matrix, metrics: Sequence[str]) -> Plot:
    """Plot a panel for each metric, with a line for each method."""
    (column,), cells, (rule,) = matrix.columns, drawing.finished_cells(matrix), matrix.rules()

    def draw() -> Figure:
        figure, panels = drawing.panels(len(metrics))
        for axes, metric in zip(panels, metrics, strict=True):
            for index, (row, cell) in enumerate(cells.items()):
                label = drawing.label_of(matrix, row, rule)
                _curve(axes, cell, metric, label=label, markevery=0.15, **series_style(index))
            prior = next(iter(cells.values())).records[0].true_prior
            if metric.endswith("positive_rate") and prior is not None:
                height = metric_named(metric).scale * prior
                axes.axhline(height, color="black", ls=":", lw=0.9, label="True class prior")
            axes.set(xlabel="Epoch", ylabel=wording.metric_phrase([metric]), title=column.label)
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        drawing.add_legend(figure)
        return figure

    text = f"{wording.metric_phrase(metrics)} by epoch on {column.label}. {drawing.BANDS}"
    return Plot(name, drawing.caption(text, matrix, [rule]), draw, column.dataset)


def learning_curves(name: str, matrix: Matrix, metric: str) -> Plot:
    """Plot a small panel for each method, since a dozen lines in one panel cannot be read."""
    (column,), cells, (rule,) = matrix.columns, drawing.finished_cells(matrix), matrix.rules()

    def draw() -> Figure:
        across = min(len(cells), 5)
        down = math.ceil(len(cells) / across)
        width, height = max(COLUMN_INCHES, PAGE_INCHES * across / 5), 1.3 * down + 0.3
        figure = Figure((width, height))
        # Fixed margins: an automatic layout takes seconds on this many panels.
        margins = {"left": 0.55 / width, "bottom": 0.45 / height, "top": 1 - 0.3 / height}
        grid = figure.add_gridspec(down, across, right=0.99, hspace=0.6, wspace=0.1, **margins)
        first = None
        for place, (row, cell) in enumerate(cells.items()):
            axes = figure.add_subplot(grid[divmod(place, across)], sharey=first)
            first = first or axes
            _curve(axes, cell, metric, color=COLOURS[0])
            if warmup := cell.records[0].warmup_epochs:
                axes.axvspan(0.5, warmup + 0.5, color="#000000", alpha=0.08, lw=0)
            title = textwrap.fill(drawing.label_of(matrix, row, rule), drawing.LABEL_WIDTH)
            axes.set_title(title, fontsize=7, y=1, pad=3)
            axes.xaxis.set_major_locator(MaxNLocator(3, integer=True))
            axes.yaxis.set_major_locator(MaxNLocator(4))
            axes.tick_params(labelleft=place % across == 0)
        figure.supxlabel("Epoch", fontsize=8)
        figure.supylabel(wording.metric_phrase([metric]), fontsize=8, x=0.05 / width)
        return figure

    text = (
        f"{wording.metric_phrase([metric])} by epoch on {column.label}. {drawing.BANDS} "
        "Grey marks the warm-up epochs, which are never selected."
    )
    return Plot(name, drawing.caption(text, matrix, [rule]), draw, column.dataset)


def _curve(axes: Axes, cell: Cell, metric: str, **style: Any) -> None:
    curves = [curve for record in cell.records if (curve := record.curve(metric))]
    samples = [[v for v in epoch if v is not None] for epoch in zip(*curves, strict=True)]
    drawing.band(axes, range(1, len(samples) + 1), *drawing.summary(samples, metric), **style)
