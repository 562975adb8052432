"""Frozen pretrained encoders, whose features a method trains a small head on."""

from bench.backbones import MODERN_FOR_TABLES
from bench.core.recipe import Recipe

ALIASES = {
    "dinov2-small": "facebook/dinov2-small",
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
}
HEAD = "mlp3"
# What `bench fit` takes for images, as benchmarks/encoders.py chose, and the name for no encoder.
DEFAULT_ENCODER, PIXELS = "timm/efficientnet_b0.ra_in1k", "pixels"


def head_for(recipe: Recipe) -> str:
    """Return the network that a method trains on an encoder's features."""
    return MODERN_FOR_TABLES if recipe.name == "modern" else HEAD


def is_encoder(name: str) -> bool:
    """Return whether this is an alias, a Hugging Face name (OWNER/MODEL) or a folder's path."""
    return name in ALIASES or "/" in name
