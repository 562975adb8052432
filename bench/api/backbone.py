"""What every backbone offers a method: logits, features and points to mix at."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.api.replay import Replays
from bench.api.rows import Rows

Shape = tuple[int, ...]
# Rows times their cost. A larger pass keeps a GPU busy anyway, and would hold too much memory.
MOST_REPLAYED_WORK = 12_000


class Backbone(nn.Module):
    """Numbered `blocks`, then a `neck` that ends in `width` features, then a one-logit `head`."""

    def __init__(self, blocks: list[nn.Module], neck: nn.Module, width: int, cost: float) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(blocks)
        self.neck = neck
        self.head = nn.Linear(width, 1)
        self.width = width
        self.cost = cost  # rough time per row, for ordering trials; LeNet-5 on 28×28 is 1
        self.bf16 = False
        self.replays: Replays | None = None
        self.to(memory_format=torch.channels_last)

    def prepare(self, rows: Rows) -> None:
        """Called once with the rows of U, for layers that start from the data."""

    def forward(self, x: Tensor) -> Tensor:
        return self.onward(x, 0)

    def features(self, x: Tensor) -> Tensor:
        """The last hidden layer, in fp32."""
        return self._features_from(x, 0)

    def classify(self, features: Tensor) -> Tensor:
        """Logits of shape (n,) from features."""
        logits: Tensor = self.head(features)
        return logits.squeeze(1)

    def until(self, x: Tensor, depth: int) -> Tensor:
        """Activations after the first `depth` blocks. Depth 0 is the input."""
        return self._through(x, *list(self.blocks)[:depth])

    def onward(self, hidden: Tensor, depth: int) -> Tensor:
        """Logits from what `until` gave at the same depth."""
        return self.classify(self._features_from(hidden, depth))

    def _features_from(self, hidden: Tensor, depth: int) -> Tensor:
        features = self._through(hidden, *list(self.blocks)[depth:], self.neck)
        return features.float() if self.bf16 else features

    def _through(self, x: Tensor, *layers: nn.Module) -> Tensor:
        def run(x: Tensor) -> Tensor:
            with self._precision(x):
                for layer in layers:
                    x = layer(x)
            return x

        if self.replays and layers and len(x) * self.cost <= MOST_REPLAYED_WORK:
            return self.replays.run(self.bf16, run, x, layers)
        return run(x)

    def _precision(self, x: Tensor) -> torch.autocast:
        return torch.autocast(x.device.type if self.bf16 else "cpu", torch.bfloat16, self.bf16)


class RowNorm(nn.BatchNorm1d):
    """Batch normalisation that takes a batch of one row, by using the running statistics."""

    def forward(self, input: Tensor) -> Tensor:
        if len(input) > 1:
            return super().forward(input)
        mean, variance = self.running_mean, self.running_var
        assert mean is not None
        assert variance is not None
        # Copies, since a later pass may update the originals before this one is differentiated.
        return functional.batch_norm(
            input, mean.clone(), variance.clone(), self.weight, self.bias, eps=self.eps
        )
