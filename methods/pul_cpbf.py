"""PUL-CPBF (Li et al., ICML 2024): nine weak classifiers fence in each row's probability."""

import numpy as np
import torch
from torch import Tensor

from bench.api import (
    Batch,
    Indices,
    Range,
    Report,
    Settings,
    Setup,
    entropy,
    l2_penalty,
    learning_rate,
    masked_mean,
    setting,
    upload,
    warmup_length,
)

from .guided import Guided
from .holistic_pu import cross_entropy

BOUNDARIES = [tenths / 10 for tenths in range(1, 10)]
LARGEST_LOGIT = 10
UNLABELED = -1.0  # a row's value until its soft label is drawn
SCORING_PASSES = 0.3


class FenceSettings(Settings):
    lr: float = learning_rate(2e-3, 1e-4, 1e-2)
    weight_decay: float = l2_penalty(5e-3)
    warmup_epochs: int = setting(4, "Epochs of the nine weak classifiers.", ge=1)
    warmup_steps: int = warmup_length()
    entropy_weight: float = setting(0.01, "Weight of their entropy on U.", ge=0)
    unlabeled_weight: float = setting(
        0.85, "Weight of the final network's terms on U.", gt=0, search=Range(0.3, 10, log=True)
    )
    confidence: float = setting(
        0.75, "Confidence needed for the strong view's loss.", ge=0, le=1, search=Range(0.6, 0.99)
    )


def weak_loss(
    logits: Tensor, labeled: Tensor, boundary: float, prior: float, share: float, of_entropy: float
) -> Tensor:
    """Return a loss whose minimiser is positive where the posterior exceeds `boundary`.

    `share` is that of P among all the rows.
    """
    cost = boundary * share / (prior * (1 - share) + boundary * share)
    losses = cross_entropy(logits, labeled)
    on_unlabeled = cost * (1 - share) * losses + of_entropy * entropy(logits)
    return (1 - cost) * share * masked_mean(losses, labeled) + masked_mean(
        on_unlabeled, 1 - labeled
    )


def soft_labels(logits: Tensor) -> Tensor:
    """Draw each row's label from its interval, given logits of shape (boundaries, rows)."""
    # Votes are counted, because the signs need not be monotone in the boundary.
    return ((logits > 0).sum(0) + torch.rand_like(logits[0])) / (len(BOUNDARIES) + 1)


def final_loss(
    weak: Tensor, strong: Tensor, labeled: Tensor, soft: Tensor, settings: FenceSettings
) -> Tensor:
    """Return the second stage's loss. `strong` has the logits of U alone, which comes last."""
    hard, known = (weak > 0).float(), len(weak) - len(strong)
    on_weak = cross_entropy(weak, torch.where(labeled > 0, 1.0, (hard + soft) / 2))
    sure = weak[known:].abs().sigmoid() >= settings.confidence
    on_strong = (sure * cross_entropy(strong, hard[known:])).sum() / max(len(strong), 1)
    on_unlabeled = masked_mean(on_weak, 1 - labeled) + on_strong
    return masked_mean(on_weak, labeled) + settings.unlabeled_weight * on_unlabeled


def clamped(logits: Tensor) -> Tensor:
    return logits.clamp(-LARGEST_LOGIT, LARGEST_LOGIT)


class PULCPBF(Guided):
    name, title, order = "pul_cpbf", "PUL-CPBF", 665
    groups = {"extra"}
    replayable = True
    needs = {"prior"}
    makes_views = True
    guide_count = len(BOUNDARIES)
    settings: FenceSettings
    scores_with = ("net",)
    presets = {
        "all": {"batch_size": 64, "positives": 64},
        "paper": {"epochs": 75, "warmup_epochs": 50, "steps": 512},
        "short": {"steps": 30, "lr": 3e-4, "weight_decay": 1e-4, "max_unlabeled": 4000},
        "short/lenet5": {"steps": 40, "lr": 1e-3, "max_unlabeled": 20000},
        "short/table": {"steps": 20},
        "modern/table": {"steps": 25, "warmup_steps": 100},  # the recipe's count for each network
    }

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.row_values[len(self.data.positive) :] = UNLABELED

    @classmethod
    def passes_for(cls, settings: Settings) -> float:
        """Return the mean over both stages, as if the guides had to label every row drawn."""
        in_warmup = cls.warmup_for(settings) / settings.epochs
        unlabeled = settings.batch_size / (settings.batch_size + settings.positives)
        later = 1 + unlabeled * (1 + SCORING_PASSES * cls.guide_count)
        return in_warmup * cls.guide_count + (1 - in_warmup) * later

    def guide_loss(self, batch: Batch) -> Tensor:
        x, data, of_entropy = self.views.usual(batch.x), self.data, self.settings.entropy_weight
        share = len(data.positive) / len(data.rows)
        losses = [
            weak_loss(clamped(guide(x)), batch.labeled, boundary, data.prior, share, of_entropy)
            for guide, boundary in zip(self.guides, BOUNDARIES, strict=True)
        ]
        return torch.stack(losses).sum()

    def fill_row_values(self, batches: list[Indices]) -> None:
        # Only when a row is first drawn, since short training leaves much of a large U unseen.
        waiting = np.flatnonzero((self.row_values == UNLABELED).cpu().numpy())
        rows = np.intersect1d(waiting, np.concatenate(batches))
        if len(rows):
            self.row_values[upload(rows, self.device)] = soft_labels(self.guide_logits(rows))

    def step(self, batch: Batch) -> Report:
        views, unlabeled = [self.views.weak(batch.x)], batch.x[batch.positives :]
        if len(unlabeled):
            views.append(self.views.strong(unlabeled, self.rng))
        weak, strong = clamped(self.net(torch.cat(views))).split([len(batch.x), len(unlabeled)])
        soft = self.row_values[batch.index]
        return self.descend(final_loss(weak, strong, batch.labeled, soft, self.settings))
