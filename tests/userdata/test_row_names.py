"""Row names and row numbers, as pandas, R and GIS tools write them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from userdata.samples import blobs

from bench.core.errors import BenchError
from bench.core.reading_options import BenchmarkReading, Parsing
from bench.userdata.benchmark.held_out import read_parts
from bench.userdata.new_rows import new_rows

pytestmark = pytest.mark.usefixtures("here")
NAMES = [f"GENE{n * 7 % 300}" for n in range(300)]
GENES = blobs(300, 3)[0].drop(columns="id").set_axis(NAMES)
UNLABELED = GENES.drop(columns="label")
KNOWN = pd.DataFrame({"gene": GENES.index[GENES.label == 1]})
SAVED = {
    "pandas.csv": lambda frame, path: frame.to_csv(path),
    "read-again.csv": lambda frame, path: frame.to_csv(path, index_label="Unnamed: 0"),
    "r.tsv": lambda frame, path: frame.to_csv(path, sep="\t", index_label=False, quoting=2),
    "r-german.csv": lambda frame, path: frame.to_csv(path, sep=";", decimal=",", index_label=False),
    "book.xlsx": lambda frame, path: frame.to_excel(path, startcol=1),
    "pandas.parquet": lambda frame, path: frame.to_parquet(path),
}


@pytest.mark.parametrize("name", SAVED)
def test_an_unnamed_first_column_of_names_is_the_id(name, read):
    examples = read(lambda path: SAVED[name](GENES, path), name)
    assert examples.ids.tolist() == NAMES
    assert examples.x.tolist() == read(GENES).x.tolist()
    SAVED[name](UNLABELED, name)
    assert next(new_rows(Path(name), examples.features, None, Parsing()))[0].tolist() == NAMES


def test_a_header_that_lacks_its_last_name_is_refused(read):
    with pytest.raises(BenchError, match="more cells than the header"):
        read(GENES[["a", "label", "b"]].to_csv(index=False).replace(",b\n", "\n", 1))


def test_a_separator_at_each_rows_end_shifts_nothing(read):
    header, _, rows = GENES.to_csv(index_label="id").partition("\n")
    assert read(header + "\n" + rows.replace("\n", ",\n")).ids.tolist() == NAMES


@pytest.mark.parametrize("name", ["", "index", "FID", "n"])
@pytest.mark.parametrize("start", [0, 1])
def test_a_counter_that_restarts_is_neither_a_feature_nor_the_id(name, start, read):
    stacked = GENES.sort_values("label", ascending=False)
    stacked.index = stacked.groupby("label").cumcount() + start
    examples = read(stacked.to_csv(index_label=name))
    assert list(examples.features.kinds) == ["a", "b", "c"]
    assert examples.ids is None


@pytest.mark.parametrize(
    "cycle", [np.arange(300) % 24, 1900 + np.arange(300) % 100], ids=["hours", "years"]
)
def test_a_calendar_that_restarts_is_a_feature(cycle, read):
    assert "z" in read(GENES.assign(z=cycle)).features.kinds


LISTS = {
    "pandas": KNOWN.to_csv(),
    "r": KNOWN.to_csv(index_label=False),
    "filtered": KNOWN.set_axis(3 * KNOWN.index).rename(columns={"gene": "x"}).to_csv(),
    "gis": KNOWN.rename(columns={"gene": "symbol"}).to_csv(index_label="FID"),
    "no header": KNOWN.to_csv(header=False),
    "as row names": UNLABELED[GENES.label == 1][["a"]].to_csv(),
}


@pytest.mark.parametrize("id_name", ["gene", ""])
@pytest.mark.parametrize("form", LISTS)
def test_a_list_of_ids_may_have_row_numbers(form, id_name, read):
    Path("known.csv").write_text(LISTS[form])
    data = UNLABELED.to_csv(index_label=id_name)
    labels = read(data, positives="known.csv", id=id_name or None).labels
    assert labels.tolist() == GENES.label.tolist()


def test_positives_without_row_names_are_found_by_their_cells(read):
    UNLABELED[GENES.label == 1].to_csv("known.csv", index=False)
    assert read(UNLABELED.to_csv(), positives="known.csv").labels.tolist() == GENES.label.tolist()


def test_a_test_files_row_numbers_tie_it_to_no_training_row():
    for name in ("train.csv", "test.csv"):
        GENES.set_axis(3 * np.arange(300)).to_csv(name)
    parts = read_parts(Path("train.csv"), BenchmarkReading(test="test.csv"))[0]
    assert parts[1].row_name.isna().all()
