"""A metric against the time that a trial takes."""

from statistics import fmean
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from bench.core.options import Rule
from bench.core.plotting import series_style
from bench.report.figures import drawing
from bench.report.layout.matrix import Matrix
from bench.report.parts import Plot
from bench.report.text import wording
from bench.report.text.machines import machine_notes, rows_run_elsewhere

RUN_ELSEWHERE = "Hollow: timed on another machine or precision"


def against_cost(name: str, matrix: Matrix, metric: str, rule: Rule) -> Plot:
    """Plot a metric against training time, for a matrix of one column."""
    (column,), finished = matrix.columns, drawing.finished_cells(matrix)
    cells = {row: cell for row, cell in finished.items() if cell.values(metric, rule)}
    on_cpu = all(r.run.device == "cpu" for cell in cells.values() for r in cell.records)
    elsewhere = rows_run_elsewhere(matrix, column)

    def draw() -> Figure:
        figure, (axes,) = drawing.panels(1)
        for index, (row, cell) in enumerate(cells.items()):
            (mean,), (spread,) = drawing.over_seeds([cell], metric, rule)
            cost = fmean(r.run.cpu_seconds if on_cpu else r.run.wall_seconds for r in cell.records)
            style: dict[str, Any] = series_style(index) | {"linestyle": "none", "markersize": 4.5}
            style |= {"markerfacecolor": "white", "zorder": 3} if row in elsewhere else {}
            axes.plot(max(cost, 0.01), mean, label=drawing.label_of(matrix, row, rule), **style)
            axes.vlines(max(cost, 0.01), mean - spread, mean + spread, style["color"], lw=0.7)
        log_x(axes)
        axes.set_xlabel(f"{'CPU' if on_cpu else 'Wall-clock'} seconds per trial")
        axes.set(ylabel=wording.metric_phrase([metric]), title=column.label)
        drawing.add_legend(figure, RUN_ELSEWHERE if elsewhere else None)
        return figure

    text = f"{wording.measured([metric], [rule])}, against training time. {drawing.BARS}"
    parts = [drawing.caption(text, matrix, [rule]), *machine_notes(matrix).printed]
    return Plot(name, " ".join(parts), draw, column.dataset)


def log_x(axes: Axes) -> None:
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    steps = (1,) if high / low > 200 else (1, 2, 5) if high / low > 6 else (1, 1.5, 2, 3, 4, 6, 8)
    axes.xaxis.set_major_locator(LogLocator(subs=steps))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
