"""A user's table with true labels, as a dataset."""

import numpy as np
import pandas as pd
import pytest
from userdata.samples import customers

import bench
from bench.core.reading_options import BenchmarkReading
from bench.datasets.decoded import open_decoded, store_decoded
from bench.datasets.split import make_split
from bench.userdata.benchmark.importing import import_own

QUICK = {"methods": "pu_bagging", "seeds": 1, "budget": "smoke", "no_mlflow": True, "jobs": 1}


def visits(column):
    """Six near-copies for each patient, whose class is a coin's flip."""
    rng = np.random.default_rng(0)
    patient = np.arange(300).repeat(6)
    x = rng.normal(size=(300, 5))[patient] + rng.normal(0, 0.01, (1800, 5))
    frame = pd.DataFrame(x).assign(label=rng.integers(2, size=300)[patient], site=patient * 2.5)
    frame.assign(**{column: [f"p{n}" for n in patient]}).to_csv("visits.csv", index=False)


@pytest.mark.parametrize("protocol", ["paper", "pu"])
@pytest.mark.parametrize(
    "reading", [BenchmarkReading(id="who"), BenchmarkReading(group="who"), BenchmarkReading()]
)
def test_no_patient_lies_on_two_sides(reading, protocol, here):
    visits("who")
    task, copy = import_own("visits.csv", reading)
    data = open_decoded(copy.hash)
    split = make_split(data, task, 100, 100, 0, protocol, holdout=100)
    parts = [data.train_x[rows] for rows in (split.unlabeled, split.validation, split.holdout)]
    patients = [set(x[:, -1]) for x in (*parts, data.test_x)]
    assert sum(map(len, patients)) == len(set.union(*patients)) == 300
    assert set(split.positive) <= set(split.unlabeled)
    assert store_decoded(data.as_raw()) == copy.hash


def test_coin_flips_score_as_chance(here):
    visits("id")
    assert bench.run(datasets="visits.csv", **QUICK).auc[0] < 0.62


def test_a_column_that_is_the_label_raises_a_question(here):
    frame, truth = customers()
    frame = frame[["amount", "age"]].assign(label=1 * truth, why=np.where(truth, "price", "n/a"))
    frame.assign(again=np.where(truth, 5, 2)).to_csv("leaky.csv", index=False)
    with pytest.raises(ValueError, match=r"1 question.\n1. Column again"):
        bench.run(datasets="leaky.csv", **QUICK)
    assert bench.run(datasets="leaky.csv", ignore="again", **QUICK).auc[0] < 0.9


def test_two_files_of_one_name_are_told_apart(cli, here):
    for seed, folder in enumerate("ab"):
        (here / folder).mkdir()
        frame, truth = customers(seed=seed)
        frame.drop(columns="note").assign(label=1 * truth).to_csv(
            here / folder / "data.csv", index=False
        )
    names = ["own:data.csv (a/data.csv)", "own:data.csv (b/data.csv)"]
    assert (
        bench.run(
            datasets=["a/data.csv", here.joinpath("b/data.csv").relative_to(here)], **QUICK
        ).dataset.tolist()
        == names
    )
    for command in ("status", "report"):
        assert all(path in cli(command).out for path in ("a/data.csv", "b/data.csv"))
    assert pd.read_csv("reports/latest/trials.csv").dataset.tolist() == names
    assert (
        "Rename it" in cli("tune", "--methods", "nnpu", "--datasets", "a/data.csv,b/data.csv").err
    )


def test_copies_stay_out_of_the_validation_rows_and_a_large_site_in_training(here):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 3))).assign(
        label=["u", "v"] * 250
    )
    pd.concat([frame, frame]).to_csv("twice.csv", index=False)
    task, copy = import_own("twice.csv:u", BenchmarkReading())
    data = open_decoded(copy.hash)
    split = make_split(data, task, 50, 100, 0)
    assert not set(data.train_x[split.validation, 0]) & set(data.train_x[split.unlabeled, 0])
    for large in range(0, 350, 50):
        site = np.where(frame.index.isin(range(large, large + 150)), 1000, frame.index // 2)
        frame.assign(site=site).to_csv("sites.csv", index=False)
        assert (
            len(
                open_decoded(
                    import_own("sites.csv:u", BenchmarkReading(group="site"))[1].hash
                ).test_x
            )
            == 100
        )
