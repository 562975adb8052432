"""Training one method on every fold, so that each row is scored by a model that never saw it."""

import time
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from bench.api import Method, Settings
from bench.core.pu_math import proxy_auc
from bench.core.spec import Array, stream
from bench.data.decoded import Dataset
from bench.data.formats.raw import UNKNOWN_CLASS
from bench.data.split import Split
from bench.engine.device_split import DeviceSplit
from bench.engine.evaluator import logits_of
from bench.engine.training import Training

# One epoch is chosen for all folds, from few, so that the choice adds little optimism.
EPOCHS_TRIED = 4


class Unusable(Exception):
    """Why a method cannot win."""


@dataclass(frozen=True)
class Member:
    """One fold's trained method."""

    positives: int
    rows: int
    state: dict[str, Tensor]


@dataclass(frozen=True)
class CrossFit:
    epoch: int  # counted from 1
    logits: Array
    members: list[Member]


class Folds:
    def __init__(self, x: Array, labeled: Array, fold_of: Array, prior: float, seed: int) -> None:
        """The rows are in random order."""
        unknown = np.full(len(x), UNKNOWN_CLASS)
        self.data, self.labeled = Dataset(x, unknown, x[:0], unknown[:0], ""), labeled
        self.prior, self.seed = prior, seed
        self._splits = [
            Split(
                positive=np.flatnonzero(labeled & ~held),
                unlabeled=np.flatnonzero(~labeled & ~held),
                validation=np.flatnonzero(held),
                labels=unknown,
                test_labels=unknown[:0],
                one_sample=True,
                validation_positive=np.flatnonzero(labeled & held),
            )
            for held in (fold_of == fold for fold in np.unique(fold_of))
        ]

    def cross_fit(
        self, kind: type[Method], settings: Settings, backbone: str, device: str, deadline: float
    ) -> CrossFit:
        spaced = np.linspace(kind.warmup_for(settings), settings.epochs, EPOCHS_TRIED + 1)[1:]
        fits = {e: CrossFit(e, np.empty(len(self.labeled)), []) for e in map(int, np.ceil(spaced))}
        for fold, split in enumerate(self._splits):
            seed = int(stream(self.seed, "fold", fold).integers(2**31))
            on_device = DeviceSplit(self.data, split, self.prior, seed, device)
            training = Training(kind, settings, on_device, backbone, evaluate=lambda _: {})
            method = training.method
            while not training.finished:
                if time.monotonic() > deadline:
                    raise Unusable("the time budget ran out")
                training.run_epoch()
                if fit := fits.get(len(training.history)):
                    fit.logits[split.validation] = logits_of(
                        method, on_device.rows(split.validation)
                    )
                    state = {
                        k: v.cpu().clone().contiguous() for k, v in method.state_dict().items()
                    }
                    fit.members.append(
                        Member(len(method.data.positive), len(method.data.rows), state)
                    )
        two_sided = [fit for fit in fits.values() if _two_sided(fit.logits)]
        if not two_sided:
            raise Unusable("it predicts one class for every row")
        return max(
            two_sided,
            key=lambda fit: proxy_auc(fit.logits[self.labeled], fit.logits[~self.labeled]),
        )


def _two_sided(logits: Array) -> bool:
    return bool(logits.min() <= 0 < logits.max())
