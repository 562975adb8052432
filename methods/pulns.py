"""PULNS (Luo et al., AAAI 2021): a policy picks the negatives. A reconstruction; no code exists."""

import copy
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.api import (
    Backbone,
    Batch,
    Indices,
    Loop,
    Method,
    Range,
    Report,
    Settings,
    Setup,
    Value,
    learning_rate,
    masked_mean,
    predict,
    redrawn_part,
    setting,
)


class PULNSSettings(Settings):
    lr: float = learning_rate(1e-4, 2e-5, 3e-3)
    redraw_unlabeled: bool = redrawn_part()
    pretrain_steps: int = setting(300, "Steps on P against all of U, in epoch 0.", ge=1)
    negative_weight: float = setting(
        1.0,
        "Weight of the negatives' mean loss, against 1 for P's.",
        gt=0,
        search=Range(0.2, 3, log=True),
        added_later=True,
    )
    alpha: float = setting(1.0, "Weight of the validation reward.", ge=0)
    beta: float = setting(
        0.4, "Discount of later rewards.", ge=0, le=1, search=(0.4, 0.6, 0.8, 1.0)
    )
    selector_lr: float = setting(1e-3, "The selector's learning rate.", gt=0)
    selector_batch: int = setting(500, "Recorded choices per step of the selector.", ge=1)
    block: int = setting(250, "Rows chosen between updates of the negatives' mean.", ge=1)


@dataclass(frozen=True)
class Walk:
    """The selector's choices in visiting order. A state is a row's features and its context."""

    order: Tensor
    actions: Tensor
    logits: Tensor  # of the policy that drew the actions
    contexts: Tensor  # one per block: the mean features of N so far, and of P


def rewards(logits: Tensor, actions: Tensor) -> Tensor:
    return ((1 - 2 * actions) * logits).clamp(-1, 1)


def discounted(values: Tensor, discount: float) -> Tensor:
    running, returns = 0.0, []
    for value in reversed(values.tolist()):
        running = value + discount * running
        returns.append(running)
    return values.new_tensor(returns[::-1])


def selector_loss(logits: Tensor, actions: Tensor, returns: Tensor) -> Tensor:
    surprise = functional.binary_cross_entropy_with_logits(logits, actions, reduction="none")
    return (returns * surprise).sum()


def likelihood_ratio(logits: Tensor, drawn_from: Tensor, actions: Tensor) -> Tensor:
    """Return how much likelier each action is now than when it was drawn: 1 on the first step."""
    sign = 2 * actions - 1
    return (functional.logsigmoid(sign * logits) - functional.logsigmoid(sign * drawn_from)).exp()


class PULNS(Method):
    name, title, order = "pulns", "PULNS", 80
    groups = {"all"}
    replayable = True
    needs = {"support"}
    settings: PULNSSettings
    scores_with = ("kept",)
    passes = 2.5
    best_trial: Tensor
    best_kept: Tensor
    presets = {
        "all": {"batch_size": 128, "positives": 128},
        "paper": {"epochs": 31, "steps": 100},
        "short": {
            **{"epochs": 21, "steps": 15, "batch_size": 64, "positives": 64},
            **{"max_unlabeled": 5000, "redraw_unlabeled": True, "selector_batch": 100},
        },
        "short/lenet5": {"steps": 60, "max_unlabeled": 20000},
        "short/table": {"steps": 10, "pretrain_steps": 60},
        "short/features": {"redraw_unlabeled": False},
        "smoke": {"pretrain_steps": 3},
        "modern/table": {"steps": 17},  # with the pretraining, that makes the recipe's count
        "modern/image": {
            **{"batch_size": 96, "positives": 32},
            **{"max_unlabeled": 5000, "pretrain_steps": 300},
        },
    }

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.kept = copy.deepcopy(self.net)
        self.selector = nn.Sequential(
            *(nn.Linear(3 * self.net.width, 64), nn.ReLU(), nn.Linear(64, 32), nn.ReLU()),
            *(nn.Linear(32, 1), nn.Flatten(0)),
        )
        self.selector_optimizer = torch.optim.Adam(
            self.selector.parameters(), self.settings.selector_lr
        )
        self.register_buffer("best_trial", torch.tensor(0.0))
        self.register_buffer("best_kept", torch.tensor(-1.0))

    @classmethod
    def warmup_for(cls, settings: Settings) -> int:
        return 1

    @classmethod
    def at_equal_compute(cls, start: Settings, settings: Settings) -> dict[str, Value]:
        assert isinstance(start, PULNSSettings)
        pretrain_steps = cls.equal_steps(start.pretrain_steps, start, settings)
        return super().at_equal_compute(start, settings) | {"pretrain_steps": pretrain_steps}

    def score(self, x: Tensor) -> Tensor:
        logits: Tensor = self.kept(x)
        return logits

    def epoch(self, epoch: int, loop: Loop) -> None:
        if epoch == 0:
            batches = loop.batches(steps=self.settings.pretrain_steps)
            self.best_trial = self.support_accuracy(self.fit(self.net, loop, batches))
            # Shown on the curve, but never the best: the first episode replaces it.
            with self.averaged():
                self.kept.load_state_dict(self.net.state_dict())
            return
        self.episode(loop)
        with self.averaged():
            accuracy = self.support_accuracy(self.net)
            loop.log("support_accuracy", accuracy)
            if accuracy > self.best_kept:
                self.best_kept = accuracy
                self.kept.load_state_dict(self.net.state_dict())

    def episode(self, loop: Loop) -> None:
        rows = self.data.rows.subset(np.append(self.data.positive_index, loop.unlabeled))
        features = predict(self.net, rows, self.net.features)
        positive, unlabeled = features.tensor_split([len(self.data.positive)])
        walk = self.walk(unlabeled, positive.mean(0))
        trial = self.support_accuracy(
            self.fit(copy.deepcopy(self.net), loop, self.batches(walk, loop))
        )
        self.train_selector(walk, unlabeled, trial - self.best_trial)
        self.best_trial = torch.maximum(self.best_trial, trial)

        walk = self.walk(unlabeled, positive.mean(0))
        loop.log("selected_share", walk.actions.mean())
        self.fit(self.net, loop, self.batches(walk, loop))

    @torch.no_grad()
    def walk(self, features: Tensor, positive_mean: Tensor) -> Walk:
        order = torch.randperm(len(features), device=self.device)
        overall = features.mean(0)
        total, count = torch.zeros_like(overall), overall.new_zeros(())
        actions, logits, contexts = [], [], []
        for block in features[order].split(self.settings.block):
            context = torch.cat([torch.where(count > 0, total / count, overall), positive_mean])
            logits.append(self.selector(torch.cat([block, context.expand(len(block), -1)], 1)))
            chosen = (torch.rand_like(logits[-1]) < logits[-1].sigmoid()).float()
            total, count = total + chosen @ block, count + chosen.sum()
            actions.append(chosen)
            contexts.append(context)
        return Walk(order, torch.cat(actions), torch.cat(logits), torch.stack(contexts))

    def batches(self, walk: Walk, loop: Loop) -> list[Indices]:
        """Return batches of P and the negatives that the walk chose."""
        return loop.batches(loop.unlabeled.take(walk.order[walk.actions > 0].tolist()))

    def train_selector(self, walk: Walk, features: Tensor, gain: Tensor) -> None:
        settings, features = self.settings, features[walk.order]
        with torch.no_grad():
            agreement = rewards(self.net.classify(features), walk.actions)
        returns = discounted(agreement, settings.beta) + settings.alpha * gain
        for rows in torch.arange(len(features), device=self.device).split(settings.selector_batch):
            states = torch.cat([features[rows], walk.contexts[rows // settings.block]], 1)
            logits, actions = self.selector(states), walk.actions[rows]
            # Without this weight, repeated steps on one walk run away to "select every row".
            ratio = likelihood_ratio(logits.detach(), walk.logits[rows], actions)
            loss = selector_loss(logits, actions, ratio * returns[rows])
            self.descend(loss, self.selector_optimizer)

    def fit(self, net: Backbone, loop: Loop, batches: list[Indices]) -> Backbone:
        """Train `net` with a fresh optimiser."""
        loop.run(batches, partial(self.fit_step, net, self.new_optimizer(net.parameters())))
        return net

    def support_accuracy(self, net: Backbone) -> Tensor:
        support = self.data.support
        return ((predict(net, support.rows) > 0) == support.labels).float().mean()

    def fit_step(self, net: Backbone, optimizer: torch.optim.Optimizer, batch: Batch) -> Report:
        labels = batch.labeled
        losses = functional.binary_cross_entropy_with_logits(net(batch.x), labels, reduction="none")
        weight = self.settings.negative_weight
        total = masked_mean(losses, labels) + weight * masked_mean(losses, 1 - labels)
        return self.descend(total / (1 + weight), optimizer)
