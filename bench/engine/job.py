"""What passes between the driver and a worker."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import torch

from bench.core.errors import first_line
from bench.core.options import Kept, Rule
from bench.datasets.tasks import Task
from bench.plugins.plugin import Plugin
from bench.store import Trial
from bench.store.record import Curves, holdout_scores

OUT_OF_MEMORY = (
    "out of memory",
    "can't allocate memory",
    "not enough memory",
    "CUBLAS_STATUS_ALLOC_FAILED",
    "_DEVICE_ALLOCATION_FAILED",
    "CUDNN_STATUS_ALLOC_FAILED",
    "unable to find an engine",
)


@dataclass(frozen=True)
class Job:
    """All that a worker needs besides the decoded dataset."""

    trial: Trial
    task: Task | None = None  # none: the one that its dataset names
    plugins: tuple[Plugin, ...] = ()
    cost: float = 1.0
    uses_network: bool = True
    keep: tuple[Kept, ...] = ()
    keep_rule: Rule | None = None  # chooses the epoch to keep, in place of the usual rule
    force: bool = False
    replay: bool = True  # whether a GPU may replay passes as CUDA graphs
    alone: bool = False  # give it a device to itself
    # By epoch, the holdout score that the epoch chosen so far must have.
    prune_below: Mapping[int, float] = field(default_factory=dict)

    @property
    def id(self) -> str:
        return self.trial.spec.id

    @property
    def rule(self) -> Rule:
        return self.trial.rule(self.keep_rule)

    @property
    def wants_gpu(self) -> bool:
        """Whether a GPU may help. A plugin may have a network of its own in place of a backbone."""
        spec = self.trial.spec
        return self.uses_network or bool(spec.encoder_hash or spec.code_hash)

    def should_prune(self, curves: Curves) -> bool:
        scores = holdout_scores(curves)
        return bool(scores) and scores[max(scores)] < self.prune_below.get(max(scores), 0.0)


class OutOfMemory(Exception):
    """The device ran out of memory. The trial may still fit on one that it has to itself."""


class GpuBusy(Exception):
    """The GPU is in exclusive-process mode and taken, so the trial must wait its turn."""


def raise_if_crowded(error: BaseException) -> None:
    """Tell the errors that other trials on the same device can cause from the trial's own."""
    message = str(error) if isinstance(error, RuntimeError) else ""
    if "busy or unavailable" in message:
        raise GpuBusy(first_line(error)) from None
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or any(
        phrase in message for phrase in OUT_OF_MEMORY
    ):
        raise OutOfMemory(first_line(error)) from None
