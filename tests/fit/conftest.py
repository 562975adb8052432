import json

import pandas as pd
import pytest


@pytest.fixture
def outputs(here):
    """The summary and the scores in the folder `out`."""

    def read():
        scores = pd.read_csv(here / "out/scores.csv", dtype={"id": str})
        return json.loads((here / "out/summary.json").read_text()), scores

    return read


@pytest.fixture
def fit(cli, outputs):
    def call(frame, *options):
        frame.to_csv("data.csv", index=False)
        result = cli(
            "fit", "data.csv", "--out", "out", "--methods", "logistic", "--jobs", 1, *options
        )
        assert result.code == 0, result.err
        return *outputs(), result.out + result.err

    return call


@pytest.fixture
def hand_in(cli):
    def call(frame, **options):
        frame.to_csv("answers.csv", index=False, **options)
        return cli("audit", "out", "--answers", "answers.csv")

    return call
