"""What passes between the driver and a worker."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from bench.registry import Plugin
from bench.store import Trial
from bench.store.record import Curves


@dataclass(frozen=True)
class Job:
    """All that a worker needs besides the decoded dataset."""

    trial: Trial
    plugins: tuple[Plugin, ...] = ()
    cost: float = 1.0
    alone: bool = False  # give it a device to itself
    # Pruning: by epoch, the value of `bar_metric` that the trial must have reached.
    bar: Mapping[int, float] = field(default_factory=dict)
    bar_metric: str = "val_accuracy"

    @property
    def id(self) -> str:
        return self.trial.spec.id

    def is_below_bar(self, curves: Curves, warmup_epochs: int) -> bool:
        scores = curves.get(self.bar_metric, [])
        eligible = [score for score in scores[warmup_epochs:] if score is not None]
        return bool(eligible) and max(eligible) < self.bar.get(len(scores) - 1, 0.0)


class OutOfMemory(Exception):
    """Not yet a failure: the trial may fit on a device that it has to itself."""
