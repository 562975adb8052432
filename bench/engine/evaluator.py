"""The keeper of test rows and hidden labels. A method never sees this object."""

from dataclasses import dataclass

import numpy as np

from bench.api import Method, Rows, predict
from bench.engine.metrics import labeled_metrics, proxy_metrics
from bench.spec import Array


class Diverged(Exception):
    pass


@dataclass(frozen=True)
class Evaluator:
    test: Rows | None  # tuning has none
    test_labels: Array
    validation: Rows
    validation_labels: Array
    watched: Rows  # a fixed sample of U
    prior: float
    pu_only: bool = False  # `validation_labels` then say which rows are labeled, not the truth

    def __call__(self, method: Method) -> dict[str, float]:
        validation, watched = logits_of(method, self.validation), logits_of(method, self.watched)
        on_test = (
            labeled_metrics(logits_of(method, self.test), self.test_labels) if self.test else {}
        )
        on_validation = {} if self.pu_only else labeled_metrics(validation, self.validation_labels)
        return {
            **on_test,
            **{f"val_{name}": on_validation[name] for name in ("accuracy", "auc") if on_validation},
            **proxy_metrics(validation[self.validation_labels == 1], validation, self.prior),
            "train_positive_rate": (watched > 0).mean(),
        }


def logits_of(method: Method, rows: Rows) -> Array:
    logits = predict(method, rows, method.score).float().cpu().numpy()
    if logits.shape != (len(rows),):
        raise ValueError(f"`score` gave shape {logits.shape} for {len(rows)} rows, not one each.")
    if not np.isfinite(logits).all():
        raise Diverged("its scores are not finite")
    return logits
