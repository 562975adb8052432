"""Work that was begun with an earlier release goes on. Never regenerate that release's files."""

import json
import shutil

import pytest
import torch
from helpers import ROOT

import bench
from bench.store import Store

OPTIONS = ("--plugin", "old_plugin.py", "--results", "runs", "--no-mlflow", "--debug")
GRID = ("--methods", "old", "--datasets", "digits", "--backbone", "tiny", "--budget", "smoke")


def _as_saved(fields):
    if "tensor" in fields:
        return torch.tensor(fields["tensor"])
    return {int(key) if key.isdigit() else key: value for key, value in fields.items()}


@pytest.fixture(params=["0.1.0", "0.2.0"])
def release(request):
    return request.param


@pytest.fixture(autouse=True)
def store(release, here):
    shutil.copytree(ROOT / f"tests/stored/{release}-runs", here, dirs_exist_ok=True)
    (text,) = here.glob("runs/checkpoints/*.json")  # kept as text, so that it can be read
    torch.save(json.loads(text.read_text(), object_hook=_as_saved), text.with_suffix(".pt"))
    text.unlink()
    return Store(here / "runs")


def test_records_and_plans_are_reported(cli, release):
    trials = bench.load_trials("runs").query("role != 'tune'")
    plain, modern = (trials[trials.recipe == recipe] for recipe in ("plain", "modern"))
    assert sorted(plain.status) == ["missing", "ok", "ok"]
    assert plain.auc.min() == pytest.approx(0.738283)
    assert list(modern.status) == ([] if release == "0.1.0" else ["ok"])
    assert cli("report", "--results", "runs").code == 0


def test_an_experiment_file_finds_its_finished_trials(cli, store):
    before = list(store.records())
    assert cli("run", "experiment.toml", *OPTIONS).code == 0
    assert list(store.records()) == before


def test_a_checkpoint_resumes_under_its_settings_file(cli, store):
    settings = ("--settings", "runs/tuning/settings.toml")
    assert cli("run", *GRID, "--seeds", 1, *settings, *OPTIONS).code == 0
    (record,) = (record for record in store.records() if record.metadata.tuned)
    assert record.run.resumed_from == 1


def test_a_study_goes_on(cli, store, here):
    assert cli("tune", *GRID, "--trials", 3, *OPTIONS).code == 0
    assert len(list(here.glob("runs/tuning/studies/*.log"))) == 1
    assert len(list(store.tuning.records())) == 3
