"""A user's training rows with real PU labels, and test rows with true ones."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import bench
from bench.core.errors import BenchError
from bench.core.questions import UndecidedError
from bench.datasets.decoded import open_decoded
from bench.datasets.split import split_of
from bench.plugins.registry import Registry
from bench.runner.plan.grid import Grid
from bench.runner.plan.planner import Planner

pytestmark = pytest.mark.usefixtures("here")
ROW = np.arange(2000)
TRUTH, TESTED = ROW % 5 < 2, ROW >= 1500
LABELED = TRUTH & (TESTED | (ROW % 50 < 15))  # 180 of the 600 training positives
FILES = {"datasets": ["train.csv"], "test": "test.csv"}
NATURAL = FILES | {"labeling": "natural"}


def write_tables(label=1 * LABELED, **columns):
    x = np.random.default_rng(0).normal(size=(len(ROW), 4)) + 1.2 * TRUTH[:, None]
    frame = pd.DataFrame(x, columns=[*"abcd"]).assign(label=label, **columns)
    frame[~TESTED].to_csv("train.csv", index=False)
    frame[TESTED].to_csv("test.csv", index=False)
    return frame


def planned(**options):
    """Return a trial's specification, its data and its split."""
    (job,) = Planner(Registry(), None).jobs(Grid.of(methods=["nnpu"], seeds=1, **options))
    data = open_decoded(job.trial.content_hash)
    return job.trial.spec, data, split_of(data, job.task, job.trial.spec)


def test_far_more_positives_in_the_test_file_raise_a_question(cli):
    write_tables()
    asked = cli("run", "--methods", "nnpu", "--datasets", "train.csv", "--test", "test.csv")
    assert asked.code == 2
    assert "--labeling natural" in asked.err
    assert "--labeling random" in asked.err
    assert not Path("results").exists()


@pytest.mark.parametrize(
    ("label", "options"),
    [
        (TRUTH, {}),
        (LABELED, {"labeling": "random"}),
        (np.isin(ROW % 500, [0, 1]) | (ROW == 1999), {}),
    ],
    ids=["equal shares", "answered", "too few to tell"],
)
def test_true_labels_are_hidden_without_a_question(label, options):
    write_tables(1 * label)
    assert planned(**FILES, **options)[0].prior == "true"


def test_real_labels_with_a_given_prior_find_the_hidden_positives():
    write_tables()
    trial = bench.run(
        methods="logistic", seeds=1, prior=0.32, no_mlflow=True, debug=True, **NATURAL
    ).iloc[0]
    assert trial.accuracy > 0.85
    assert trial.prior == 0.32
    assert pd.isna(trial.true_prior)


@pytest.mark.parametrize("unlabeled", ["0", "", "-1", "unknown"])
def test_the_training_labels_are_p_and_u_as_they_stand(unlabeled):
    write_tables(np.select([LABELED, TESTED], ["1", "0"], unlabeled))
    spec, data, split = planned(**NATURAL)
    assert (spec.protocol, spec.prior, spec.labeled) == ("pu", "auto", 180)
    assert set(data.train_classes[split.unlabeled]) == {-1}
    assert split.population_prior(420 / 1320) == pytest.approx(0.4)
    assert split.test_labels.sum() == 200


def test_a_sample_of_u_that_was_drawn_apart_keeps_its_prior():
    write_tables()
    assert planned(**NATURAL, sampling="two-sample")[2].population_prior(0.3) == 0.3


def test_a_column_that_is_filled_for_the_labeled_rows_is_left_out():
    write_tables(found=np.where(LABELED, np.sin(ROW), np.nan))
    assert planned(**NATURAL)[1].row_shape == (4,)


def test_a_column_or_an_npz_file_may_hold_the_test_rows():
    frame = write_tables()
    frame.assign(split=np.where(TESTED, "test", "train")).to_csv("both.csv", index=False)
    x = frame[[*"abcd"]].to_numpy()
    np.savez("both.npz", x=x[~TESTED], y=LABELED[~TESTED], x_test=x[TESTED], y_test=TRUTH[TESTED])
    for name in ("both.csv", "both.npz"):
        with pytest.raises(UndecidedError):
            planned(datasets=[name])
        assert planned(datasets=[name], labeling="natural")[0].labeled == 180


def test_images_may_have_real_labels():
    rng = np.random.default_rng(0)
    counts = {"train/cracked": 20, "train/unlabeled": 80, "test/cracked": 20, "test/whole": 10}
    for folder, count in counts.items():
        Path(folder).mkdir(parents=True)
        for number, pixels in enumerate(rng.integers(256, size=(count, 8, 8), dtype=np.uint8)):
            Image.fromarray(pixels).save(f"{folder}/{number}.png")
    _, data, _ = planned(datasets=["./train:cracked"], test="test", labeling="natural")
    assert sorted(data.train_classes) == [-1] * 80 + [1] * 20
    assert sorted(data.test_classes) == [0] * 10 + [1] * 20


@pytest.mark.parametrize(
    ("label", "options", "said"),
    [
        (1 * LABELED, {"test": None}, "needs test rows with true labels"),
        (1 * LABELED, {"test": None, "time": "a"}, "needs test rows with true labels"),
        (1 * LABELED, {"prior": "true"}, "Nobody knows the true prior"),
        (np.where(LABELED, "1", ""), {}, "Give each test row its own"),
        (1 * (TRUTH | ~TESTED), {}, "Add the unlabeled ones"),
        (np.select([LABELED, TESTED], ["1", "0"], ""), {"labeling": "easy"}, "labeling='natural'"),
    ],
)
def test_labels_that_cannot_be_used_are_refused(label, options, said):
    write_tables(label)
    with pytest.raises(BenchError, match=said):
        planned(**NATURAL | options)
