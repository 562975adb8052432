"""A metric against a swept parameter: lines over numbers, and dots over names."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from bench.core.options import Rule, Value
from bench.core.plotting import series_style
from bench.core.spec import Array
from bench.report.figures import drawing
from bench.report.layout.matrix import Cell, Matrix, Row
from bench.report.parts import Plot
from bench.report.text import wording
from bench.report.text.parameters import axis_title, phrase, tick_label, value_order

LOGARITHMIC_FROM = 10  # the largest value over the smallest, if they are unevenly spaced
MOST_TICKS = 7
DOT_LINE_INCHES = 0.17


@dataclass(frozen=True)
class Panel:
    title: str
    names: list[str]  # of its lines; the same in every panel
    means: Array  # by line, then by value
    spreads: Array
    flawed: Array  # whether a seed is missing or collapsed


def sweep_figure(name: str, matrix: Matrix, metric: str, rules: Sequence[Rule]) -> Plot:
    """Plot a metric against the first of the swept parameters."""
    param = matrix.params[0]
    values = sorted({c.point[0][1] for c in matrix.columns}, key=lambda v: value_order(param, v))
    is_numeric = all(type(value) in (int, float) for value in values)
    panels = _panels(matrix, values, metric, rules)

    def draw() -> Figure:
        if not is_numeric:
            return _dots(panels, param, values, metric)
        # Panels that differ only by rule share their scale.
        return _lines(panels, param, values, metric, sharey=len(panels) == len(rules))

    text = f"{wording.measured([metric], rules)}, by {wording.lower_case(axis_title(param))}. "
    text += drawing.BANDS if is_numeric else drawing.BARS
    if any(panel.flawed.any() for panel in panels):
        text += " Hollow points lack a seed, or have one that predicts one class only."
    return Plot(name, drawing.caption(text, matrix, rules), draw)


def _panels(
    matrix: Matrix, values: Sequence[Value], metric: str, rules: Sequence[Rule]
) -> list[Panel]:
    """Make a panel of the methods for each dataset, or one panel of a single method's datasets."""

    def cells(row: Row, series: str) -> list[Cell]:
        by_value = {c.point[0][1]: matrix.cell(row, c) for c in matrix.series[series]}
        return [by_value.get(value, Cell()) for value in values]

    def panel(title: str, names: list[str], lines: list[list[Cell]], rule: Rule) -> Panel:
        means, spreads = zip(
            *(drawing.over_seeds(each, metric, rule) for each in lines), strict=True
        )
        flawed = [[_is_flawed(matrix, cell, rule) for cell in line] for line in lines]
        title += f", at {wording.CHOSEN_EPOCH[rule]}" if len(rules) > 1 else ""
        return Panel(textwrap.fill(title, 46), names, *map(np.array, (means, spreads, flawed)))

    labels = [drawing.label_of(matrix, row, rules[0]) for row in matrix.rows]
    if len(matrix.rows) == 1:
        lines = [cells(matrix.rows[0], series) for series in matrix.series]
        return [panel(labels[0], list(matrix.series), lines, rule) for rule in rules]
    return [
        panel(series, labels, [cells(row, series) for row in matrix.rows], rule)
        for rule in rules
        for series in matrix.series
    ]


def _is_flawed(matrix: Matrix, cell: Cell, rule: Rule) -> bool:
    return 0 < len(cell.records) < matrix.seed_count or bool(cell.collapsed(rule))


def _lines(
    panels: Sequence[Panel], param: str, values: list[Any], metric: str, sharey: bool
) -> Figure:
    figure, every = drawing.panels(len(panels), sharey=sharey)
    is_uneven = not np.allclose(np.diff(values, 2), 0)
    for axes, panel in zip(every, panels, strict=True):
        for index, name in enumerate(panel.names):
            means, style = panel.means[index], series_style(index)
            drawing.band(axes, values, means, panel.spreads[index], label=name, **style)
            _hollow(axes, np.array(values), means, panel.flawed[index], style)
        if values[0] > 0 and values[-1] / values[0] >= LOGARITHMIC_FROM and is_uneven:
            axes.set_xscale("log")
        if len(values) <= MOST_TICKS:
            axes.set_xticks(values, [tick_label(param, value) for value in values])
            axes.xaxis.set_minor_locator(NullLocator())
        axes.set(xlabel=axis_title(param), title=panel.title)
        if _is_leftmost(axes):
            axes.set_ylabel(wording.metric_phrase([metric]))
    drawing.add_legend(figure)
    return figure


def _dots(panels: Sequence[Panel], param: str, values: list[Any], metric: str) -> Figure:
    """Draw the methods down the side and the values in the legend, unless the values are more."""
    side, legend = panels[0].names, [wording.sentence_case(phrase(param, v)) for v in values]
    if is_turned := len(legend) > len(side):
        side, legend = legend, side
    inches = 0.6 + DOT_LINE_INCHES * len(side) * max(1, len(legend) / 2)
    figure, every = drawing.panels(len(panels), inches, sharey=True)
    for axes, panel in zip(every, panels, strict=True):
        parts = (panel.means, panel.spreads, panel.flawed)
        means, spreads, flawed = parts if is_turned else (part.T for part in parts)
        for index, name in enumerate(legend):
            style: dict[str, Any] = series_style(index) | {"linestyle": "none", "markersize": 4}
            ys = np.arange(len(side)) + 0.6 * (index - (len(legend) - 1) / 2) / len(legend)
            xs, spread = means[index], spreads[index]
            axes.plot(xs, ys, label=name, **style)
            axes.hlines(ys, xs - spread, xs + spread, style["color"], lw=0.8)
            _hollow(axes, xs, ys, flawed[index], style)
        axes.set_yticks(range(len(side)), [textwrap.fill(s, drawing.LABEL_WIDTH) for s in side])
        axes.set(xlabel=wording.metric_phrase([metric]), title=panel.title)
        axes.set_ylim(len(side) - 0.5, -0.5)
    drawing.add_legend(figure)
    return figure


def _hollow(axes: Axes, xs: Array, ys: Array, which: Array, style: dict[str, Any]) -> None:
    look = {"marker": style["marker"], "facecolors": "white", "edgecolors": style["color"]}
    axes.scatter(xs[which], ys[which], 22, zorder=3, **look)


def _is_leftmost(axes: Axes) -> bool:
    place = axes.get_subplotspec()
    return place is None or place.is_first_col()
