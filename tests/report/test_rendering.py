"""Every kind of table through pdflatex, and the page in Chromium."""

import csv
import itertools
import re
import subprocess

import pandas as pd
import pytest
import scipy.stats
from helpers import make_record, program
from playwright.sync_api import sync_playwright

import bench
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
    assert cli("report", "--full").code == 0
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
        assert page.locator("table:visible").count() == len(list(report.glob("*.tex")))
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


def test_large_tables_stay_legible_and_on_the_page(cli, here):
    store = Store(here / "results/runs")
    for method, dataset, seed in itertools.product(range(45), range(7), range(3)):
        title = f"Method {method} " + ("with a very long name " * 5 if method == 3 else "")
        metadata = {"title": title, "dataset_title": f"CIFAR-100-{dataset}, with many words"}
        store.write(
            make_record(
                f"m{method}", f"d{dataset}", seed, 0.5 + seed * method / 200, metadata=metadata
            )
        )
    cli(
        "report",
        "--datasets",
        "d0,d1,d2",
        "--methods",
        "m1,m2,m3",
        "--against",
        "m1",
        "--out",
        "small",
    )
    cli(
        "report",
        "--methods",
        ",".join(f"m{n}" for n in range(45)),
        "--metric",
        "accuracy,auc",
        "--out",
        "large",
    )
    body = "".join(rf"\input{{{path}}}\clearpage " for path in here.glob("*/*.tex"))
    for columns in ("onecolumn", "twocolumn"):
        (here / "paper.tex").write_text(
            rf"\documentclass[{columns}]{{article}}\usepackage{{booktabs,graphicx}}\begin{{document}}{body}\end{{document}}"
        )
        log = subprocess.run(
            [program("pdflatex"), "-halt-on-error", "paper.tex"], capture_output=True, check=True
        ).stdout
        assert not re.search(rb"Overfull|too large", log)
        boxes = subprocess.check_output(
            [program("pdftotext"), "-bbox", "paper.pdf", "-"], text=True
        )
        widths = [
            float(b) - float(a)
            for a, b in re.findall(r'xMin="(\S+)" \S+ xMax="(\S+)" \S+>75.0<', boxes)
        ]
        assert len(widths) >= 45 * 7
        assert min(widths) / (3 * 0.514 + 0.286) >= 7  # the ems of three digits and a point


def test_the_page_opens_on_the_main_table_and_filters(cli, here):
    cli("report", "--reference", "--methods", "all", "--datasets", "fmnist1,fmnist2")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program("chromium", "chromium-browser", "google-chrome")
        )
        page = browser.new_page()
        page.goto((here / "reports/latest/index.html").as_uri())

        def first_table():
            return [
                row.split("\t")
                for row in page.locator("table:visible").first.inner_text().splitlines()
            ]

        assert (first_table()[0], len(first_table())) == (["Method", "F-MNIST-1", "F-MNIST-2"], 14)
        assert page.locator("table").first.bounding_box()["y"] < 300
        page.get_by_text("Methods", exact=True).click()
        page.get_by_label("VPU").check()
        page.select_option("[name=dataset]", "fmnist2")
        page.select_option("[name=rule]", "last")
        header, (name, cell) = first_table()
        headings = page.locator("h2:visible").all_inner_texts()
        browser.close()
    last = bench.load_trials("none", "last", reference=True).query(
        "method == 'vpu' and dataset == 'fmnist2' and recipe == 'plain'"
    )
    assert (header, name) == (["Method", "F-MNIST-2"], "VPU")
    assert cell.startswith(f"{100 * last.accuracy.mean():.1f}")
    assert ("F-MNIST-2" in headings, "F-MNIST-1" in headings) == (True, False)


def test_holms_correction_covers_the_comparisons_shown(cli, here):
    results = {
        "mine": [0.9, 0.92, 0.91, 0.93],
        "worse": [0.8, 0.83, 0.8, 0.85],
        "better": [0.99, 0.99, 0.98, 0.99],
        "other": [0.9, 0.9, 0.95, 0.9],
    }
    for method, accuracies in results.items():
        for seed, accuracy in enumerate(accuracies):
            Store(here / "results/runs").write(make_record(method, seed=seed, accuracy=accuracy))
    plain = scipy.stats.ttest_rel(results["mine"], results["better"]).pvalue
    for methods, factor in (
        ("mine,better", 1),
        ("mine,better,other", 2),
        ("mine,better,other,worse", 2),
    ):
        cli("report", "--methods", methods, "--against", "mine")
        tests = pd.read_csv("reports/latest/against-short.csv", index_col=0, dtype=str)
        assert tests.loc["better"].tolist() == ["7.2", f"{factor * plain:.3f}"]
    cells = pd.read_csv("reports/latest/results-short.csv", index_col=0).fmnist1
    assert cells.str.extract(r"\[(.)\]")[0].dropna().to_dict() == {"better": "◦", "worse": "•"}


def test_a_method_that_is_tuned_on_one_dataset_stays_one_row(cli, here):
    for dataset, tuned in (("a", True), ("b", False)):
        Store(here / "results/runs").write(make_record("mine", dataset, metadata={"tuned": tuned}))
    cli("report", "--methods", "mine")
    assert pd.read_csv("reports/latest/results-short.csv").to_numpy().tolist() == [
        ["mine", "90.0 [t]", 90.0]
    ]
