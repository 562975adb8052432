"""Logistic regression on every word of a text, or every column of a sparse matrix."""

import warnings
from collections.abc import Iterator

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from bench.core.spec import Array
from bench.userdata.examples import Features
from bench.userdata.features import TableFeatures
from bench.userdata.inputs import Inputs

STRENGTHS = (0.3, 3.0, 30.0)  # scikit-learn's C


def not_in_sparse(features: Features) -> Array:
    """The dense features that the sparse ones do not repeat."""
    if not isinstance(features, TableFeatures):
        return np.arange(0)
    kept = np.ones(features.width, bool)
    for text in features.texts:
        kept[features.places[text.name]] = bool(text.encoder)
    return np.flatnonzero(kept)


def fit_sparse(inputs: Inputs, labeled: Array, dense: Array) -> Iterator[dict[str, Array]]:
    """The weights at each strength."""
    x = inputs.dense[:, dense]
    # Together they weigh as much as one text, whose row has a norm of 1.
    centre, spread = x.mean(0), (x.std(0) + 1e-6) * np.sqrt(max(len(dense), 1))
    both = sparse.hstack([sparse.csr_array((x - centre) / spread), inputs.sparse], "csr")
    model = LogisticRegression(class_weight="balanced", warm_start=True, max_iter=200)
    for strength in STRENGTHS:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            (slopes,) = model.set_params(C=strength).fit(both, labeled).coef_
        on_dense = np.zeros(inputs.dense.shape[1], np.float32)
        on_dense[dense] = slopes[: len(dense)] / spread
        yield {
            "dense": on_dense,
            "sparse": slopes[len(dense) :].astype(np.float32),
            "intercept": np.asarray(model.intercept_ - on_dense[dense] @ centre, np.float32),
        }


def sparse_logits(weights: dict[str, Array], inputs: Inputs) -> Array:
    parts = inputs.dense @ weights["dense"], inputs.sparse @ weights["sparse"]
    return np.asarray(parts[0] + parts[1] + weights["intercept"])
