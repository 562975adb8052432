"""Priors and probabilities claim no more than the data shows."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from userdata.samples import blobs

from bench import PUClassifier, estimate_prior
from bench.fit.audit.sample import Answer, Audit, Strata
from bench.fit.conclusions.calibration import Calibrator
from bench.prior.auto import auto

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def scored(rows, share, gap, seed, chance=lambda x: 0.3):
    """Scores between 0 and 1, labels, and the truth."""
    rng = np.random.default_rng(seed)
    truth = rng.random(rows) < share
    x = rng.normal(gap * truth)
    return expit(x - gap / 2), 1 * (truth & (rng.random(rows) < chance(x))), truth


def audit_of(scores, labels, truth):
    keys = pd.Index(np.arange(len(scores)).astype(str))
    strata = Strata(Audit(), keys, labels).with_new_rows(scores)
    answers = {keys[row]: Answer(yes=truth[row], sampled=True) for row in strata.draw(200)}
    return Strata(strata.audit.model_copy(update={"answers": answers}), keys, labels).sample()


def brier(curve, scores, labels, truth):
    return np.mean((curve(scores) - truth)[labels == 0] ** 2)


def test_a_supported_prior_is_a_lower_bound_with_no_recall(fit, here):
    """Any of the other rows could be positives of a kind that is never labeled."""
    frame, truth = blobs(3000, gap=6)
    summary, _, said = fit(frame)
    low, high = summary["prior_interval"]
    assert summary["prior_status"] == "supported"
    assert 0.75 * truth[frame.label == 0].mean() < low < truth[frame.label == 0].mean()
    assert high == 1
    assert summary["estimated_recall"] is None
    assert "at least" in said
    assert "recall" not in said.lower()
    assert "at least" in (here / "out/report.html").read_text()


@pytest.mark.parametrize("bias", [1, 1.6])
def test_every_way_in_gives_one_prior(bias, fit, cli):
    frame, truth = blobs(1500, gap=4)
    chance = np.where(frame.b > 0, 0.3 * bias, 0.3)
    frame["label"] = 1 * (truth & (np.random.default_rng(1).random(1500) < chance))
    summary, x = fit(frame)[0], frame[list("abc")]
    printed = json.loads(cli("prior", "data.csv", "--json").out)
    found = estimate_prior(x[frame.label == 1][::-1], x[frame.label == 0])
    assert summary["prior_status"] == printed["status"] == found.status
    assert summary["prior"] == printed["prior"] == found.prior
    assert (
        summary["prior_interval"] == printed["interval"] == (found.interval and [*found.interval])
    )
    assert found.bounds[0] < truth[frame.label == 0].mean()


def test_the_lower_end_holds_where_the_classes_overlap_a_little():
    held = []
    for seed in range(20):
        scores, labels, truth = scored(12_000, 0.5, 2, seed)
        if interval := auto(scores[labels == 1], scores[labels == 0]).interval:
            held.append(interval[0] < truth[labels == 0].mean())
    assert len(held) > 10
    assert all(held)


def test_probabilities_allow_for_the_error_of_the_prior():
    scores, labels, truth = scored(6000, 0.63, 2, seed=0)
    estimate = auto(scores[labels == 1], scores[labels == 0])
    too_high = 1.05 * truth[labels == 0].mean()
    chances = Calibrator(scores, labels).from_labels(too_high, estimate.error)(scores)
    likely = (chances > 0.9) & (labels == 0)
    assert (chances > 0.995).sum() < 0.2 * likely.sum()
    assert chances[likely].mean() == pytest.approx(truth[likely].mean(), abs=0.03)


@pytest.mark.parametrize(("share", "gap"), [(0.08, 2), (0.4, 1.2), (0.4, 3)])
def test_an_audit_is_nearly_as_good_as_the_true_prior(share, gap):
    audited, given = [], []
    for seed in range(4):
        scores, labels, truth = case = scored(7000, share, gap, seed)
        calibrator = Calibrator(scores, labels)
        audited.append(brier(calibrator.from_answers(audit_of(*case), None), *case))
        given.append(brier(calibrator.from_labels(truth[labels == 0].mean()), *case))
    assert np.mean(audited) < 1.05 * np.mean(given)


def test_an_audit_keeps_the_top_of_a_rare_class_high():
    """Few answers fall there, and the labels know the shape."""
    errors = []
    for seed in range(4):
        scores, labels, truth = case = scored(7000, 0.08, 2.5, seed)
        calibrator, top = Calibrator(scores, labels), np.argsort(-scores)[:100]
        curve = calibrator.for_population(calibrator.from_answers(audit_of(*case), None))
        errors.append(curve(scores[top]).mean() - truth[top].mean())
    assert abs(np.mean(errors)) < 0.07


def test_answers_that_contradict_the_labels_win():
    scores, labels, truth = case = scored(7000, 0.4, 2, 0, lambda x: 0.9 * expit(4 * (x - 3)))
    calibrator = Calibrator(scores, labels)
    audited = brier(calibrator.from_answers(audit_of(*case), None), *case)
    assert audited < 0.97 * brier(calibrator.from_labels(truth[labels == 0].mean()), *case)


def test_only_a_prior_that_the_user_gives_yields_a_recall():
    frame, _ = blobs(600, gap=4)
    x, y = frame[list("abc")], frame.label
    assert PUClassifier("logistic", prior=0.2).fit(x, y).summary_["estimated_recall"] > 0.8
    assert PUClassifier("logistic", prior="bbe").fit(x, y).summary_["estimated_recall"] is None
