"""Released models, audits and sheets open whole. Never regenerate a release's files."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT
from PIL import Image

QUICK = ("--out", "out", "--methods", "logistic", "--folds", 2, "--jobs", 1)


@pytest.fixture
def table(here):
    """The audit has first.csv and chosen.csv, and second.xlsx is filled in but not handed in."""
    shutil.copytree(ROOT / "tests/stored/0.2.0-table", here, dirs_exist_ok=True)


@pytest.fixture
def images(here):
    """The audit has 25 of the 30 answers in sheet.csv. Every fourth image has 16 bits."""
    shutil.copytree(ROOT / "tests/stored/0.2.0-images", here, dirs_exist_ok=True)
    for number in range(60):
        folder = here / "images" / ("positive" if number < 20 else "unlabeled")
        folder.mkdir(parents=True, exist_ok=True)
        pixels = (np.arange(192).reshape(8, 8, 3) * (number + 1)) % 97 + 90 * (number < 32)
        deep = (pixels[..., 0] * 16).astype(np.uint16)
        image = Image.fromarray(deep if number % 4 == 0 else pixels.astype(np.uint8))
        image.save(folder / f"{number}.png")


def assert_same_table(path, expected):
    pd.testing.assert_frame_equal(pd.read_csv(path), pd.read_csv(expected), atol=1e-4)


@pytest.mark.parametrize(
    ("model", "expected"),
    [("out", "."), ("pu_bagging", "pu_bagging"), ("sparse_logistic", "sparse_logistic")],
)
def test_a_model_of_a_table_gives_its_scores(model, expected, table, cli):
    assert cli("predict", model, "new.csv", "--out", "now.csv").code == 0
    assert_same_table("now.csv", f"{expected}/expected.csv")


def test_a_model_of_images_gives_its_scores(images, cli):
    assert cli("predict", "out", "images", "--out", "now.csv").code == 0
    assert_same_table("now.csv", "expected.csv")


def test_an_audit_gives_the_same_results_again(table, cli, outputs, here):
    shutil.copytree("out", "before")
    assert cli("audit", "out", "--cut", "top=20").code == 0
    assert_same_table("out/scores.csv", "before/scores.csv")
    before = json.loads((here / "before/summary.json").read_text())
    assert outputs()[0]["prior_interval"] == pytest.approx(before["prior_interval"])
    assert cli("predict", "out", "new.csv", "--out", "now.csv").code == 0
    assert_same_table("now.csv", "expected.csv")


def test_an_open_sheet_is_taken_and_a_refit_keeps_every_answer(table, cli, outputs):
    assert cli("audit", "out", "--answers", "second.xlsx").code == 0
    assert cli("fit", "data.csv", *QUICK).code == 0
    summary, scores = outputs()
    sheets = [pd.read_csv(name, dtype=str) for name in ("first.csv", "chosen.csv")]
    answers = pd.concat([*sheets, pd.read_excel("second.xlsx", dtype=str, engine="openpyxl")])
    assert summary["audit"]["answered"] == 50
    assert summary["audit"]["chosen"] == 5
    found = scores.set_index("id").probability[answers.id]
    assert found.tolist() == (answers.answer == "yes").tolist()


def test_an_audit_still_knows_its_question(table, cli):
    pd.read_csv("data.csv").rename(columns={"label": "target"}).to_csv("other.csv", index=False)
    assert "it asked whether 'label = yes'" in cli("fit", "other.csv", *QUICK).err


def test_an_audit_of_images_goes_on_after_a_refit(images, cli, outputs):
    assert cli("fit", "images", *QUICK, "--backbone", "mlp3").code == 0
    assert outputs()[0]["prior"] == pytest.approx(0.3)
    assert cli("audit", "out", "--answers", "sheet.csv").code == 0
    assert outputs()[0]["audit"]["answered"] == 30


def test_a_fit_of_0_3_0_gives_its_scores_and_its_audit_goes_on(here, cli, outputs):
    """The audit has 30 of the 40 answers in sheet.csv."""
    shutil.copytree(ROOT / "tests/stored/0.3.0-table", here, dirs_exist_ok=True)
    assert cli("predict", "out", "new.csv", "--out", "now.csv").code == 0
    assert_same_table("now.csv", "expected.csv")
    assert cli("fit", "data.csv", *QUICK).code == 0
    assert outputs()[0]["audit"]["answered"] == 30
    assert cli("audit", "out", "--answers", "sheet.csv").code == 0
    assert outputs()[0]["audit"]["answered"] == 40
