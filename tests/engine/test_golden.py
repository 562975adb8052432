"""Stored trials are reused for as long as their revisions stand, so results must not drift."""

import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import METHODS, device_split, digit_images, finish, training

from bench.core.recipe import Recipe
from bench.core.spec import CORE_REVISION
from bench.engine.evaluator import logits_of
from bench.plugins.registry import Registry
from bench.runner.plan.experiment import load_experiment

GOLDEN = Path(__file__).with_name("golden.json")
SCORED_ROWS = 3
MODERN_TABLE = [kind.name for kind in Registry().expand(load_experiment("modern").grid.methods)]


@pytest.fixture
def double_precision(monkeypatch):
    """In single precision, Adam amplifies the rounding differences between CPUs."""
    from_numpy = torch.from_numpy

    def widened(array):
        return from_numpy(array.astype(float) if array.dtype == np.float32 else array)

    monkeypatch.setattr(torch, "from_numpy", widened)
    monkeypatch.setattr(torch.Tensor, "float", torch.Tensor.double)
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


def trajectory(run):
    """Each epoch's loss, and then the scores of a few rows."""
    losses = [epoch["train/loss"] for epoch in finish(run).history if "train/loss" in epoch]
    scores = logits_of(run.method, run.evaluate.test.rows.subset(slice(SCORED_ROWS)))
    return [float(f"{value:.6g}") for value in (*losses, *scores)]


def on_a_table(name, **given):
    """With so few positives the network overfits, which is when the corrections set in."""
    if Registry()[name].uses_network:
        epochs = training(name).method.settings.epochs + 2
        given = {"lr": 0.01, "epochs": epochs, "steps": 8, "max_unlabeled": 200} | given
        if hasattr(training(name).method.settings, "warmup_steps"):
            given["warmup_steps"] = 0
    return trajectory(training(name, device_split(labeled=20), backbone="mlp3", **given))


def on_images(name):
    on_device = device_split(digit_images(), validation=20)
    return trajectory(training(name, on_device, may_flip=True, max_unlabeled=100))


def agree(first, second):
    return first == pytest.approx(second, rel=1e-4, abs=1e-6)


@pytest.mark.usefixtures("double_precision")
@pytest.mark.parametrize("name", METHODS)
def test_results_stand_until_a_revision_moves(name, request):
    revisions = [CORE_REVISION, Registry()[name].revision]
    found = {"table": on_a_table(name)}
    if Registry()[name].uses_network:  # a solver that stops early on pixels differs between CPUs
        found["images"] = on_images(name)
    check(name, revisions, found, request)


@pytest.mark.usefixtures("double_precision")
@pytest.mark.parametrize("name", MODERN_TABLE)
def test_the_modern_recipe_stands_until_its_revision_moves(name, request):
    recipe = Recipe("modern", augmentations=("flip", "shift", "colour", "cutout"))
    data = digit_images(16, channels=3)
    # Without noise most of the patches' variances are 0, and rounding picks their directions.
    data.train_x[:] += np.random.default_rng(0).integers(16, size=data.train_x.shape, dtype="uint8")
    on_device = device_split(data, validation=20)
    run = training(name, on_device, backbone="fastcnn", recipe=recipe, max_unlabeled=100)
    revisions = [CORE_REVISION, Registry()[name].revision, recipe.revision()]
    check(f"modern/{name}", revisions, {"images": trajectory(run)}, request)


@pytest.mark.usefixtures("double_precision")
@pytest.mark.parametrize("name", ["nnpu", "vpu"])
def test_the_modern_recipe_on_tables_stands_until_its_revision_moves(name, request):
    recipe = Recipe("modern", augmentations=("swap",))
    run = training(name, backbone="fastmlp", recipe=recipe)
    revisions = [CORE_REVISION, Registry()[name].revision, recipe.revision()]
    check(f"fastmlp/{name}", revisions, {"table": trajectory(run)}, request)


def check(name, revisions, found, request):
    golden = json.loads(GOLDEN.read_text())
    if golden.get(name, {}).get("revisions") != revisions:
        assert request.config.getoption("--update-golden"), "run this file with --update-golden"
        golden[name] = {"revisions": revisions, **found}
        lines = [f"{json.dumps(key)}: {json.dumps(golden[key])}" for key in sorted(golden)]
        GOLDEN.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    for case, values in found.items():
        assert agree(values, golden[name][case]), (
            f"{name} trains differently ({case}). Increment its revision or, if the cause is "
            "shared, the core's or the recipe's."
        )


def test_every_variant_reaches_the_branch_that_defines_it():
    golden = json.loads(GOLDEN.read_text())
    scores = {name: golden[name]["table"][-SCORED_ROWS:] for name in METHODS}
    assert not [pair for pair in combinations(METHODS, 2) if agree(*map(scores.get, pair))]


@pytest.mark.usefixtures("double_precision")
@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("nnpu", {"beta2": 0.98}),
        ("nnpu", {"gamma": 0.9}),
        ("p3mix_c", {"gamma": 0.75}),
        ("vpu", {"normaliser_rows": 5}),
    ],
)
def test_a_change_to_the_optimiser_a_branch_or_the_scores_is_noticed(name, change):
    assert not agree(on_a_table(name, **change), json.loads(GOLDEN.read_text())[name]["table"])
