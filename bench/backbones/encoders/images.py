"""Features of images."""

import functools
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from bench.backbones.encoders import hub
from bench.backbones.encoders.cache import cached_features
from bench.core.spec import Array

BATCH = 25
USUAL_SIDE = 224
# DINOv2 takes any size. Enlarging small images past this costs four times as much.
SMALL_SIDE = 112


class ImageEncoder:
    def __init__(self, name: str, device: str = "cpu", bf16: bool = False) -> None:
        self._device, self._dtype = device, torch.bfloat16 if bf16 else torch.float32
        with hub.loading(name, "an image") as folder:
            timm = hub.timm_config(folder)
            self._any_size = False
            processing = self._load_timm(folder, timm) if timm else self._load(folder)
            self._mean, self._std = (
                torch.tensor(processing[key], device=device).view(3, 1, 1)
                for key in ("image_mean", "image_std")
            )
            size = processing.get("crop_size") or processing.get("size") or USUAL_SIDE
            self._side = min(size.values()) if isinstance(size, dict) else size
            self.width: int = self(np.zeros((1, 3, 8, 8), np.uint8)).shape[1]

    def _load(self, folder: Path) -> dict[str, Any]:
        """It returns how the model's images are prepared."""
        from transformers import AutoModel

        whole = AutoModel.from_pretrained(folder, use_safetensors=True, trust_remote_code=False)
        whole.config.mask_ratio = 0  # ViT-MAE would hide patches at random
        model = getattr(whole, "vision_model", whole).to(self._device, self._dtype).eval()
        self._any_size = whole.config.model_type.startswith("dinov2")
        names = [key for key, _ in model.named_parameters()]
        has_class_token = any(key.endswith(("cls_token", "class_embedding")) for key in names)

        def features(pixels: Tensor) -> Tensor:
            # Not the pooler: in a classifier's checkpoint it has no trained weights.
            hidden: Tensor = model(pixel_values=pixels).last_hidden_state.float()
            if hidden.ndim == 4:
                return hidden.mean((2, 3))
            return hidden[:, 0].clone() if has_class_token else hidden.mean(1)

        self._features: Callable[[Tensor], Tensor] = features
        return dict(json.loads((folder / "preprocessor_config.json").read_bytes()))

    def _load_timm(self, folder: Path, config: dict[str, Any]) -> dict[str, Any]:
        import timm

        model = timm.create_model(f"local-dir:{folder}", pretrained=True, num_classes=0)
        self._features = model.to(self._device, self._dtype).eval()
        side = config["input_size"][1]
        return {"image_mean": config["mean"], "image_std": config["std"], "size": side}

    @torch.inference_mode()
    def __call__(self, images: Array) -> Array:
        """From bytes of shape (n, 1 or 3, height, width). The whole image is resized, not cut."""
        batches = torch.from_numpy(np.array(images)).split(BATCH)
        return torch.cat([self._encode(batch.to(self._device)) for batch in batches]).cpu().numpy()

    def _encode(self, images: Tensor) -> Tensor:
        small = self._any_size and max(images.shape[2:]) <= SMALL_SIDE
        side = SMALL_SIDE if small else self._side
        pixels = functional.interpolate(images / 255, (side, side), mode="bicubic", antialias=True)
        pixels = ((pixels.clamp(0, 1) - self._mean) / self._std).to(self._dtype)
        return self._features(pixels).float()


image_encoder = functools.lru_cache(maxsize=1)(ImageEncoder)


def image_features(name: str, images: Array, device: str = "cpu", bf16: bool = False) -> Array:
    """The model is loaded only if the cache lacks some."""
    key = hub.fingerprint(name) + ("-bf16" if bf16 else "")
    return cached_features(key, images, lambda piece: image_encoder(name, device, bf16)(piece))
