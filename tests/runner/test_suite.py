"""The suite's rules, on an experiment of the same form that is small enough to run."""

import collections
import tomllib

import pytest
from helpers import METHODS, device_split, digits, finish
from sklearn.metrics import f1_score, roc_auc_score
from torch.optim.optimizer import register_optimizer_step_post_hook

import bench
from bench.api.views import SWAP
from bench.core.errors import BenchError
from bench.core.recipe import Recipe
from bench.engine import trial
from bench.engine.training import Training
from bench.plugins.registry import Registry
from bench.runner.plan.experiment import load_experiment
from bench.runner.plan.grid import Grid
from bench.runner.plan.planner import Planner
from bench.settings import modern, presets
from bench.settings.settings_file import TunedSettings
from bench.store import Store, estimates
from bench.store.record import holdout_scores

SUITES = ("suite-tables", "suite-features", "suite-images")
SMALL = """
[grid]
methods = ["logistic", "pu_naive_bayes", "supervised", "support_only"]
datasets = ["digits", "alzheimer_64"]
optional = ["alzheimer_64"]
seeds = 1
budget = "smoke"
recipe = "modern"
protocol = "pu"
prior = "tice"
cut = [600, 300]
labeled_share = 0.3
most_labeled = 60
reference_rows = ["supervised"]
cases = [
    { name = "headline" },
    { name = "true-prior", prior = "true" },
    { name = "with-negatives", protocol = "paper", prior = "true", validation = 50 },
]
[show]
kind = "leaderboard"
select = ["proxy_auc"]
select_of = { with-negatives = "val" }
[[study]]
datasets = ["digits:0+1+2", "digits:3+4+5"]
trials = 2
serves = "all tables"
"""
HERE = {"debug": True, "no_mlflow": True, "devices": "cpu"}


@pytest.fixture
def small(here):
    (here / "small.toml").write_text(f"format = 1\n{SMALL}")
    return "small.toml"


def planned(experiment, **changes):
    grid = load_experiment(experiment).grid.model_copy(update={"datasets": ("digits",), **changes})
    return {(j.trial.metadata.case, j.trial.spec.method): j.trial for j in jobs_of(grid)}


def jobs_of(grid):
    return Planner(Registry(), None).jobs(grid)


def test_only_the_methods_that_take_a_prior_run_again_with_the_true_one(small):
    trials = planned(small)
    assert trials["true-prior", "logistic"].spec == trials["headline", "logistic"].spec
    assert trials["true-prior", "pu_naive_bayes"].spec.prior == "true"


def test_a_method_that_needs_negatives_joins_only_the_case_that_has_them(small):
    assert [case for case, name in planned(small) if name == "support_only"] == ["with-negatives"]


@pytest.mark.parametrize(("most", "labeled"), [(60, 60), (300, 89)])
def test_a_share_of_the_positives_is_labeled_up_to_a_limit(small, most, labeled):
    assert planned(small, most_labeled=most)["headline", "logistic"].spec.labeled == labeled


def test_a_case_runs_with_its_reference_row_and_without_data_that_is_absent(small, capfd):
    trials = bench.run(small, case="headline", **HERE)
    assert trials[["method", "dataset", "status"]].to_numpy().tolist() == [
        [name, "digits", "ok"] for name in ("logistic", "pu_naive_bayes", "supervised")
    ]
    assert "alzheimer_64 is left out" in capfd.readouterr().err
    with pytest.raises(BenchError, match="headline"):
        bench.run(small, case="headlines", **HERE)


def test_a_shipped_estimate_is_used_in_place_of_a_new_one(small, here, monkeypatch):
    options = {"case": "headline", "methods": "logistic", **HERE}
    bench.run(small, results="first", **options)
    (record,) = Store(here / "first").records()
    estimates.add_estimates([record.model_copy(update={"prior": 0.123})], here / "shipped")
    monkeypatch.setattr(estimates, "reference_store", lambda: Store(here / "shipped"))
    bench.run(small, results="second", **options | {"methods": "pu_naive_bayes", "seeds": 2})
    priors = {r.spec.seed: r.prior for r in Store(here / "second").records()}
    assert priors[0] == 0.123 != priors[1]


def test_an_experiments_study_gives_settings_for_every_table(small, here):
    methods = "pu_naive_bayes,support_only"
    studies = bench.run_tuning(small, methods=methods, range="smoothing=5,7", **HERE)
    assert studies.chosen.tolist() == studies.best.tolist()
    path = here / "results/runs/tuning/settings.toml"
    entries = {n: e["all tables"] for n, e in tomllib.loads(path.read_text())["methods"].items()}
    assert [(e["protocol"], e["rule"]) for e in entries.values()] == [
        ("pu", "proxy_auc"),
        ("paper", "val"),
    ]
    assert "batch_size" not in entries["support_only"]["settings"]
    for protocol in ("paper", "pu"):
        options = {"methods": "pu_naive_bayes", "datasets": "digits", "seeds": 1, **HERE}
        bench.run(**options, recipe="modern", protocol=protocol, settings=path, results=protocol)
        (record,) = Store(here / protocol).records()
        assert record.spec.settings["smoothing"] in (5, 7)


def test_a_development_task_is_scored_on_the_true_labels_of_its_held_out_rows(small, here):
    grid = load_experiment(small).grid.model_copy(
        update={"datasets": ("digits",), "methods": ("logistic",), "cases": ()}
    )
    (job,) = Planner(Registry(), None).jobs(grid, "last", holdout_truth=True)
    attempt = trial.Attempt(job, "cpu", here / "checkpoint")
    attempt.train(lambda *_: None)
    split = attempt.on_device.split
    logits = attempt.training.method.score_tensor(attempt.on_device.rows(split.holdout)[:])
    truth = split.labels[split.holdout]
    expected = (roc_auc_score(truth, logits) + f1_score(truth, logits > 0)) / 2
    (score,) = holdout_scores(attempt.training.curves()).values()
    assert score == pytest.approx(expected, abs=1e-6)
    assert attempt.evaluator.test is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lr=0.1:0.01", "not a range"),
        ("weight_decay=0:1:log", "not a range"),
        ("lr=-1:1", "greater than 0"),
        ("rate=1:2", "Unknown setting"),
    ],
)
def test_a_bad_search_range_is_refused(here, text, message):
    with pytest.raises(BenchError, match=message):
        bench.run_tuning(methods="nnpu", datasets="digits", range=text, dry_run=True)


@pytest.mark.parametrize(
    ("kind", "backbone", "recipe", "expected"),
    [
        ("table", "fastmlp", "modern", 1),
        ("features", "fastmlp", "modern", 2),
        ("image", "dinov2-small", "modern", 2),
        ("table", "mlp6", "modern", 0.002),
        ("table", "fastmlp", "plain", 0.0003),
    ],
)
def test_shipped_winners_apply_to_their_kind(monkeypatch, kind, backbone, recipe, expected):
    shipped = {
        ("naive", "short", key, "fastmlp", "modern"): TunedSettings(settings={"lr": lr})
        for key, lr in (("all tables", 1), ("all features", 2))
    }
    monkeypatch.setattr(presets, "tuned_presets", lambda: shipped)
    method = Registry()["naive"]
    layers = presets.layers_for(method, "short", kind, backbone, {}, recipe=Recipe(recipe))
    assert layers.settings.lr == expected


def test_a_dataset_can_take_anothers_presets_without_negatives():
    grid = Grid(methods=["punce"], datasets=["digits"], seeds=1, recipe="modern", protocol="pu")
    (own,) = jobs_of(grid)
    (borrowed,) = jobs_of(grid.model_copy(update={"settings_of": {"digits": "cifar10_1"}}))
    assert own.trial.spec.settings["head"] == "nnpu"
    assert borrowed.trial.spec.settings.get("head", "clusters") == "clusters"


@pytest.mark.parametrize("name", ["nnpu", "dist_pu", "pubn", "pue"])
def test_each_network_gets_the_same_steps_on_a_table(name):
    method, recipe = Registry()[name], Recipe("modern", augmentations=(SWAP,))
    settings = presets.resolve(method, "short", ["table", "fastmlp"], {"batch_size": 4}, recipe)
    steps = collections.Counter()
    run = Training(method, settings, device_split(digits()), "fastmlp", lambda _: {}, recipe=recipe)
    with register_optimizer_step_post_hook(lambda optimizer, *_: steps.update([optimizer])):
        finish(run)
    assert list(steps.values()) == pytest.approx([modern.TABLE_STEPS] * len(steps), rel=0.03)
    assert len(steps) == 1 + (name in ("pubn", "pue"))


@pytest.mark.parametrize("name", SUITES)
def test_no_leaderboard_task_is_tuned_on(name):
    suite = load_experiment(name)
    tuned_on = {dataset for study in suite.studies for dataset in study.datasets}
    assert tuned_on
    assert not tuned_on & {*suite.grid.datasets}
    assert {*suite.grid.settings_of.values()} <= tuned_on


def test_the_headline_has_34_ranked_methods_on_26_tables():
    trials = planned(
        "suite-tables", seeds=(0,), cases=load_experiment("suite-tables").grid.cases[:1]
    )
    assert sum(not each.metadata.reference_row for each in trials.values()) == 34
    assert len(load_experiment("suite-tables").grid.datasets) == 26
    assert {name for _, name in trials} < {*METHODS}
