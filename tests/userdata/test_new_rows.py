"""A file at prediction gives the features that the clean one would, or is refused by column."""

import numpy as np
import pandas as pd
import pytest

from bench.core.errors import BenchError
from bench.core.reading_options import Parsing, Reading
from bench.userdata import drift
from bench.userdata import new_rows as module
from bench.userdata.examples import examples_of

NUMBERS = np.arange(200) * 37 % 100
ZIPS = ["01067", "94110", "00501", "10001"] * 50


def as_frame(cells):
    return pd.DataFrame({"z": list(map(str, cells))}, dtype="string")


def features_of(new, trained_on, **options):
    model = examples_of([as_frame(trained_on)], np.arange(200) % 7 % 2, Reading()).features
    chunks = module.new_rows(as_frame(new), model, None, Parsing(**options))
    return np.concatenate([x for _, x in chunks]).tolist()


def written(form, scale=1):
    return [form.format(scale * n) for n in NUMBERS]


@pytest.mark.parametrize(
    ("before", "now"),
    [
        (ZIPS, [int(code) for code in ZIPS]),
        (written("{} kg"), NUMBERS),
        (written("${}"), written("USD {}.00")),
        (written("{}%"), written("{},0 %")),
        (["a", "b", ""] * 66 + ["a"] * 2, ["A", "B", "NA"] * 66 + ["a"] * 2),
    ],
)
def test_saved_another_way(before, now):
    assert features_of(now, before) == features_of(before, before)


@pytest.mark.parametrize(
    ("before", "now", "message"),
    [
        (written("{}%"), NUMBERS, "z is in no unit, and was in %"),
        (written("{} kg"), written("{:.1f} lb", 2.2), "z is in lb, and was in kg"),
        (written("${}"), written("{} €"), r"z is in €, and was in \$"),
        (NUMBERS, NUMBERS * 1000, "z lies far outside"),
        (NUMBERS, NUMBERS / 10_000, "z lies far outside"),
        (NUMBERS, [*NUMBERS[:50], *[None] * 150], "z is empty in 150 rows"),
        (["Oslo", "Rome"] * 100, ["OSL", "FCO"] * 100, r"z has 200 rows .*'osl' \(100\)"),
    ],
)
def test_other_units_and_codes_are_refused_until_trusted(before, now, message):
    with pytest.raises(BenchError, match=f"{message}.*trust='z'"):
        features_of(now, before)
    assert len(features_of(now, before, trust="z")) == 200


def test_a_few_unseen_categories_are_counted_and_named(monkeypatch):
    said = []
    monkeypatch.setattr(drift.log, "warning", lambda form, *words: said.append(form % words))
    features_of(["Oslo"] * 20 + ["Bern"] * 3, ["Oslo", "Rome"] * 100)
    assert said == ["The column z has 3 rows of categories that the model lacks: 'bern' (3)."]
