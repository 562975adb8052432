"""RandAugment's 14 operations on batches in [0, 1], with Pillow's definitions.

A colour operation takes a strength in [0, 1) per image. A geometric one maps a strength in
[-1, 1) to the matrix that says where each output pixel is read from.
"""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from bench.api.batches import upload

Matrix = list[list[float]]
MAX_DEGREES = 30
MAX_SHEAR = 0.3
MAX_SHIFT = 0.3


def autocontrast(images: Tensor, _: Tensor) -> Tensor:
    low, high = images.amin((2, 3), keepdim=True), images.amax((2, 3), keepdim=True)
    return torch.where(high > low, (images - low) / (high - low).clamp(min=1e-6), images)


def equalize(images: Tensor, _: Tensor) -> Tensor:
    levels = _bytes(images).long().flatten(2)
    counts = levels.new_zeros(*levels.shape[:2], 256)
    counts.scatter_add_(2, levels, torch.ones_like(levels))
    step = (levels.shape[2] - counts.gather(2, levels.amax(2, keepdim=True))) // 255
    table = ((counts.cumsum(2) - counts + step // 2) // step.clamp(min=1)).clamp(max=255)
    return torch.where(step > 0, table.gather(2, levels), levels).view(images.shape) / 255


def brightness(images: Tensor, strength: Tensor) -> Tensor:
    return images * _factor(strength)


def colour(images: Tensor, strength: Tensor) -> Tensor:
    return torch.lerp(_grey(images), images, _factor(strength))


def contrast(images: Tensor, strength: Tensor) -> Tensor:
    return torch.lerp(_grey(images).mean((1, 2, 3), keepdim=True), images, _factor(strength))


def sharpness(images: Tensor, strength: Tensor) -> Tensor:
    lines = images[:, :, :-2] + images[:, :, 1:-1] + images[:, :, 2:]
    boxes = lines[..., :-2] + lines[..., 1:-1] + lines[..., 2:]
    smooth = images.clone()
    smooth[:, :, 1:-1, 1:-1] = (boxes + 4 * images[:, :, 1:-1, 1:-1]) / 13
    return torch.lerp(smooth, images, _factor(strength))


def posterize(images: Tensor, strength: Tensor) -> Tensor:
    bucket = (4 - (4 * strength).floor()).exp2()
    return (_bytes(images) / bucket).floor() * bucket / 255


def solarize(images: Tensor, strength: Tensor) -> Tensor:
    return torch.where(_bytes(images) >= 256 * strength, 1 - images, images)


def rotation(strength: float) -> Matrix:
    angle = math.radians(MAX_DEGREES * strength)
    return [[math.cos(angle), -math.sin(angle), 0], [math.sin(angle), math.cos(angle), 0]]


def warp(images: Tensor, matrices: list[Matrix]) -> Tensor:
    """Apply matrices in pixel units, their offsets in half-sides, with black fill."""
    aspect = images.shape[2] / images.shape[3]
    scaled = (np.array(matrices) * [[1, aspect, 1], [1 / aspect, 1, 1]]).astype(np.float32)
    grid = functional.affine_grid(
        upload(scaled, images.device), list(images.shape), align_corners=False
    )
    return functional.grid_sample(images, grid, mode="nearest", align_corners=False)


def _factor(strength: Tensor) -> Tensor:
    return 0.05 + 0.9 * strength


def _bytes(images: Tensor) -> Tensor:
    return (images * 255).round().clamp(0, 255)


def _grey(images: Tensor) -> Tensor:
    if images.shape[1] != 3:
        return images
    return 0.299 * images[:, :1] + 0.587 * images[:, 1:2] + 0.114 * images[:, 2:]


COLOUR_OPERATIONS: tuple[Callable[[Tensor, Tensor], Tensor], ...] = (
    lambda images, _: images,
    *(autocontrast, equalize, brightness, colour, contrast, sharpness, posterize, solarize),
)
# Pillow shears about the top left corner, hence the offsets.
GEOMETRIC_OPERATIONS: tuple[Callable[[float], Matrix], ...] = (
    rotation,
    lambda strength: [[1, MAX_SHEAR * strength, MAX_SHEAR * strength], [0, 1, 0]],
    lambda strength: [[1, 0, 0], [MAX_SHEAR * strength, 1, MAX_SHEAR * strength]],
    lambda strength: [[1, 0, 2 * MAX_SHIFT * strength], [0, 1, 0]],
    lambda strength: [[1, 0, 0], [0, 1, 2 * MAX_SHIFT * strength]],
)
