"""A file whose first row is data."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from userdata.samples import blobs

from bench.core.errors import BenchError
from bench.core.reading_options import LabelReading, Parsing
from bench.userdata.examples import read_examples
from bench.userdata.new_rows import new_rows

pytestmark = pytest.mark.usefixtures("here")
FRAME = blobs(300, 3)[0][["label", "a", "b", "c"]]
WORDS = FRAME.assign(
    label=np.where(FRAME.label, "yes", "no"),
    **{n: pd.cut(FRAME[n], 2, labels=["x", "z"]) for n in "abc"},
)
SAVED = {
    "commas.csv": lambda path: FRAME.to_csv(path, header=False, index=False),
    "german.csv": lambda path: FRAME.to_csv(path, header=False, index=False, sep=";", decimal=","),
    "book.xlsx": lambda path: FRAME.to_excel(path, header=False, index=False),
    "words.csv": lambda path: WORDS.to_csv(path, header=False, index=False),
}


def read(path, **options):
    return read_examples(Path(path), LabelReading(**options))


@pytest.mark.parametrize("label", [None, "0"])
@pytest.mark.parametrize("name", SAVED)
def test_a_missing_header_is_named(name, label):
    SAVED[name](name)
    with pytest.raises(BenchError, match=r"no header.*`no_header`"):
        read(name, label=label)


@pytest.mark.parametrize("name", ["commas.csv", "german.csv", "book.xlsx"])
def test_it_then_reads_as_with_a_header(name):
    SAVED[name](name)
    FRAME.to_csv("named.csv", index=False)
    np.testing.assert_allclose(read(name, label="1", no_header=True).x, read("named.csv").x)


@pytest.mark.parametrize("names", [["label", 2019, 2020, 2021], range(4), ["y", 0.5, 1.5, 2.5]])
def test_numbers_may_be_names(names):
    FRAME.set_axis(names, axis=1).to_csv("data.csv", index=False)
    assert len(read("data.csv", label=str(names[0])).x) == 300


def test_columns_are_found_with_and_without_the_label():
    SAVED["commas.csv"]("data.csv")
    FRAME.drop(columns="label").to_csv("new.csv", header=False, index=False)
    examples = read("data.csv", label="1", ignore="4", no_header=True)
    for path in ("data.csv", "new.csv"):
        chunks = new_rows(Path(path), examples.features, None, Parsing(no_header=True))
        assert next(chunks)[1].dense.tolist() == examples.x.tolist()


def test_a_list_of_ids_gains_none():
    FRAME.assign(label=range(1, 301)).to_csv("data.csv", header=False, index=False)
    Path("known.csv").write_text("\n".join(map(str, range(101, 131))))
    labels = read("data.csv", id="1", positives="known.csv", no_header=True).labels
    assert np.flatnonzero(labels).tolist() == list(range(100, 130))


def test_the_commands_take_the_flag(fitted, cli):
    SAVED["commas.csv"]("data.csv")
    assert len(fitted("data.csv", "--no-header", "--label", 1).scores) == 300
    assert "no header" in cli("predict", "out", "data.csv", "--out", "new.csv").err
    assert "300 rows" in cli("predict", "out", "data.csv", "--no-header", "--out", "new.csv").out
