"""Figures: sensitivity, curves by epoch, and accuracy against cost."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from bench.core.options import Rule
from bench.core.plotting import COLOURS, COLUMN_INCHES, PAGE_INCHES, series_style
from bench.report import wording
from bench.report.machines import machine_notes, rows_run_elsewhere
from bench.report.matrix import Cell, Column, Matrix, Row, symbol
from bench.report.section import Plot

PANEL_INCHES = 1.9
LEGEND_LINE_INCHES = 0.16
LABEL_WIDTH = 26
BANDS = "Bands span one sample standard deviation over seeds."
RUN_ELSEWHERE = "Hollow: timed on another machine or precision"


def sensitivity(name: str, matrix: Matrix, metric: str, rules: Sequence[Rule]) -> Plot:
    lines: dict[tuple[Row, Column], dict[Any, Cell]] = {}
    for column in matrix.columns:
        for row in matrix.rows:
            if matrix.cell(row, column).entries:
                line = lines.setdefault((replace(row, swept=None), column), {})
                line[row.swept] = matrix.cell(row, column)
    values = sorted({value for line in lines.values() for value in line})
    numeric = all(isinstance(v, int | float) and not isinstance(v, bool) for v in values)
    one_method = len({row for row, _ in lines}) == 1

    def draw() -> Figure:
        figure, panels = _panels(len(rules), len(lines), sharey=True)
        for axes, rule in zip(panels, rules, strict=True):
            for index, ((row, column), line) in enumerate(lines.items()):
                xs = [value if numeric else values.index(value) for value in line]
                samples = [list(cell.values(metric, rule).values()) for cell in line.values()]
                label = column.label if one_method else f"{row.label}, {column.label}"
                style = series_style(index)
                means = _band(axes, xs, samples, metric, label=label, **style)
                flawed = [bool(_flaw(matrix, cell, [rule])) for cell in line.values()]
                hollow: dict[str, Any] = {
                    "facecolors": "white",
                    "edgecolors": style["color"],
                    "zorder": 3,
                }
                axes.scatter(
                    np.array(xs)[flawed], means[flawed], 22, marker=style["marker"], **hollow
                )
            if not numeric:
                axes.set_xticks(range(len(values)), list(map(str, values)))
            elif values[0] > 0 and values[-1] / values[0] >= 30:
                _log_x(axes)
            title = f"{next(iter(lines))[0].label}, " if one_method else ""
            axes.set(xlabel=symbol(matrix.param), title=f"{title}selection: {rule}")
        panels[0].set_ylabel(wording.metric_phrase([metric]))
        _legend(figure, panels[0])
        return figure

    caption = f"{wording.metric_phrase([metric])} against {symbol(matrix.param)}. {BANDS}"
    if any(_flaw(matrix, cell, rules) for cell in matrix.cells.values()):
        caption += " Hollow points lack a seed or include a collapsed one."
    return Plot(name, _captioned(caption, matrix, rules), draw)


def compared_curves(name: str, matrix: Matrix, metrics: Sequence[str]) -> Plot:
    """One panel per metric, one line per method, for a matrix of one column."""
    cells = _finished(matrix)

    def draw() -> Figure:
        figure, panels = _panels(len(metrics), len(cells) + 1, sharey=False)
        for axes, metric in zip(panels, metrics, strict=True):
            for index, (row, cell) in enumerate(cells.items()):
                _curve(
                    axes,
                    cell,
                    metric,
                    label=_label(matrix, row),
                    markevery=0.15,
                    **series_style(index),
                )
            prior = next(iter(cells.values())).records[0].true_prior
            if metric.endswith("positive_rate") and prior is not None:
                axes.axhline(100 * prior, color="black", ls=":", lw=0.9, label="True prior of U")
            axes.set(
                xlabel="Epoch",
                ylabel=wording.metric_phrase([metric]),
                title=matrix.columns[0].label,
            )
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        _legend(figure, panels[0])
        return figure

    return Plot(
        name, _captioned(f"Curves by epoch. {BANDS}", matrix, ()), draw, matrix.columns[0].dataset
    )


def learning_curves(name: str, matrix: Matrix, metric: str) -> Plot:
    """One small panel per method, for a matrix of one column: a dozen lines in one is a blur."""
    cells = _finished(matrix)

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
            axes.set_title(textwrap.fill(_label(matrix, row), LABEL_WIDTH), fontsize=7, y=1, pad=3)
            axes.xaxis.set_major_locator(MaxNLocator(3, integer=True))
            axes.yaxis.set_major_locator(MaxNLocator(4))
            axes.tick_params(labelleft=place % across == 0)
        figure.supxlabel("Epoch", fontsize=8)
        figure.supylabel(wording.metric_phrase([metric]), fontsize=8, x=0.05 / width)
        return figure

    caption = f"{wording.metric_phrase([metric])} by epoch on {matrix.columns[0].label}. {BANDS}"
    grey = "Grey marks the warm-up, which no rule selects from."
    return Plot(name, _captioned(f"{caption} {grey}", matrix, ()), draw, matrix.columns[0].dataset)


def against_cost(name: str, matrix: Matrix, metric: str, rule: Rule) -> Plot:
    cells = {row: cell for row, cell in _finished(matrix).items() if cell.values(metric, rule)}
    on_cpu = all(r.run.device == "cpu" for cell in cells.values() for r in cell.records)
    elsewhere = rows_run_elsewhere(matrix, matrix.columns[0])

    def draw() -> Figure:
        figure, (axes,) = _panels(1, len(cells) + (3 if elsewhere else 0), sharey=False)
        for index, (row, cell) in enumerate(cells.items()):
            (mean,), (spread,) = _summary([list(cell.values(metric, rule).values())], metric)
            cost = fmean(r.run.cpu_seconds if on_cpu else r.run.wall_seconds for r in cell.records)
            style: dict[str, Any] = series_style(index) | {"linestyle": "none", "markersize": 4.5}
            style |= {"markerfacecolor": "white", "zorder": 3} if row in elsewhere else {}
            axes.plot(max(cost, 0.01), mean, label=_label(matrix, row, [rule]), **style)
            axes.vlines(max(cost, 0.01), mean - spread, mean + spread, style["color"], lw=0.7)
        _log_x(axes)
        axes.set_xlabel(f"{'CPU' if on_cpu else 'Wall'} seconds per trial")
        axes.set(ylabel=wording.metric_phrase([metric]), title=matrix.columns[0].label)
        _legend(figure, axes, title=RUN_ELSEWHERE if elsewhere else None)
        return figure

    caption = (
        f"{wording.metric_phrase([metric])} against cost. Bars span one sample standard deviation."
    )
    return Plot(
        name,
        " ".join([_captioned(caption, matrix, [rule]), *machine_notes(matrix)]),
        draw,
        matrix.columns[0].dataset,
    )


def _finished(matrix: Matrix) -> dict[Row, Cell]:
    cells = {row: matrix.cell(row, matrix.columns[0]) for row in matrix.rows}
    return {row: cell for row, cell in cells.items() if cell.records}


def _flaw(matrix: Matrix, cell: Cell, rules: Sequence[Rule]) -> str:
    flaws = [f"n={len(cell.records)}"] if len(cell.records) < matrix.seed_count else []
    return ", ".join([*flaws, "collapsed"] if any(map(cell.collapsed, rules)) else flaws)


def _label(matrix: Matrix, row: Row, rules: Sequence[Rule] = ()) -> str:
    flaw = _flaw(matrix, matrix.cell(row, matrix.columns[0]), rules)
    return str(wording.row_text(matrix, row)) + (f" ({flaw})" if flaw else "")


def _captioned(text: str, matrix: Matrix, rules: Sequence[Rule]) -> str:
    return " ".join([text, wording.conditions(matrix, rules), *wording.notes(matrix, rules)])


def _panels(count: int, legend_entries: int, sharey: bool) -> tuple[Figure, list[Axes]]:
    width = COLUMN_INCHES if count == 1 else PAGE_INCHES
    legend_lines = math.ceil(legend_entries / (3 if count == 1 else 6))
    height = PANEL_INCHES + 0.3 + LEGEND_LINE_INCHES * legend_lines
    figure = Figure((width, height), layout="constrained")
    return figure, list(figure.subplots(1, count, sharey=sharey, squeeze=False)[0])


def _legend(figure: Figure, axes: Axes, title: str | None = None) -> None:
    lines = list(axes.get_lines())
    labels = [textwrap.fill(str(line.get_label()), 2 * LABEL_WIDTH) for line in lines]
    longest = max(map(len, labels), default=0)
    across = max(1, int(figure.get_figwidth() / (0.4 + 0.055 * longest)))
    figure.legend(
        lines, labels, loc="outside lower center", ncols=across, columnspacing=1, title=title
    )


def _log_x(axes: Axes) -> None:
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    steps = (1,) if high / low > 200 else (1, 2, 5) if high / low > 6 else (1, 1.5, 2, 3, 4, 6, 8)
    axes.xaxis.set_major_locator(LogLocator(subs=steps))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())


def _summary(samples: Sequence[Sequence[float]], metric: str) -> tuple[Any, Any]:
    scale = 100 if wording.is_share(metric) else 1
    means = [fmean(sample) if sample else math.nan for sample in samples]
    spreads = [np.std(sample, ddof=1) if len(sample) > 1 else 0 for sample in samples]
    return scale * np.array(means), scale * np.array(spreads)


def _band(
    axes: Axes, xs: Sequence[float], samples: Sequence[Sequence[float]], metric: str, **style: Any
) -> Any:
    means, spreads = _summary(samples, metric)
    axes.plot(xs, means, **style)
    axes.fill_between(xs, means - spreads, means + spreads, color=style["color"], alpha=0.18, lw=0)
    return means


def _curve(axes: Axes, cell: Cell, metric: str, **style: Any) -> None:
    curves = [curve for record in cell.records if (curve := record.curve(metric))]
    samples = [[v for v in epoch if v is not None] for epoch in zip(*curves, strict=True)]
    _band(axes, range(1, len(samples) + 1), samples, metric, **style)
