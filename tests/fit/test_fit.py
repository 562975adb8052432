"""`bench fit` and `bench predict` from file to scores."""

import hashlib
import json

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch
from helpers import METHODS
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score
from userdata.samples import customers, write_images

from bench.core.fit_options import FitOptions
from bench.core.spec import needs_negatives
from bench.datasets.groups import deal_folds, row_groups
from bench.fit.conclusions.calibration import Calibrator
from bench.fit.train import criteria
from bench.fit.train.fitting import fit_examples
from bench.plugins.registry import Registry
from bench.readers import header
from bench.settings import presets
from bench.store import Store
from bench.userdata.examples import Examples
from bench.userdata.features.inputs import Inputs

QUICK = ("--methods", "elkan_noto", "--set", "epochs=4", "--folds", 3)
ONE_CLASS = """
from bench.api import Method

class Shifted(Method):
    name = "shifted"
    def epoch(self, epoch, loop):
        pass
    def score(self, x):
        return 0 * x[:, 0]
"""


def fit(x, labeled, method, prior="auto", keys=(), **options):
    examples = Examples(x, 1 * labeled, None, keys=list(keys))
    return fit_examples(examples, FitOptions(methods=method, prior=prior, jobs=1, **options))


def scores_of(path):
    return pd.read_csv(path, dtype={"id": str})


def test_from_a_file_to_scores_and_on_to_new_rows(cli, here, monkeypatch):
    frame, truth = customers(600)
    frame.loc[0, "id"], frame["<i>kind</i>"] = "=1+1", np.where(truth, "<b>", "<s>")
    frame.to_csv("data.csv", index=False)
    result = cli(
        "fit", "data.csv", "--out", "out", *QUICK, "--methods", "elkan_noto,pu_bagging,lagam"
    )
    assert (result.code, "1 as positive" in result.out) == (0, True), result.err
    summary, scores = (
        json.loads((here / "out/summary.json").read_text()),
        scores_of("out/scores.csv"),
    )
    unlabeled = frame.label == 0
    low, high = summary["prior_interval"]
    assert 0.7 * truth[unlabeled].mean() < low < truth[unlabeled].mean() < high == 1
    assert summary["share_in_file"] == pytest.approx(truth.mean(), abs=0.03)
    assert summary["estimated_precision"] > 0.9
    assert summary["estimated_recall"] is None
    assert summary["candidates"][-1]["skipped"].startswith("it needs labeled negatives")
    assert list(scores) == ["id", "score", "rank", "probability", "prediction"]
    assert summary["prior_status"] == "supported"
    by_rank = scores[unlabeled].sort_values("rank")
    assert by_rank["rank"].tolist() == list(range(1, unlabeled.sum() + 1))
    assert by_rank.score.is_monotonic_decreasing
    assert scores.id.tolist() == ["'=1+1", *frame.id[1:]]
    assert set(scores.probability[~unlabeled]) == {1}
    assert scores.probability[unlabeled].mean() == pytest.approx(summary["prior"], abs=1e-6)
    assert (scores.prediction == truth).mean() > 0.95
    page = (here / "out/report.html").read_text()
    assert ("&lt;i&gt;kind" in page, "<i>" in page, "Assumptions" in page) == (True, False, True)

    new, new_truth = customers(200, seed=1)
    new = new.drop(columns="label").assign(**{"<I>KIND</I>": np.where(new_truth, "<b>", "<s>")})
    new[new.columns[::-1]].to_csv("new.csv", index=False, sep=";", decimal=",")
    assert cli("predict", "out", "new.csv", "--out", "whole.csv").code == 0
    assert (scores_of("whole.csv").prediction == new_truth).mean() > 0.95
    monkeypatch.setattr(header, "CHUNK_CELLS", 300)
    monkeypatch.setattr(header, "FEWEST_CHUNK_ROWS", 1)
    assert cli("predict", "out", "new.csv", "--out", "chunked.csv").code == 0
    pd.testing.assert_frame_equal(scores_of("chunked.csv"), scores_of("whole.csv"), atol=1e-5)

    before = (here / "whole.csv").read_bytes()
    new.drop(columns="age").to_csv("short.csv", index=False)
    refused = cli("predict", "out", "short.csv", "--out", "whole.csv")
    assert (refused.code, "lacks the column age" in refused.err) == (2, True)
    assert (here / "whole.csv").read_bytes() == before
    assert "is an input" in cli("predict", "out", "new.csv", "--out", "new.csv").err


def test_known_negatives_score_zero_and_stay_out_of_the_prior(cli, here):
    frame, truth = customers()
    frame.loc[np.flatnonzero(~truth)[:100], "label"] = -1
    frame.to_csv("data.csv", index=False)
    assert (
        cli("fit", "data.csv", "--out", "out", *QUICK, "--negative", "-1", "--prior", 0.3).code == 0
    )
    scores = scores_of("out/scores.csv").probability
    assert set(scores[frame.label == -1]) == {0}
    assert scores[frame.label == 0].mean() == pytest.approx(0.3, abs=1e-6)


def test_a_constant_never_wins_and_a_budget_keeps_one_answer(cli, here):
    customers()[0].to_csv("data.csv", index=False)
    (here / "shifted.py").write_text(ONE_CLASS)
    common = ("fit", "data.csv", "--out", "out", *QUICK, "--prior", 0.25, "--plugin", "shifted.py")
    alone = cli(*common, "--methods", "shifted")
    assert (alone.code, "the same score" in alone.err) == (2, True)
    assert cli(*common, "--methods", "pu_bagging,nnpu", "--time-budget", 0).code == 0
    candidates = json.loads((here / "out/summary.json").read_text())["candidates"]
    assert [c["skipped"] for c in candidates] == ["", "the time budget ran out"]


def test_memorising_hides_no_positive():
    """Labels that are noise can be memorised, and never predicted out of fold."""
    x = np.random.default_rng(0).normal(size=(600, 5)).astype(np.float32)
    labeled = np.arange(600) < 200
    outcome = fit(x, labeled, "elkan_noto", 0.3, set={"leaf_rows": 1, "epochs": 4})
    assert roc_auc_score(labeled, outcome.findings.scores) < 0.58
    assert roc_auc_score(labeled, outcome.model.scores(Inputs(x))) > 0.8


@pytest.mark.parametrize("name", METHODS)
def test_any_method_without_negatives_is_rebuilt_from_its_tensors(name):
    kind = Registry()[name]
    if needs_negatives(kind.needs_for(presets.resolve(kind, "smoke", ["table"]))):
        with pytest.raises(Exception, match=r"needs labeled negatives|original classes"):
            fit(np.ones((9, 2)), np.arange(9) < 4, name)
        return
    x, labeled = (
        np.random.default_rng(0).normal(size=(80, 4)).astype(np.float32),
        np.arange(80) < 30,
    )
    outcome = fit(x, labeled, name, 0.3, backbone="mlp3", budget="smoke", folds=2)
    by_fold = np.array([outcome.model.scores(Inputs(x), fold) for fold in range(2)])
    assert np.abs(by_fold - outcome.findings.scores).min(0).max() < 0.02


def test_related_rows_share_a_fold_and_labels_are_spread():
    x, labeled = np.arange(100.0)[:, None] % 90, np.arange(100) % 5 == 0
    customer = np.array([""] * 50 + [f"c{row // 2}" for row in range(50)], object)
    folds = deal_folds(labeled, row_groups(x, customer), 5, 0)
    assert folds[:10].tolist() == folds[90:].tolist()
    assert folds[50::2].tolist() == folds[51::2].tolist()
    assert np.bincount(folds[labeled]).min() >= 3


@pytest.mark.parametrize("jitter", [0, 0.01])
def test_repeated_rows_do_not_collapse_the_prior(jitter):
    rng = np.random.default_rng(0)
    truth = rng.random(400) < 0.4
    x, labeled = rng.normal(size=(400, 4)) + 2 * truth[:, None], truth & (rng.random(400) < 0.4)
    visits = (x.repeat(4, 0) + jitter * rng.normal(size=(1600, 4))).astype(np.float32)
    keys = [np.arange(400).repeat(4).astype(str)] if jitter else []
    low, high = fit(
        visits, labeled.repeat(4), "pu_bagging", keys=keys, set={"epochs": 2}
    ).findings.evidence.estimate.bounds
    assert 0.15 < low < truth[~labeled].mean() < high


@given(st.integers(0, 100), st.floats(0.001, 0.999), st.sampled_from([0, 1, 6]), st.floats(-3, 3))
def test_probabilities_keep_the_order_and_meet_the_prior(seed, prior, digits, shift):
    labeled = np.arange(300) < 60
    logits = (np.random.default_rng(seed).normal(size=300) + shift * labeled).round(digits)
    probabilities = Calibrator(logits, 1 * labeled).from_labels(prior)(logits)
    assert 0 <= probabilities.min() <= probabilities.max() <= 1
    assert probabilities[~labeled].mean() == pytest.approx(prior, abs=1e-6)
    assert roc_auc_score(labeled, probabilities) == pytest.approx(roc_auc_score(labeled, logits))


def test_probabilities_are_near_the_true_posterior():
    rng = np.random.default_rng(0)
    truth = rng.random(20_000) < 0.4
    x, labeled = rng.normal(3 * truth - 1.5), truth & (rng.random(20_000) < 0.3)
    posterior = 1 / (1 + 0.6 / (0.4 * 0.7) * np.exp(-3 * x))
    calibrator = Calibrator(x, 1 * labeled)
    if_unlabeled = calibrator.from_labels(truth[~labeled].mean())
    assert np.abs(if_unlabeled(x) - posterior).mean() < 0.02
    in_population = 1 / (1 + 0.6 / 0.4 * np.exp(-3 * x))
    assert np.abs(calibrator.for_population(if_unlabeled)(x) - in_population).mean() < 0.02


def test_the_noise_of_a_lead_is_that_of_repeated_draws():
    rng, labeled = np.random.default_rng(0), np.arange(300) < 60
    pairs = rng.normal(size=(300, 1, 300)) + rng.normal(0, 0.5, (300, 2, 300)) + labeled
    leads = [roc_auc_score(labeled, a) - roc_auc_score(labeled, b) for a, b in pairs]
    errors = [criteria.difference_error(a, b, labeled) for a, b in pairs]
    assert np.mean(errors) == pytest.approx(np.std(leads), rel=0.12)


def test_a_model_of_format_1_opens_and_damage_is_named(cli, here):
    """One tree on one column, written out by hand: above 10 is likely, below is not."""
    tensors = {
        "forest.roots": torch.tensor([0], dtype=torch.int32),
        "forest.feature": torch.tensor([0, -1, -1], dtype=torch.int32),
        "forest.branches": torch.tensor([1, 2, 0, 0, 0, 0], dtype=torch.int32),
        "forest.threshold": torch.zeros(3),
        "forest.value": torch.tensor([0.0, -1.0, 1.0]),
        "in_use": torch.tensor(1),
    }
    weights = safetensors.torch.save({f"0.{name}": value for name, value in tensors.items()})
    column = {"kind": "number", "name": "size", "centre": 10, "spread": 2, "marks_missing": False}
    description = {
        **{"format": 1, "weights_sha256": hashlib.sha256(weights).hexdigest(), "id_column": None},
        "features": {"input": "table", "columns": [column]},
        "recipe": {
            **{"method": "pu_boosting", "method_revision": 1, "settings": {}, "backbone": "mlp6"},
            **{"epoch": 1, "prior": 0.3, "row_shape": [1], "centre": [0.0], "spread": [1.0]},
            "member_sizes": [[5, 20]],
            "calibration": {"logits": [-1, 1], "probabilities": [0.1, 0.8]},
        },
    }
    (here / "new.csv").write_text("size\n9\n11\n")

    def predict(weights, **changes):
        (here / "model.safetensors").write_bytes(weights)
        (here / "model.json").write_text(json.dumps(description | changes))
        return cli("predict", ".", "new.csv", "--out", "new-scores.csv", "--missed-label")

    assert predict(weights).code == 0
    assert (
        here / "new-scores.csv"
    ).read_text() == "row,score,rank,probability,prediction\n1,0.1,2,0.1,0\n2,0.8,1,0.8,1\n"
    assert "damaged" in predict(weights[:-1]).err
    assert "newer" in predict(weights, format=99).err


def test_a_folder_of_images(cli, here):
    root = write_images(here / "photos", {"Positive": (25, 0), "unlabeled": (20, 40)})
    assert (
        cli("fit", root, "--out", "out", *QUICK, "--prior", 0.33, "--backbone", "pixels").code == 0
    )
    assert cli("predict", "out", root / "unlabeled", "--out", "again.csv").code == 0
    for scores in map(pd.read_csv, ("out/scores.csv", "again.csv")):
        assert roc_auc_score(scores.file.str.contains("190-"), scores.probability) > 0.98
    (root / "unlabeled" / "cut.jpg").write_bytes((root / "Positive/190-0.jpg").read_bytes()[:-40])
    result = cli("fit", root, "--out", "out", "--backbone", "pixels")
    assert (result.code, "cut.jpg is not a readable image" in result.err) == (2, True)


def test_files_with_true_labels_are_datasets(cli, here):
    frame, truth = customers()
    frame.assign(label=np.where(truth, "churn", "stay")).to_csv("data.csv", index=False)
    write_images(here / "photos", {"positive": (40, 0), "negative": (0, 40)})
    run = ("run", "--methods", "pu_bagging", "--seeds", 1, "--budget", "smoke", "--no-mlflow")
    assert "data.csv:stay" in cli(*run, "--datasets", "data.csv").err
    result = cli(*run, "--datasets", "data.csv:churn,photos", "--jobs", 1, "--trust", "note")
    assert (result.code, "data.csv:churn" in result.out) == (0, True), result.err
    records = list(Store(here / "results/runs").records())
    assert [record.selected("val")["auc"] > 0.9 for record in records] == [True, True]
    frame.assign(label=np.where(frame.label, "1", "")).to_csv("data.csv", index=False)
    assert "Otherwise use `bench fit`" in cli(*run, "--datasets", "data.csv").err
