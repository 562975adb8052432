"""No ordinary column that carries signal is dropped, or stops the fit."""

import json
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import scale

from bench.core.errors import BenchError
from bench.core.reading_options import LabelReading, Parsing
from bench.fit.files.saved_model import load_description
from bench.readers.spellings import first_year_for
from bench.userdata.examples import read_examples
from bench.userdata.new_rows import new_rows

pytestmark = pytest.mark.usefixtures("here")
ROWS = 800
RNG = np.random.default_rng(0)
TRUTH = RNG.random(ROWS) < 0.35
LABEL = 1 * (TRUTH & (RNG.random(ROWS) < 0.6))
NOISE = RNG.normal(size=ROWS).round(3)
WIDTH = np.exp(RNG.normal(2 + 2 * TRUTH, 0.7)).round(2)
VECTORS = (RNG.normal(size=(ROWS, 8)) + np.outer(TRUTH, np.ones(8))).round(3)
LETTERS = ["".join(row) for row in RNG.choice(list("ACDEFGHIKLMNPQRSTVWY"), (ROWS, 20))]
SEQUENCES = [s[:9] + "WYKL" * int(t) + s[9:] for s, t in zip(LETTERS, TRUTH, strict=True)]
TAGS = [
    [f"tag{n}" for n in RNG.permutation([*RNG.choice(40, 2) + 5, n])]
    for n in np.where(TRUTH, RNG.integers(5, size=ROWS), 44)
]
FORMULAS = [
    f"{'KVW'[n % 3]}{n // 3 % 19 + 1}Ti{n // 57 + 1}O{3 + 4 * t}" for n, t in enumerate(TRUTH)
]


def save(cells, path="data.csv", **others):
    frame = pd.DataFrame({"z": list(cells), "noise": NOISE, "label": LABEL, **others})
    if path.endswith("jsonl"):
        frame.to_json(path, orient="records", lines=True)
    else:
        (frame.to_csv if path.endswith("csv") else frame.to_parquet)(path, index=False)
    return Path(path)


def read(cells, path="data.csv", **options):
    return read_examples(save(cells, path), LabelReading(**options))


def auc(examples):
    """Against the truth, of a linear model of the labels."""
    model, x = LogisticRegression(C=0.05), scale(examples.x.astype(float))
    return roc_auc_score(TRUTH, cross_val_predict(model, x, LABEL, method="decision_function"))


def at_prediction(examples, cells):
    frame = pd.DataFrame({"z": cells, "noise": NOISE[: len(cells)]}).astype("string")
    return next(new_rows(frame, examples.features, None, Parsing()))[1].dense


COLUMNS = {
    "a few limits": ("number", [f"<{w}" if n % 200 == 0 else w for n, w in enumerate(WIDTH)]),
    "mostly limits": ("number", [f"≤ {w} mm" if n % 4 else f"{w} mm" for n, w in enumerate(WIDTH)]),
    "a top class": ("number", ["60+" if w > 60 else round(w) for w in WIDTH]),
    "a word for low values": ("number", ["ND" if w < 15 else w for w in WIDTH]),
    "sequences": ("string", SEQUENCES),
    "tickets": ("string", [f"{'PC ' * int(t)}{7919 * n + 10_000}" for n, t in enumerate(TRUTH)]),
    "formulas": ("string", FORMULAS),
    "formulas of one shape": ("string", [f"K{'KVW'.index(f[0])}{f[1:]}" for f in FORMULAS]),
    "many categories": ("code", [f"{'NQ'[int(t)]}{n % 300}X" for n, t in enumerate(TRUTH)]),
    "tags": ("tags", list(map(",".join, TAGS))),
    "tags as Python writes them": ("tags", list(map(str, TAGS))),
    "numbers as tags": ("tags", ["|".join(tags).replace("tag", "") for tags in TAGS]),
    "vectors": ("vector", list(map(str, VECTORS.tolist()))),
    "vectors as NumPy writes them": ("vector", list(map(str, VECTORS))),
    "bare vectors": ("vector", [" ".join(map(str, row)) for row in VECTORS]),
}  # fmt: skip


@pytest.mark.parametrize("name", COLUMNS)
def test_an_ordinary_column_is_used(name):
    kind, cells = COLUMNS[name][0], list(map(str, COLUMNS[name][1]))
    examples = read(cells)
    assert examples.features.kinds["z"] == kind
    assert auc(examples) > 0.92
    np.testing.assert_allclose(at_prediction(examples, cells[:3]), examples.x[:3], atol=1e-6)


@pytest.mark.parametrize("path", ["data.parquet", "data.jsonl"])
@pytest.mark.parametrize("cells", [VECTORS.tolist(), TAGS], ids=["vectors", "tags"])
def test_typed_lists_are_read_as_written_ones(cells, path):
    cells = [None, [], *cells[2:]]
    written = ["", "[]", *map(json.dumps, cells[2:])]
    np.testing.assert_allclose(read(cells, path).x, read(written).x, atol=1e-6)


def test_a_saved_model_reads_each_kind_again(fitted, cli):
    columns = {name: list(COLUMNS[name][1]) for name in ("mostly limits", "sequences")}
    fitted(save(map(",".join, TAGS), vector=list(map(str, VECTORS)), **columns))
    assert cli("predict", "out", "data.csv", "--out", "new.csv").code == 0
    assert roc_auc_score(TRUTH, pd.read_csv("new.csv").score) > 0.98


def test_a_limit_is_its_number_and_a_flag():
    examples = read(["<5", ">5", *WIDTH[2:]])
    plain, below, above = at_prediction(examples, ["5", "<=5", "5+"])[:, 1:]
    assert (below - plain).tolist() == [0, 1, 0]
    assert (above - plain).tolist() == [0, 0, 1]


def test_only_words_that_training_knew_stand_for_numbers():
    with pytest.raises(BenchError, match="'pending'"):
        at_prediction(read(COLUMNS["a word for low values"][1]), ["pending"] * 20)


@pytest.mark.parametrize("stray", ["about {}000", "Total", "{}-9"])
def test_mistakes_among_numbers_make_no_code(stray):
    with pytest.raises(BenchError, match="cannot be read as a number"):
        read([stray.format(n) if n < 10 else round(w * 10) for n, w in enumerate(WIDTH)])


def test_a_vector_of_another_length_is_named():
    with pytest.raises(BenchError, match=r"line 801: column z .* list of 8 numbers"):
        read([*map(str, VECTORS[1:].tolist()), "[1.5, 2]"])


@pytest.mark.parametrize(
    "cells",
    [
        ["<18", "18-65", ">65", ">65"] * 200,
        [f"{'ABCDEFGH'[n % 8]}{n % 5}ville, {'XY'[n % 2]}land" for n in range(ROWS)],
        [f"{n % 9 + 1}{'ABCDEF'[n // 9 % 6]}" for n in range(ROWS)],
        [f"{'V' * (n % 50 < 6)}{n % 50 + 400}" for n in range(ROWS)],
    ],
    ids=["bands", "places", "seats", "diagnoses"],
)
def test_names_are_neither_numbers_nor_tags(cells):
    assert read(cells).features.kinds["z"] == "category"


@pytest.mark.parametrize(
    "cells",
    [
        [str(uuid.UUID(bytes=RNG.bytes(16))) for _ in range(ROWS)],
        [f"{letters}@example.org" for letters in LETTERS],
        [f"{'PC ' * (n % 4 == 0)}{7919 * n + 10_000}" for n in range(ROWS)],
    ],
    ids=["uuids", "addresses", "tickets"],
)
def test_strings_that_say_nothing_are_left_out(cells):
    assert list(read(cells).features.kinds) == ["noise"]


@pytest.mark.parametrize("order", [-LABEL, LABEL], ids=["positives first", "positives last"])
def test_strings_numbered_after_sorting_by_label_raise_a_question(order):
    with pytest.raises(BenchError, match="ignore='z'"):
        read([f"{'AB'[n % 2]}-{n}" for n in order.argsort(kind="stable").argsort()])


def test_a_model_of_format_3_still_erases_digits(fitted):
    fitted(save(COLUMNS["tickets"][1]))
    content = json.loads(Path("out/model.json").read_text())
    new = load_description(Path("out")).features
    del content["features"]["columns"][1]["erases_digits"]
    Path("out/model.json").write_text(json.dumps(content | {"format": 3}))
    old, tickets = load_description(Path("out")).features, np.array(["pc 17", "pc 92"], object)
    assert np.array_equal(*old.texts[0].tf_idf(tickets).toarray())
    assert not np.array_equal(*new.texts[0].tf_idf(tickets).toarray())


def test_text_without_spaces_can_be_named():
    assert auc(read(SEQUENCES, text="z")) > 0.92


@pytest.mark.parametrize(
    "form", ["Anna Maria {}", "{}", "red;{};blue"], ids=["text", "category", "tags"]
)
def test_a_model_stores_no_rare_word(form, fitted):
    names = ["Smith" if n % 2 else LETTERS[n // 8] for n in range(ROWS)]
    fitted(save(map(form.format, names)))
    stored = Path("out/model.json").read_text()
    assert "smith" in stored
    assert not [name for name in LETTERS[:100] if name.lower() in stored]


def dates(first, last, form):
    days = pd.date_range(f"{first}-01-13", f"{last}-12-31", ROWS).floor("D")
    return days.strftime(form)[NOISE.argsort()]


@pytest.mark.parametrize("years", [(2027, 2032), (2031, 2035), (1924, 2005), (1950, 1969)])
@pytest.mark.parametrize("form", ["%d/%m/%y", "%d-%b-%y", "%b %d, %y"])
def test_two_digit_years_give_the_result_of_four(years, form):
    assert read(dates(*years, form)).x.tolist() == read(dates(*years, "%F")).x.tolist()


@given(st.integers(1950, 2030), st.integers(0, 25), st.integers(-20, 20))
def test_a_later_file_takes_the_century_of_training(first, span, later):
    start = first_year_for([f"{year}-01-01" for year in range(first, first + span + 1)])
    assert start <= first + span // 2 + later < start + 100


def test_next_years_dates_stay_in_their_century():
    examples = read(dates(2025, 2029, "%d/%m/%y"))
    assert np.array_equal(*(at_prediction(examples, [d]) for d in ("15/01/30", "2030-01-15")))


def test_a_stray_old_date_does_not_move_the_century():
    examples = read(["01/01/70", *dates(2020, 2022, "%d/%m/%y")[1:]])
    assert examples.features.columns[1].extent[0] == 0
