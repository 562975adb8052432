"""From image files of any size, depth and mode to square RGB bytes that keep their meaning."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps
from pydantic import BaseModel

from bench.core.errors import BenchError
from bench.core.spec import Array

log = logging.getLogger(__name__)
Window = tuple[float, float]  # the values that become black and white
SAMPLE = 500  # images that are measured
EXTREME_PIXELS, EXTREME_IMAGES = 0.001, 0.01  # the shares that may lie beyond each end of a window
FILLS = (-32768, -32767, -9999, -999, 65535)  # what instruments write for "no data" or "too bright"
BACKDROPS = (255, 0, 128)
DEEP_COLOUR = re.compile(r"(RGB[AX]?;16)([BLN])")


class Tones(BaseModel):
    """How all the images of a dataset become bytes, so that a dark one stays dark."""

    window: Window | None = None  # for files of more than 8 bits
    backdrop: int = BACKDROPS[0]  # the grey behind what is transparent

    def load(self, path: Path, side: int) -> Array:
        """Load an image upright, and squeezed to (3, side, side)."""
        with _opened(path) as stored:
            stored.draft(None, (2 * side, 2 * side))
            image = self._in_8_bits(stored, path)
            if image.has_transparency_data:
                paper = Image.new("RGBA", image.size, (self.backdrop,) * 3)
                image = Image.alpha_composite(paper, image.convert("RGBA"))
            square = image.convert("RGB").resize((side, side), Image.Resampling.BICUBIC)
            return np.asarray(square).transpose(2, 0, 1)

    def _in_8_bits(self, stored: Image.Image, path: Path) -> Image.Image:
        if not (self.window and _is_deep(stored)):
            return ImageOps.exif_transpose(stored)
        image = Image.fromarray(to_bytes(_deep_values(stored, path), self.window))
        if stored.mode == "RGBA":
            image.putalpha(ImageOps.exif_transpose(stored).getchannel("A"))
        return image


class EarlierTones(Tones):
    """The tones of the models that 0.2.0 fitted. Only 16-bit grey files share their `window`."""

    @classmethod
    def of(cls, white: int, files: Sequence[Path]) -> "EarlierTones":
        brightest = 0
        for path in () if white else files:
            with _opened(path) as image:
                if image.mode.startswith("I;16"):
                    brightest = max(brightest, int(np.asarray(image).max()), 255)
        bits = brightest.bit_length() + brightest.bit_length() % 2
        return cls(window=(0, white or 2**bits - 1))

    def _in_8_bits(self, stored: Image.Image, path: Path) -> Image.Image:
        image = ImageOps.exif_transpose(stored)
        if not (self.window and image.mode.startswith(("I", "F"))):
            return image
        deep = np.asarray(image, float)
        window = self.window if image.mode.startswith("I;16") else (0, max(deep.max(), 1))
        return Image.fromarray(to_bytes(deep, window))


@dataclass(frozen=True)
class Survey:
    side: int  # the longer side of a typical image
    channels: int
    tones: Tones

    @classmethod
    def of(cls, files: Sequence[Path]) -> "Survey":
        """Open every file, which also finds most damaged ones, and measure a sample."""
        sides, deep, clear, stacks, channels = [], [], [], [], 1
        for path in sorted(files):
            with _opened(path) as image:
                sides.append(max(image.size))
                channels = channels if Image.getmodebase(image.mode) == "L" else 3
                deep += [path] if _is_deep(image) else []
                clear += [path] if image.has_transparency_data else []
                stacks += [path] if image.format == "TIFF" and image.is_animated else []
        if stacks:
            log.warning("Only the first page is read of %s and files like it.", stacks[0])
        window = window_of(map(_read_deep, sample(deep))) if deep else None
        contrasts = np.min([_contrasts(path) for path in sample(clear)] or [np.zeros(1)], 0)
        tones = Tones(window=window, backdrop=BACKDROPS[contrasts.argmax()])
        return cls(int(np.median(sides)), channels, tones)


def sample(items: Any) -> Any:
    return items[:: 1 + len(items) // SAMPLE]


def window_of(images: Iterable[Array]) -> Window:
    """Return the range of nearly all values, which a few pixels or a few images cannot stretch."""
    ends = []
    for image in images:
        values = image.astype(float).ravel()
        values = values[(np.abs(values) < 1e30) & ~np.isin(values, FILLS)]
        if count := len(values):
            inner = min(int(EXTREME_PIXELS * count) + 1, (count - 1) // 2)
            places = [0, inner, count - 1 - inner, count - 1]
            ends.append(np.partition(values, places)[places])
    least, lows, highs, most = np.array(ends or [np.zeros(4)]).T
    low = np.quantile(lows, EXTREME_IMAGES, method="lower")
    high = np.quantile(highs, 1 - EXTREME_IMAGES, method="higher")
    # Extremes that lie close are kept, and so are rare pixels that are all there is to see.
    reach = (high - low) / 2 or np.inf
    low, high = (
        least[least >= low - reach].min(initial=low),
        most[most <= high + reach].max(initial=high),
    )
    return float(low), float(high if high > low else low + 1)


def to_bytes(values: Array, window: Window) -> Array:
    """Map a window's values to bytes. A missing value becomes black."""
    low, high = window
    inside = np.nan_to_num(values.astype(float), nan=low).clip(low, high)
    return np.asarray(((inside - low) * 255 / (high - low)).round().astype(np.uint8))


def _is_deep(stored: Any) -> bool:
    return stored.mode.startswith(("I", "F")) or any(
        DEEP_COLOUR.search(str(tile.args)) for tile in stored.tile[:1]
    )


def _read_deep(path: Path) -> Array:
    with _opened(path) as stored:
        return _deep_values(stored, path)


def _deep_values(stored: Image.Image, path: Path) -> Array:
    values = np.asarray(ImageOps.exif_transpose(stored))
    if values.ndim == 2:
        return values
    # Of 16-bit colour, Pillow keeps the high bytes. Told the other byte order, it keeps the low.
    with _opened(path) as again:
        again.tile = [tile._replace(args=_other_byte_order(tile.args)) for tile in again.tile]
        low = np.asarray(ImageOps.exif_transpose(again))
    return np.asarray(256 * values.astype(np.uint16) + low)[..., :3]


def _other_byte_order(args: Any) -> Any:
    if isinstance(args, tuple):
        return _other_byte_order(args[0]), *args[1:]
    return DEEP_COLOUR.sub(lambda mode: mode[1] + ("L" if mode[2] == "B" else "B"), args)


def _contrasts(path: Path) -> Array:
    """Return how well what is visible in an image stands out against each of the backdrops."""
    with _opened(path) as image:
        grey, alpha = np.asarray(image.convert("RGBA").convert("LA")).reshape(-1, 2).T
    if alpha.min() == 255 or not alpha.any():
        return np.full(len(BACKDROPS), 255)
    shares = np.bincount(grey, alpha, 256) / alpha.sum()
    return np.asarray(np.abs(np.subtract.outer(BACKDROPS, np.arange(256))) @ shares)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        # Given a path, Pillow maps a TIFF into memory, and then scrambles a rotated one.
        with path.open("rb") as file, Image.open(file) as image:
            yield image
    except BenchError:
        raise
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise BenchError(
            f"{path} is not a readable image ({error}). Replace or remove it."
        ) from None
