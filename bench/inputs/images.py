"""Folders of images of any size and mode."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image, ImageOps
from pydantic import BaseModel

from bench.encoders.cache import PIECE_ROWS, cached_features
from bench.encoders.hub import fingerprint, require_same
from bench.encoders.images import SMALL_SIDE, USUAL_SIDE, image_encoder
from bench.errors import BenchError
from bench.spec import Array

log = logging.getLogger(__name__)
MAX_IMAGES = 100_000
PIXEL_SIDE = 32
SUFFIXES = {".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif"}
CLUTTER = {"thumbs.db", "desktop.ini"}


class ImageFeatures(BaseModel):
    """Square RGB bytes, or an encoder's features of them."""

    input: Literal["images"] = "images"
    side: int = PIXEL_SIDE
    encoder: str = ""
    encoder_hash: str = ""

    @classmethod
    def fit(cls, files: Sequence[Path], encoder: str | None) -> "ImageFeatures":
        if not encoder:
            return cls()
        side = SMALL_SIDE if typical_side(files) <= SMALL_SIDE else USUAL_SIDE
        return cls(side=side, encoder=encoder, encoder_hash=fingerprint(encoder))

    def transform(self, files: Sequence[Path], cache: bool = False, device: str = "cpu") -> Array:
        return np.concatenate([self._piece(piece, cache, device) for piece in in_pieces(files)])

    def _piece(self, files: Sequence[Path], cache: bool, device: str) -> Array:
        pixels = np.stack([load_image(path, self.side) for path in files])
        if not self.encoder:
            return pixels
        require_same(self.encoder, self.encoder_hash)
        encode = image_encoder(self.encoder, device)
        return cached_features(self.encoder, pixels, encode) if cache else encode(pixels)


def in_pieces(files: Sequence[Path]) -> list[Sequence[Path]]:
    return [files[start : start + PIECE_ROWS] for start in range(0, len(files), PIECE_ROWS)]


def list_images(folder: Path) -> list[Path]:
    files = [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file() and path.name.lower() not in CLUTTER
        if not any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts)
    ]
    images = [path for path in files if path.suffix.lower() in SUFFIXES]
    if not images:
        raise BenchError(f"{folder} holds no images ({', '.join(sorted(SUFFIXES))}).")
    if others := [path for path in files if path.suffix.lower() not in SUFFIXES]:
        log.warning(
            "%d files that are not images are left out, such as %s.", len(others), others[0]
        )
    return images


def images_by_subfolder(root: Path, wanted: Sequence[str] = ()) -> dict[str, list[Path]]:
    """By the folders' names in lower case: the `wanted` ones, or all."""
    folders = {
        path.name.lower().replace("unlabelled", "unlabeled"): path
        for path in sorted(root.iterdir())
        if path.is_dir() and not path.name.startswith((".", "__MACOSX"))
    }
    if absent := [f"{name}/" for name in wanted if name not in folders]:
        raise BenchError(f"{root} has no {' and no '.join(absent)} folder. Sort the images so.")
    for name in folders.keys() - (wanted or folders):
        log.warning("The folder %s is left out.", folders[name])
    found = {name: list_images(folders[name]) for name in wanted or folders}
    if (count := sum(map(len, found.values()))) > MAX_IMAGES:
        raise BenchError(
            f"{root} has {count:,} images, and the limit is {MAX_IMAGES:,}. Use a random sample."
        )
    return found


def typical_side(files: Sequence[Path]) -> int:
    """It opens every file, so most damage shows before any slow work."""
    sides = []
    for path in files:
        with _opened(path) as image:
            sides.append(max(image.size))
    return int(np.median(sides))


def load_image(path: Path, side: int) -> Array:
    """Upright, on white where it is transparent, and squeezed to (3, side, side)."""
    with _opened(path) as stored:
        stored.draft(None, (2 * side, 2 * side))
        image = ImageOps.exif_transpose(stored)
        if image.mode.startswith(("I", "F")):  # `convert` would clip 16 bits to white
            deep = np.asarray(image, float)
            top = 65_535 if image.mode.startswith("I;16") else max(deep.max(), 1)
            image = Image.fromarray((deep * 255 / top).round().clip(0, 255).astype(np.uint8))
        if image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        square = image.convert("RGB").resize((side, side), Image.Resampling.BICUBIC)
        return np.asarray(square).transpose(2, 0, 1)


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            yield image
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise BenchError(
            f"{path} is not a readable image ({error}). Replace or remove it."
        ) from None
