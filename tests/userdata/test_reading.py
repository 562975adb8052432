"""Every way of saving a table gives the clean file's matrix, or a message with the cause."""

import gzip
import io
import zipfile
from datetime import timedelta

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from odf import opendocument, table
from userdata.samples import customers

from bench.core.errors import BenchError
from bench.core.reading_options import Parsing
from bench.readers import cells as limits
from bench.readers.values import ValueReader
from bench.userdata.new_rows import new_rows

FRAME = customers(150)[0]
TEXT = FRAME.to_csv(index=False)


def values(cells, kind="number", **options):
    frame = pd.DataFrame({"v": cells}, dtype="string")
    return ValueReader(Parsing(**options)).read(frame, {"v": kind})["v"].tolist()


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
    "german.csv": GERMAN.encode(),
    "packed.csv.gz": gzip.compress(TEXT.encode()),
    "lines.jsonl": FRAME.to_json(orient="records", lines=True, date_format="iso"),
    "open.ods": lambda path: FRAME.to_excel(path, index=False, engine="odf"),
    "bom.csv": TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
    "unicode.tsv": FRAME.to_csv(index=False, sep="\t").encode("utf-16"),
    "titled.csv": "Label\nExported,2024-01-01\n\n" + TEXT.replace("\n", "\n,,,,,,\n\n"),
    "lines-in-quotes.csv": pd.Series(GERMAN.splitlines()).to_csv(
        index=False, header=False, quoting=1
    ),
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
    with pytest.raises(BenchError, match="not a whole file"):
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

    with pytest.raises(BenchError, match=r"2023, 2024.*`sheet`"):
        read(save, "a.xlsx")
    assert read(save, "a.xlsx", sheet="2024").ids.tolist() == FRAME.id.tolist()


@pytest.mark.parametrize(
    "pair",
    [
        ("1", "-1"),
        ("1.000e+00", "0.000e+00"),
        ("1", ""),
        ("TRUE", "false"),
        (" Yes", "no "),
        ("1.0", "0.0"),
        ("+1", "NA"),
    ],
)
def test_spellings_of_labels(pair, read):
    spelled = FRAME.assign(label=np.where(FRAME.label, *pair))
    assert read(spelled).labels.tolist() == FRAME.label.tolist()


@pytest.mark.parametrize("third", ["-1", ""])
def test_three_labels_are_refused_until_explained(third, read):
    frame = FRAME.assign(label=FRAME.label.astype(str).mask(FRAME.index < 10, third))
    with pytest.raises(BenchError, match=r"\(10 rows\).*`unlabeled`"):
        read(frame)
    word = third or "blank"
    assert read(frame, negative=(word,)).labels[:10].tolist() == [-1] * 10
    assert read(frame, unlabeled=("0", word)).labels[:10].tolist() == [0] * 10


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TEXT.replace("label", "bought"), "`label`.*bought"),
        (TEXT.replace("age", "amount"), "2 columns named 'amount'"),
        (TEXT + "99999,1.5", "line 152: column age"),
        (TEXT + '1,2,3,"Köln,2023-01-01,a,0\n', "line 152 has a quote"),
        (TEXT + "1,2,3,Köln,2023-01-01,a,b,0\n", "line 152 has more cells"),
        (
            TEXT + ",Average,41.5,,,,\nExported today,1,2,,,,\n",
            "line 152 looks like a row of totals",
        ),
        (TEXT.replace("Köln", '"', 2), r"line \d+ has a quote"),
        (TEXT + "Total,99999,,,,,\n", "line 152 looks like a row of totals"),
        (TEXT + "1,about 5,3,Köln,2023-01-01,a,0\n", "line 152: column amount holds 'about 5'"),
        (TEXT + "1,5,3,Köln,2023-02-30,a,0\n", "line 152: column joined holds '2023-02-30'"),
        (FRAME.assign(label=np.where(FRAME.label, "spam", "ham")), "ham .*spam .*`positive`"),
        (FRAME.assign(label=(FRAME.index < 5).astype(int)), "Too few labeled positives: 5"),
        (FRAME[["id", "label"]], "no column to learn from"),
        (
            TEXT + '1,2,3,Köln,2023-01-01,"a,0\n1,2,3,Köln,2023-01-01,5" b,0\n',
            "line 152 has a quote",
        ),
        (
            TEXT.encode() + "1,2,3,Köln,2023-01-01,a,0\n".encode("cp1252"),
            "not text in UTF-8.*`encoding`",
        ),
        (FRAME.rename(columns={"label": "sold"}).assign(city=["y", "n"] * 75), "`label`.*sold"),
        (b"", "no rows"),
        (b"PK\3\4\0\0", "not text"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 60 else "",
)
def test_bad_input_is_named(content, message, read):
    with pytest.raises(BenchError, match=message):
        read(content)


def test_an_open_reading_is_refused_until_said():
    with pytest.raises(BenchError, match=r"'1,234'.*`decimal`"):
        values(["12", "1,234"])
    assert values(["12", "1,234"], decimal=",") == [12, 1.234]
    assert values(["1,5", "1,234"]) == [1.5, 1.234]
    assert values(["(1.234,50 €)", "12 €", "3-"]) == [-1234.5, 12, -3]
    with pytest.raises(BenchError, match=r"'01/02/1970'.*`dates`"):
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
        next(new_rows(tmp_path / name, features, None, Parsing()))[1]
        for name in ("new.tsv", "plain.csv")
    )
    assert new.dense.tolist() == plain.dense.tolist()


@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=1), st.sampled_from([",.", ".,", " ,", "'."])
)
def test_any_grouped_amount_reads_back(cents, marks):
    cells = [f"{value / 100:,.2f}".translate(str.maketrans(",.", marks)) for value in cents]
    assert values(cells) == [value / 100 for value in cents]


@pytest.mark.parametrize("name", ["bom.csv", "indexed.parquet"])
def test_size_limits(name, read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 100)
    with pytest.raises(BenchError, match=r"limits are 100 rows.*random sample"):
        read(SAVED[name], name)


@pytest.mark.parametrize(
    ("encoding", "word"),
    [("cp1252", "Köln"), ("cp1250", "Łódź"), ("cp1251", "Омск"), ("cp932", "東京")],
)
def test_a_code_page_is_refused_until_named(encoding, word, read):
    content = FRAME.assign(city=[word, "Oslo"] * 75, id=word + FRAME.id).to_csv(index=False)
    with pytest.raises(BenchError, match=r"`encoding`.*cp1252"):
        read(content.encode(encoding))
    examples = read(content.encode(encoding), encoding=encoding)
    assert (examples.ids[2], examples.x.tolist()) == (f"{word}00000", read(content).x.tolist())
    with pytest.raises(BenchError, match="not text in base64"):
        read(content, encoding="base64")


AMOUNTS = np.random.default_rng(0).integers(100_000, 9_000_000, 150)
CLOCK = pd.Timestamp("2024-03-01") + pd.to_timedelta(AMOUNTS % 86_400, "s")
ZONES = [("UTC", 0), ("EST", -5), ("CET", 1)] * 50


@pytest.mark.parametrize(
    ("cells", "plain"),
    [
        ([f"USD {n / 100:.2f}" for n in AMOUNTS], AMOUNTS / 100),
        ([f"{n / 100:.2f} CHF" for n in AMOUNTS], AMOUNTS / 100),
        ([f"XOF {n:,}" for n in AMOUNTS], AMOUNTS),
        ([f"-R$ {n}" for n in AMOUNTS], -AMOUNTS),
        ([f"Rs. {n // 100_000},{n // 1000 % 100:02},{n % 1000:03}" for n in AMOUNTS], AMOUNTS),
        ([f"{n:09}" for n in AMOUNTS], AMOUNTS),
        ([f"{n / 10}kg" for n in AMOUNTS], AMOUNTS / 10),
        ([f"{n} m²" for n in AMOUNTS], AMOUNTS),
        ([f"{n % 9} year{'s' * (n % 9 != 1)}" for n in AMOUNTS.tolist()], AMOUNTS % 9),
        (CLOCK.strftime("%I:%M:%S %p"), CLOCK.strftime("%H:%M:%S")),
        (
            [f"{t} {zone}" for t, (zone, _) in zip(CLOCK, ZONES, strict=True)],
            CLOCK - pd.to_timedelta([hours for _, hours in ZONES], "h"),
        ),
    ],
)
def test_a_unit_or_a_clock_does_not_cost_the_column(cells, plain, read):
    saved, clean = (read(FRAME[["label"]].assign(z=z)) for z in (cells, plain))
    assert saved.features.kinds["z"] in ("number", "time", "date")
    assert saved.features.columns[0].centre == pytest.approx(clean.features.columns[0].centre)
    np.testing.assert_allclose(saved.x, clean.x, atol=1e-5)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([f"{n} {'kg' if n % 3 else 'lb'}" for n in AMOUNTS], "column z .* others are in kg"),
        ([f"{n}k" if n % 3 else n for n in AMOUNTS], "column z .* others are in k"),
        ([f"{t} IST" for t in CLOCK], "column z .* an offset"),
        (["950", "1.200", "12.500"] * 50, "column z .*`decimal`"),
    ],
)
@pytest.mark.parametrize("separator", ",\t")
def test_a_column_that_reads_two_ways_is_refused(cells, message, separator, read):
    with pytest.raises(BenchError, match=message):
        read(FRAME[["label"]].assign(z=cells).to_csv(index=False, sep=separator))


def test_names_that_look_like_numbers_gaps_or_each_other(read):
    frame = FRAME[["label"]].assign(A=["1st", "2nd", "3rd"] * 50, a=["NA", "", "EU"] * 50)
    levels = {column.name: column.levels for column in read(frame).features.columns}
    assert levels == {"A": ["1st", "2nd", "3rd"], "a": ["", "eu", "na"]}
    assert list(read(frame, ignore="a").features.kinds) == ["A"]


def test_merged_cells_of_an_open_document(read):
    def row(*cells, **attributes):
        element = table.TableRow(**attributes)
        for each in (table.TableCell(numbercolumnsrepeated=2), *cells):
            element.addElement(each)
        return element

    def cell(value, **spans):
        if isinstance(value, str):
            return table.TableCell(valuetype="string", stringvalue=value, **spans)
        return table.TableCell(valuetype="float", value=value, **spans)

    def save(path):
        book = opendocument.OpenDocumentSpreadsheet()
        for name, positives in (("old", 40), ("visits", 20)):
            page = table.Table(name=name)
            page.addElement(row(numberrowsrepeated=3))
            page.addElement(row(cell("label"), cell("patient"), cell("age")))
            for n in range(60):
                label = table.CoveredTableCell() if n < positives else cell(0)
                patient = table.CoveredTableCell() if n % 4 else cell(f"p{n}", numberrowsspanned=4)
                label = label if n else cell(1, numberrowsspanned=positives)
                page.addElement(row(label, patient, cell(30 + n % 7)))
            book.spreadsheet.addElement(page)
        book.save(str(path))

    examples = read(save, "a.ods", group="patient", sheet="visits")
    assert examples.labels.tolist() == [1] * 20 + [0] * 40
    assert pd.Series(examples.groups).value_counts().tolist() == [4] * 15


def test_a_workbooks_merged_cells_times_and_hidden_sheets(read, monkeypatch):
    def save(path):
        book = openpyxl.Workbook()
        page, hidden = book.active, book.create_sheet("old")
        page.title, hidden.sheet_state = "visits", "hidden"
        for sheet in (page, hidden):
            sheet.append(["Visits in March"])
            sheet.append(["label", "patient", "at", "took"])
            for row, moment in enumerate(CLOCK[:60]):
                sheet.append(
                    [int(row < 20), f"p{row // 4}", moment.time(), timedelta(hours=row * 7 % 60)]
                )
        for cells in ("A1:D1", "A3:A22", "B3:B6"):
            page.merge_cells(cells)
        book.save(path)

    said = []
    monkeypatch.setattr("bench.readers.workbook.log.info", lambda *words: said.extend(words))
    examples = read(save, "a.xlsx", group="patient")
    assert (examples.labels.sum(), len(set(examples.groups)), "visits" in said) == (20, 15, True)
    assert examples.features.kinds == {"at": "time", "took": "time"}
    assert examples.features.columns[1].extent == (0, 59 / 24)


def test_a_strict_workbook(read):
    def save(path):
        usual = io.BytesIO()
        FRAME.to_excel(usual, index=False)
        with zipfile.ZipFile(usual) as source, zipfile.ZipFile(path, "w") as strict:
            for name in source.namelist():
                text = source.read(name).decode()
                for part in ("spreadsheetml", "officeDocument"):
                    text = text.replace(
                        f"schemas.openxmlformats.org/{part}/2006", f"purl.oclc.org/ooxml/{part}"
                    )
                strict.writestr(name, text)

    np.testing.assert_allclose(read(save, "strict.xlsx").x, read(TEXT).x, atol=1e-6)


def test_sparks_far_dates(read):
    days = np.array(["9999-12-31", "2020-01-01"] * 75, "datetime64[us]")
    frame = FRAME[["label"]].assign(until=days)
    examples = read(
        lambda p: frame.to_parquet(p, use_deprecated_int96_timestamps=True), "a.parquet"
    )
    assert examples.features.columns[0].extent[1] == 2_932_896


def test_an_npz_past_the_limit_is_refused_by_its_header(read, monkeypatch):
    monkeypatch.setattr(np, "load", pytest.fail)
    with pytest.raises(BenchError, match="2,100,000 rows"):
        read(lambda path: np.savez_compressed(path, x=np.zeros((2_100_000, 2), bool)), "a.npz")
