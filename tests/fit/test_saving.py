"""One folder serves both the command line and Python."""

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT
from scipy import sparse
from userdata.samples import blobs, customers

from bench import PUClassifier
from bench.plugins.registry import Registry

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
FRAME, TRUTH = blobs(500, gap=1)
X = FRAME[list("abc")]


def audited(model, rows):
    sheet = model.draw_audit(rows)
    return model.audit(sheet.assign(answer=TRUTH[sheet.index.astype(int)]))


def predicted(cli, data):
    result = cli("predict", "out", data, "--out", "new.csv")
    assert result.code == 0, result.err
    return pd.read_csv("new.csv")


def test_python_goes_on_with_the_commands_model_and_audit(fit, cli, hand_in, outputs):
    fit(FRAME, "--folds", 2, "--cut", "top=30")
    cli("audit", "out", "--out", "sheet.csv", "--rows", 60)
    sheet = pd.read_csv("sheet.csv")
    hand_in(sheet.assign(answer=TRUTH[sheet.id]))
    model, expected = PUClassifier.load("out"), predicted(cli, "data.csv")
    assert model.prior_ == outputs()[0]["prior"]
    assert model.scores_.index.tolist() == FRAME.id.tolist()
    assert model.predict("data.csv").tolist() == expected.prediction.tolist()
    other_order = FRAME.iloc[:, ::-1].rename(columns=str.upper)
    assert model.predict_proba(other_order)[:, 1] == pytest.approx(expected.probability, abs=1e-6)
    assert model.predict_proba(X[7:8])[0, 1] == pytest.approx(expected.probability[7], abs=1e-5)
    with pytest.raises(ValueError, match="give it a DataFrame"):
        model.predict(X.to_numpy())
    audited(model, 40).save("out")
    assert outputs()[0]["audit"]["answered"] == 100
    audited(model, 10).save("out")
    assert outputs()[0]["audit"]["answered"] == 110


def test_the_command_reads_what_python_saved(cli):
    frame, _ = customers(200)
    frame.to_csv("data.csv", index=False)
    y = frame.pop("label").map({1: "fraud", 0: "unchecked"})
    model = PUClassifier("logistic", prior=0.25, folds=2, pos_label="fraud").fit(frame, y)
    model.save("out")
    scored, loaded = predicted(cli, "data.csv"), PUClassifier.load("out")
    assert scored.id.tolist() == list(range(200))
    assert scored.probability.tolist() == pytest.approx(model.predict_proba(frame)[:, 0], abs=1e-6)
    assert loaded.predict(frame).tolist() == model.predict(frame).tolist()
    assert loaded.score(frame, y) == model.score(frame, y)
    assert loaded.feature_importances_.tolist() == model.feature_importances_.tolist()
    assert cli("audit", "out", "--out", "sheet.csv").code == 0


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_model_of_a_matrix(form, cli):
    x = form(X.to_numpy())
    model = PUClassifier("logistic", prior=0.2, folds=2).fit(x, FRAME.label == 1)
    model.save("out")
    np.testing.assert_array_equal(
        PUClassifier.load("out").predict(x), model.predict(x), strict=True
    )
    if form is np.array:
        np.save(name := "x.npy", x)
    else:
        sparse.save_npz(name := "x.npz", x)
    expected = model.predict_proba(x)[:, 1]
    assert predicted(cli, name).probability.tolist() == pytest.approx(expected, abs=1e-6)


def test_a_plugins_model_needs_its_plugin(here):
    (here / "mine.py").write_text(
        "from bench.methods.logistic import Logistic\nclass Mine(Logistic):\n    name = 'mine'\n"
    )
    model = PUClassifier(Registry.of([here / "mine.py"])["mine"], folds=2).fit(X, FRAME.label)
    model.save("out")
    with pytest.raises(ValueError, match="Give it with `plugin`"):
        PUClassifier.load("out")
    for plugin in ("mine.py", [model.method]):
        loaded = PUClassifier.load("out", plugin)
        assert loaded.decision_function(X).tolist() == model.decision_function(X).tolist()


def test_saving_replaces_no_answers_that_the_model_lacks(here, outputs):
    first = PUClassifier("logistic", folds=2).fit(X, FRAME.label)
    first.save("out")
    audited(PUClassifier.load("out"), 40).save("out")
    for stale in (first, audited(PUClassifier("logistic", folds=2).fit(X, FRAME.label), 30)):
        with pytest.raises(ValueError, match="audit that this model lacks"):
            stale.save("out")
    assert outputs()[0]["audit"]["answered"] == 40


def test_a_released_model_without_its_rows_predicts_and_nothing_else():
    stored = ROOT / "tests/stored/0.2.0-table"
    model = PUClassifier.load(stored / "pu_bagging")
    expected = pd.read_csv(stored / "pu_bagging/expected.csv").probability
    found = model.predict_proba(pd.read_csv(stored / "new.csv"))[:, 1]
    assert found == pytest.approx(expected, abs=1e-4)
    with pytest.raises(ValueError, match="can only predict"):
        model.draw_audit()
