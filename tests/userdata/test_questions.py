"""Where the data cannot decide, a fit asks, and its folder remembers the answers."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from userdata.samples import blobs

from bench import PUClassifier
from bench.core.errors import BenchError
from bench.core.questions import UndecidedError
from bench.core.reading_options import LabelReading
from bench.userdata.choices import Choices

ROWS = 600
RNG = np.random.default_rng(0)
IS_COLD = np.arange(ROWS) < 400
FOUND = IS_COLD & (RNG.random(ROWS) < 0.5)
# Positives end with the winter, and nearly all of them are labeled.
TRUTH = FOUND | (np.arange(ROWS) % 100 == 7) & IS_COLD
FRAME = pd.DataFrame(RNG.normal(size=(ROWS, 2)).round(3), columns=["a", "b"]).assign(
    day=pd.date_range("2024-01-01", periods=ROWS, freq="6h"),
    minutes=(RNG.normal(size=ROWS) + 10 * TRUTH).round(2),
    label=1 * FOUND,
)


def test_all_questions_come_at_once_and_nothing_is_written(cli):
    FRAME.to_csv("data.csv", index=False)
    result = cli("fit", "data.csv", "--out", "out")
    assert result.code == 2
    assert "leaves 2 questions" in result.err
    for answer in ("--ignore minutes", "--trust minutes", "--ignore day", "--trust day"):
        assert f"give {answer}." in result.err
    assert not Path("out").exists()


def test_python_raises_the_same_questions():
    with pytest.raises(UndecidedError, match=r"(?s)2 questions.*trust='minutes'.*trust='day'"):
        PUClassifier().fit(FRAME.drop(columns="label"), FRAME.label)


def test_a_trusted_column_finds_the_last_positives_and_the_folder_remembers_it(fitted):
    first = fitted(FRAME, "--trust", "minutes,day")
    assert roc_auc_score(TRUTH[~FOUND], first.scores[~FOUND]) > 0.99
    again = fitted(FRAME)
    assert "last fit: --trust minutes,day." in again.said
    assert again.scores.equals(first.scores)


def test_a_trusted_date_finds_the_season(fitted):
    scores = fitted(FRAME, "--ignore", "minutes", "--trust", "day").scores
    assert roc_auc_score(IS_COLD[~FOUND], scores[~FOUND]) > 0.9


@pytest.mark.parametrize(
    ("given", "ignored"),
    [
        ({}, ("day",)),
        ({"ignore": "a"}, ("a", "day")),
        ({"trust": "Day"}, ()),
        ({"group": "day"}, ()),
    ],
)
def test_an_earlier_choice_holds_while_its_column_is_there_and_has_no_other(given, ignored):
    reading = Choices(ignore=("day", "gone")).added_to(LabelReading(**given), FRAME.columns)[0]
    assert reading.ignore == ignored


MOLECULES, ACTIVE = blobs(300, 3)
MOLECULES = MOLECULES.drop(columns="label")
ASSAYED = MOLECULES.assign(active=1 * ACTIVE)[:150]
HITS = (ACTIVE & (np.arange(300) < 150)).astype(int).tolist()


@pytest.fixture(params=[["id", "active"], list(ASSAYED)], ids=["ids", "rows"])
def assayed(request, here):
    ASSAYED[request.param].to_csv("assayed.csv", index=False)
    return "assayed.csv"


def test_a_file_of_outcomes_raises_a_question(read, assayed):
    with pytest.raises(UndecidedError, match=r"(?s)label='active'.*ignore='active'"):
        read(MOLECULES, positives=assayed)


@pytest.mark.parametrize(
    ("answer", "labels"),
    [
        ({"label": "active"}, HITS),
        ({"label": "active", "negative": "0"}, [2 * hit - 1 for hit in HITS[:150]] + [0] * 150),
        ({"ignore": "active"}, [1] * 150 + [0] * 150),
    ],
    ids=["label", "known negatives", "all are positive"],
)
def test_the_answer_says_which_outcomes_are_positive(answer, labels, read, assayed):
    assert read(MOLECULES, positives=assayed, **answer).labels.tolist() == labels


def test_the_outcome_is_no_feature(read, assayed):
    examples = read(MOLECULES.assign(active=1 * ACTIVE), positives=assayed, label="active")
    assert list(examples.features.kinds) == ["a", "b", "c"]


def test_an_outcome_that_the_file_lacks_is_named(read, assayed):
    with pytest.raises(BenchError, match="Unknown column for `label`: 'activ'"):
        read(MOLECULES, positives=assayed, label="activ")


def test_the_outcomes_column_is_remembered_with_its_positive_values():
    first = LabelReading(positives="assayed.csv", label="inert", positive="0")
    again = Choices.of(first).added_to(LabelReading(positives="assayed.csv"), ["id", "inert"])[0]
    assert again == first


def test_an_earlier_group_is_remembered():
    earlier = Choices.of(LabelReading(group="patient"))
    assert earlier.added_to(LabelReading(), ["patient"])[0].group == "patient"
