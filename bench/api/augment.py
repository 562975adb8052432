"""Weak and strong views of a scaled batch, each row with its own draws.

torchvision's transforms apply one draw to a whole batch, so they would need a loop over rows.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from bench.api.batches import upload
from bench.api.image_ops import COLOUR_OPERATIONS, GEOMETRIC_OPERATIONS, warp

PADDING = 4
STRONG_OPERATIONS = 3
CUTOUT_GREY = 122 / 255
TABLE_NOISE = 0.1
TABLE_SWAP_SHARE = 0.2
# Not an argument, so that a plugin that calls `weak_view` itself obeys the dataset too.
_may_flip = ContextVar("may_flip", default=False)


@contextmanager
def flips_allowed(allowed: bool) -> Iterator[None]:
    """Tell `weak_view` whether the images' classes are those of their mirror images."""
    token = _may_flip.set(allowed)
    try:
        yield
    finally:
        _may_flip.reset(token)


def weak_view(x: Tensor) -> Tensor:
    """Shift images by up to 4 pixels, and flip them if the trial's dataset allows it.

    A table gets a little Gaussian noise.
    """
    if x.ndim == 2:
        return x + TABLE_NOISE * torch.randn_like(x)
    count, _, height, width = x.shape
    shifts = torch.randint(2 * PADDING + 1, (2, count, 1), device=x.device)
    rows = torch.arange(height, device=x.device) + shifts[0]
    columns = torch.arange(width, device=x.device) + shifts[1]
    if _may_flip.get():
        columns = half_flipped(columns)
    return pixels_at(functional.pad(x, (PADDING,) * 4, value=-1.0), rows, columns)


def half_flipped(columns: Tensor) -> Tensor:
    """Reverse each image's order of columns with a chance of one half."""
    flipped = torch.rand(len(columns), 1, device=columns.device) < 0.5
    return torch.where(flipped, columns.flip(1), columns)


def swap_cells(x: Tensor, share: float) -> Tensor:
    """Replace about this share of a table's cells, each by that of a random row of the batch."""
    donors = x.gather(0, torch.randint(len(x), x.shape, device=x.device))
    return torch.where(torch.rand_like(x) < share, donors, x)


def pixels_at(images: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """Return each image's pixels where its own `rows` and `columns` cross."""
    count, channels, _, width = images.shape
    places = (rows[:, :, None] * width + columns[:, None, :]).view(count, -1, 1)
    pixels = images.permute(0, 2, 3, 1).flatten(1, 2).gather(1, places.expand(-1, -1, channels))
    picked = pixels.view(count, rows.shape[1], columns.shape[1], channels).permute(0, 3, 1, 2)
    # On Apple's GPUs, batch normalisation's gradient is wrong on channels-last batches.
    return picked.contiguous() if images.device.type == "mps" else picked


def strong_view(
    x: Tensor, rng: np.random.Generator, weak: Callable[[Tensor], Tensor] = weak_view
) -> Tensor:
    """Apply three random operations and a cutout to images, or swap a table's cells between rows.

    Both end with the weak view.
    """
    if x.ndim == 2:
        return weak(swap_cells(x, TABLE_SWAP_SHARE))
    images = (x + 1) / 2
    for _ in range(STRONG_OPERATIONS):
        images = _one_operation_each(images, rng)
    return weak(_cutout(images) * 2 - 1)


def _one_operation_each(images: Tensor, rng: np.random.Generator) -> Tensor:
    # Drawn on the host, so that splitting the batch by operation needs no device read.
    colour = len(COLOUR_OPERATIONS)
    chosen = rng.integers(colour + len(GEOMETRIC_OPERATIONS), size=len(images))
    order = np.argsort(chosen, kind="stable")
    chosen, strengths = chosen[order], rng.random(len(images))
    sizes = np.bincount(np.minimum(chosen, colour), minlength=colour + 1).tolist()
    *groups, moved = images[upload(order, images.device)].split(sizes)
    amounts = upload(strengths.astype(np.float32), images.device).view(-1, 1, 1, 1).split(sizes)
    results = [
        operation(group, amount)
        for operation, group, amount in zip(COLOUR_OPERATIONS, groups, amounts, strict=False)
        if len(group)
    ]
    if len(moved):
        kinds, signed = chosen[-len(moved) :] - colour, 2 * strengths[-len(moved) :] - 1
        matrices = [GEOMETRIC_OPERATIONS[k](s) for k, s in zip(kinds, signed, strict=True)]
        results.append(warp(moved, matrices))
    return torch.cat(results)[upload(np.argsort(order), images.device)]


def _cutout(images: Tensor) -> Tensor:
    count, _, height, width = images.shape
    side, down, across = torch.rand(3, count, 1, device=images.device)
    side = side * math.floor(width / 2)
    covered = []
    for centre, length in ((down, height), (across, width)):
        start = (centre * length - side / 2).clamp(min=0).floor()
        line = torch.arange(length, device=images.device)
        covered.append((line >= start) & (line < start + side))
    return images.masked_fill(covered[0][:, None, :, None] & covered[1][:, None, None], CUTOUT_GREY)
