"""Labels that arrive late, and codes whose rows share one label."""

import re
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from bench.core.questions import UndecidedError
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


def asked(frame, **options):
    with pytest.raises(UndecidedError) as raised:
        read(frame, **options)
    return str(raised.value)


@pytest.mark.parametrize(
    "columns",
    [
        {"made": DATES.year},
        {"made": DATES.strftime("%Y%m%d").astype(int)},
        {"made": (DATES - pd.Timestamp(0)) // pd.Timedelta("1s")},
        {"order_number": np.arange(ROWS) * 7 // 3},
        {"made": DATES, "quarter": DATES.to_period("Q").astype(str), "age": 1.5 - TIME},
    ],
    ids=["year", "coded date", "seconds", "running number", "columns that follow"],
)
def test_late_labels_along_any_clock_raise_one_question(columns):
    question = asked(late(**columns))
    assert "leaves 1 question." in question
    assert set(re.search(r"ignore='(.*?)'", question)[1].split(",")) == set(columns)
    assert int(re.search(r"last (\d+) rows", question)[1]) / ROWS == pytest.approx(0.25, abs=0.04)


def test_an_id_is_a_clock_only_for_the_features_that_follow_it():
    frame = late(id=[f"A-{row:05}" for row in range(ROWS)])
    assert list(read(frame).features.kinds) == ["a", "b"]
    assert "ignore='age'" in asked(frame.assign(age=1.5 - TIME))


@pytest.mark.parametrize(
    ("positive", "labeled"),
    [
        (0.3, 0.7 * np.clip((0.95 - TIME) / 0.5, 0, 1)),
        (np.where(TIME < 0.2, 0.9, 0.2), 0.7 * (TIME < 0.85)),
        (0.4 * (TIME < 0.7), 0.6),
        (0.8 * np.exp(-4 * TIME), 0.6),
        (0.6 * (DATES.month <= 6), 0.6),
    ],
    ids=["slowly late", "late after a busy start", "an end", "a steady decline", "a season"],
)
def test_labels_that_die_out_raise_a_question_whatever_the_cause(positive, labeled):
    assert "die out along made" in asked(history(positive, labeled)[0].assign(made=DATES))


def test_a_date_along_which_labels_rise_is_used():
    assert "made" in read(history(0.6 * TIME)[0].assign(made=DATES)).features.kinds


@pytest.mark.parametrize(("last_positive", "is_asked"), [(0.75, True), (0.2, False)])
def test_a_sorted_column_is_a_clock_unless_the_file_is_sorted_by_class(last_positive, is_asked):
    frame = history(0.9 * (last_positive > TIME))[0].assign(lot=np.arange(ROWS) // 100)
    with pytest.raises(UndecidedError) if is_asked else nullcontext():
        examples = examples_of([frame.drop(columns="label")], frame.label.to_numpy(), Reading())
        assert "lot" in examples.features.kinds


def test_a_measurement_is_no_clock():
    assert "income" in read(late(income=80_000 + 41 * np.arange(ROWS))).features.kinds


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
