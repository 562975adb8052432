"""A leaderboard's figures: its critical-difference diagram, and a score against the cost."""

import math
import textwrap
from collections.abc import Sequence
from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from bench.core.metrics import PERCENT, metric_named
from bench.core.plotting import COLOURS, PAGE_INCHES
from bench.core.spec import Array
from bench.report.figures.costs import RUN_ELSEWHERE, log_x
from bench.report.leaderboard.ranking import Ranking, Standing
from bench.report.parts import Plot
from bench.report.statistics import LEVEL
from bench.report.text import wording
from bench.report.text.machines import rows_timed_elsewhere

BLUE, ORANGE, GREEN = COLOURS[:3]
DARK, GREY = "#222222", "#999999"
LINE_INCHES, BAR_LINES, NAME_SHARE = 0.15, 0.42, 0.27
LABEL_POINTS, CHARACTER_POINTS, LONGEST_NAME = 6.5, 3.7, 30


def critical_differences(name: str, ranking: Ranking, score: str) -> Plot:
    """Draw the methods along their mean rank, and join those that Nemenyi's test cannot part."""
    title, tasks = metric_named(score).title, ranking.task_count(score)
    p, gap = ranking.friedman(score) or (1, math.inf)
    ordered = sorted(ranking.ranked, key=lambda standing: standing.ranks[score])
    ranks, count = [standing.ranks[score] for standing in ordered], len(ordered)
    bars = cliques(ranks, gap if p < LEVEL else math.inf)

    def draw() -> Figure:
        first, half = 1 + BAR_LINES * len(bars), math.ceil(count / 2)
        top, bottom, margin = -3.6, first + half, (count - 1) * NAME_SHARE / (1 - 2 * NAME_SHARE)
        figure = Figure((PAGE_INCHES, LINE_INCHES * (bottom - top)))
        axes = figure.add_axes((0, 0, 1, 1), xlim=(1 - margin, count + margin), ylim=(bottom, top))
        axes.set_axis_off()
        axes.hlines(0, 1, count, DARK, lw=0.8)
        axes.vlines(range(1, count + 1), -0.25, 0, DARK, lw=0.6)
        for tick in {1, *range(0, count + 1, 1 if count <= 12 else 5)} - {0}:
            axes.text(tick, -0.45, str(tick), ha="center", va="bottom", size=7)
        shown = min(gap, count - 1)
        axes.plot([1, 1 + shown], [-1.9, -1.9], "|-", color=DARK, lw=0.9)
        axes.text(1, -2.3, f"Critical difference: {gap:.1f}", va="bottom", size=7)
        axes.text(1 - 0.04 * margin, -0.45, f"Mean rank by {title}  ", ha="right", va="bottom")
        for index, (standing, rank) in enumerate(zip(ordered, ranks, strict=True)):
            is_left, colour = index < half, _colour(ranking, standing)
            height = first + (index if is_left else count - 1 - index)
            end, pad = (1, -0.02 * margin) if is_left else (count, 0.02 * margin)
            line = GREY if colour == DARK else colour
            axes.plot([rank, rank, end + pad], [0, height, height], color=line, lw=0.6)
            words = [_name(standing), f"{rank:.1f}"]
            text, side = (
                "  ".join(words if is_left else words[::-1]),
                "right" if is_left else "left",
            )
            axes.text(end + 2 * pad, height, text, ha=side, va="center", size=7, color=colour)
        heights = 0.6 + BAR_LINES * np.arange(len(bars))
        lows, highs = np.reshape(bars, (-1, 2)).T
        reach = 0.005 * count
        axes.hlines(heights, lows - reach, highs + reach, BLUE, lw=2.2, capstyle="round", zorder=3)
        return figure

    caption = (
        f"Mean rank by {title} over {tasks} tasks, where 1 is best. Friedman's test gives "
        f"{wording.p_phrase(p)}. A bar joins methods that it and Nemenyi's test cannot tell apart "
        f"at the {LEVEL} level.{_alarm(ranking)}"
    )
    return Plot(name, caption, draw)


def cliques(ranks: Sequence[float], gap: float) -> list[tuple[float, float]]:
    """Return the ends of each longest run of the sorted ranks that spans less than `gap`."""
    starts: dict[int, int] = {}
    for start, low in enumerate(ranks):
        starts.setdefault(sum(rank - low < gap for rank in ranks) - 1, start)
    return [(ranks[start], ranks[end]) for end, start in starts.items() if end > start]


def score_against_cost(name: str, ranking: Ranking, score: str) -> Plot:
    """Plot each method's mean score against its time, with a line through the best buys."""
    time = "wall_seconds" if ranking.scores.used_gpu else "cpu_seconds"
    timed = [standing for standing in ranking.ranked if time in standing.means]
    elsewhere = rows_timed_elsewhere(ranking.scores.matrix)
    points = [(max(s.means[time], 0.01), PERCENT * s.means[score]) for s in timed]

    def draw() -> Figure:
        figure = Figure((PAGE_INCHES, 4.4 if len(timed) > 12 else 3))
        margin = 0.45 / figure.get_figheight()
        axes = figure.add_axes((0.08, margin, 0.9, 0.98 - margin), xmargin=0.16, ymargin=0.06)
        best = [(x, y) for x, y in points if not any(a <= x and b > y for a, b in points)]
        corners = np.repeat(np.reshape(sorted(best), (-1, 2)), 2, axis=0)
        stairs = np.column_stack([corners[1:, 0], corners[:-1, 1]])
        axes.plot(*stairs.T, color=BLUE, lw=0.8, alpha=0.5)
        colours = [_colour(ranking, standing, BLUE) for standing in timed]
        faces = ["white" if s.row in elsewhere else c for s, c in zip(timed, colours, strict=True)]
        xs, ys = np.reshape(points, (-1, 2)).T
        axes.scatter(xs, ys, 14, faces, edgecolors=colours, zorder=3)
        log_x(axes)
        axes.set_xlabel(f"{'CPU' if time == 'cpu_seconds' else 'Wall-clock'} seconds per trial")
        axes.set_ylabel(f"{wording.metric_phrase([score])}, mean over the tasks")
        _label(axes, points, [(_name(s), _colour(ranking, s)) for s in timed], stairs)
        return figure

    caption = (
        f"Mean {metric_named(score).title} over {ranking.task_count(score)} tasks against the time "
        "of one trial. The line is the best score that each time buys."
    )
    return Plot(name, caption + (f" {RUN_ELSEWHERE}." if elsewhere else "") + _alarm(ranking), draw)


def _alarm(ranking: Ranking) -> str:
    return wording.alarm(ranking.scores.matrix, [ranking.scores.rule])


def _name(standing: Standing) -> str:
    label = standing.row.label
    return textwrap.wrap(label, LONGEST_NAME, max_lines=1, placeholder="…")[0] if label else ""


def _colour(ranking: Ranking, standing: Standing, usual: str = DARK) -> str:
    """Set the baseline and a user's own methods apart."""
    if standing.row in ranking.scores.own_rows:
        return GREEN
    return ORANGE if standing.row == ranking.baseline else usual


def _label(
    axes: Axes,
    points: Sequence[tuple[float, float]],
    labels: Sequence[tuple[str, str]],
    stairs: Array,
) -> None:
    """Name each point in the nearest free place. A name that had to move away gets a line."""
    axes.autoscale_view()
    to_points = axes.transData + axes.figure.dpi_scale_trans.inverted()
    centres = 72 * to_points.transform(np.reshape(points, (-1, 2)))
    frame = Bbox(72 * to_points.transform(axes.viewLim.get_points()))
    corners = 72 * to_points.transform(stairs)
    lines = np.hstack([corners[:-1] - 0.5, corners[1:] + 0.5])
    taken = np.vstack([np.hstack([centres - 2.5, centres + 2.5]), lines])
    angles = np.radians([0, 180, 35, -35, 145, -145, 90, -90, 60, -60, 120, -120])
    steps = np.array([(r * np.cos(a), r * np.sin(a)) for r, a in product(range(4, 70, 6), angles)])
    for point, centre, (text, colour) in zip(points, centres, labels, strict=True):
        half = np.array([CHARACTER_POINTS * len(text), LABEL_POINTS + 1]) / 2
        sides = np.sign(steps.round(6))
        middles = centre + steps + half * sides * np.where(sides[:, :1], [1, 0], [0, 1])
        lows, highs = middles - half, middles + half
        common = np.minimum(highs[:, None], taken[:, 2:]) - np.maximum(lows[:, None], taken[:, :2])
        is_outside = ((lows < frame.min) | (highs > frame.max)).any(1)
        best = int(np.argmin(common.clip(0).prod(2).sum(1) + 1e6 * is_outside))
        taken = np.vstack([taken, [*lows[best], *highs[best]]])
        end = tuple(to_points.inverted().transform((centre + steps[best]) / 72))
        across, up = sides[best].astype(int)
        anchor = {"ha": ("center", "left", "right")[across], "va": "center"}
        anchor["va"] = "center" if across else ("center", "bottom", "top")[up]
        axes.text(end[0], end[1], text, anchor, size=LABEL_POINTS, color=colour)
        if best >= len(angles):
            axes.plot(*zip(point, end, strict=True), color=GREY, lw=0.4, scalex=False, scaley=False)
