import numpy as np
import pytest
import torch
from PIL import Image, ImageEnhance, ImageOps

from bench.api import image_ops, strong_view, weak_view
from bench.api.augment import flips_allowed

PIXELS = np.random.default_rng(0).integers(30, 200, (32, 24, 3), dtype=np.uint8)
PICTURE = Image.fromarray(PIXELS)
BATCH = torch.from_numpy(PIXELS).permute(2, 0, 1)[None] / 255


def distance(ours, pillows):
    return np.abs(255 * ours[0].permute(1, 2, 0).numpy() - np.asarray(pillows))


@pytest.mark.parametrize(
    ("operation", "expected"),
    [
        (image_ops.autocontrast, ImageOps.autocontrast(PICTURE)),
        (image_ops.equalize, ImageOps.equalize(PICTURE)),
        (image_ops.brightness, ImageEnhance.Brightness(PICTURE).enhance(0.5)),
        (image_ops.colour, ImageEnhance.Color(PICTURE).enhance(0.5)),
        (image_ops.contrast, ImageEnhance.Contrast(PICTURE).enhance(0.5)),
        (image_ops.sharpness, ImageEnhance.Sharpness(PICTURE).enhance(0.5)),
        (image_ops.posterize, ImageOps.posterize(PICTURE, 6)),
        (image_ops.solarize, ImageOps.solarize(PICTURE, 128)),
    ],
)
def test_colour_operations_agree_with_pillow(operation, expected):
    assert distance(operation(BATCH, torch.full((1, 1, 1, 1), 0.5)), expected).max() < 1.01


def test_rotation_agrees_with_pillow():
    rotated = image_ops.warp(BATCH, [image_ops.rotation(0.5)])
    assert (distance(rotated, PICTURE.rotate(15)) < 0.01).mean() > 0.98


@pytest.mark.parametrize(("may_flip", "mirrored"), [(True, range(18, 27)), (False, ())])
def test_the_weak_view_moves_each_row_on_its_own(may_flip, mirrored):
    torch.manual_seed(0)
    x = -torch.ones(3000, 1, 28, 28)
    x[:, 0, 10, 5] = 1
    with flips_allowed(may_flip):
        places = {tuple(place[2:]) for place in (weak_view(x) > 0).nonzero().tolist()}
    assert places == {(r, c) for r in range(6, 15) for c in [*range(1, 10), *mirrored]}


def test_the_strong_view_keeps_rows_in_place_and_in_range():
    torch.manual_seed(0)
    x = -torch.ones(200, 3, 32, 32)
    x[::2, 0] = 0.9  # every other image is red; no operation gives a black one colour
    view = strong_view(x, np.random.default_rng(0))
    coloured = (view[:, 0] - view[:, 1]).abs().amax((1, 2)) > 1e-5
    assert view.abs().max() <= 1 + 1e-5
    assert not coloured[1::2].any()
    assert coloured[::2].float().mean() > 0.9
