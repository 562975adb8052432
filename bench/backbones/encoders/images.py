"""Features of images."""

import functools
import json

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
            from transformers import AutoModel

            processing = json.loads((folder / "preprocessor_config.json").read_text())
            model = AutoModel.from_pretrained(folder, use_safetensors=True, trust_remote_code=False)
            model.config.mask_ratio = 0  # ViT-MAE would hide patches at random
            self._model = getattr(model, "vision_model", model).to(device, self._dtype).eval()
            self._mean, self._std = (
                torch.tensor(processing[key], device=device).view(3, 1, 1)
                for key in ("image_mean", "image_std")
            )
            size = processing.get("crop_size") or processing.get("size") or USUAL_SIDE
            self._side = min(size.values()) if isinstance(size, dict) else size
            self._any_size = model.config.model_type.startswith("dinov2")
            names = [key for key, _ in self._model.named_parameters()]
            self._class_token = any(key.endswith(("cls_token", "class_embedding")) for key in names)
            self.width: int = self(np.zeros((1, 3, 8, 8), np.uint8)).shape[1]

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
        # Not the pooler: in a classifier's checkpoint it has no trained weights.
        hidden: Tensor = self._model(pixel_values=pixels).last_hidden_state.float()
        if hidden.ndim == 4:
            return hidden.mean((2, 3))
        return hidden[:, 0].clone() if self._class_token else hidden.mean(1)


image_encoder = functools.lru_cache(maxsize=1)(ImageEncoder)


def image_features(name: str, images: Array, device: str = "cpu", bf16: bool = False) -> Array:
    """The model is loaded only if the cache lacks some."""
    key = hub.fingerprint(name) + ("-bf16" if bf16 else "")
    return cached_features(key, images, lambda piece: image_encoder(name, device, bf16)(piece))
