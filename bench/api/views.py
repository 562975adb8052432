"""The augmented views of a batch that a trial's recipe provides."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from bench.api.augment import half_flipped, pixels_at, strong_view, swap_cells, weak_view

SWAP = "swap"  # the augmentation of tables
SWAP_SHARE = 0.1  # of the cells
# With more columns than this, as an encoder gives, a network soon learns its rows by heart.
WIDE_TABLE, WIDE_SWAP_SHARE = 256, 0.5
SHIFT_SHARE = 0.1  # of the side
CUTOUT_SHARE = 0.3  # of the side
SATURATION, CONTRAST, BRIGHTNESS = 0.8, 0.4, 0.25  # the largest changes, on pixels in [-1, 1]
GREY_SHARE = 0.15  # of the images


@dataclass(frozen=True)
class Views:
    """A trial's augmentations. Each row gets its own random draws."""

    augmentations: tuple[str, ...] = ()
    # The engine's store of views that were drawn ahead. It gives None for one that was not.
    ready: Callable[[str, Callable[[Tensor], Tensor], Tensor], Tensor | None] | None = None

    def usual(self, x: Tensor) -> Tensor:
        """Augment as the recipe does every batch. The plain recipe changes nothing."""
        return self._drawn("usual", self._usual, x) if self.augmentations else x

    def weak(self, x: Tensor) -> Tensor:
        """Apply `moved` or, if the recipe has no augmentations, `weak_view`."""
        return self.moved(x) if self.augmentations else self._drawn("weak", weak_view, x)

    def at_least_weak(self, x: Tensor) -> Tensor:
        """Return the weak view of a batch, unless `usual` has augmented it already."""
        return x if self.augmentations else self.weak(x)

    def strong(self, x: Tensor, rng: np.random.Generator) -> Tensor:
        """Apply `strong_view`, ending with this weak view."""
        return self._drawn("strong", partial(strong_view, rng=rng, weak=self.weak), x)

    def moved(self, x: Tensor) -> Tensor:
        """Apply only the flips, shifts and swapped cells of `usual`."""
        return self._drawn("moved", self._moved, x)

    def _drawn(self, name: str, view: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
        ready = self.ready(name, view, x) if self.ready else None
        return view(x) if ready is None else ready

    def _usual(self, x: Tensor) -> Tensor:
        x = self._moved(x)
        if "colour" in self.augmentations:
            x = _recoloured(x)
        if "cutout" in self.augmentations:
            x = x * _outside_a_square(x)
        return x

    def _moved(self, x: Tensor) -> Tensor:
        if SWAP in self.augmentations:
            return swap_cells(x, WIDE_SWAP_SHARE if x.shape[1] > WIDE_TABLE else SWAP_SHARE)
        if not {"flip", "shift"} & {*self.augmentations}:
            return x
        rows, columns = (self._shifted_line(side, len(x), x.device) for side in x.shape[2:])
        if "flip" in self.augmentations:
            columns = half_flipped(columns)
        return pixels_at(x, rows, columns)

    def _shifted_line(self, side: int, count: int, device: torch.device) -> Tensor:
        """Return where each pixel along one side is read from, mirrored at the image's edges."""
        reach = min(max(1, int(SHIFT_SHARE * side)), side - 1) * ("shift" in self.augmentations)
        shifts = torch.randint(-reach, reach + 1, (count, 1), device=device)
        line = (torch.arange(side, device=device) + shifts).abs()
        return torch.minimum(line, 2 * (side - 1) - line)


def _recoloured(x: Tensor) -> Tensor:
    saturation, contrast, brightness, grey = torch.rand(4, len(x), 1, 1, 1, device=x.device)
    saturation = (1 + SATURATION * (2 * saturation - 1)) * (grey > GREY_SHARE)
    contrast = 1 + CONTRAST * (2 * contrast - 1)
    # Channel by channel, since a mean over so short an axis is slow.
    mean = torch.stack(x.split(1, 1)).mean(0)
    offset = torch.addcmul(BRIGHTNESS * (2 * brightness - 1), mean, contrast * (1 - saturation))
    recoloured: Tensor = x * (contrast * saturation)
    return recoloured.add_(offset)


def _outside_a_square(x: Tensor) -> Tensor:
    def outside(side: int) -> Tensor:
        centres = side * torch.rand(len(x), 1, device=x.device)
        return (torch.arange(side, device=x.device) - centres).abs() >= CUTOUT_SHARE * side / 2

    return (outside(x.shape[2])[:, :, None] | outside(x.shape[3])[:, None, :])[:, None]
