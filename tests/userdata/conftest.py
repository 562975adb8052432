from types import SimpleNamespace

import pandas as pd
import pytest

from bench.core.reading_options import LabelReading
from bench.userdata.examples import read_examples


@pytest.fixture
def read(tmp_path):
    def call(content, name="data.csv", **options):
        path = tmp_path / name
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        if callable(content):
            content(path)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_examples(path, LabelReading(**options))

    return call


@pytest.fixture
def fitted(cli):
    """`bench fit` on a frame or a file, with one quick method, into the folder `out`."""

    def call(data, *options, method="logistic"):
        if isinstance(data, pd.DataFrame):
            data.to_csv("data.csv", index=False)
            data = "data.csv"
        quick = ("--methods", method, "--prior", 0.2, "--jobs", 1, "--folds", 3)
        result = cli("fit", data, "--out", "out", *quick, *options)
        assert result.code == 0, result.err
        scores = pd.read_csv("out/scores.csv").score
        return SimpleNamespace(scores=scores, said=result.out + result.err)

    return call
