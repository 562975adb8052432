import numpy as np
import pytest
from helpers import close, finish, make_record, training
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_auc_score

from bench.engine.metrics import (
    best_threshold,
    calibration_metrics,
    decision_metrics,
    labeled_metrics,
)

SCORED = st.lists(st.tuples(st.integers(-5, 5), st.booleans()), min_size=1, max_size=30)


def test_brier_score_and_calibration_error_by_hand():
    found = calibration_metrics(
        np.array([0.9, 0.9, 0.3, 1.0]), np.array([True, False, False, True])
    )
    assert found == pytest.approx({"brier": 0.91 / 4, "calibration_error": (0.8 + 0.3) / 4})


@given(SCORED)
def test_no_threshold_is_more_accurate_than_the_best(rows):
    logits, labels = map(np.array, zip(*rows, (0, True), strict=True))
    threshold, score = best_threshold(logits, labels, labels.mean())
    accuracies = [((logits > cut) == labels).mean() for cut in np.arange(-6, 6) + 0.5]
    assert decision_metrics(logits, labels, threshold)["accuracy"] == max(accuracies)
    assert score - labels.mean() == pytest.approx(max(accuracies))
    assert best_threshold(logits + 7, labels, labels.mean())[0] == threshold + 7


def test_a_shifted_boundary_costs_nothing_at_the_validation_threshold():
    run = finish(training("supervised", epochs=3, steps=10))
    plain = run.evaluate(run.method)
    run.method.net.head.bias.data += 50
    shifted = run.evaluate(run.method)
    assert shifted["positive_rate"] == 1
    assert shifted["at_threshold/accuracy"] == plain["at_threshold/accuracy"] > 0.85
    assert plain["threshold_score"] >= plain["val_accuracy"]


def test_val_threshold_reads_the_metrics_at_its_own_threshold():
    curves = {"threshold_score": [0.7, 0.8, 0.9], "at_threshold/accuracy": [0.6, 0.7, 0.85]}
    chosen = make_record(curves=curves).selected("val_threshold")
    assert (chosen["accuracy"], chosen["auc"]) == (0.85, 0.6)
    assert "val_threshold" not in make_record().rules


@given(st.lists(st.integers(-3, 3), min_size=4, max_size=30))
def test_ranking_metrics_are_scikit_learns_also_with_ties(scores):
    logits, labels = np.array(scores, np.float32), np.arange(len(scores)) % 3 == 0
    found = labeled_metrics(logits, labels)
    assert found["auc"] == close(roc_auc_score(labels, logits), 1e-12)
    assert found["average_precision"] == close(average_precision_score(labels, logits), 1e-12)
