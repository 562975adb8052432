"""Writing scores and models costs the user no file."""

import json
import os

import pandas as pd
import pytest
from helpers import stored_model
from userdata.samples import customers

FIT = (
    "fit",
    "data.csv",
    "--out",
    "out",
    "--methods",
    "pu_bagging",
    "--budget",
    "smoke",
    "--prior",
    0.3,
)


@pytest.fixture
def fitted(cli, here):
    customers()[0].to_csv("data.csv", index=False)
    assert cli(*FIT).code == 0
    return here / "out"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_file_of_the_users_is_never_replaced(fitted, cli, here):
    for path in list(fitted.glob("[!.]*")):
        ours = path.read_bytes()
        path.write_text("name,score\nmine,1\n")
        for result in (cli(*FIT), cli("predict", "out", "data.csv", "--out", path)):
            assert (result.code, "not replaced" in result.err) == (2, True)
        assert path.read_text() == "name,score\nmine,1\n"
        path.write_bytes(ours)
    assert cli(*FIT).code == 0


def test_links_and_pipes_stay_what_they_are(fitted, cli, here):
    predict = ("predict", "out", "data.csv", "--out")
    printed = cli(*predict, "-").out
    (here / "link.csv").symlink_to("real.csv")
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    assert (cli(*predict, "link.csv").code, cli(*predict, "pipe").code) == (0, 0)
    assert os.read(reader, 2**16).decode() == (here / "real.csv").read_text() == printed
    assert ((here / "link.csv").is_symlink(), (here / "pipe").is_fifo()) == (True, True)
    assert len(printed.splitlines()) == 401
    os.close(reader)


@pytest.mark.parametrize("room", [1, 4])
def test_a_full_disk_leaves_the_earlier_fit_whole(room, fitted, cli, monkeypatch):
    before, calls = contents(fitted), []

    def sync(descriptor):
        calls.append(descriptor)
        if len(calls) > room:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", sync)
    result = cli(*FIT, "--seed", 1)
    assert (result.code, "No space left" in result.err, contents(fitted)) == (1, True, before)


def test_a_model_of_the_first_release_gives_its_scores(cli, here):
    """That release wrote these files. Never regenerate them."""
    model = stored_model("v1/model", here / "model")
    predict = ("predict", model, model / "new.csv", "--out")
    result, expected = (
        cli(*predict, "missed.csv", "--missed-label"),
        pd.read_csv(model / "expected.csv"),
    )
    assert (result.code, result.err, "prior is given" in result.out) == (0, "", True)
    pd.testing.assert_frame_equal(pd.read_csv("missed.csv")[list(expected)], expected)
    summary = json.loads((model / "summary.json").read_text())
    labeled = summary["positives"] / (
        summary["positives"] + summary["prior"] * summary["unlabeled"]
    )
    in_population = expected.probability / (1 - labeled + labeled * expected.probability)
    assert cli(*predict, "all.csv").code == 0
    assert pd.read_csv("all.csv").probability.tolist() == pytest.approx(
        in_population.tolist(), abs=1e-5
    )
