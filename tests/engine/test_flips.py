"""No view flips images unless their dataset allows it."""

import numpy as np
import pytest
from PIL import Image

import bench
from bench.api import Dataset, augment, views
from bench.datasets.builtin.images import Mnist, Usps

QUICK = {"seeds": 1, "backbone": "mlp3", "debug": True, "no_mlflow": True}
BARE = {"recipe": "modern", "without": "augmentation"}


class Letters(Dataset):
    name = "letters"

    def train(self):
        images = np.random.default_rng(0).integers(256, size=(200, 1, 16, 16), dtype=np.uint8)
        return images, np.arange(200) % 2


class Photos(Letters):
    name, augmentations = "photos", ("flip", "shift")


@pytest.mark.parametrize(
    ("dataset", "options", "flips"),
    [
        (Letters, {}, False),
        (Letters, BARE, False),
        (Letters, {"recipe": "modern"}, False),
        (Letters, {"recipe": "modern", "augmentations": "flip"}, True),
        (Photos, {}, True),
        (Photos, BARE, True),
        (Photos, BARE | {"augmentations": "shift"}, False),
        (Photos, {"recipe": "modern", "augmentations": "swap"}, False),
    ],
)
def test_a_trial_flips_only_what_may_be_flipped(dataset, options, flips, here, monkeypatch):
    flipped = []
    for module in (augment, views):
        monkeypatch.setattr(module, "half_flipped", lambda line: flipped.append(line) or line)
    trials = bench.run(methods="glws", datasets=[dataset], budget="smoke", **QUICK, **options)
    assert list(trials.status) == ["ok"]
    assert bool(flipped) == flips


@pytest.mark.parametrize("kind", [Mnist, Usps])
def test_handwritten_digits_may_not_be_flipped(kind):
    assert "flip" not in kind.augmentations


def test_ncpu_tells_a_letter_from_its_mirror_image(here):
    rng = np.random.default_rng(0)
    for name, direction in (("b", 1), ("d", -1)):
        (here / "letters" / name).mkdir(parents=True)
        for number in range(100):
            image = rng.integers(60, size=(16, 16), dtype=np.uint8)
            image[2:14, 4:6] = image[8:14, 4:12] = 255
            Image.fromarray(image[:, ::direction]).save(here / "letters" / name / f"{number}.png")
    short = {"epochs": 6, "steps": 10, "batch_size": 32, "positives": 12}
    trials = bench.run(methods="ncpu", datasets="letters:b", set=short, **QUICK)
    assert trials.accuracy.item() == 1
