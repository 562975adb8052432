"""With rare positives, ranking chooses epochs and settings, and leads the tables."""

import numpy as np
import pandas as pd
import pytest
from helpers import make_record

import bench
from bench.core.options import DEFAULT_RESULTS
from bench.plugins.registry import Registry
from bench.runner.plan.grid import Grid
from bench.runner.plan.planner import Planner
from bench.settings.settings_file import read_settings
from bench.store import Store

QUICK = ("--methods", "nnpu", "--seeds", 1, "--budget", "smoke", "--no-mlflow", "--debug")
RANKED = "Test AUC and average precision (%) at the epoch with the best proxy AUC"


def write_table(name, positives, rows=1000):
    label = np.arange(rows) < positives
    x = np.random.default_rng(0).normal(size=(rows, 3)) + label[:, None]
    pd.DataFrame(x, columns=[*"abc"]).assign(label=1 * label).to_csv(name, index=False)
    return name


def store_records(*records):
    for record in records:
        Store(DEFAULT_RESULTS).write(record)


def rare_record(method, by_ranking=True, auc=0.8):
    """Make a record that ranks best at its last epoch, where it predicts no positive."""
    curves = {"proxy_auc": [0.5, 0.6, 0.7], "auc": [0.5, 0.6, auc]}
    curves |= {"average_precision": [0.1, 0.2, 0.3], "positive_rate": [0.1, 0.1, 0]}
    return make_record(method, "rare", metadata={"by_ranking": by_ranking}, curves=curves)


@pytest.mark.parametrize(
    ("positives", "options", "rules"),
    [
        (100, {}, {"proxy_auc"}),
        (110, {}, {"val"}),
        (100, {"protocol": "pu"}, {"proxy_auc"}),
        (100, {"true_prior": 0.3, "validation": 20}, {"val"}),
        (
            300,
            {"labeled": 10, "sweep": {"param": "true_prior", "values": [0.3, 0.05]}},
            {"proxy_auc"},
        ),
    ],
)
def test_ranking_chooses_where_always_negative_scores_90_percent(positives, options, rules, here):
    grid = Grid.of(methods=["nnpu"], datasets=[write_table("t.csv", positives)], **options)
    assert {job.rule for job in Planner(Registry(), None).jobs(grid)} == rules


def test_a_run_leads_with_the_ranking_at_the_best_validation_auc(cli):
    result = cli("run", *QUICK, "--datasets", write_table("rare.csv", 40))
    assert RANKED in " ".join(result.out.split())
    curves = bench.load_curves()
    assert bench.load_trials().epoch[0] == curves.epoch[curves.val_auc.idxmax()]


def test_a_shipped_experiment_keeps_its_rules(cli):
    result = cli("run", "p3mix-table2", *QUICK, "--datasets", write_table("rare.csv", 40))
    assert "Test accuracy (%) at the best validation epoch" in result.out
    assert bench.load_trials().rule[0] == "val"


@pytest.mark.parametrize(("given", "rule"), [((), "proxy_auc"), (("--select", "val"), "val")])
def test_a_study_that_has_a_rare_dataset_is_scored_by_ranking(given, rule, cli, here):
    datasets = f"{write_table('common.csv', 300)},{write_table('rare.csv', 40)}"
    assert (
        cli("tune", *QUICK, "--datasets", datasets, "--together", "--trials", 1, *given).code == 0
    )
    choices = read_settings(here / "results/runs/tuning/settings.toml").methods["nnpu"]
    assert [choice.rule for choice in choices.values()] == [rule, rule]


def test_a_rare_dataset_has_its_own_table_which_older_trials_join(cli, here):
    store_records(make_record(), rare_record("nnpu"), rare_record("vpu", by_ranking=False, auc=0.9))
    cli("report")
    assert "90.0" in (here / "reports/latest/results-short.md").read_text("utf-8")
    rare = (here / "reports/latest/results-short-rare.md").read_text("utf-8")
    assert "80.0" in rare
    assert "**90.0**" in rare
    trials = pd.read_csv("reports/latest/trials.csv")
    assert trials.rule.tolist() == ["val", "proxy_auc", "proxy_auc"]


def test_the_options_of_a_report_override_the_ranking(cli):
    store_records(rare_record("nnpu"))
    shown = cli("report", "--select", "val", "--metric", "accuracy").out
    assert "Test accuracy (%) at the best validation epoch" in shown
