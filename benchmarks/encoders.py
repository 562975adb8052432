"""Which encoder and which methods `bench fit` should use on images.

`encoders FOLDER...` and `methods FOLDER...` take folders with a subfolder for each class. Each
gives 1,500 images. Half of a task's positives are known, and the figure is the AUC on the rest.
"""

import json
import shutil
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from sklearn.metrics import roc_auc_score

from bench.backbones.encoders import DEFAULT_ENCODER, hub
from bench.backbones.encoders.images import image_encoder, image_features
from bench.core.fit_options import FitOptions
from bench.core.spec import Array
from bench.engine.machine import hardware
from bench.fit.train.fitting import fit_examples
from bench.userdata.examples import Examples
from bench.userdata.images.features import ImageFeatures
from benchmarks.common import markdown

IMAGES, TIMED_IMAGES = 1500, 48
ENCODERS = (
    ("timm/mobilenetv3_large_100.ra_in1k", 224),
    ("timm/convnext_atto.d2_in1k", 224),
    ("timm/convnext_atto.d2_in1k", 128),
    ("timm/efficientnet_b0.ra_in1k", 224),
    ("timm/resnet18.a1_in1k", 224),
)
METHODS = ("logistic", "fit_images", "fit_images,pu_boosting", "fit_images,p3mix_e")
MIXED_TASKS = ((2,), (0, 3, 6))  # the places of the positive classes, when methods are compared
Sample = tuple[Array, Array]  # images, and their classes


def sample(folder: Path) -> Sample:
    """Return some of a folder's images, at the size of the first up to 224."""
    files = sorted(folder.glob("*/*.*"))
    files = [files[row] for row in np.random.default_rng(0).permutation(len(files))[:IMAGES]]
    side = min(max(Image.open(files[0]).size), 224)
    images = [Image.open(path).convert("RGB").resize((side, side)) for path in files]
    return np.array(images).transpose(0, 3, 1, 2), np.array([path.parent.name for path in files])


def at_side(name: str, side: int, scratch: Path) -> str:
    """Return a timm model's name, or the folder of a copy that takes images of this size."""
    if hub.timm_config(hub.model_folder(name))["input_size"][1] == side:
        return name
    file = shutil.copytree(hub.model_folder(name), scratch / "model") / "config.json"
    config = json.loads(file.read_text())
    config["pretrained_cfg"]["input_size"] = [3, side, side]
    file.write_text(json.dumps(config))
    return str(file.parent)


def auc(encoder: str, features: Array, truth: Array, methods: str) -> float:
    known = truth & (truth.cumsum() % 2 == 0)
    examples = Examples(features, known.astype(int), ImageFeatures(encoder=encoder))
    options = FitOptions.of(methods=methods, prior=truth[~known].mean(), jobs=1)
    scores = fit_examples(examples, options).findings.scores
    return float(roc_auc_score(truth[~known], scores[~known]))


def mean_auc(encoder: str, data: Sample, methods: str, tasks: Sequence[Sequence[int]] = ()) -> str:
    """Return the mean AUC over tasks. By default each class is one."""
    features, (names, classes) = image_features(encoder, data[0]), np.unique_inverse(data[1])
    tasks = tasks or [[place] for place in range(len(names))]
    aucs = [auc(encoder, features, np.isin(classes, task), methods) for task in tasks]
    return f"{np.mean(aucs):.3f}"


def encoders(samples: dict[str, Sample]) -> list[list[str]]:
    rows = [["Encoder", "Side", "CPU ms per image", *samples]]
    for name, side in ENCODERS:
        with tempfile.TemporaryDirectory() as scratch:
            encode = image_encoder(copy := at_side(name, side, Path(scratch)))
            started = time.process_time()
            encode(next(iter(samples.values()))[0][:TIMED_IMAGES])
            cost = 1000 * (time.process_time() - started) / TIMED_IMAGES
            aucs = [mean_auc(copy, data, "logistic") for data in samples.values()]
        rows.append([name, str(side), f"{cost:.0f}", *aucs])
    return rows


def methods(samples: dict[str, Sample]) -> list[list[str]]:
    rows = [["Methods", "CPU seconds per task", *samples]]
    for data in samples.values():
        image_features(DEFAULT_ENCODER, data[0])  # so that no method is charged for it
    for names in METHODS:
        started = time.process_time()
        aucs = [mean_auc(DEFAULT_ENCODER, data, names, MIXED_TASKS) for data in samples.values()]
        cost = (time.process_time() - started) / (len(MIXED_TASKS) * len(samples))
        rows.append([names, f"{cost:.1f}", *aucs])
    return rows


if __name__ == "__main__":
    torch.set_num_threads(1)
    part = {"encoders": encoders, "methods": methods}[sys.argv[1]]
    print(hardware("cpu"))
    print(markdown(part({Path(folder).name: sample(Path(folder)) for folder in sys.argv[2:]})))
