"""Metrics from logits. A row is predicted positive above zero."""

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from bench.spec import Array


def labeled_metrics(logits: Array, labels: Array) -> dict[str, float]:
    predicted, actual = logits > 0, labels == 1
    hits = (predicted & actual).sum()
    return {
        "accuracy": (predicted == actual).mean(),
        "precision": hits / max(predicted.sum(), 1),
        "recall": hits / actual.sum(),
        "f1": 2 * hits / (predicted.sum() + actual.sum()),
        "auc": roc_auc_score(actual, logits),
        "average_precision": average_precision_score(actual, logits),
        "positive_rate": predicted.mean(),
    }


def proxy_metrics(positive: Array, unlabeled: Array, prior: float) -> dict[str, float]:
    """Criteria that need no negative label (Wang et al., ICLR 2026).

    `unlabeled` has the population's distribution. The expected proxy accuracy is the true
    accuracy plus the prior, so it can exceed 1.
    """
    is_positive = np.arange(len(positive) + len(unlabeled)) < len(positive)
    return {
        "proxy_accuracy": 2 * prior * (positive > 0).mean() + (unlabeled <= 0).mean(),
        "proxy_auc": roc_auc_score(is_positive, np.concatenate([positive, unlabeled])),
    }
