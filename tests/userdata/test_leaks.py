"""Columns that name the rows or give the labels away."""

import numpy as np
import pytest
from userdata.samples import customers

from bench.core.questions import UndecidedError


def test_identifiers_are_no_features_and_giveaways_are_named(read):
    clean = customers(150)[0]
    frame = clean.assign(
        position=range(150),
        email=[f"user{row}@example.org" for row in range(150)],
        confirmed=clean.joined.where(clean.label == 1),
    )
    examples = read(frame)
    assert "position (a row counter), email (an identifier)" in examples.notes[-1]
    assert [warning.split()[1] for warning in examples.warnings] == ["confirmed"]
    assert read(frame, ignore=("Confirmed",)).warnings == []
    assert "day numbers" in read(clean.assign(joined=45_000 + clean.age)).warnings[0]


@pytest.mark.parametrize(
    ("filler", "reason"), [("", "filled only on labeled"), ("none yet", "varies only on labeled")]
)
def test_a_column_that_only_some_labeled_rows_have_is_left_out(filler, reason, read):
    frame = customers(600)[0]
    frame["manager"] = np.where((frame.label == 1) & (frame.index % 3 == 0), "Ann", filler)
    examples = read(frame)
    assert reason in examples.warnings[0]
    assert examples.x.tolist() == read(frame, ignore="manager").x.tolist()
    assert "manager" in read(frame, trust="Manager").features.kinds


def test_a_column_that_a_few_unlabeled_rows_have_too_raises_a_question(read):
    frame = customers(600)[0]
    has_one = (frame.label == 1) | (frame.index == frame.label.idxmin())
    with pytest.raises(UndecidedError, match="manager is filled almost only on labeled rows"):
        read(frame.assign(manager=np.where(has_one, "Ann", "")))
