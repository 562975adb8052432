"""Images as a model takes them: square RGB bytes, or an encoder's features of those."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel

from bench.backbones.encoders.cache import PIECE_ROWS
from bench.backbones.encoders.hub import image_fingerprint, require_same
from bench.backbones.encoders.images import image_encoder, image_features
from bench.backbones.encoders.pixels import USUAL_SIDE
from bench.core.errors import BenchError, option
from bench.core.spec import Array
from bench.userdata.images.copies import thumbnails
from bench.userdata.images.pixels import EarlierTones, Survey, Tones

log = logging.getLogger(__name__)
PIXEL_SIDE = 32


class ImageFeatures(BaseModel):
    input: Literal["images"] = "images"
    column: str = ""  # of the paths, in the table that it was fitted on
    side: int = PIXEL_SIDE
    encoder: str = ""
    encoder_hash: str = ""
    tones: Tones | None = None  # a model of 0.2.0 has only `white`
    white: int = 0

    @classmethod
    def fit(cls, files: Sequence[Path], encoder: str | None, column: str = "") -> "ImageFeatures":
        survey = Survey.of(files)
        features = cls(column=column, tones=survey.tones)
        if encoder:
            features.side = min(max(survey.side, PIXEL_SIDE), USUAL_SIDE)
            features.encoder, features.encoder_hash = encoder, image_fingerprint(encoder)
        return features

    @property
    def notes(self) -> list[str]:
        """Return sentences that say what was done to the pixels."""
        encoded = f", and encoded by {self.encoder}" if self.encoder else ""
        notes = [f"The images are read at {self.side}×{self.side} pixels{encoded}."]
        if self.tones and self.tones.window:
            notes.append("Their values run from {:g} (black) to {:g}.".format(*self.tones.window))
        return notes

    def for_scoring(self, files: Sequence[Path], distrusted: str | None) -> "ImageFeatures":
        """Return the features for new files, which are refused if their values are far off.

        `distrusted` is the column of paths, unless the user trusts it.
        """
        if not self.tones:
            return self.model_copy(update={"tones": EarlierTones.of(self.white, files)})
        found, known = Survey.of(files).tones.window, self.tones.window
        if distrusted and found:
            low, high = known or (0, 255)
            if not known or abs(sum(found) - low - high) / 2 > 1.5 * (high - low):
                raise BenchError(
                    f"The values of these images run from {found[0]:g} to {found[1]:g}, and those "
                    f"of the training images from {low:g} to {high:g}. Save them as those were, or "
                    f"score them as they are with {option('trust', distrusted)}."
                )
        return self.model_copy(
            update={"tones": self.tones.model_copy(update={"window": known or found})}
        )

    def read(self, files: Sequence[Path], device: str = "cpu") -> tuple[Array, Array]:
        """Return the features of training images, and their thumbnails for finding copies."""
        both = [(self.encode(x, True, device), thumbnails(x)) for x in self.pieces(files)]
        features, small = map(np.concatenate, zip(*both, strict=True))
        return features, small

    def pieces(self, files: Sequence[Path]) -> Iterator[Array]:
        """Yield the pixels of a few hundred files at a time."""
        tones = self.tones or Tones()
        for start in range(0, len(files), PIECE_ROWS):
            if self.encoder:
                log.info("Encoding images: %s of %s are done.", f"{start:,}", f"{len(files):,}")
            yield np.array(
                [tones.load(path, self.side) for path in files[start : start + PIECE_ROWS]]
            )

    def encode(self, pixels: Array, cache: bool = False, device: str = "cpu") -> Array:
        if not self.encoder:
            return pixels
        require_same(self.encoder, self.encoder_hash)
        how = device, False, self.encoder_hash
        if cache:
            return image_features(self.encoder, pixels, *how)
        return image_encoder(self.encoder, *how)(pixels)
