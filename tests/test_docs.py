"""The manual's `sh` blocks are run at the smoke budget, and its links are followed."""

import re
import shlex

import pytest
from helpers import METHODS, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FILES = {"python": "abs_pu.py", "toml": "labels.toml"}
SHOWS = {"adding-a-method.md": "Absolute PU [π]"}


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def commands(page):
    lines = [line for kind, text in blocks(page) if kind == "sh" for line in text.splitlines()]
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("bench ")]


@pytest.mark.parametrize("page", [p for p in PAGES if commands(p)], ids=lambda page: page.name)
def test_commands_run(page, cli, here):
    for kind, text in blocks(page):
        if kind in FILES:
            (here / FILES[kind]).write_text(text)
    for command in commands(page):
        trains = command[0] in ("run", "tune", "sweep")
        result = cli(*command, *["--budget", "smoke", "--jobs", "1", "--no-mlflow"] * trains)
        assert (result.code, bool(result.out)) == (0, True), (command, result.err)
    assert SHOWS.get(page.name, result.out) in result.out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]


def test_every_method_is_documented():
    text = "".join(page.read_text("utf-8") for page in (ROOT / "docs" / "methods").iterdir())
    assert [name for name in METHODS if f"`{name}`" not in text] == []
