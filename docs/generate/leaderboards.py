"""The manual's leaderboards: as Markdown tables, and as a picture of the top."""

import re
from collections.abc import Sequence
from dataclasses import replace

from matplotlib.figure import Figure

from bench.core.metrics import PERCENT, metric_named
from bench.core.plotting import COLOURS, PAGE_INCHES
from bench.core.report_options import ReportOptions
from bench.report.leaderboard.boards import Board, boards_of
from bench.report.leaderboard.ranking import SCORES
from bench.report.leaderboard.sections import board_tables
from bench.report.render.text_formats import to_markdown
from bench.report.text.wording import seconds
from bench.store.contents import Contents
from benchmarks import common

BLUE, ORANGE = COLOURS[:2]
GREY = "#777777"


def boards(contents: Contents, experiment: str) -> list[Board]:
    """Return an experiment's leaderboards. The headline is first."""
    (trials,) = (each for each in contents.experiments if each.name == experiment)
    return sorted(boards_of(trials, ReportOptions()), key=lambda each: each.case != "headline")


def markdown(board: Board, top: int | None = None) -> str:
    """Return the table without its notes. With `top`, it has those, the baseline and references."""
    table, ranking = board_tables(board)[0], board.ranking
    ranked, *references = table.blocks
    kept = [
        row
        for index, (row, standing) in enumerate(zip(ranked, ranking.ranked, strict=True))
        if top is None or index < top or standing.row == ranking.baseline
    ]
    lines = to_markdown(replace(table, blocks=[kept, *references])).splitlines()
    rows = (line for line in lines if line.startswith("|"))
    return "".join(re.sub(r"-{2,}", "-", re.sub(r" *\| *", "|", row)) + "\n" for row in rows)


def cases(boards: Sequence[Board]) -> str:
    """Return a table with each case's first three methods, and the baseline's place."""
    rows = [["Case", "First three", "Naive's place", "Naive's AUC", "Naive's F1"]]
    for each in boards:
        ranked = each.ranking.ranked
        (naive,) = (standing for standing in ranked if standing.row == each.ranking.baseline)
        rows.append(
            [
                f"[`{each.case}`](../reports/reference/{board_tables(each)[0].name}.md)",
                ", ".join(standing.row.label for standing in ranked[:3]),
                f"{naive.place} of {len(ranked)}",
                *(metric_named(score).show(naive.means[score]) for score in SCORES),
            ]
        )
    return common.markdown(rows)


def picture(board: Board, top: int = 10) -> Figure:
    """Draw the first methods' differences from the baseline. Call it under `paper_style()`."""
    ranking = board.ranking
    shown = [s for i, s in enumerate(ranking.ranked) if i < top or s.row == ranking.baseline]
    shown += ranking.references
    figure = Figure((PAGE_INCHES, 0.95 + 0.19 * len(shown)), layout="constrained")
    panels = figure.subplots(1, len(ranking.ranks), sharey=True, squeeze=False)[0]
    for axes, score in zip(panels, ranking.ranks, strict=True):
        axes.axvline(0, color=ORANGE, lw=0.8)
        for height, standing in enumerate(shown):
            gap = standing.differences.get(score)
            colour = (
                ORANGE if standing.row == ranking.baseline else BLUE if standing.place else GREY
            )
            if gap and gap.interval:
                axes.plot([PERCENT * end for end in gap.interval], [height] * 2, color=colour)
            if score in standing.means:
                axes.plot(PERCENT * gap.mean if gap else 0, height, "o", color=colour, ms=4.5)
        title = metric_named(score).title
        axes.set_title(f"{title} on {ranking.task_count(score)} tasks")
        axes.set_xlabel(f"Points above {ranking.baseline.label}, with a 95% interval")
        axes.tick_params(axis="y", length=0)
        axes.spines.left.set_visible(False)
    labels = [f"{s.place}. {s.row.label}" if s.place else s.row.label for s in shown]
    panels[0].set_yticks(range(len(shown)), labels, size=8)
    panels[0].set_ylim(len(shown) - 0.4, -0.6)
    time = "wall_seconds" if ranking.scores.used_gpu else "cpu_seconds"
    costs = panels[-1].secondary_yaxis("right")
    costs.set_yticks(range(len(shown)), [f"{seconds(s.means[time])} s" for s in shown], color=GREY)
    costs.set_ylabel(f"{'CPU' if time == 'cpu_seconds' else 'Wall-clock'} time of a trial")
    costs.tick_params(length=0)
    costs.spines.right.set_visible(False)
    return figure
