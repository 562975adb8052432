"""A benchmark harness for positive-unlabeled learning.

The public interface is the `bench` command, the names below and the plugin API in `bench.api`.
Every other module is internal.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bench.fit.estimator import PUClassifier, estimate_prior, pu_scorer
    from bench.report.reporting import leaderboard, write_report
    from bench.runner.running import run, run_sweep
    from bench.runner.trial_outputs import load_features, load_scores, load_weights
    from bench.store.frame import load_curves, load_trials
    from bench.tune.tuning import run_tuning

__all__ = [
    "PUClassifier",
    "estimate_prior",
    "leaderboard",
    "load_curves",
    "load_features",
    "load_scores",
    "load_trials",
    "load_weights",
    "pu_scorer",
    "run",
    "run_sweep",
    "run_tuning",
    "write_report",
]
_HOMES = {
    **dict.fromkeys(("PUClassifier", "estimate_prior", "pu_scorer"), "fit.estimator"),
    **dict.fromkeys(("load_features", "load_scores", "load_weights"), "runner.trial_outputs"),
    **dict.fromkeys(("load_curves", "load_trials"), "store.frame"),
    **dict.fromkeys(("run", "run_sweep"), "runner.running"),
    **dict.fromkeys(("leaderboard", "write_report"), "report.reporting"),
    "run_tuning": "tune.tuning",
}


def __getattr__(name: str) -> Any:
    """Import a public name on first use, since most bring torch with them."""
    if name not in __all__:
        raise AttributeError(f"module 'bench' has no attribute '{name}'")
    return getattr(importlib.import_module(f"bench.{_HOMES[name]}"), name)
