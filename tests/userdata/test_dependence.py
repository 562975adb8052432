"""Labels that arrive late, and codes whose rows share one label."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from bench.core.reading_options import Reading
from bench.userdata.examples import examples_of

ROWS = 1500
TIME = np.arange(ROWS) / ROWS
DATES = pd.Timestamp("2023-01-01") + pd.to_timedelta((TIME * 1460).astype(int), "D")


def history(positive=0.3, labeled=0.6, gap=2.5):
    """Rows in the order of `TIME`, with their chances of being positive and of getting a label."""
    rng = np.random.default_rng(0)
    truth = rng.random(ROWS) < positive
    frame = pd.DataFrame({"a": rng.normal(gap * truth), "b": rng.normal(size=ROWS)})
    return frame.assign(label=1 * (truth & (rng.random(ROWS) < labeled))), truth


def late(**columns):
    return history(labeled=0.6 * (TIME < 0.75))[0].assign(**columns)


def read(frame, **options):
    frame = frame.sample(frac=1, random_state=0).reset_index(drop=True)
    return examples_of([frame.drop(columns="label")], frame.label.to_numpy(), Reading(**options))


def test_late_labels_give_the_result_without_their_date(fitted):
    without, dated = fitted(late()), fitted(late(entered=DATES))
    assert "do not use entered" in dated.said
    assert dated.scores.equals(without.scores)


def test_late_labels_do_not_lower_the_prior(cli):
    frame, truth = history(labeled=0.6 * (TIME < 0.6), gap=5)
    frame.assign(entered=DATES).to_csv("data.csv", index=False)
    found = json.loads(cli("prior", "data.csv", "--estimator", "bbe", "--json").out)
    assert found["prior"] == pytest.approx(truth[frame.label == 0].mean(), abs=0.04)


@pytest.mark.parametrize(
    "columns",
    [
        {"made": DATES.year},
        {"made": DATES.strftime("%Y%m%d").astype(int)},
        {"made": (DATES - pd.Timestamp(0)) // pd.Timedelta("1s")},
        {"order_number": np.arange(ROWS) * 7 // 3},
        {"id": [f"A-{row:05}" for row in range(ROWS)]},
        {"made": DATES, "quarter": DATES.to_period("Q").astype(str), "age": 1.5 - TIME},
    ],
    ids=["year", "coded date", "seconds", "running number", "id", "columns that follow"],
)
def test_late_labels_along_any_clock(columns):
    examples = read(late(**columns))
    assert list(examples.features.kinds) == ["a", "b"]
    recent = re.search(r"last (\d+) rows", " ".join(examples.warnings))[1]
    assert int(recent) / ROWS == pytest.approx(0.25, abs=0.04)


def test_labels_that_thin_out_slowly():
    frame = history(labeled=0.7 * np.clip((0.95 - TIME) / 0.5, 0, 1))[0]
    assert "made" not in read(frame.assign(made=DATES)).features.kinds


def test_a_busy_start_does_not_hide_late_labels():
    frame = history(np.where(TIME < 0.2, 0.9, 0.2), 0.7 * (TIME < 0.85))[0]
    assert "made" not in read(frame.assign(made=DATES)).features.kinds


@pytest.mark.parametrize(
    ("positive", "gap"),
    [
        (0.4 * (TIME < 0.7), 2.5),
        (0.4 * (TIME < 0.7), 0),
        (0.6 * TIME, 2.5),
        (0.8 * np.exp(-4 * TIME), 1),
        (0.6 * (DATES.month <= 6), 1),
    ],
    ids=["an end", "no other signal", "a rise", "a steady decline", "a season"],
)
def test_a_date_with_real_signal_is_used(positive, gap):
    assert "made" in read(history(positive, gap=gap)[0].assign(made=DATES)).features.kinds


def test_a_measurement_is_no_clock():
    assert "income" in read(late(income=80_000 + 41 * np.arange(ROWS))).features.kinds


def test_a_trusted_date_is_used():
    assert "made" in read(late(made=DATES), trust="made").features.kinds


SUBJECT = np.arange(150).repeat(8)


def orders(**columns):
    """Eight rows for each subject, whose label is a coin's toss."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(len(SUBJECT), 3))).add_prefix("x")
    return frame.assign(**columns, label=1 * (rng.random(150) < 0.3)[SUBJECT])


def test_a_customers_number_earns_nothing(fitted):
    frame = orders(customer=1000 + SUBJECT)
    found = fitted(frame, method="pu_bagging")
    assert "same customer share a label" in found.said
    assert roc_auc_score(frame.label, found.scores) < 0.6


@pytest.mark.parametrize(
    "code",
    [
        1000 + SUBJECT,
        [f"C{n}" for n in SUBJECT],
        [f"Firm {n} and Sons Trading Company" for n in SUBJECT],
        pd.Timestamp("2024-01-01") + pd.to_timedelta(24 * SUBJECT + np.arange(1200) % 8, "h"),
    ],
    ids=["number", "text", "name", "day"],
)
def test_a_recurring_code_is_a_group_and_no_feature(code):
    examples = read(orders(code=code))
    assert "code" not in examples.features.kinds
    assert np.bincount(examples.groups).tolist() == [8] * 150


def test_rows_without_a_code_are_not_one_group():
    guests = orders(code=0) + np.array([1, 1, 1, 0, 0])
    examples = read(pd.concat([orders(code=1000 + SUBJECT), guests]))
    assert np.bincount(examples.groups).max() == 8


def test_a_subjects_measurement_groups_its_rows_and_stays_a_feature():
    frame = orders()
    income = np.random.default_rng(1).integers(10**6, size=150)[SUBJECT] + 400_000 * frame.label
    examples = read(frame.assign(income=income))
    assert "income" in examples.features.kinds
    assert examples.groups.max() + 1 == 150


def test_a_threshold_makes_no_groups():
    frame = orders(age=SUBJECT).assign(label=1 * (SUBJECT > 100))
    examples = read(frame[["age", "x0", "label"]])
    assert examples.groups.max() + 1 == 1200


def test_a_telling_category_is_a_feature():
    labeled = (SUBJECT % 50 < 20) & (np.random.default_rng(1).random(1200) < 0.6)
    frame = orders(shop=[f"s{n % 50}" for n in SUBJECT]).assign(label=1 * labeled)
    assert "shop" in read(frame).features.kinds


@pytest.mark.parametrize("filler", ["-9999", "N/A", "0"])
def test_a_filler_among_groups_is_an_empty_cell(filler, fitted):
    frame = orders()
    sources = frame.assign(source=np.where(frame.label, SUBJECT.astype(str), ""))
    empty = fitted(sources, "--group", "source").scores
    assert fitted(sources.replace("", filler), "--group", "source").scores.equals(empty)


def test_one_group_for_all_unlabeled_rows_is_named(cli):
    frame = orders()
    frame.assign(source=np.where(frame.label, SUBJECT.astype(str), "web")).to_csv("data.csv")
    assert "source holds 'web'" in cli("fit", "data.csv", "--group", "source", "--out", "out").err
