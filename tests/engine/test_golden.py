"""Stored trials are reused for as long as their revisions stand, so results must not drift."""

import json
from pathlib import Path

import pytest
from helpers import METHODS, device_split, digit_images, finish, training

from bench.catalog.presets import settings_class
from bench.catalog.registry import Registry
from bench.core.spec import CORE_REVISION

GOLDEN = Path(__file__).with_name("golden.json")


def trajectory(name):
    """Losses under SGD, which does not amplify the rounding differences between CPUs."""
    images = device_split(digit_images(), validation=20)
    # After larger steps, rounding is enough to move a row to another cluster.
    is_contrastive = "clusters" in settings_class(Registry()[name]).model_fields
    given = {"lr": 0.0003, "contrastive_weight": 1} if is_contrastive else {"lr": 0.003}
    runs = [
        training(name, on_device, optimizer="sgd", max_unlabeled=100, **given)
        for on_device in (device_split(), images)
    ]
    metric = "train/loss" if runs[0].method.uses_network else "proxy_auc"
    return [epoch[metric] for run in runs for epoch in finish(run).history]


@pytest.mark.parametrize("name", METHODS)
def test_results_stand_until_a_revision_moves(name, request):
    golden = json.loads(GOLDEN.read_text())
    revisions, losses = [CORE_REVISION, Registry()[name].revision], trajectory(name)
    if golden.get(name, {}).get("revisions") != revisions:
        assert request.config.getoption("--update-golden"), "run this file with --update-golden"
        golden[name] = {"revisions": revisions, "losses": losses}
        lines = [f"{json.dumps(key)}: {json.dumps(golden[key])}" for key in sorted(golden)]
        GOLDEN.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    assert losses == pytest.approx(golden[name]["losses"], rel=2e-3, abs=1e-4), (
        f"{name} trains differently. Raise its revision, or CORE_REVISION if the cause is shared."
    )
