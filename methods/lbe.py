"""LBE (Gong et al., 2021): models of the class and of the labeling, by EM with gradient steps."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.api import (
    Backbone,
    Batch,
    Blueprint,
    Loop,
    Method,
    Report,
    Settings,
    Setup,
    l2_penalty,
    learning_rate,
    predict,
    setting,
    upload,
    warmup_length,
)

from .naive import balanced_loss
from .sar_em import expected_class


def linear_network(width: int) -> Backbone:
    return Backbone([nn.Flatten()], nn.Identity(), width, cost=0)


class LbeSettings(Settings):
    lr: float = learning_rate(1e-3, 1e-4, 0.2)
    weight_decay: float = l2_penalty(1e-4)
    propensity_lr: float = setting(0.02, "Learning rate of the propensity.", gt=0)
    linear: bool = setting(False, "Logistic regression for the class, in the backbone's place.")
    rounds: int = setting(1, "Rounds of EM in an epoch.", ge=1)
    warmup_epochs: int = setting(2, "Epochs of P against U, from which EM starts.", ge=0)
    warmup_steps: int = warmup_length()


def expected_loss(of_class: Tensor, of_label: Tensor, labeled: Tensor, positive: Tensor) -> Tensor:
    """Return minus the expected complete log-likelihood, in which only positives get labels."""
    entropy = functional.binary_cross_entropy_with_logits
    return entropy(of_class, positive) + entropy(of_label, labeled, positive)


class LBE(Method):
    name, title, order = "lbe", "LBE", 680
    groups = {"extra"}
    replayable = True
    scores_with = ("net",)
    assumes_population = False
    settings: LbeSettings
    presets = {
        # A network can fit the two chances' product by itself, and leave the propensity at 1.
        "all/table": {"linear": True, "lr": 0.03},
        "short": {"epochs": 24, "steps": 60},
        "short/table": {"steps": 20, "rounds": 4},
        "paper": {"epochs": 100, "warmup_epochs": 5},
        "modern": {"propensity_lr": 0.02},
        "modern/table": {"lr": 0.03, "steps": 20},  # its linear models are no networks
    }
    positive: Tensor

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        width = self.data.rows[:1].numel()
        if self.settings.linear:
            self.net = linear_network(width)
            self.optimizer = self.new_optimizer(self.net.parameters())
        self.propensity = nn.Sequential(nn.Flatten(), nn.Linear(width, 1), nn.Flatten(0))
        for parameter in self.propensity.parameters():
            nn.init.zeros_(parameter)
        self.optimizer.add_param_group(
            {"params": self.propensity.parameters(), "lr": self.settings.propensity_lr}
        )
        self.register_buffer("positive", torch.zeros(len(self.data.rows)))

    @classmethod
    def new_part(cls, name: str, blueprint: Blueprint) -> nn.Module:
        assert isinstance(blueprint.settings, LbeSettings)
        is_linear, width = blueprint.settings.linear, math.prod(blueprint.row_shape)
        return linear_network(width) if is_linear else blueprint.new_network()

    def epoch(self, epoch: int, loop: Loop) -> None:
        for _ in range(self.settings.rounds):
            self._round(epoch, loop)

    def _round(self, epoch: int, loop: Loop) -> None:
        """Run an E-step, and then gradient steps as the M-step."""
        batches = loop.batches(np.intersect1d(loop.unlabeled, self.data.unlabeled_only_index))
        if epoch >= self.warmup_epochs:
            seen = np.unique(np.concatenate(batches))
            rows, index = self.data.rows.subset(seen), upload(seen, self.device)
            labeled = (index < len(self.data.positive)).float()
            self.positive[index] = expected_class(
                predict(self.net, rows), predict(self.propensity, rows), labeled
            )
        loop.run(batches)

    def step(self, batch: Batch) -> Report:
        logits = self.net(batch.x)
        if self.current_epoch < self.warmup_epochs:
            return self.descend(2 * balanced_loss(logits, batch.labeled))
        return self.descend(
            expected_loss(
                logits, self.propensity(batch.x), batch.labeled, self.positive[batch.index]
            )
        )
