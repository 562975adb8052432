"""Multilayer perceptrons. Images are flattened."""

import math

from torch import nn

from bench.api.backbone import Backbone, RowNorm, Shape


def mlp3(shape: Shape) -> Backbone:
    return _mlp(shape, width=100, depth=1, normalised=False)


def mlp6(shape: Shape) -> Backbone:
    return _mlp(shape, width=300, depth=4, normalised=True)


def mlp7(shape: Shape) -> Backbone:
    return _mlp(shape, width=300, depth=6, normalised=False)


def _mlp(shape: Shape, width: int, depth: int, normalised: bool) -> Backbone:
    inputs = [math.prod(shape)] + [width] * (depth - 1)
    blocks: list[nn.Module] = [
        nn.Sequential(
            nn.Flatten(),
            nn.Linear(size, width, bias=not normalised),
            RowNorm(width) if normalised else nn.Identity(),
            nn.ReLU(inplace=True),
        )
        for size in inputs
    ]
    return Backbone(blocks, nn.Identity(), width, cost=sum(inputs) * width / 1e6)
