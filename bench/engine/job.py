"""What passes between the driver and a worker."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from bench.catalog.plugin import Plugin
from bench.core.options import Kept
from bench.data.tasks import Task
from bench.store import Trial
from bench.store.record import Curves, holdout_scores


@dataclass(frozen=True)
class Job:
    """All that a worker needs besides the decoded dataset."""

    trial: Trial
    task: Task | None = None  # none: the one that its dataset names
    plugins: tuple[Plugin, ...] = ()
    cost: float = 1.0
    memory: float = 0  # bytes on a GPU, roughly
    uses_network: bool = True  # if not, it runs on the CPU beside any GPUs
    keep: tuple[Kept, ...] = ()
    force: bool = False
    alone: bool = False  # give it a device to itself
    # By epoch, the holdout score that the epoch chosen so far must have.
    prune_below: Mapping[int, float] = field(default_factory=dict)

    @property
    def id(self) -> str:
        return self.trial.spec.id

    def should_prune(self, curves: Curves) -> bool:
        scores = holdout_scores(curves)
        return bool(scores) and scores[max(scores)] < self.prune_below.get(max(scores), 0.0)


class OutOfMemory(Exception):
    """Not yet a failure: the trial may fit on a device that it has to itself."""
