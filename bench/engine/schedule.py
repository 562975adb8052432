"""The modern recipe's learning rate: a short warm-up, and then a linear decay."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from torch.optim import Optimizer
from torch.optim.optimizer import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)

from bench.api.toolbox import BASE_RATE

WARMUP_SHARE = 0.05
LEAST_FACTOR = 0.02


def rate_factor(progress: float) -> float:
    height = min(progress / WARMUP_SHARE, (1 - progress) / (1 - WARMUP_SHARE))
    return LEAST_FACTOR + (1 - LEAST_FACTOR) * height


@contextmanager
def scheduled(progress: Callable[[], float]) -> Iterator[None]:
    """Scale the rate of every optimiser that steps, even of one that a method makes on the way."""
    own_rates: list[float] = []

    def scale(optimizer: Optimizer, *_: object) -> None:
        own_rates[:] = [group["lr"] for group in optimizer.param_groups]
        for group in optimizer.param_groups:
            group["lr"] = group.get(BASE_RATE, group["lr"]) * rate_factor(progress())

    def restore(optimizer: Optimizer, *_: object) -> None:
        for group, rate in zip(optimizer.param_groups, own_rates, strict=True):
            group["lr"] = rate

    with register_optimizer_step_pre_hook(scale), register_optimizer_step_post_hook(restore):
        yield
