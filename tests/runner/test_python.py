"""`bench.run` as the manual shows it, from a script and from a notebook's kernel."""

import re
import subprocess
import sys

import pandas as pd
import pytest
from helpers import ROOT

import bench

(EXAMPLE,) = re.findall(r"```py\n(.*?)```", (ROOT / "docs/running.md").read_text("utf-8"), re.S)
QUICK = """
import bench, functools
bench.run = functools.partial(bench.run, budget="smoke", jobs=1, no_mlflow=True)
"""
SAVE = """
trials.to_csv("seen.csv")
x, y = [[n % 9] for n in range(180)], [n % 9 > 5 and n % 4 > 0 for n in range(180)]
model = bench.PUClassifier(Plain, prior=0.1, settings={"lr": 0.02}, backbone="mlp3", folds=2)
assert model.fit(x, y).method_ == "plain"
"""


def as_script(here, code):
    (here / "script.py").write_text(code)
    subprocess.run([sys.executable, "script.py"], check=True)


def as_cell(here, code):
    """In a kernel's shell, which gives a class no file and no importable module."""
    shell = (
        "import sys, IPython; IPython.InteractiveShell().run_cell(sys.stdin.read()).raise_error()"
    )
    subprocess.run([sys.executable, "-c", shell], input=code, text=True, check=True)


@pytest.mark.parametrize("execute", [as_script, as_cell])
def test_the_manuals_example(execute, here, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(here))
    execute(here, QUICK + EXAMPLE + SAVE)
    seen = pd.read_csv("seen.csv")
    assert seen.groupby("method").status.agg(list).to_dict() == {
        "plain": ["ok"] * 2,
        "nnpu": ["ok"] * 2,
    }
    assert bench.load_trials(select="last").accuracy.tolist() == seen.accuracy.tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labeled": 5000}, "Give `labeled` a number"),
        ({"seeds": 0}, "`seeds` takes a count"),
        ({"sedes": 2}, "Did you mean seeds"),
        ({"jobs": 0}, "`jobs`: "),
        ({"methods": [dict]}, "dict is no subclass of Method"),
    ],
)
def test_errors_name_arguments(options, message, here):
    with pytest.raises(ValueError, match=message):
        bench.run(**{"methods": ["nnpu"], "datasets": ["digits"]} | options)
