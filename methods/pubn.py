"""PUbN (Hsieh, Niu and Sugiyama, ICML 2019), in its form without biased negatives."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional

from bench.api import Batch, Indices, Range, Report, Value, masked_mean, setting

from .guided import Guided
from .nnpu import NnPU, RiskSettings, non_negative, risks

# `paper` is the schedule of PUBench, since the authors' own was not available.
PRESETS: dict[str, Mapping[str, Value]] = {
    **{name: values for name, values in NnPU.presets.items() if not name.startswith("paper")},
    "paper": {
        **{"epochs": 220, "warmup_epochs": 20, "steps": 100, "batch_size": 64, "positives": 64},
        **{"optimizer": "sgd", "lr": 1e-3, "weight_decay": 0.0},
    },
}


class PUbNSettings(RiskSettings):
    warmup_epochs: int = setting(8, "Epochs of nnPU, which estimates s.", ge=1)
    tau: float = setting(
        0.7, "Share of the negatives that U stands for.", gt=0, le=1, search=(0.5, 0.7, 0.9)
    )
    least_posterior: float = setting(
        0.1, "Floor on s in P's weights.", gt=0, lt=1, search=Range(0.01, 0.5, log=True)
    )


def negative_weights(
    guesses: Tensor, positives: int, prior: float, tau: float, least_posterior: float
) -> Tensor:
    """Return each row's weight as a negative, from nnPU's logits for P and then for U."""
    # Logits are compared, because rounding would tie their sigmoids.
    in_p, in_u = guesses[:positives], guesses[positives:]
    eta = in_u.sort().values[max(int(tau * (1 - prior) * len(in_u)) - 1, 0)]
    odds_against = (-in_p).sigmoid() / in_p.sigmoid().clamp(min=least_posterior)
    return torch.cat([(in_p > eta) * prior * odds_against, (in_u <= eta) * (-in_u).sigmoid()])


def pubn_loss(logits: Tensor, labeled: Tensor, weights: Tensor, prior: float) -> Tensor:
    as_negative = weights * functional.softplus(logits)
    on_positive = masked_mean(prior * functional.softplus(-logits) + as_negative, labeled)
    return on_positive + masked_mean(as_negative, 1 - labeled)


class PUbN(Guided):
    name, title, order = "pubn", "PUbN", 666
    groups = {"extra"}
    replayable = True
    needs = {"prior"}
    settings: PUbNSettings
    passes = 1.06  # nnPU also scores all of U once, which is up to 60,000 images
    # On a table, each of the two networks gets the recipe's count of steps.
    presets = {**PRESETS, "modern/table": {"warmup_epochs": 10, "steps": 40}}

    def guide_loss(self, batch: Batch) -> Tensor:
        return non_negative(*risks(self.guides[0](batch.x), batch.labeled, self.data.prior))

    def fill_row_values(self, batches: list[Indices]) -> None:
        if self.current_epoch == self.warmup_epochs:
            data, settings = self.data, self.settings
            (guesses,) = self.guide_logits(slice(None))
            self.row_values = negative_weights(
                guesses, len(data.positive), data.prior, settings.tau, settings.least_posterior
            )

    def step(self, batch: Batch) -> Report:
        weights = self.row_values[batch.index]
        return self.descend(pubn_loss(self.net(batch.x), batch.labeled, weights, self.data.prior))
