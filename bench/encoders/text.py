"""Features of free text: the normalised mean of a sentence encoder's token vectors."""

import functools

import numpy as np
import torch
from torch.nn import functional

from bench.encoders import hub
from bench.spec import Array

BATCH = 32
MAX_TOKENS = 256


class TextEncoder:
    def __init__(self, name: str) -> None:
        with hub.loading(name, "a text") as (transformers, folder):
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(
                folder, trust_remote_code=False
            )
            self._model = hub.load_model(transformers, folder)
            self.width: int = self(np.array([""], object)).shape[1]

    @torch.inference_mode()
    def __call__(self, texts: Array) -> Array:
        by_length = torch.tensor([len(text) for text in texts]).argsort(stable=True)
        features = []
        for batch in by_length.split(BATCH):
            tokens = self._tokenizer(
                texts[batch.numpy()].tolist(),
                padding=True,
                truncation=True,
                max_length=min(MAX_TOKENS, self._tokenizer.model_max_length),
                return_tensors="pt",
            )
            hidden = self._model(**tokens).last_hidden_state
            features.append((hidden * tokens["attention_mask"][..., None]).sum(1))
        return functional.normalize(torch.cat(features))[by_length.argsort()].numpy()


@functools.lru_cache(maxsize=1)
def text_encoder(name: str) -> TextEncoder:
    return TextEncoder(name)
