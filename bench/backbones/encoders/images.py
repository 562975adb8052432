"""Features of images."""

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from bench.backbones.encoders import hub, pixels
from bench.backbones.encoders.cache import cached_features
from bench.core.spec import Array

BATCH, CPU_BATCH = 25, 4  # a few images stay in a CPU's cache, which can halve the time


class ImageEncoder:
    def __init__(
        self, name: str, device: str = "cpu", bf16: bool = False, encoder_hash: str = ""
    ) -> None:
        """Load a model. A stored `encoder_hash` tells how a trial or a fit prepared its images."""
        self._device, self._dtype = device, torch.bfloat16 if bf16 else torch.float32
        with hub.loading(name, "an image") as folder:
            if hub.timm_config(folder):
                self._load_timm(folder)
            else:
                self._load(folder, is_current=encoder_hash in ("", hub.image_fingerprint(name)))
            self.width: int = self(np.zeros((1, 3, 8, 8), np.uint8)).shape[1]

    def _load(self, folder: Path, is_current: bool) -> None:
        from transformers import AutoModel

        whole = AutoModel.from_pretrained(folder, use_safetensors=True, trust_remote_code=False)
        whole.config.mask_ratio = 0  # ViT-MAE would hide patches at random
        model = getattr(whole, "vision_model", whole).to(self._device, self._dtype).eval()
        if is_current:
            self._prepare = pixels.own_processor(folder)
        else:
            is_dino = whole.config.model_type.startswith("dinov2")
            self._prepare = pixels.mean_and_deviation_only(folder, keeps_small=is_dino)
        names = [key for key, _ in model.named_parameters()]
        has_class_token = any(key.endswith(("cls_token", "class_embedding")) for key in names)

        def features(x: Tensor) -> Tensor:
            # Not the pooler: in a classifier's checkpoint it has no trained weights.
            hidden: Tensor = model(pixel_values=x).last_hidden_state.float()
            if hidden.ndim == 4:
                return hidden.mean((2, 3))
            return hidden[:, 0].clone() if has_class_token else hidden.mean(1)

        self._features: Callable[[Tensor], Tensor] = features

    def _load_timm(self, folder: Path) -> None:
        import timm

        model = timm.create_model(f"local-dir:{folder}", pretrained=True, num_classes=0)
        model.to(self._device, self._dtype).eval()
        self._features = model.to(memory_format=torch.channels_last)
        self._prepare = pixels.mean_and_deviation_only(folder)

    @torch.inference_mode()
    def __call__(self, images: Array) -> Array:
        """Return the features of images, given as bytes of shape (n, 1 or 3, height, width)."""
        size = CPU_BATCH if self._device == "cpu" else BATCH
        batches = torch.from_numpy(np.array(images)).split(size)
        return torch.cat([self._encode(batch.to(self._device)) for batch in batches]).cpu().numpy()

    def _encode(self, images: Tensor) -> Tensor:
        prepared = self._prepare(images.expand(-1, 3, -1, -1))
        return self._features(prepared.to(self._device, self._dtype)).float()


image_encoder = functools.lru_cache(maxsize=1)(ImageEncoder)


def image_features(
    name: str, images: Array, device: str = "cpu", bf16: bool = False, encoder_hash: str = ""
) -> Array:
    """Return the features of images. The model is loaded only if the cache lacks some."""
    version = encoder_hash or hub.image_fingerprint(name)
    key = version + ("-bf16" if bf16 else "")
    return cached_features(key, images, lambda x: image_encoder(name, device, bf16, version)(x))
