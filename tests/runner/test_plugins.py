"""Backbones and datasets from outside."""

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import digit_images
from torch import nn

import bench
from bench.api import Dataset, Method, Network
from bench.userdata.benchmark.arrays import raw_of

QUICK = {"budget": "smoke", "seeds": 1, "no_mlflow": True, "debug": True, "devices": "cpu"}


class Views(nn.Module):
    def __init__(self):
        super().__init__()
        self.convolution, self.dense = nn.Conv2d(3, 4, 3), nn.LazyLinear(8)

    def forward(self, x):
        return self.dense(self.convolution(x).relu().view(len(x), -1))


class Plain(Network):
    name = "plain"

    def build(self, shape):
        return Views()


class Colours(Dataset):
    name, positive = "colours", (0, 2, 4)

    def train(self):
        data = digit_images(8, 3)
        return torch.utils.data.TensorDataset(
            torch.tensor(data.train_x) / 255, torch.tensor(data.train_classes)
        )


class Own(Method):
    name, uses_network = "own", False

    def epoch(self, epoch, loop):
        pass

    def score(self, x):
        return x.flatten(1)[:, 20]


def test_every_baseline_runs_on_a_plain_module_and_a_torch_dataset(here):
    trials = bench.run(methods="all", datasets=[Colours], backbone=Plain, **QUICK)
    assert trials.error.tolist() == [""] * 13
    assert set(zip(trials.dataset, trials.backbone, strict=True)) == {("colours", "plain")}


def test_a_method_with_its_own_model_is_not_captioned_with_the_backbone(cli):
    bench.run(methods=[Own, "nnpu"], datasets="digits", **QUICK)
    assert "mlp6" not in cli("report", "--methods", "own").out
    assert "own model" in " ".join(cli("report", "--methods", "own,nnpu").out.split())


def test_an_edited_backbone_changes_the_id(cli, here):
    source = (
        "from torch import nn\nfrom bench.api import Network\nclass N(Network):\n name = 'n'\n "
        "def build(self, shape): return nn.Linear(*shape, {})"
    )
    ids = set()
    for width in (4, 5):
        (here / "n.py").write_text(source.format(width))
        ids |= set(
            bench.run(methods="nnpu", datasets="digits", backbone="n", plugin="n.py", **QUICK).id
        )
    assert len(ids) == 2
    frame = pd.DataFrame(
        {"a": np.arange(200), "b": np.arange(200) % 7, "label": 1 * (np.arange(200) % 7 > 4)}
    )
    frame.assign(a=frame.a**2, label=frame.label * (frame.a % 2)).to_csv("data.csv", index=False)
    assert (
        cli(
            "fit",
            "data.csv",
            "--out",
            "out",
            "--methods",
            "nnpu",
            "--budget",
            "smoke",
            "--backbone",
            "n",
            "--plugin",
            "n.py",
        ).code
        == 0
    )
    assert "is a plugin" in cli("predict", "out", "data.csv").err
    assert cli("predict", "out", "data.csv", "--plugin", "n.py")[::2] == (0, "")
    (here / "n.py").write_text(source.format("2 + 3"))
    assert cli("predict", "out", "data.csv", "--plugin", "n.py")[::2] == (0, "")
    negated = source.replace("nn.Linear", "Negated") + (
        "\nclass Negated(nn.Linear):\n def forward(self, x): return -super().forward(x)"
    )
    (here / "n.py").write_text(negated.format(5))
    refused = cli("predict", "out", "data.csv", "--plugin", "n.py")
    assert (refused.code, "gives other scores" in refused.err) == (2, True)


def test_other_positive_classes_are_another_trial(here, monkeypatch):
    options = {"methods": "logistic", "datasets": [Colours], "labeled": 50, **QUICK}
    first = bench.run(**options)
    monkeypatch.setattr(Colours, "positive", (1, 3))
    assert bench.run(**options).id.item() != first.id.item()


@pytest.mark.parametrize(
    "names",
    [
        "x y x_test y_test",
        "train_images train_labels test_images test_labels",
        "X_train y_train X_test y_test",
    ],
)
def test_an_npz_with_images_and_a_test_set(names, here):
    data = digit_images()
    arrays = data.train_x[:, 0], data.train_classes, data.test_x[:, 0], data.test_classes
    np.savez("own.npz", **dict(zip(names.split(), arrays, strict=True)))
    (trial,) = bench.run(
        methods="nnpu", datasets="own.npz:1+7", keep="scores", **QUICK
    ).itertuples()
    test = bench.load_scores(trial.id).query("part == 'test'")
    assert (trial.backbone, len(test), test.label.sum()) == (
        "lenet5",
        40,
        np.isin(data.test_classes, (1, 7)).sum(),
    )


def test_every_form_of_images_gives_the_same_bytes():
    images, classes = (
        np.random.default_rng(0).integers(256, size=(9, 3, 6, 5), dtype=np.uint8),
        np.arange(9) % 2,
    )
    for form in (images, images.transpose(0, 2, 3, 1), images / 255, images.astype(int)):
        assert np.array_equal(raw_of("d", (form, classes), (form, classes)).train[0].x, images)
    for rows, labels, message in [
        (images, classes[1:], "give each row a class"),
        ([images[0], images[0, :2]], [0, 1], "differ in size"),
    ]:
        with pytest.raises(ValueError, match=message):
            raw_of("d", (rows, labels), None)
