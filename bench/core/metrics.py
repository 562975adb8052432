"""The metrics that a report can show: their names, directions and scales."""

from dataclasses import dataclass
from typing import Final, Literal

HIGHER: Final = 1
LOWER: Final = -1
NEITHER: Final = 0
PERCENT = 100
THRESHOLD_ACCURACY = "threshold_accuracy"
OF_RANKING = ("auc", "average_precision")


@dataclass(frozen=True)
class Metric:
    title: str
    direction: Literal[1, -1, 0]  # which values are better
    scale: int = PERCENT  # from a stored value to a shown one
    on_test: bool = True

    def show(self, value: float) -> str:
        """Format a value, a spread or a difference."""
        return format(self.scale * value, "z.1f" if self.scale == PERCENT else "z.3g")


METRICS = {
    "accuracy": Metric("accuracy", HIGHER),
    THRESHOLD_ACCURACY: Metric("accuracy at tuned threshold", HIGHER),
    "error": Metric("error", LOWER),
    "precision": Metric("precision", HIGHER),
    "recall": Metric("recall", HIGHER),
    "f1": Metric("F1", HIGHER),
    "auc": Metric("AUC", HIGHER),
    "average_precision": Metric("average precision", HIGHER),
    "brier": Metric("Brier score", LOWER),
    "calibration_error": Metric("calibration error", LOWER),
    "positive_rate": Metric("predicted-positive rate", NEITHER),
    "val_accuracy": Metric("validation accuracy", HIGHER, on_test=False),
    "val_auc": Metric("validation AUC", HIGHER, on_test=False),
    "proxy_accuracy": Metric("proxy accuracy", HIGHER, on_test=False),
    "proxy_auc": Metric("proxy AUC", HIGHER, on_test=False),
    "train_positive_rate": Metric("share of U predicted positive", NEITHER, on_test=False),
}


def metric_named(name: str) -> Metric:
    """Look a metric up. Any other curve, such as one that a method logs, is shown as stored."""
    return METRICS.get(name) or Metric(name, NEITHER, scale=1, on_test=False)
