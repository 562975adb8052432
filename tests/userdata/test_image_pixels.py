"""Pixels keep their meaning, whatever the depth, range and transparency of their files."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from bench.core.errors import BenchError
from bench.core.reading_options import BenchmarkReading, Parsing
from bench.datasets.decoded import open_decoded
from bench.userdata.benchmark.arrays import raw_of
from bench.userdata.benchmark.importing import import_own
from bench.userdata.images.features import ImageFeatures
from bench.userdata.new_rows import new_rows

pytestmark = pytest.mark.usefixtures("here")
GREY = np.random.default_rng(0).permutation(1024).astype(np.uint8).reshape(32, 32)


def saved(folder, *images, suffix="tif"):
    folder.mkdir(exist_ok=True)
    files = [folder / f"{number}.{suffix}" for number in range(len(images))]
    for file, image in zip(files, images, strict=True):
        Image.fromarray(image).save(file)
    return files


def loaded(files):
    return ImageFeatures.fit(files, None).read(files)[0][:, 0].astype(int)


def scored(folder, stored, **options):
    features = ImageFeatures.model_validate(stored)
    return next(new_rows(folder, features, "file", Parsing(**options)))[1].dense[:, 0].astype(int)


@pytest.mark.parametrize(
    "deep",
    [
        GREY.astype(np.uint16) << 8,
        GREY.astype(np.uint16) + 30_000,
        GREY.astype(np.int32) * 8 - 1000,
        GREY.astype(np.float32) / 20 - 25,
        GREY.astype(np.float32) / 1e5,
    ],
    ids=["16 bits", "offset", "signed", "negative", "tiny"],
)
def test_a_deep_picture_is_kept(deep, here):
    assert np.abs(loaded(saved(here, deep))[0] - GREY).max() <= 1


@pytest.mark.parametrize(
    ("value", "count", "becomes"),
    [(60_000, 1, 255), (np.nan, 1, 0), (np.inf, 1, 255), (-9999, 320, 0), (-3.4e38, 320, 0)],
)
def test_saturated_and_missing_pixels_spoil_no_others(value, count, becomes, here):
    spoilt, expected = GREY.astype(np.float32), GREY.astype(int)
    spoilt.flat[:count], expected.flat[:count] = value, becomes
    found = loaded(saved(here, GREY.astype(np.float32), spoilt))
    assert np.abs(found - [GREY, expected]).max() <= 1


def test_one_spot_on_an_empty_field_is_kept(here):
    field = np.zeros((32, 32), np.float32)
    field[3, 4] = 0.25
    assert loaded(saved(here, field))[0].tolist() == (field * 4 * 255).tolist()


def test_a_model_stores_the_one_window_of_its_dataset(here):
    dark, bright = (GREY.astype(np.float32) * top / 255 for top in (20, 40))
    stored = ImageFeatures.fit(saved(here / "both", dark, bright), None).model_dump()
    saved(here / "new", dark)
    assert np.abs(scored(here / "new", stored)[0] - GREY / 2).max() <= 1
    saved(here / "new", dark + 1000)
    with pytest.raises(BenchError, match="run from 1000 to 1020"):
        scored(here / "new", stored)
    assert scored(here / "new", stored, trust="file").min() == 255


def test_16_bit_colour_keeps_its_low_bits(here):
    deep = np.dstack([GREY, GREY.T, GREY[::-1]]).astype(np.uint16) + 1000
    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", 32, 32, 16, 2, 0, 0, 0),
        b"IDAT": zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in deep)),
        b"IEND": b"",
    }
    png = b"\x89PNG\r\n\x1a\n"
    for kind, data in chunks.items():
        png += len(data).to_bytes(4) + kind + data + zlib.crc32(kind + data).to_bytes(4)
    (file := here / "colour.png").write_bytes(png)
    found = ImageFeatures.fit([file], None).read([file])[0][0]
    assert found.transpose(1, 2, 0).tolist() == (deep - 1000).tolist()


@pytest.mark.parametrize(("inks", "backdrop"), [([0], 255), ([255], 0), ([0, 255], 128)])
def test_shapes_on_transparency_stand_out(inks, backdrop, here):
    shape = GREY > 200
    shapes = [np.dstack([np.full((32, 32, 3), ink), 255 * shape]).astype(np.uint8) for ink in inks]
    found = loaded(saved(here, *shapes, suffix="png"))
    assert found.tolist() == [np.where(shape, ink, backdrop).tolist() for ink in inks]


@pytest.mark.parametrize(("white", "top"), [(4095, 4095), (0, 1023)])
def test_a_model_of_the_second_release_gets_its_own_tones(white, top, here):
    clear = np.zeros((32, 32, 4), np.uint8)
    saved(here, GREY.astype(np.uint16) * 4, GREY.astype(np.float32) / 8, clear)
    deep, floats, blank = scored(here, {"input": "images", "side": 32, "white": white})
    assert deep.tolist() == (GREY * 4.0 * 255 / top).round().tolist()
    assert floats.tolist() == GREY.tolist()  # each by its own maximum
    assert blank.min() == 255


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_turned_images_are_upright(suffix, orientation, turns, here):
    exif, files = Image.Exif(), [here / "upright.png", here / f"turned.{suffix}"]
    exif[274] = orientation
    Image.fromarray(GREY[:24]).save(files[0])
    Image.fromarray(np.rot90(GREY[:24], turns)).save(files[1], exif=exif)
    upright, turned = loaded(files)
    assert upright.tolist() == turned.tolist()


def test_classes_of_negative_pixels_stay_apart(here):
    noise = np.random.default_rng(0).normal(size=(2, 20, 12, 12)).astype(np.float32)
    (here / "radar").mkdir()
    saved(here / "radar/land", *noise[0] - 11)
    saved(here / "radar/water", *noise[1] - 20)
    data = open_decoded(import_own("radar:water", BenchmarkReading())[1].hash)
    assert (data.test_x.mean((1, 2, 3)) < 128).tolist() == (data.test_classes == 1).tolist()


def test_arrays_of_training_and_test_images_share_a_window():
    bright, classes = np.array([GREY, GREY.T]) / 4 - 30, [0, 1]
    raw = raw_of("d", (bright, classes), (np.minimum(bright, -5), classes))
    assert raw.train[0].x[0, 0].tolist() == GREY.tolist()
    assert raw.test[0].x[0, 0].tolist() == np.minimum(GREY, 100).tolist()


@pytest.mark.parametrize("shape", [(1, 48), (48, 1), (12, 60)])
def test_signals_are_rows(shape, read):
    x, y = np.random.default_rng(0).normal(size=(50, *shape)), np.arange(50) % 2
    flat = x.reshape(50, -1)
    assert raw_of("d", (x, y), (x, y)).train[0].x.tolist() == flat.astype(np.float32).tolist()
    if shape == (1, 48):
        np.savez("signals.npz", x=x, y=y)
        np.savez("flat.npz", x=flat, y=y)
        ran = [import_own(f"{n}.npz", BenchmarkReading())[1].hash for n in ("signals", "flat")]
        assert ran[0] == ran[1]
        assert read(lambda path: np.savez(path, x=x, y=y), "fit.npz").x.shape == (50, 48)
