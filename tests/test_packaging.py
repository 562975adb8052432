import shutil
import subprocess
import sys
import tomllib
import zipfile

from helpers import ROOT, outcome, program, start
from packaging.requirements import Requirement

from bench.store.reference import reference_store


def test_the_wheel_is_complete_and_runs_outside_the_checkout(tmp_path):
    source = tmp_path / "source"
    for folder in ("bench", "methods"):
        shutil.copytree(
            ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
    expected = {
        path.relative_to(source).as_posix().replace("methods/", "bench/methods/")
        for path in source.rglob("*.*")
    }
    shutil.copytree(ROOT / "results/reference", source / "results/reference")
    expected |= {f"bench/reference/{p.name}" for p in source.glob("results/reference/*.*")}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path]
    subprocess.run([*build, source], check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if name.startswith("bench/")} == expected
        wheel.extractall(tmp_path / "site")
    assert next(tmp_path.glob("*.whl")).stat().st_size < 16e6

    env = {"PYTHONPATH": str(tmp_path / "site")}
    grid = ("--methods", "nnpu", "--datasets", "digits", "--seeds", 1, "--budget", "smoke")
    grid += ("--recipe", "modern")  # which reads a file of settings from the package
    assert outcome(start("run", *grid, "--no-mlflow", cwd=tmp_path, env=env)).code == 0
    assert '"commit":""' in next(tmp_path.glob("results/runs/trials/*")).read_text()
    shipped = outcome(
        start(
            "report",
            "--reference",
            "--datasets",
            "fmnist1",
            "--results",
            "none",
            cwd=tmp_path,
            env=env,
        )
    )
    assert "nnPU" in shipped.out


def test_only_the_tests_install_the_test_tools(tmp_path):
    def installs(target):
        command = [program("make"), "--dry-run", target, f"VENV={tmp_path}"]
        lines = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
        return [line.split()[-1] for line in lines if "pip install" in line]

    assert installs("demo") == ["."]
    assert installs("test") == ['".[dev]"']


def test_the_readme_warns_of_intel_macs_for_which_the_required_torch_has_no_wheel():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    (torch,) = (each for each in map(Requirement, project["dependencies"]) if each.name == "torch")
    has_no_wheel = "2.2.2" not in torch.specifier  # the last release that has one
    assert ("Intel Mac" in (ROOT / "README.md").read_text("utf-8")) == has_no_wheel


def test_the_constraints_are_the_versions_of_the_precomputed_cpu_trials():
    runs = [record.run for record in reference_store().records() if record.run.device == "cpu"]
    recorded = {pair for run in runs for pair in run.versions.items()}
    pins = {f"{name}=={to}" for name, to in recorded if name not in ("python", "pu-baselines")}
    assert len(pins) == 3
    assert pins <= set((ROOT / "constraints.txt").read_text("utf-8").splitlines())
