"""A report's figures. Importing this package loads matplotlib, which is slow."""

from bench.report.figures.costs import against_cost
from bench.report.figures.curves import learning_curves, overlaid_curves
from bench.report.figures.sweeps import sweep_figure

__all__ = ["against_cost", "learning_curves", "overlaid_curves", "sweep_figure"]
