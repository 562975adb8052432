"""`--reference` says why precomputed trials are of no use."""

from pathlib import Path

import pytest
from helpers import make_record, require

from bench.store import Plan, Store, Trial, mismatches
from bench.store.reference import reference_store


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"spec": {"data_hash": "other"}}, "another copy of the data"),
        ({"spec": {"labeled": 7}}, "labeled=1000 (yours: 7)"),
        ({"spec": {"settings": {"epochs": 3, "lr": 1}}}, "other settings (lr)"),
        ({"spec": {"settings": {"epochs": 2}}, "metadata": {"budget": "smoke"}}, "(yours: smoke)."),
        ({"spec": {"method_revision": 2}}, "another version"),
        ({"metadata": {"options": {"presets": "untuned"}}}, "presets=tuned (yours: untuned)"),
        ({"seed": 9}, "seeds are precomputed: 0, 1"),
        ({"method": "vpu"}, "vpu on fmnist1: no trials"),
    ],
)
def test_a_trial_that_is_not_precomputed_is_told_why(change, reason, monkeypatch):
    shipped = [make_record(seed=0), make_record(seed=1)]
    shipped.append(make_record(spec={"validation": 9, "labeling": "easy"}))
    trials = [Trial(spec=record.spec, metadata=record.metadata) for record in shipped]
    monkeypatch.setattr(mismatches, "shipped_plans", lambda: [Plan(trials=trials)])
    own = make_record("mine", spec={"code_hash": "abc"})
    (sentence,) = mismatches.explain_misses([make_record(**change), own])
    assert reason in sentence


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ("--datasets digits", "nnpu on digits: no trials are precomputed."),
        ("--datasets fmnist1 --validation 300", "trials have validation=500 (yours: 300)."),
        ("--datasets fmnist1 --set lr=0.0123", "trials have other settings (lr)."),
        ("--datasets fmnist1 --seeds 77,", "seeds are precomputed: 0, 1"),
    ],
)
def test_a_run_says_why(options, reason, cli):
    require(Path("/usr/share/datasets/fashion-mnist").exists(), "dataset-fashion-mnist")
    result = cli("run", "--methods", "nnpu", "--reference", "--dry-run", *options.split())
    assert reason in result.err


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({}, ""),
        ({"data_hash": "official", "labeled": 99}, "used another copy of the data ("),
        ({"validation": 300}, "validation=500 (yours: 300)"),
    ],
)
def test_a_report_says_why(change, reason, cli, here):
    trial = next(
        trial
        for plan in reference_store().plans()
        for trial in plan.trials
        if (trial.spec.method, trial.spec.dataset) == ("nnpu", "creditcard")
        if trial.metadata.role == "preset" and not trial.metadata.options
    )
    record = reference_store().read(trial.spec.id, "creditcard")
    spec = record.spec.model_validate(record.spec.model_dump() | {"method": "mine"} | change)
    own = record.model_copy(update={"spec": spec, "metadata": trial.metadata})
    Store(here / "results/runs").write(own)
    said = cli("report", "--reference").err
    assert reason in said
    assert ("mine on creditcard" in said) == bool(change)
