"""The estimators that work from scores or trees."""

import json

import numpy as np
import pytest
import torch
from helpers import close

from bench.core import heartbeat
from bench.core.errors import BenchError
from bench.core.pu_math import best_bin_estimate
from bench.prior import ESTIMATORS, dedpul, estimate, scores, tice
from bench.prior.auto import auto


def gaussians(seed, prior=0.4, gap=3.0, sizes=(1000, 2000)):
    rng = np.random.default_rng(seed)
    unlabeled = rng.standard_normal(sizes[1]) - gap / 2
    unlabeled[: round(prior * sizes[1])] += gap
    return rng.standard_normal(sizes[0]) + gap / 2, unlabeled


def ideal(samples):
    return [1 / (1.4 + 0.6 * np.exp(-3 * x)) for x in samples]


def test_small_worked_examples():
    positive = np.array([0.95, 0.9, 0.8, 0.7, 0.4])
    unlabeled = np.array([0.92, 0.85, 0.75, 0.6, 0.35, 0.3, 0.2, 0.15, 0.1, 0.05])
    assert best_bin_estimate(positive, unlabeled) == close(0.5)
    ratios = np.array([3, 2.8, 2.5, 2, 0.6, 0.3, 0.1, 0.05, 0, 0])
    assert dedpul.fixed_point(ratios) == close(0.431655, 1e-5)
    assert tice.lower_bound(60, 100, 0.5, 0.2) == close(0.5)


def test_two_gaussians():
    positive, unlabeled = samples = gaussians(0)
    assert best_bin_estimate(*ideal(samples)) == close(0.408602)
    assert dedpul.dedpul(*ideal(samples)) == close(0.388040, 1e-3)
    assert scores.elkan_noto(ideal(samples)[0]) == close(0.493697)
    assert tice.tice(positive[:, None], unlabeled[:, None], np.arange(3000) % 5) == close(0.545884)


@pytest.mark.parametrize("prior", [0.03, 0.4])
def test_the_interval_covers_when_the_classes_are_apart(prior):
    found = [auto(*ideal(gaussians(seed, prior, 4, (200, 3000)))) for seed in range(30)]
    assert np.mean([e.bounds[0] <= prior <= e.bounds[1] for e in found]) >= 0.9
    assert np.mean([e.value for e in found]) == pytest.approx(prior, rel=0.1)
    assert np.mean([e.status == "supported" for e in found]) > 0.6


def test_auto_gives_no_number_when_the_data_cannot_tell():
    positive, unlabeled = gaussians(0, 0.4, gap=4)
    for samples, reason in [
        (gaussians(0, gap=0), "do not tell"),
        (gaussians(0, 0.2, gap=1), "overlap"),
        (gaussians(1, 0.4, sizes=(25, 60)), "Too few"),
        ((positive + 1, unlabeled), "not typical"),
    ]:
        found = auto(*ideal(samples))
        assert (found.status, found.prior, found.interval) == ("unknown", None, None)
        assert reason in found.warning


@pytest.mark.parametrize("name", sorted(set(ESTIMATORS) - {"km1", "km2", "cnn"}))
def test_from_rows_to_a_prior(name):
    positive, unlabeled = (x[:, None] for x in gaussians(0, gap=8, sizes=(500, 1000)))
    # TIcE works from a lower bound on the labeled share, and noisy scores lower Elkan-Noto's.
    assert (
        0.37
        < estimate(np.vstack([positive, unlabeled]), np.arange(1500) < 500, name).prior
        < (0.6 if name in ("tice", "en") else 0.43)
    )


def test_the_network_finds_the_prior_of_images_and_leaves_the_random_state_alone():
    rng, truth = np.random.default_rng(0), np.append(np.ones(200), np.arange(600) < 240)
    images = rng.normal(size=(800, 1, 8, 8))
    images[:, 0, ::2] += 3 * truth[:, None, None]  # positives are striped
    labeled, state = np.arange(800) < 200, torch.get_rng_state()
    signs_of_life = []
    listening = heartbeat.listener.set(lambda: signs_of_life.append(1))
    assert estimate(images, labeled, "cnn").prior == close(0.4, 0.04)
    heartbeat.listener.reset(listening)
    assert len(signs_of_life) == 3
    assert torch.equal(state, torch.get_rng_state())
    with pytest.raises(BenchError, match="takes images"):
        estimate(images.reshape(800, -1), labeled, "cnn")


def test_a_tasks_estimate_counts_the_positives_inside_u(cli):
    found = json.loads(cli("prior", "--datasets", "digits", "--estimator", "auto", "--json").out)
    assert found["interval"][0] < found["true_prior"] < found["interval"][1]
    assert found["prior"] == close(found["true_prior"], 0.04)
