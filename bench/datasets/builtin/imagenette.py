"""Ten classes of ImageNet (Howard), with the two tasks of PUBench.

Its editions and copies differ in the size of the same photographs. So the files' names, and not
their pixels, order the rows and identify the data.
"""

import hashlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from PIL import Image

from bench.api import NamedTask
from bench.datasets.builtin.images import OF_PHOTOGRAPHS, Images
from bench.datasets.formats import folders

CLASS_FOLDERS = (
    "n01440764 n02102040 n02979186 n03000684 n03028079 "
    "n03394916 n03417042 n03425413 n03445777 n03888257"
).split()
FIRST_SPLIT = (0, 1, 2, 8, 9)
OFFICIAL_SIDE = 160  # the shorter one


def _row_name(path: Path) -> str:
    return "/".join(path.with_suffix("").parts[-3:])


def _place(path: Path) -> bytes:
    """Return a key for sorting, by which a row's place says nothing about its class."""
    return hashlib.sha256(_row_name(path).encode()).digest()


class Imagenette(Images):
    """Each whole photograph is squeezed into a square."""

    name, home = "imagenette", "https://github.com/fastai/imagenette"
    class_names = (
        "tench english_springer cassette_player chain_saw church "
        "french_horn garbage_truck gas_pump golf_ball parachute"
    ).split()
    named_tasks: ClassVar[Sequence[NamedTask]] = (
        NamedTask("imagenette_1", "Imagenette-1", FIRST_SPLIT),
        NamedTask("imagenette_2", "Imagenette-2", (2, 3, 5, 7, 9)),
    )
    side, official_rows = 112, (9_469, 3_925)
    backbone, augmentations = "resnet50", OF_PHOTOGRAPHS
    files = ("train", "val")
    usual_folders = ("imagenette2-160", "imagenette", "imagenette2-320", "imagenette2", "")
    downloads = {
        "https://s3.amazonaws.com/fast-ai-imageclas/imagenette2-160.tgz": (
            "e793b78cc4c9e9a4ccc0c1155377a412"
        )
    }

    @classmethod
    def find_files(cls, folder: Path) -> list[Path]:
        return sorted(folders.find(folder, cls.files), key=_place)

    @classmethod
    def class_folders(cls) -> dict[str, int]:
        return {name: index for index, name in enumerate(CLASS_FOLDERS)}

    def copy_identity(self) -> str:
        return "\n".join(map(_row_name, self.found_files))

    def train(self) -> Any:
        return self._squeezed("train")

    def test(self) -> Any:
        return self._squeezed("val")

    def _squeezed(self, split: str) -> Any:
        files, classes = folders.classified(
            self.folder / split, self.found_files, self.class_folders()
        )
        images = np.empty((len(files), self.side, self.side, 3), np.uint8)
        sizes: Counter[tuple[int, int]] = Counter()
        for row, path in enumerate(files):
            image = folders.decode(path, "RGB")
            images[row] = np.asarray(image.resize((self.side,) * 2, Image.Resampling.BICUBIC))
            sizes[image.size] += 1
        width, height = sizes.most_common(1)[0][0]
        if not OFFICIAL_SIDE == min(width, height) < max(width, height):
            self.caveat = f"it was made from {width}×{height} images, not from imagenette2-160"
        return images.transpose(0, 3, 1, 2), classes


class SmallImagenette(Imagenette):
    name, backbone, side = "imagenette_32", "cnn7", 32
    named_tasks = (NamedTask("imagenette_32", "Imagenette-1 (32×32)", FIRST_SPLIT),)
