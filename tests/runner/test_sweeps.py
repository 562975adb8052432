"""Sweeps, ablations and settings: each trial gets what the command seems to say."""

import json

import pytest
from helpers import results_of

import bench

QUICK = {"datasets": "digits", "budget": "smoke", "seeds": 1, "debug": True, "no_mlflow": True}
FLAGS = ("--datasets", "digits", "--budget", "smoke", "--seeds", 1, "--debug", "--no-mlflow")
VARIANTS = """
from bench.methods.nnpu import NnPU
class Mine(NnPU):
    name = "mine"
class Variant(Mine):
    name, switches, tuned_as = "variant", {"gamma": 0.25}, "mine"
class Forgetful(Mine):
    name, switches = "forgetful", {"gamma": 0.25}
"""


def test_a_variant_gets_its_parents_tuned_settings_and_keeps_its_switches(cli, here):
    (here / "mine.py").write_text(VARIANTS)
    (here / "s.toml").write_text("[methods.mine.digits.settings]\nlr = 0.0123\ngamma = 0.75")
    options = ("--plugin", "mine.py", "--settings", "s.toml", *FLAGS)
    result = cli("run", "--methods", "mine,variant,forgetful", *options)
    settings = bench.load_trials().set_index("method").settings.map(json.loads)
    assert (settings["mine"]["lr"], settings["mine"]["gamma"]) == (0.0123, 0.75)
    assert (settings["variant"]["lr"], settings["variant"]["gamma"]) == (0.0123, 0.25)
    assert "forgetful extends mine" in result.err
    assert "1 finished, 0 to run" in cli("run", "--methods", "variant", *options).err


def test_several_params_run_their_product(cli, here):
    params = ("--param", "gamma=0.5,1", "--param", "labeled=20,40")
    assert cli("sweep", "--methods", "nnpu", *params, *FLAGS).code == 0
    trials = bench.load_trials()
    gammas = [json.loads(text)["gamma"] for text in trials.settings]
    assert sorted(zip(gammas, trials.labeled, strict=True)) == [
        (0.5, 20),
        (0.5, 40),
        (1, 20),
        (1, 40),
    ]
    assert "digits, 40 labels" in cli("report").out.lower()
    assert (here / "reports/latest/sweep-gamma-labeled.pdf").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--param gamma=0.5 --param gamma=1", "swept twice"),
        ("--param gamma=0:1:0.01 --param beta=0:1:0.01", "10,201 points"),
        ("--param true_prior=0.01,0.5", "Lower --labeled"),
        ("--param true_prior=0.5,1", "less than 1"),
        ("--param true_prior=0.4 --sampling one-sample", "does not go with"),
        ("--param without=none,schedule", "modern recipe"),
    ],
)
def test_an_impossible_sweep_is_refused_before_training(cli, here, options, message):
    result = cli("sweep", "--methods", "nnpu", *options.split(), *FLAGS)
    assert result.code == 2
    assert message in result.err
    assert not list(here.iterdir())


def test_a_bare_setting_says_which_methods_it_reaches(cli):
    def warnings(setting):
        return cli("run", "--methods", "all", "--set", setting, "--dry-run", *FLAGS).err

    assert "changes only supervised" in warnings("augment=true")
    assert "changes only" not in warnings("supervised.augment=true")
    assert "changes only" not in warnings("lr=0.01")


@pytest.mark.parametrize("param", [{"prior_factor": [0.5, 1, 1.5]}, {"prior": [0.2, 0.3, "true"]}])
def test_a_sweep_over_the_prior_trains_a_method_that_takes_none_once(param, here):
    ordinary = bench.run(methods="vpu", **QUICK)
    trials = bench.run_sweep(param, methods="nnpu,vpu", **QUICK).groupby("method")
    assert trials.get_group("vpu").id.tolist() == [ordinary.id[0]] * 3
    assert trials.get_group("vpu")[f"swept_{next(iter(param))}"].nunique() == 3
    assert trials.get_group("nnpu").prior.nunique() == 3
    assert len(results_of("results/runs")) == 4
    bench.write_report()
    (table,) = here.glob("reports/latest/sweep-*.csv")
    assert table.read_text().splitlines()[-1].count(f"{100 * ordinary.accuracy[0]:.1f}") == 3


def test_where_the_prior_chooses_the_epoch_no_trial_is_reused(here):
    options = QUICK | {"methods": "vpu", "protocol": "pu", "dry_run": True}
    assert bench.run_sweep("prior_factor=0.5,1", **options).id.nunique() == 2


def test_the_true_prior_changes_the_unlabeled_and_the_test_rows(here):
    options = QUICK | {"methods": "nnpu", "labeled": 30, "keep": "scores,weights"}
    trials = bench.run_sweep({"true_prior": [0.15, 0.8]}, **options)
    for trial in trials.itertuples():
        shares = bench.load_scores(trial.id).groupby("part").label.mean()
        found = [trial.prior, trial.true_prior, *shares[["unlabeled", "validation", "test"]]]
        assert found == pytest.approx([trial.swept_true_prior] * 5, abs=0.02)
    assert len(trials) == 2
    assert len(bench.load_features(trial.id)) == sum(bench.load_scores(trial.id).part == "test")


def test_a_sweep_over_the_recipe_trains_each_point(here):
    options = QUICK | {"methods": "nnpu", "dry_run": True}
    assert set(bench.run_sweep("recipe=plain,modern", **options).recipe) == {"plain", "modern"}
    trials = bench.run_sweep("without=none,schedule+averaging", recipe="modern", **options)
    assert set(trials.without) == {"", "schedule,averaging"}
