"""Every way of saving a table gives the clean file's matrix, or a message with the cause."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from own_data.samples import customers
from PIL import Image

from bench.data.sheets.values import ValueReader
from bench.errors import BenchError
from bench.inputs import tables
from bench.inputs.examples import read_examples
from bench.inputs.images import load_image
from bench.inputs.options import Reading

FRAME = customers(150)[0]
TEXT = FRAME.to_csv(index=False)


@pytest.fixture
def read(tmp_path):
    def call(content, name="data.csv", **options):
        path = tmp_path / name
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        if callable(content):
            content(path)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_examples(path, Reading(**options))

    return call


def values(cells, kind="number", **options):
    frame = pd.DataFrame({"v": cells}, dtype="string")
    return ValueReader(**options).read(frame, {"v": kind})["v"].tolist()


def test_each_column_gets_its_kind_and_ids_stay_as_typed(read):
    examples = read(TEXT)
    assert examples.features.kinds == {
        **{"age": "number", "amount": "number", "city": "category"},
        **{"joined": "date", "note": "text"},
    }
    assert examples.ids.tolist() == FRAME.id.tolist()
    assert examples.labels.tolist() == FRAME.label.tolist()
    assert examples.warnings == []
    count = FRAME.label.sum()
    assert f"1 as positive ({count} rows), 0 as unlabeled ({150 - count} rows)" in examples.notes[0]


GERMAN = FRAME.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y")
SAVED = {
    "german.csv": GERMAN.encode("cp1252"),
    "bom.csv": TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
    "unicode.tsv": FRAME.to_csv(index=False, sep="\t").encode("utf-16"),
    "titled.csv": "Label\nExported,2024-01-01\n\n" + TEXT.replace("\n", "\n,,,,,,\n\n"),
    "spaced.csv": TEXT.upper().replace(",", " , "),
    "american.csv": FRAME.assign(amount=FRAME.amount.map("${:,.2f}".format)).to_csv(
        index=False, date_format="%m/%d/%Y", na_rep="N/A"
    ),
    "named.csv": FRAME[FRAME.columns[::-1]].to_csv(date_format="%d %b %Y"),
    "book.xlsx": lambda path: FRAME.to_excel(path, index=False, startrow=2, startcol=1),
    "indexed.parquet": lambda path: FRAME.set_index("id").to_parquet(path),
}


@pytest.mark.parametrize("name", SAVED)
def test_saved_another_way(name, read):
    clean, saved = read(TEXT), read(SAVED[name], name)
    np.testing.assert_allclose(saved.x, clean.x, atol=1e-6)
    assert (saved.labels.tolist(), saved.ids.tolist()) == (
        clean.labels.tolist(),
        clean.ids.tolist(),
    )


def test_npz_in_both_layouts(read):
    x, y = np.random.default_rng(0).normal(size=(90, 3)), np.repeat([1, 0], [30, 60])
    whole = read(lambda path: np.savez(path, X=x, y=y), "a.npz")
    apart = read(lambda path: np.savez(path, positive=x[:30], unlabeled=x[30:]), "b.npz")
    assert (whole.x.tolist(), whole.labels.tolist()) == (apart.x.tolist(), y.tolist())
    with pytest.raises(BenchError, match="not a whole npz"):
        read(lambda path: np.savez(path, X=np.array([{}]), y=y), "c.npz")


def test_a_workbook_with_several_sheets_and_formatted_ids(read):
    def save(path):
        with pd.ExcelWriter(path) as book:
            for name in ("2023", "2024"):
                FRAME.assign(id=range(150)).to_excel(book, sheet_name=name, index=False)
        book = openpyxl.load_workbook(path)
        for cell in book["2024"]["A"][1:]:
            cell.number_format = "00000"
        book.save(path)

    with pytest.raises(BenchError, match=r"2023, 2024.*--sheet"):
        read(save, "a.xlsx")
    assert read(save, "a.xlsx", sheet="2024").ids.tolist() == FRAME.id.tolist()


@pytest.mark.parametrize(
    "pair",
    [("1", "-1"), ("1", ""), ("TRUE", "false"), (" Yes", "no "), ("1.0", "0.0"), ("+1", "NA")],
)
def test_spellings_of_labels(pair, read):
    spelled = FRAME.assign(label=np.where(FRAME.label, *pair))
    assert read(spelled).labels.tolist() == FRAME.label.tolist()


@pytest.mark.parametrize("third", ["-1", ""])
def test_three_labels_are_refused_until_explained(third, read):
    frame = FRAME.assign(label=FRAME.label.astype(str).mask(FRAME.index < 10, third))
    with pytest.raises(BenchError, match=r"\(10 rows\).*--unlabeled"):
        read(frame)
    word = third or "blank"
    assert read(frame, negative=(word,)).labels[:10].tolist() == [-1] * 10
    assert read(frame, unlabeled=("0", word)).labels[:10].tolist() == [0] * 10


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TEXT.replace("label", "bought"), "--label.*bought"),
        (TEXT.replace("age", "Amount"), "2 columns named 'amount'"),
        (TEXT + "99999,1.5", "line 152: column age"),
        (TEXT + '1,2,3,"Köln,2023-01-01,a,0\n', "line 152 has a quote"),
        (TEXT + "1,2,3,Köln,2023-01-01,a,b,0\n", "line 152 has more cells"),
        (TEXT + "Total,99999,,,,,\n", "line 152 looks like a row of totals"),
        (TEXT + "1,about 5,3,Köln,2023-01-01,a,0\n", "line 152: column amount holds 'about 5'"),
        (TEXT + "1,5,3,Köln,2023-02-30,a,0\n", "line 152: column joined holds '2023-02-30'"),
        (FRAME.assign(label=np.where(FRAME.label, "spam", "ham")), "ham .*spam .*--positive"),
        (FRAME.assign(label=(FRAME.index < 5).astype(int)), "Too few labeled positives: 5"),
        (FRAME[["id", "label"]], "no column to learn from"),
        (
            TEXT + '1,2,3,Köln,2023-01-01,"a,0\n1,2,3,Köln,2023-01-01,5" b,0\n',
            "line 152 has a quote",
        ),
        (TEXT.encode() + "1,2,3,Köln,2023-01-01,a,0\n".encode("cp1252"), "line 152 is not"),
        (FRAME.rename(columns={"label": "sold"}).assign(city=["y", "n"] * 75), "--label.*sold"),
        (b"", "no rows"),
        (b"PK\3\4\0\0", "not text"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 60 else "",
)
def test_bad_input_is_named(content, message, read):
    with pytest.raises(BenchError, match=message):
        read(content)


def test_an_open_reading_is_refused_until_said():
    with pytest.raises(BenchError, match=r"'1,234'.*--decimal"):
        values(["12", "1,234"])
    assert values(["12", "1,234"], decimal=",") == [12, 1.234]
    assert values(["1,5", "1,234"]) == [1.5, 1.234]
    assert values(["(1.234,50 €)", "12 %", "3-"]) == [-1234.5, 0.12, -3]
    with pytest.raises(BenchError, match=r"'01/02/1970'.*--dates"):
        values(["01/01/1970", "01/02/1970"], "date")
    assert values(["01/02/1970"], "date", dates="mdy") == [1]
    assert values(["01/02/1970", "13/01/1970 12:00"], "date") == [31, 12.5]


def test_awkward_values():
    assert values(["70.1 kg", "", "3 kg"])[::2] == [70.1, 3]
    assert values(["9999-12-31", "31.12.69", "1970-02"], "date") == [2932896, -1, 31]
    assert values(["1.0", "1", "TRUE", "None", "n/a"], "category") == ["1", "1", "1", "none", ""]
    typed = pd.DataFrame({"a": [2.125, "n/a"], "b": ["1,5", "2"]}, dtype=object)
    assert ValueReader().read(typed, {"a": "number", "b": "number"}).a[0] == 2.125


def test_a_short_file_is_read_as_the_training_file_was(read, tmp_path):
    frame = FRAME[["label"]].assign(price=[f"{n}.509.825" for n in range(1, 151)], day=FRAME.joined)
    features = read(frame.to_csv(index=False, sep="\t", date_format="%d/%m/%Y"), "a.tsv").features
    (tmp_path / "new.tsv").write_text("price\tday\n250.000\t03/04/2025\n")
    (tmp_path / "plain.csv").write_text("price,day\n250000,2025-04-03\n")
    new, plain = (
        next(tables.scored_chunks(tmp_path / name, features, None, Reading()))[1]
        for name in ("new.tsv", "plain.csv")
    )
    assert new.tolist() == plain.tolist()


@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=1), st.sampled_from([",.", ".,", " ,", "'."])
)
def test_any_grouped_amount_reads_back(cents, marks):
    cells = [f"{value / 100:,.2f}".translate(str.maketrans(",.", marks)) for value in cents]
    assert values(cells) == [value / 100 for value in cents]


def test_identifiers_are_no_features_and_giveaways_are_named(read):
    frame = FRAME.assign(
        position=range(150),
        email=[f"user{row}@example.org" for row in range(150)],
        confirmed=FRAME.joined.where(FRAME.label == 1),
    )
    examples = read(frame)
    assert "position (an identifier), email (an identifier)" in examples.notes[-1]
    assert [warning.split()[1] for warning in examples.warnings] == ["confirmed"]
    assert read(frame, ignore=("Confirmed",)).warnings == []
    assert "day numbers" in read(FRAME.assign(joined=45_000 + FRAME.age)).warnings[0]


@pytest.mark.parametrize("name", ["bom.csv", "indexed.parquet"])
def test_size_limits(name, read, monkeypatch):
    monkeypatch.setattr(tables, "MAX_ROWS", 100)
    with pytest.raises(BenchError, match=r"limits are 100 rows.*bench predict"):
        read(SAVED[name], name)


def test_images_are_upright_on_white_and_keep_their_depth(tmp_path):
    Image.new("RGBA", (5, 9), (0, 0, 0, 0)).save(tmp_path / "clear.png")
    assert load_image(tmp_path / "clear.png", 4).min() == 255
    Image.fromarray(np.full((4, 4), 32896, np.uint16)).save(tmp_path / "deep.png")
    assert set(load_image(tmp_path / "deep.png", 4).ravel()) == {128}
    image, exif = Image.fromarray(np.array([[255, 255], [0, 0]], np.uint8)), Image.Exif()
    exif[274] = 3  # stored upside down
    image.save(tmp_path / "turned.png", exif=exif)
    assert load_image(tmp_path / "turned.png", 2)[0].tolist() == [[0, 0], [255, 255]]
