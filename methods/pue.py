"""PUe (Wang et al., NeurIPS 2023): weigh each labeled positive by its inverse propensity."""

from torch import Tensor
from torch.nn import functional

from bench.api import (
    Batch,
    Indices,
    Range,
    Report,
    setting,
    warmup_length,
)

from .guided import Guided
from .nnpu import NnPUSettings, non_negative
from .nnpusb import logistic_risks
from .pubn import PRESETS


class PUeSettings(NnPUSettings):
    warmup_epochs: int = setting(4, "Epochs that estimate the propensity.", ge=1)
    warmup_steps: int = warmup_length()
    alpha: float = setting(
        0.1,
        "Weight of matching the propensities' sum to the count of P.",
        ge=0,
        search=Range(1e-3, 15, log=True),
    )
    least_propensity: float = setting(
        0.05, "Floor on the propensity.", gt=0, le=1, search=Range(0.01, 0.5, log=True)
    )


def propensity_loss(logits: Tensor, labeled: Tensor, alpha: float) -> Tensor:
    excess = (logits.sigmoid() - labeled).sum()
    return functional.binary_cross_entropy_with_logits(logits, labeled) + alpha * excess.abs()


class PUe(Guided):
    name, title, order = "pue", "PUe", 668
    groups = {"extra"}
    replayable = True
    needs = {"prior"}
    settings: PUeSettings
    presets = {
        **PRESETS,
        # At 0.1 the penalty on a sum outweighs the mean cross-entropy, and few steps learn little.
        "short": {**PRESETS["short"], "alpha": 0.003},
        "modern/table": {"steps": 25, "warmup_steps": 100},  # the recipe's count for each network
    }

    def guide_loss(self, batch: Batch) -> Tensor:
        return propensity_loss(self.guides[0](batch.x), batch.labeled, self.settings.alpha)

    def fill_row_values(self, batches: list[Indices]) -> None:
        if self.current_epoch == self.warmup_epochs:
            positives = slice(len(self.data.positive))
            (logits,) = self.guide_logits(positives)
            propensities = logits.sigmoid().clamp(min=self.settings.least_propensity)
            self.row_values[positives] = 1 / propensities

    def step(self, batch: Batch) -> Report:
        settings, weights = self.settings, self.row_values[batch.index]
        positive, negative = logistic_risks(
            self.net(batch.x), batch.labeled, self.data.prior, weights
        )
        self.descend(non_negative(positive, negative, settings.beta, settings.gamma))
        return positive + negative.clamp(min=-settings.beta)
