"""From images as bytes to the pixels that a pretrained model expects.

A model gets the whole image at its own size. The usual central crop would hide whatever lies at
the edges, and on CIFAR-10 it costs DINOv2 two points of accuracy.
"""

import json
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from bench.backbones.encoders import hub

Prepare = Callable[[Tensor], Tensor]  # it takes bytes of shape (n, 3, height, width)
USUAL_SIDE = 224
SMALL_SIDE = 112  # 0.2.0 enlarged small images only to this for DINOv2


def own_processor(folder: Path) -> Prepare:
    """Return a preprocessing in which the model's processor does all but resize and crop."""
    from transformers import AutoImageProcessor

    processor = AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)

    def processed(images: Tensor, **options: bool) -> Tensor:
        return torch.as_tensor(processor(images, **options, return_tensors="pt")["pixel_values"])

    size = tuple(processed(torch.zeros(1, 3, 8, 8, dtype=torch.uint8)).shape[2:])
    as_it_is = {"do_resize": False, "do_center_crop": False, "do_convert_rgb": False}
    return lambda images: processed(255 * _squeezed(images, size), **as_it_is)


def mean_and_deviation_only(folder: Path, keeps_small: bool = False) -> Prepare:
    """Return the preprocessing of timm's models, which 0.2.0 gave to all others too."""
    if timm := hub.timm_config(folder):
        moments, size = (timm["mean"], timm["std"]), timm["input_size"][1]
    else:
        config = json.loads((folder / "preprocessor_config.json").read_bytes())
        moments = config["image_mean"], config["image_std"]
        size = config.get("crop_size") or config.get("size") or USUAL_SIDE
    mean, deviation = torch.tensor(moments).view(2, 3, 1, 1)
    own_side = min(size.values()) if isinstance(size, dict) else size

    def prepare(images: Tensor) -> Tensor:
        side = SMALL_SIDE if keeps_small and max(images.shape[2:]) <= SMALL_SIDE else own_side
        return _squeezed(images, (side, side)).cpu().sub(mean).div(deviation)

    return prepare


def _squeezed(images: Tensor, size: tuple[int, ...]) -> Tensor:
    """Resize whole images, and give them values from 0 to 1."""
    return functional.interpolate(images / 255, size, mode="bicubic", antialias=True).clamp(0, 1)
