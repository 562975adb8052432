"""Every kind of table through pdflatex, and the page in Chromium."""

import csv
import subprocess

import pytest
from helpers import make_record, program
from playwright.sync_api import sync_playwright

from bench.store import Plan, Store, Trial, View

AWKWARD = "my_pu&co 100%"
HOSTILE = "=[x] <img src=x onerror=alert(1)> \\input{a} $#^~|*`é中Жąð«"
TITLES = {
    "nnpu": "nnPU",
    "p3mix": "P³Mix",
    AWKWARD: AWKWARD,
    "odd": HOSTILE,
    "supervised": "Supervised",
}


@pytest.fixture
def report(cli, here):
    store = Store(here / "results" / "runs")
    records = [
        make_record(method, "fmnist1", seed, 0.8 + 0.01 * seed * place, metadata={"title": title})
        for place, (method, title) in enumerate(TITLES.items())
        for seed in range(3)
    ]
    swept = [
        make_record(
            "p3mix",
            spec={"settings": {"gamma": gamma}},
            metadata={"role": "sweep", "title": "P³Mix", "swept": gamma},
        )
        for gamma in (0.5, 0.9)
    ]
    failed = make_record("vpu", status="failed", error=HOSTILE)
    for record in [*records, *swept, failed]:
        store.write(record)
    for name, chosen, param, view in [
        ("sweep", swept, "gamma", View(kind="sensitivity", title=HOSTILE, note=HOSTILE)),
        (
            "my/../curves",
            records,
            "",
            View(kind="curves", metrics=["train_positive_rate", "error"]),
        ),
        ("both", records, "", View(published="p3mix-table2", select=["last", "val"])),
    ]:
        trials = [Trial(spec=record.spec, metadata=record.metadata) for record in chosen]
        store.write_plan(view.kind, Plan(name=name, view=view, param=param, trials=trials))
    assert cli("report").code == 0
    return here / "reports" / "latest"


def test_every_kind_of_table_compiles_and_names_survive(report):
    pdflatex, pdftotext = program("pdflatex"), program("pdftotext")
    tables = sorted(path.stem for path in report.glob("*.tex"))
    assert {name.split("-")[0] for name in tables} == {
        *("results", "tests", "published", "rules", "cost", "sweep", "both", "my")
    }
    body = "".join(rf"\input{{{name}}}\clearpage" for name in tables)
    body += "".join(
        rf"\includegraphics[width=5cm]{{{path.name}}} \par" for path in report.glob("*.pdf")
    )
    (report / "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs,graphicx}}\begin{{document}}{body}\end{{document}}"
    )
    compiled = subprocess.run(
        [pdflatex, "-interaction=nonstopmode", "-halt-on-error", "paper.tex"],
        cwd=report,
        capture_output=True,
        text=True,
        errors="replace",
    )
    assert compiled.returncode == 0, compiled.stdout[-2000:]
    assert "Overfull" not in compiled.stdout
    text = subprocess.check_output([pdftotext, "paper.pdf", "-"], cwd=report, text=True)
    assert "pu&co 100%" in text
    assert "P3Mix" in text.replace(" ", "")


def test_the_page_stands_alone_in_a_browser(report, tmp_path_factory):
    chromium = program("chromium", "chromium-browser", "google-chrome")
    alone = tmp_path_factory.mktemp("alone") / "index.html"
    alone.write_bytes((report / "index.html").read_bytes())
    trouble, requests = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])
        page = browser.new_page(viewport={"width": 400, "height": 800})
        page.on("dialog", lambda dialog: (trouble.append(dialog), dialog.dismiss()))
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(alone.as_uri())
        names = page.locator("#results-short tbody th").all_inner_texts()
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert page.locator("table").count() == len(list(report.glob("*.tex")))
        assert page.evaluate("document.documentElement.scrollWidth") == 400
        page.get_by_role("link", name="Failed trials").click()
        assert HOSTILE in page.locator("#failed").inner_text()
        browser.close()
    assert {AWKWARD, HOSTILE, "P³Mix"} <= set(names)
    assert len(widths) == len(list(report.glob("*.png"))) == 4
    assert min(widths) > 0
    assert (trouble, [url for url in requests if not url.startswith("data:")]) == (
        [],
        [alone.as_uri()],
    )


def test_trials_csv_follows_the_rule_and_stale_files_go(report, cli, here):
    def rows():
        with (report / "trials.csv").open(encoding="utf-8") as file:
            return {(row["method"], row["seed"]): row for row in csv.DictReader(file)}

    assert [rows()["nnpu", "0"][name] for name in ("accuracy", "precision", "epoch")] == [
        "0.8",
        "0.75",
        "2",
    ]
    assert [rows()["vpu", "0"][name] for name in ("status", "accuracy", "precision")] == [
        "failed",
        "",
        "",
    ]
    assert rows()["vpu", "0"]["error"] == f"'{HOSTILE}"
    assert "my_pu&amp;co 100%" in (report / "results-short.md").read_text("utf-8")

    (report / "notes.txt").write_text("mine")
    for plan in here.glob("results/runs/plans/*"):
        plan.unlink()
    assert "Test AUC" in cli("report", "--select", "last", "--metric", "auc").out
    assert rows()["nnpu", "0"]["epoch"] == "3"
    assert ((report / "sweep.pdf").exists(), (report / "notes.txt").exists()) == (False, True)
    assert "Did you mean auc" in cli("report", "--metric", "aucc").err
