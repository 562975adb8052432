"""A report's figures. Importing this package loads matplotlib, which is slow."""

from bench.report.figures.costs import against_cost
from bench.report.figures.curves import learning_curves, overlaid_curves
from bench.report.figures.leaderboards import critical_differences, score_against_cost
from bench.report.figures.sweeps import sweep_figure

__all__ = [
    "against_cost",
    "critical_differences",
    "learning_curves",
    "overlaid_curves",
    "score_against_cost",
    "sweep_figure",
]
