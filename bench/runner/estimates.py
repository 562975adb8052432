"""What a trial will take, roughly: seconds on this machine's CPU, and bytes on a GPU."""

import math
import time
from collections.abc import Callable
from contextlib import suppress

import torch

from bench.api import Backbone, Method, Settings
from bench.api.backbone import Shape
from bench.api.method import STEP_OVERHEAD_ROWS
from bench.engine import machine

TIMED_COST = 100  # rows times the network's cost: enough to time, and quick
TIMED_SECONDS = 0.15
# The optimiser, the loss and drawing batches, on top of the network's passes.
OVERHEAD = 1.3
CUDA_CONTEXT_BYTES = 2**30
COPIES_OF_WEIGHTS = 8  # gradients and Adam's moments, for two networks
COPIES_OF_ACTIVATIONS = 3


def seconds_per_row(build: Callable[[], Backbone], shape: Shape, bf16: bool) -> float:
    """Of a training pass on one core."""
    with machine.isolated_torch_state():
        network = build()
        network.bf16 = bf16
        x = torch.randn(min(128, max(2, int(10 * TIMED_COST / network.cost))), *shape)
        x = x.contiguous(memory_format=torch.channels_last) if x.ndim == 4 else x
        times: list[float] = []
        while len(times) < 2 or sum(times[1:]) < TIMED_SECONDS:
            started = time.process_time()
            network(x).sum().backward()
            times.append(time.process_time() - started)
    return OVERHEAD * min(times) / (len(x) + STEP_OVERHEAD_ROWS)


def activation_bytes(network: Backbone, shape: Shape) -> float:
    """For one row, of a network without weights."""
    sizes = [math.prod(shape)]

    def count(module: object, inputs: object, output: object) -> None:
        sizes.append(output.numel() // 2 if isinstance(output, torch.Tensor) else 0)

    hooks = [m.register_forward_hook(count) for m in network.modules() if not list(m.children())]
    with suppress(Exception):  # a plugin may read values, which it has none of here
        network(torch.empty(2, *shape, device="meta"))
    for hook in hooks:
        hook.remove()
    return 4.0 * sum(sizes)


def gpu_bytes(
    method: type[Method], settings: Settings, network: Backbone, per_row: float, data_bytes: int
) -> float:
    weights = 4 * sum(parameter.numel() for parameter in network.parameters())
    activations = (
        COPIES_OF_ACTIVATIONS * per_row * method.step_rows(settings) * min(method.passes, 4)
    )
    return CUDA_CONTEXT_BYTES + data_bytes + COPIES_OF_WEIGHTS * weights + activations
