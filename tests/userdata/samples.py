"""Generated inputs whose truth is known."""

import numpy as np
import pandas as pd
from PIL import Image

WORDS = (["fine", "thanks", "call", "the", "order"], ["late", "refund", "call", "the", "again"])


def customers(rows=400, seed=0):
    """A table with every kind of column, and each row's true class."""
    rng = np.random.default_rng(seed)
    truth = rng.random(rows) < 0.4
    days = pd.to_timedelta(rng.integers(0, 500, rows) + 100 * truth, "D")
    frame = pd.DataFrame(
        {
            "id": [f"{row:05d}" for row in range(rows)],
            "amount": np.exp(rng.normal(6 + truth, 0.7)).round(2),
            "age": np.where(rng.random(rows) < 0.1, np.nan, rng.integers(18, 60, rows)),
            "city": [rng.choice(["Köln", "Zürich" if t else "Málaga"]) for t in truth],
            "joined": pd.Timestamp("2023-01-01") + days,
            "note": [" ".join(rng.choice(WORDS[int(t)], 6)) for t in truth],
            "label": (truth & (rng.random(rows) < 0.5)).astype(int),
        }
    )
    return frame, truth


def blobs(rows, gap, seed=0):
    """Column a parts the classes by `gap` deviations. A third of the positives are labeled."""
    rng = np.random.default_rng(seed)
    truth = rng.random(rows) < 0.3
    x = rng.normal(size=(rows, 3)) + np.outer(truth, [gap, 0, 0])
    frame = pd.DataFrame(x.round(4), columns=list("abc"))
    frame.insert(0, "id", [f"{row:05d}" for row in range(rows)])
    return frame.assign(label=1 * (truth & (rng.random(rows) < 1 / 3))), truth


def write_images(root, counts):
    """By folder: (bright images, dark images), in mixed sizes and modes."""
    rng, forms = np.random.default_rng(0), ["RGB.jpg", "L.png", "RGBA.png", "P.gif", "CMYK.tif"]
    for folder, (bright, dark) in counts.items():
        (root / folder).mkdir(parents=True)
        for number, level in enumerate([190] * bright + [60] * dark):
            pixels = rng.normal(level, 20, (*rng.integers(12, 50, 2), 3)).clip(0, 255)
            mode, suffix = forms[number % len(forms)].split(".")
            image = Image.fromarray(pixels.astype(np.uint8)).convert(mode)
            image.save(root / folder / f"{level}-{number}.{suffix}")
    return root
