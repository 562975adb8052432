"""nnPUSB (Kato, Teshima and Honda, ICLR 2019): trust the scores' order, and cut it at the prior."""

import torch
from torch import Tensor
from torch.nn import functional

from bench.api import Batch, Loop, Report, Setup, masked_mean, predict, setting

from .nnpu import NnPU, NnPUSettings, non_negative


class NnPUSBSettings(NnPUSettings):
    threshold_rows: int = setting(0, "U rows that the threshold is read from; 0 is all.", ge=0)


def logistic_risks(logits: Tensor, labeled: Tensor, prior: float) -> tuple[Tensor, Tensor]:
    as_negative = functional.softplus(logits)
    return (
        prior * masked_mean(functional.softplus(-logits), labeled),
        masked_mean(as_negative, 1 - labeled) - prior * masked_mean(as_negative, labeled),
    )


def prior_threshold(scores: Tensor, prior: float) -> Tensor:
    """The score above which the prior's share of `scores` lies."""
    return scores.sort().values[min(int(len(scores) * (1 - prior)), len(scores) - 1)]


class NnPUSB(NnPU):
    name, title, order = "nnpusb", "nnPUSB", 650
    groups = {"extra"}
    settings: NnPUSBSettings
    threshold: Tensor
    presets = {
        **NnPU.presets,
        "paper": {"epochs": 100, "batch_size": 224, "lr": 1e-5},
        "short": {**NnPU.presets["short"], "threshold_rows": 4000},
    }

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.register_buffer("threshold", torch.tensor(0.0))

    def epoch(self, epoch: int, loop: Loop) -> None:
        loop.run()
        sample = self.rng.permutation(self.data.unlabeled_index)[
            : self.settings.threshold_rows or None
        ]
        scores = predict(self.net, self.data.rows.subset(sample))
        self.threshold = prior_threshold(scores, self.data.prior)

    def step(self, batch: Batch) -> Report:
        positive, negative = logistic_risks(self.net(batch.x), batch.labeled, self.data.prior)
        self.descend(non_negative(positive, negative, self.settings.beta, self.settings.gamma))
        return positive + negative.clamp(min=-self.settings.beta)

    def score(self, x: Tensor) -> Tensor:
        return super().score(x) - self.threshold
