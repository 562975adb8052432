"""The manual's `sh` blocks are run at the smoke budget, and its links are followed."""

import re
import runpy
import shlex

import pytest
from helpers import METHODS, ROOT

from bench.plugins.registry import Registry

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FILES = {
    "adding-a-method.md": ["forest.py"],
    "paper.md": ["abs_pu.py", "variants.py", "ablation.toml", "figures.py"],
    "plugins.md": ["moons.py"],
    "tuning.md": ["labels.toml"],
    "tutorial.md": ["make_export.py", "answer.py"],
}
# Part of what each page's commands print.
SHOWS = {
    "adding-a-method.md": "Random forest",
    "paper.md": "Absolute PU [π]",
    "plugins.md": "backbone tanh",
    "data.md": "comes with scikit-learn",
    "priors.md": '"estimator": "auto"',
    "protocols.md": "labeling easy",
    "recipes.md": "averaging",
    "reports.md": "Test precision and recall",
    "running.md": "weight_decay",
    "tuning.md": "nnPU (tuned)",
    "tutorial.md": "Scored 3,000 rows. The prior is audited",
}


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def commands(page):
    lines = [line for kind, text in blocks(page) if kind == "sh" for line in text.splitlines()]
    return [shlex.split(line, comments=True) for line in lines]


@pytest.mark.parametrize("page", [p for p in PAGES if commands(p)], ids=lambda page: page.name)
def test_commands_run(page, cli, here):
    sources = [text for kind, text in blocks(page) if kind in ("python", "toml")]
    for name, text in zip(FILES.get(page.name, ()), sources, strict=True):
        (here / name).write_text(text, "utf-8")
    printed = ""
    for program, *command in commands(page):
        if program == "python":
            runpy.run_path(command[0])
            continue
        trains = command[0] in ("run", "tune", "sweep")
        smoke = ["--budget", "smoke"] * (trains or command[0] == "fit")
        result = cli(*command, *smoke, *["--jobs", "1", "--no-mlflow"] * trains)
        assert (result.code, bool(result.out)) == (0, True), (command, result.err)
        printed += result.out
    assert SHOWS[page.name] in " ".join(printed.split())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_no_row_is_cut_off_from_its_table(page):
    tables = re.findall(r"(?:^\|.*\n)+", page.read_text("utf-8"), re.M)
    assert [table for table in tables if not re.match(r".*\n[-:| ]+\n", table)] == []


def test_every_method_is_documented():
    text = "".join(page.read_text("utf-8") for page in (ROOT / "docs" / "methods").iterdir())
    assert [name for name in METHODS if f"`{name}`" not in text] == []


def test_every_pu_method_has_a_reference():
    references, registry = (ROOT / "docs/methods/references.bib").read_text("utf-8"), Registry()
    unpublished = {"supervised", "logistic", "naive", "self_training", "self_training_no_prior"}
    names = {kind.name for kind in registry.expand(["all", "extra", "recent"])} - unpublished
    assert names <= set(re.findall(r"\w+", references))
