import numpy as np
import pytest
import torch
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from userdata.samples import customers

from bench import PUClassifier, estimate_prior

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@parametrize_with_checks(
    [PUClassifier("pu_bagging", prior=0.05, settings={"epochs": 2, "leaf_rows": 1}, folds=2)]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_dataframe_with_every_kind_of_column():
    (frame, truth), (new, new_truth) = customers(600), customers(300, seed=1)
    new = new.rename(columns={"id": "code"})
    model = PUClassifier("pu_bagging", settings={"epochs": 4})
    with pytest.warns(UserWarning, match="Left out: code"):
        model.fit(
            frame.drop(columns="label").rename(columns={"id": "code"}).assign(code="c" + frame.id),
            frame.label.map({1: 1, 0: -1}),
        )
    assert model.prior_ == pytest.approx(truth[frame.label == 0].mean(), abs=0.05)
    assert (model.predict(new.drop(columns="label")) == np.where(new_truth, 1, -1)).mean() > 0.9
    on_new = model.predict_proba(new.drop(columns="label"))[:, 1]
    assert on_new.mean() == pytest.approx(new_truth.mean(), abs=0.05)


def test_a_network_in_a_pipeline_leaves_torch_as_it_was():
    rng = np.random.default_rng(0)
    truth = rng.random(400) < 0.5
    x, y = rng.normal(size=(400, 3)) + 2 * truth[:, None], truth & (rng.random(400) < 0.4)
    model = PUClassifier("nnpu", prior=0.37, backbone="mlp3", settings={"epochs": 4, "lr": 0.01})
    state = torch.get_rng_state()
    assert make_pipeline(StandardScaler(), model).fit(x, y).score(x, truth) > 0.9
    assert torch.equal(state, torch.get_rng_state())


def test_bad_input_is_a_value_error():
    x = np.arange(80.0).reshape(40, 2)
    with pytest.raises(ValueError, match="needs labeled negatives"):
        PUClassifier("lagam").fit(x, np.arange(40) % 2)
    with pytest.raises(ValueError, match="'unlabeled' would mark the positives"):
        PUClassifier().fit(x, ["positive", "unlabeled"] * 20)


def test_pos_label_and_a_numpy_seed():
    x = np.random.default_rng(0).normal(size=(120, 2)) + 4 * (np.arange(120) < 60)[:, None]
    y = np.where(np.arange(120) < 30, "fraud", "unchecked")
    model = PUClassifier("pu_bagging", prior=0.33, settings={"epochs": 2}, random_state=np.int64(1))
    with pytest.warns(UserWarning, match="'unchecked' is taken as positive"):
        model.fit(x, y)
    model.set_params(pos_label="fraud").fit(x, y)
    assert model.predict([[4, 4], [0, 0]]).tolist() == ["fraud", "unchecked"]


def test_estimate_prior():
    frame, truth = customers(600)
    labeled = frame.pop("label") == 1
    estimate = estimate_prior(frame[labeled], frame[~labeled])
    assert estimate.interval[0] < truth[~labeled].mean() < estimate.interval[1]
    with pytest.raises(ValueError, match="same columns"):
        estimate_prior(np.ones((20, 2)), np.ones((20, 3)))
