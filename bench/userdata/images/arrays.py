"""Images that come as arrays, of any type and with their channels first, last or absent."""

import logging
from collections.abc import Sequence

import numpy as np

from bench.core.spec import Array
from bench.userdata.images.pixels import Window, sample, to_bytes, window_of

log = logging.getLogger(__name__)
CHANNELS = (1, 3, 4)


def as_bytes(parts: Sequence[Array]) -> list[Array]:
    """Convert a dataset's arrays of images to bytes of shape (n, c, h, w), with one window."""
    parts = [_channels_first(x) for x in parts]
    window = _window([x for x in parts if x.dtype != np.uint8])
    return [
        x if x.dtype == np.uint8 else np.array([to_bytes(image, window) for image in x])
        for x in parts  # bytes stay memory-mapped
    ]


def _channels_first(x: Array) -> Array:
    x = x[:, None] if x.ndim == 3 else x
    return x.transpose(0, 3, 1, 2) if x.shape[1] not in CHANNELS and x.shape[3] in CHANNELS else x


def _window(parts: list[Array]) -> Window:
    if all(x.min() >= 0 and x.max() <= 1 for x in parts):
        return 0, 1
    if all(x.min() >= 0 and x.max() <= 255 and not (x % 1).any() for x in parts):
        return 0, 255
    window = window_of(image for x in parts for image in sample(x))
    log.info("The values of the images run from %g (black) to %g.", *window)
    return window
