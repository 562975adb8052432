"""A benchmark harness for positive-unlabeled learning.

The public interface is the `bench` command, `PUClassifier`, `estimate_prior` and the plugin API in
`bench.api`. Every other module is internal.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bench.fit.estimator import PUClassifier, estimate_prior

__all__ = ["PUClassifier", "estimate_prior"]


def __getattr__(name: str) -> Any:
    """Loaded on first use, since they bring torch with them."""
    if name not in __all__:
        raise AttributeError(f"module 'bench' has no attribute '{name}'")
    return getattr(importlib.import_module("bench.fit.estimator"), name)
