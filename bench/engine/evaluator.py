"""The keeper of test rows and hidden labels. A method never sees this object."""

from dataclasses import dataclass

import numpy as np

from bench.api import Method, Rows, predict
from bench.core.options import Rule
from bench.core.spec import Array
from bench.engine.metrics import best_threshold, decision_metrics, labeled_metrics, proxy_metrics
from bench.store.record import AT_THRESHOLD


class Diverged(Exception):
    pass


@dataclass(frozen=True)
class LabeledRows:
    rows: Rows
    labels: Array


@dataclass(frozen=True)
class Evaluator:
    test: LabeledRows | None  # tuning has none
    validation: LabeledRows
    holdout: LabeledRows | None  # only tuning has one
    watched: Rows  # a fixed sample of U
    prior: float
    pu_only: bool = False  # held-out labels then say which rows are labeled, not the truth
    holdout_truth: bool = False  # the holdout rows have their true labels all the same

    def __call__(self, method: Method) -> dict[str, float]:
        logits, labels = logits_of(method, self.validation.rows), self.validation.labels
        threshold, score = self._threshold(logits)
        values = {}
        if self.test:
            on_test = logits_of(method, self.test.rows)
            values = labeled_metrics(on_test, self.test.labels)
            for name, value in decision_metrics(on_test, self.test.labels, threshold).items():
                values[AT_THRESHOLD + name] = value
        if not self.pu_only:
            on_validation = labeled_metrics(logits, labels)
            values |= {f"val_{name}": on_validation[name] for name in ("accuracy", "auc")}
        return {
            **values,
            **proxy_metrics(logits[labels == 1], logits, self.prior),
            "threshold": threshold,
            "threshold_score": score,
            "train_positive_rate": (logits_of(method, self.watched) > 0).mean(),
        }

    def holdout_score(self, method: Method, rule: Rule, threshold: float) -> float:
        """Measure on the holdout rows what `rule` measures on the validation rows.

        With `holdout_truth`, it is the mean of a leaderboard's two scores, AUC and F1.
        """
        assert self.holdout is not None
        logits, labels = logits_of(method, self.holdout.rows), self.holdout.labels
        if self.holdout_truth:
            scores = labeled_metrics(logits, labels)
            return (scores["auc"] + scores["f1"]) / 2
        if rule == "val_threshold":
            logits = logits.astype(np.float64) - threshold
        if rule in ("val", "val_threshold") and not self.pu_only:
            return decision_metrics(logits, labels)["accuracy"]
        proxies = proxy_metrics(logits[labels == 1], logits, self.prior)
        return proxies["proxy_auc" if rule == "proxy_auc" else "proxy_accuracy"]

    def _threshold(self, logits: Array) -> tuple[float, float]:
        """Return the best threshold on the validation rows, and its accuracy or proxy accuracy."""
        positive = self.validation.labels == 1
        if self.pu_only:
            return best_threshold(logits, positive, self.prior)
        threshold, score = best_threshold(logits, positive, positive.mean())
        return threshold, score - positive.mean()


def logits_of(method: Method, rows: Rows) -> Array:
    logits = predict(method, rows, method.score_tensor).float().cpu().numpy()
    if logits.shape != (len(rows),):
        raise ValueError(f"`score` gave shape {logits.shape} for {len(rows)} rows, not one each.")
    if not np.isfinite(logits).all():
        raise Diverged("its scores are not finite")
    return logits
