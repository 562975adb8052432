import csv
import os
import shutil
import subprocess
import sys

import pytest
from helpers import PLUGIN, require, results_of

from bench.core.options import as_seeds
from bench.datasets.builtin import DATASETS
from bench.runner.plan.experiment import load_experiment, shipped_experiments
from bench.runner.plan.sweeps import parse_sweep

NNPU = "run --methods nnpu --datasets digits"
QUICK = ("--datasets", "digits", "--budget", "smoke", "--jobs", 1, "--no-mlflow")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run --methods nnpuu --datasets digits", "Did you mean nnpu"),
        ("run --methods nnpu --datasets fmnist_1", "Did you mean fmnist1"),
        ("run --methods nnpu --datasets fmnist", "Try fmnist1, fmnist2"),
        ("run --methods nnpu --datasets digits:3+12", "class (0 to 9)"),
        ("run --methods nnpu --datasets digits:", "Name the positive classes"),
        ("run --methods nnpu --datasets digits:10", "class (0 to 9)"),
        ("run --methods nnpu", "Give --methods and --datasets"),
        ("run p3mix-table9", "Did you mean p3mix-table"),
        ("run missing.toml", "Cannot read missing.toml"),
        (f"{NNPU} --set nnpu.gama=1", "Did you mean gamma"),
        (f"{NNPU} --set gama=1", "Did you mean gamma"),
        (f"{NNPU} --set upu.lr=1", "outside this run"),
        (f"{NNPU} --set nnpu.lr=fast", "nnpu.lr=fast"),
        (f"{NNPU} --set nnpu.lr=nan", "finite"),
        (f"{NNPU} --set nnpu.lr", "NAME=VALUE"),
        (f"{NNPU} --prior 1.5", "between 0 and 1"),
        (f"{NNPU} --prior nan", "between 0 and 1"),
        (f"{NNPU} --prior kmm", "km1, km2, cnn or a number"),
        (f"{NNPU} --labeled 5000", "from 1 to 642"),
        (f"{NNPU} --labeled 0", "from 1 to 642"),
        (f"{NNPU} --validation 5000", "--validation must lie"),
        (f"{NNPU} --seeds 0", "one seed with a comma"),
        (f"{NNPU} --seeds 1000000", "the limit is 1,000"),
        (f"{NNPU} --results r\udce9s", "r\\xe9s is not UTF-8"),
        (f"{NNPU} --budget longest", "value of --budget"),
        (f"{NNPU} --shard 4/4", "from 0 to n-1"),
        (f"{NNPU} --backbone lenet5", "takes images"),
        (f"{NNPU} --backbone mlp", "Did you mean mlp"),
        (f"{NNPU} --devices tpu", "not available"),
        (f"{NNPU} --protocol papers", "Did you mean paper"),
        (f"{NNPU} --plugin nowhere.py", "Cannot read the plugin"),
        (f"{NNPU} --ray 127.0.0.1:1", "Cannot join a Ray cluster"),
        ("run --methods nnpu --datasets mnist:3 --data-dir nowhere", "does not exist"),
        ("run --methods p3mix --datasets digits --set mix_after=5", "backbone's 4 blocks"),
        ("run --methods p3mix --datasets digits --set epochs=2", "warm-up epochs leave none"),
        ("run --methods lagam --datasets digits --set support_size=800", "`validation` gives more"),
        ("sweep --methods nnpu --datasets digits --param beta=1:0:1", "is not a range"),
        ("sweep --methods nnpu --datasets digits --param gamma=0.5,2", "nnpu.gamma=2"),
        (
            "sweep --methods nnpu --datasets digits --param labeled=few",
            "--labeled: Input should be",
        ),
        (
            "tune --methods pu_bagging --datasets digits --set leaf_rows=1 --set bag_ratio=1",
            "no setting left",
        ),
        ("tune --methods nnpu --datasets digits --prune --seeds 2", "takes one seed"),
        ("sweep --methods nnpu --datasets digits --param nnpu.gama=1,2", "Did you mean gamma"),
        ("report", "holds no trials"),
        ("prior", "Give either"),
        ("prior --datasets digits --estimator km3", "Did you mean km"),
        ("list nnpuu", "Did you mean nnpu"),
    ],
)
def test_bad_input_gets_one_message_before_anything_is_written(cli, here, command, message):
    result = cli(*command.split())
    assert (result.code, result.out) == (2, "")
    assert message in result.err
    assert result.err.count("Error:") == 1
    assert not list(here.iterdir())


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1", "defines no subclass"),
        ("x = 1\n1 / 0", "mine.py, line 2)"),
        ("def f(:", "SyntaxError"),
        ("from bench.api import Method\nclass M(Method): name = 'nnpu'", "Two methods are named"),
        ("from bench.api import Method\nclass M(Method): name = 'a,b'", "cannot name a method"),
    ],
)
def test_bad_plugins(cli, here, source, message):
    (here / "mine.py").write_text(source)
    result = cli("list", "--plugin", "mine.py")
    assert (result.code, message in result.err) == (2, True)


def test_an_entry_point_adds_a_method(here):
    info = here / "mine-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[pu_baselines.methods]\nmine = my_methods\n")
    shutil.copy(PLUGIN, here / "my_methods.py")
    listed = subprocess.check_output([sys.executable, "-m", "bench", "list"], text=True)
    assert "\nprobe " in listed


def test_all_is_the_thirteen_and_a_subclass_does_not_join_it(cli, here):
    (here / "mine.py").write_text("from bench.methods.nnpu import NnPU\nclass M(NnPU): name = 'm'")
    plan = cli(
        "run", "--methods", "all", "--datasets", "digits", "--plugin", "mine.py", "--dry-run"
    )
    assert {line.split()[0] for line in plan.out.splitlines()[2:-2]} == {
        *("upu", "nnpu", "nnpu_mixup", "self_pu", "pan", "vpu", "mixpul", "pulns"),
        *("p3mix_e", "p3mix_c", "lagam", "dist_pu", "supervised"),
    }
    assert "65 trials: 0 finished, 65 to run" in plan.out
    assert not (here / "results").exists()


def test_shards_merge_by_copying_and_a_rerun_trains_nothing(cli, here):
    grid = ("run", "--methods", "nnpu,supervised", "--seeds", "3,7", *QUICK)
    for index in range(2):
        assert cli(*grid, "--shard", f"{index}/2", "--results", f"part{index}").code == 0
    assert cli("status", "--results", "part0").out.split()[-5:] == ["2", "0", "0", "0", "2"]
    shutil.copytree(here / "part1", here / "part0", dirs_exist_ok=True)
    written = {path: path.stat().st_mtime_ns for path in here.glob("part0/trials/*")}
    assert "4 finished, 0 to run" in cli(*grid, "--results", "part0").err
    assert written == {path: path.stat().st_mtime_ns for path in here.glob("part0/trials/*")}


def test_sweeps_and_experiments_reach_the_report(cli, here):
    (here / "mine.toml").write_text(
        '[grid]\nmethods = ["nnpu"]\ndatasets = ["fmnist1"]\nseeds = 2\nset.nnpu.lr = 0.01\n'
        'sweep = { param = "labeled", values = [20, 192] }\n'
        '[show]\nkind = "sensitivity"\nmetrics = ["auc"]\n'
    )
    assert cli("run", "mine.toml", *QUICK).code == 0
    assert (
        cli("sweep", "--methods", "nnpu", "--param", "gamma=0.5:1:0.5", "--seeds", 2, *QUICK).code
        == 0
    )
    report = cli("report")
    with (here / "reports" / "latest" / "trials.csv").open() as file:
        roles = sorted(row["role"] for row in csv.DictReader(file))
    assert roles == ["custom"] * 2 + ["preset"] * 2 + ["sweep"] * 4
    assert len(results_of(here / "results" / "runs")) == 8
    assert "nnPU (lr=0.01)" in report.out
    assert "20 labels" in report.out
    assert "0.5)" not in (here / "reports" / "latest" / "results-smoke.md").read_text()
    assert {"mine.pdf", "sweep-gamma.png"} <= {p.name for p in here.glob("reports/latest/*")}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[grid", "not valid TOML"),
        ('[grid]\nmethods = ["nnpu"]', "datasets: Field required"),
        ('[grid]\nmethods = ["nnpu"]\ndatasets = ["digits"]\nseed = 2', "Did you mean seeds"),
        ('[grid]\nmethods = ["nnpu"]\ndatasets = ["digits"]\n[show]\nmetrics = ["acc"]', "metric"),
        ("format = 2", "has format 2"),
    ],
)
def test_bad_experiment_files(cli, here, text, message):
    (here / "e.toml").write_text(text)
    result = cli("run", "e.toml")
    assert (result.code, message in result.err) == (2, True)


@pytest.mark.parametrize("name", shipped_experiments())
def test_every_shipped_experiment_plans(cli, name):
    small = ("--datasets", "digits", "--backbone", "mlp6", "--dry-run")
    grid = load_experiment(name).grid
    if (
        grid.validation or grid.labeled or "labeled" in grid.params
    ):  # more than the digits can spare
        require(DATASETS["fmnist"].system_folder.exists(), "dataset-fashion-mnist")
        small = ("--datasets", "fmnist1", "--dry-run")
    assert "0 finished" in cli("run", name, *small).out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--methods nnpu,p3mix_c --param nnpu.gamma=0.6,0.7", "covers all its methods"),
        ("--methods nnpu --param gamma=0.6,0.7 --set nnpu.gamma=1", "gamma is swept"),
        ("--methods nnpu --param labeled=20,30 --labeled 40", "labeled is swept"),
    ],
)
def test_a_sweep_that_contradicts_itself_is_refused(cli, options, message):
    result = cli("sweep", "--datasets", "digits", *options.split())
    assert (result.code, message in result.err) == (2, True)


def test_settings_tuned_with_negatives_are_pointed_out_in_a_pu_case(cli, here):
    (here / "s.toml").write_text(
        "[methods.nnpu.digits]\nval_accuracy = 0.9\nbackbone = 'mlp3'\nsettings.lr = 0.01"
    )
    result = cli("run", "realistic", "--datasets", "digits", "--settings", "s.toml", "--dry-run")
    assert result.err.count("with labeled negatives") == result.err.count("other conditions") == 1


def test_an_experiments_own_tuned_settings_apply_and_are_checked_like_a_files(cli, here):
    (here / "e.toml").write_text(
        "[grid]\nmethods = ['nnpu']\ndatasets = ['digits']\n"
        "[grid.tuned.nnpu.digits]\nprotocol = 'paper'\nsettings.epochs = 37"
    )
    plain, pu = (cli("run", "e.toml", "--protocol", p, "--dry-run") for p in ("paper", "pu"))
    assert "37" in plain.out.split()
    assert ["with labeled negatives" in result.err for result in (plain, pu)] == [False, True]


@pytest.mark.parametrize("command", ["run", "tune"])
def test_settings_may_come_from_a_pipe(cli, command):
    reader, writer = os.pipe()
    os.write(writer, b"[methods.nnpu.digits]\nbackbone = 'mlp3'\nsettings.lr = 0.01")
    os.close(writer)
    options = ("--methods", "nnpu", "--datasets", "digits", "--dry-run")
    result = cli(command, *options, "--settings", f"/dev/fd/{reader}")
    os.close(reader)
    assert (result.code, "other conditions" in result.err) == (0, True)


def test_lists_and_ranges():
    assert (as_seeds("3"), as_seeds("3,7"), as_seeds("100,")) == (
        (0, 1, 2),
        (3, 7),
        (100,),
    )
    assert list(map(float, parse_sweep("beta=0.1:1.0:0.1").values)) == [
        n / 10 for n in range(1, 11)
    ]


def test_a_methods_settings_are_listed_with_their_ranges(cli):
    assert "0.6 to 1" in cli("list", "p3mix_c").out.partition("\ngamma")[2].splitlines()[0]


def test_a_source_with_a_further_task_is_listed_beside_it(cli):
    names = [line.partition(" ")[0] for line in cli("list").out.splitlines()]
    assert [names.count(name) for name in ("imdb", "imdb_rare", "digits", "fmnist")] == [1, 1, 1, 0]


def test_a_cache_that_cannot_be_written_is_named(cli, here, monkeypatch):
    (here / "file").touch()
    monkeypatch.setenv("BENCH_CACHE_DIR", str(here / "file" / "cache"))
    (here / "own.csv").write_text(
        "x,label\n" + "".join(f"{n / 7},{n % 3 % 2}\n" for n in range(99))
    )
    for dataset in ("digits", "own.csv"):
        result = cli("run", "--methods", "nnpu", "--datasets", dataset)
        assert (result.code, "BENCH_CACHE_DIR moves it" in result.err) == (2, True)
