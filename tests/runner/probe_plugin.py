"""Methods that misbehave on request. PROBE names a folder where they leave traces."""

import os
import time
from pathlib import Path

import torch
from torch.nn import functional

from bench.api import Method, Range, Settings, setting


class ProbeSettings(Settings):
    epochs: int = setting(6, "Epochs.")
    steps: int = setting(4, "Steps.")
    weight: float = setting(3.0, "Weight of P.", search=Range(1, 10))


class Probe(Method):
    """Traces each epoch, and waits in epoch N while the file `hold-N` exists."""

    name = "probe"
    settings: ProbeSettings

    def epoch(self, epoch, loop):
        print("a method may print")
        if folder := os.environ.get("PROBE"):
            trial = f"{self.name}:{int(self.data.positive[:].sum())}:{self.settings.lr}"
            with Path(folder, "trace").open("a") as trace:
                trace.write(f"{trial} {epoch} {os.getpid()}\n")
            while Path(folder, f"hold-{epoch}").exists():
                time.sleep(0.02)
            time.sleep(float(os.environ.get("PROBE_SECONDS", 0)))
        loop.run()

    def step(self, batch):
        weights = 1 + self.settings.weight * batch.labeled
        logits = self.net(batch.x)
        return self.descend(
            functional.binary_cross_entropy_with_logits(logits, batch.labeled, weights)
        )


class Diverges(Probe):
    name = "diverges"

    def step(self, batch):
        return self.descend(self.net(batch.x).sum() * torch.nan)


class Raises(Probe):
    name = "raises"

    def step(self, batch):
        return self.data.prior


class Constant(Probe):
    name = "constant"

    def score(self, x):
        return -torch.ones(len(x))


class Exits(Probe):
    name = "exits"

    def step(self, batch):
        os._exit(7)


class Hungry(Probe):
    """Runs out of memory until the file `fed` exists, which its first attempt leaves behind."""

    name = "hungry"

    def epoch(self, epoch, loop):
        fed = Path(os.environ["PROBE"], "fed")
        if not fed.exists():
            fed.touch()
            torch.empty(2**60, dtype=torch.uint8)
        super().epoch(epoch, loop)
