"""A plugin for 0.2.0. Stored trials hold the hash of its code, so it must not change."""

import os

from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits

from bench.api import Method, Network


class Tiny(Network):
    name = "tiny"

    def build(self, shape):
        return nn.Sequential(nn.Linear(shape[0], 1), nn.Tanh())


class Old(Method):
    name = "old"

    def epoch(self, epoch, loop):
        if epoch and os.environ.get("INTERRUPT"):
            raise KeyboardInterrupt
        loop.run()

    def step(self, batch):
        return self.descend(binary_cross_entropy_with_logits(self.net(batch.x), batch.labeled))
