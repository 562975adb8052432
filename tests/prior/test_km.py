import json

import builders
import numpy as np
import pandas as pd
import pytest
from helpers import close
from scipy.optimize import minimize

from bench import estimate_prior
from bench.prior import km
from bench.prior.simplex import SimplexProjector
from bench.store import Store


def sample(seed, n, m, dimensions, prior, shift):
    rng = np.random.default_rng(seed)
    unlabeled = rng.standard_normal((n, dimensions))
    unlabeled[: round(prior * n)] += shift
    return rng.standard_normal((m, dimensions)) + shift, unlabeled


# From the authors' code, but for the third KM2, which is an independent exact solver's.
@pytest.mark.parametrize(
    ("case", "width", "gap", "distances", "priors"),
    [
        (
            (0, 200, 200, 2, 0.4, 2),
            2.222860,
            0.483983,
            {2: 0.07471, 4: 0.917884},
            (0.391201, 0.420159),
        ),
        (
            (1, 300, 150, 5, 0.2, 1.5),
            3.631570,
            0.554026,
            {2: 0.281, 4: 1.322656},
            (0.130730, 0.170178),
        ),
        (
            (2, 250, 250, 10, 0.7, 1),
            4.563527,
            0.195048,
            {2: 0.02238, 4: 0.2162},
            (0.559759, 0.499511),
        ),
        ((3, 1000, 1000, 10, 0.4, 1), 4.696907, 0.300579, {}, (0.420159, 0.446486)),
    ],
)
def test_km_matches_the_reference(case, width, gap, distances, priors):
    positive, unlabeled = sample(*case)
    mixture = km.Mixture(np.vstack([unlabeled, positive]), len(unlabeled))
    assert (mixture.width, mixture.gap) == close([width, gap])
    assert {at: mixture.distance(at) for at in distances} == pytest.approx(distances, abs=1e-4)
    assert [km.estimate(mixture, name) for name in ("km1", "km2")] == close(priors)


def test_the_authors_third_km2_comes_from_their_solvers_slack(monkeypatch):
    positive, unlabeled = sample(2, 250, 250, 10, 0.7, 1)
    mixture = km.Mixture(np.vstack([unlabeled, positive]), len(unlabeled))
    exact = mixture.distance
    # Their solver leaves the distance at 1 near 2e-4, and they subtract it from that at 1.05.
    monkeypatch.setattr(mixture, "distance", lambda at: exact(at) - 2e-4 * (at == 1.05))
    assert km.estimate(mixture, "km2") == close(0.485427)


@pytest.mark.parametrize("seed", range(5))
def test_the_solver_agrees_with_a_general_one_on_repeated_rows(seed):
    rng = np.random.default_rng(seed)
    points = rng.integers(0, 6, 14).astype(float)
    kernel = np.exp(-((points[:, None] - points) ** 2) / 4)
    projector = SimplexProjector(kernel)
    for target in rng.normal(size=(3, 14)):
        target = target - target.mean() + 1 / 14
        general = minimize(
            lambda v, t=target: (t - v) @ kernel @ (t - v),
            np.full(14, 1 / 14),
            bounds=[(0, 1)] * 14,
            constraints={"type": "eq", "fun": lambda v: v.sum() - 1},
            tol=1e-12,
        )
        assert projector.distance(target) ** 2 == close(general.fun)


def test_the_command_on_arrays_and_the_ceiling(cli):
    positive, unlabeled = sample(0, 200, 200, 2, 0.4, 2)
    np.save("p.npy", positive)
    np.save("u.npy", unlabeled)
    arrays = ("prior", "--positive", "p.npy", "--estimator", "km2", "--unlabeled")
    found = cli(*arrays, "u.npy", "--json")
    assert (json.loads(found.out)["prior"], found.err) == (close(0.4, 0.05), "")
    assert "ceiling of 0.875" in cli(*arrays, "p.npy").err


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros((20, 3)), "same columns"),
        (np.zeros((3, 2)), "at least 10 rows"),
        (np.zeros((20, 2)), "identical"),
        (np.array([{}, {}]), "numpy.save"),
    ],
)
def test_bad_arrays_are_named(cli, array, message):
    np.save("p.npy", array)
    np.save("u.npy", np.zeros((20, 2)))
    result = cli("prior", "--positive", "p.npy", "--unlabeled", "u.npy", "--estimator", "km2")
    assert result.code == 2
    assert message in result.err


def test_stl10_estimates_its_prior_once_and_tables_say_so(cli, here, fresh_cache):
    train, test, extra = (builders.images(n, (3, 96, 96), seed=n) for n in (200, 20, 100))
    builders.write_stl(here / "stl10_binary", train, test, extra[0])
    task = ("--datasets", "stl10_1", "--data-dir", here)
    grid = ("--methods", "nnpu,upu", "--seeds", 1, "--budget", "smoke", "--jobs", 1, "--no-mlflow")
    run = cli("run", *task, *grid)
    prior = json.loads(cli("prior", *task, "--json").out)["prior"]
    records = Store(here / "results" / "runs").records()
    assert [(r.spec.prior, r.prior, r.true_prior) for r in records] == [("km2", prior, None)] * 2
    assert f"prior {prior:.3f}" in run.out
    assert "estimated by KM2" in " ".join(run.out.split())
    assert len(list((fresh_cache / "priors").iterdir())) == 1


def test_own_data_in_any_form_gets_auto_whatever_its_scales(cli):
    positive, unlabeled = (x * [1, 1, 1000] for x in sample(0, 900, 300, 3, 0.25, 3))
    frames = [pd.DataFrame(x, columns=list("abc")) for x in (positive, unlabeled)]
    np.save("p.npy", positive)
    np.save("u.npy", unlabeled)
    frames[0].to_csv("p.csv", index=False)
    frames[1][list("cba")].to_csv("u.csv", index=False, sep=";", decimal=",")
    pd.concat([frames[0].assign(is_="hit"), frames[1].assign(is_="open")]).to_parquet(
        "both.parquet"
    )
    found = [
        json.loads(cli("prior", "--json", *arguments.split()).out)
        for arguments in (
            "--positive p.npy --unlabeled u.npy",
            "--positive p.csv --unlabeled u.csv",
            "both.parquet --label is_ --positive hit",
            "both.parquet --label is_ --positive hit --estimator km2",
        )
    ]
    assert [each["estimator"] for each in found] == ["auto", "auto", "auto", "km2"]
    assert [each["prior"] for each in found] == close([0.25] * 4, 0.04)


def test_each_files_row_numbers_are_no_feature():
    frames = [pd.DataFrame(x) for x in sample(0, 900, 300, 3, 0.4, 3)]
    with pytest.warns(UserWarning, match="index .a row counter"):
        numbered = estimate_prior(*(frame.reset_index() for frame in frames))
    assert numbered == estimate_prior(*frames)
