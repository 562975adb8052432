"""`bench fit` on what practitioners bring: it says only what the data supports."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import roc_auc_score
from userdata.samples import blobs

from bench import PUClassifier, estimate_prior


def test_overlap_gives_a_ranking_and_no_other_number(fit, cli, here):
    frame, truth = blobs(3000, gap=1)
    summary, scores, said = fit(frame)
    withheld = "prior prior_interval share_in_file estimated_precision estimated_auc"
    assert [summary[name] for name in withheld.split()] == [None] * 5
    assert summary["prior_at_most"] > truth[frame.label == 0].mean()
    assert said.split("\n\n")[1].splitlines()[2:7] == [
        "Share of positives: it cannot be estimated from this data, so there are no probabilities.",
        f"Predicted positive: {summary['flagged']:,} unlabeled rows, at the threshold with the "
        "best estimated precision × recall.",
        "Next: to get probabilities, check 200 rows with `bench audit`, or give the share as "
        "--prior.",
        "Wrote scores.csv, report.html and the model to out.",
        "The folder also holds a copy of your rows, in rows.parquet, which audits need.",
    ]
    assert "at most" in (here / "out/report.html").read_text()
    assert list(scores) == ["id", "score", "rank", "prediction"]
    unlabeled, top = scores[frame.label == 0], summary["top"][2]
    assert (
        truth[frame.label == 0][unlabeled.prediction == 1].mean()
        > 1.3 * truth[frame.label == 0].mean()
    )
    edge = unlabeled.score[unlabeled["rank"] == top["rows"]].item()
    assert top["recall"] == pytest.approx((scores.score[frame.label == 1] > edge).mean(), abs=0.005)
    assert top["lift"] == pytest.approx(10 * top["recall"], rel=0.01)
    assert cli("predict", "out", "data.csv", "--out", "new.csv").code == 0
    assert list(pd.read_csv("new.csv")) == list(scores)
    found = json.loads(cli("prior", "data.csv", "--json").out)
    assert (found["status"], found["prior"]) == ("unknown", None)


def test_obvious_positives_are_not_taken_for_all(fit):
    frame, truth = blobs(3000, gap=5)
    chance = np.random.default_rng(1).random(3000) < frame.a.where(truth).rank(pct=True) ** 3
    assert fit(frame.assign(label=1 * chance))[0]["prior_status"] == "unknown"


@pytest.mark.parametrize("seed", range(3))
def test_noise_flags_nothing(fit, seed):
    summary, scores, said = fit(
        blobs(1000, 0, seed)[0], "--methods", "logistic,pu_bagging", "--set", "epochs=4"
    )
    assert (summary["flagged"], summary["top"], summary["prior_at_most"]) == (0, [], None)
    assert scores.prediction[scores["rank"].notna()].sum() == 0
    assert "do not tell" in said
    assert fit(blobs(1000, 0, seed)[0], "--prior", 0.6)[0]["flagged"] == 0


def test_the_command_and_python_give_one_probability(fit, cli):
    frame, _ = blobs(600, gap=3)
    fit(frame, "--prior", 0.2)
    model = PUClassifier("logistic", prior=0.2).fit(frame[list("abc")], frame.label)
    for flags in ([], ["--missed-label"]):
        cli("predict", "out", "data.csv", "--out", "new.csv", *flags)
        ours = model.predict_proba(frame[list("abc")], missed_label=bool(flags))[:, 1]
        assert pd.read_csv("new.csv").probability.to_numpy() == pytest.approx(ours, abs=1e-6)


@pytest.mark.parametrize(
    "form", ["stacked", "stacked without ids", "later export", "ids", "bare ids"]
)
def test_a_positive_that_is_also_unlabeled_is_one_row(fit, form, here):
    frame, _ = blobs(600, gap=4)
    expected = fit(frame)[1]
    everyone, known = frame.drop(columns="label"), frame[frame.label == 1].drop(columns="label")
    if form.startswith("stacked"):
        stacked = pd.concat([everyone.assign(label=0), known.assign(label=1)])
        found = fit(stacked if form == "stacked" else stacked.drop(columns="id"))[1]
    else:
        if form == "later export":
            known.assign(a=known.a + 0.01, b=known.b - 0.01, c=known.c * 0.9, manager="x").iloc[
                :, ::-1
            ].to_csv("known.csv", index=False, sep=";")
        else:  # a spreadsheet has dropped the zeros
            known.id.astype(int).to_csv("known.csv", index=False, header=form == "ids")
        found = fit(everyone, "--positives", "known.csv")[1]
    pd.testing.assert_frame_equal(found.iloc[:, 1:], expected.iloc[:, 1:])


def test_two_files_that_each_number_their_rows_are_not_merged(fit, cli):
    frame, _ = blobs(600, gap=4)
    unknown, known = (
        frame[frame.label == side][list("abc")].reset_index(drop=True) for side in (0, 1)
    )
    known.to_csv("known.csv", index_label="id")
    summary = fit(unknown.reset_index(names="id"), "--positives", "known.csv")[0]
    assert (summary["positives"], summary["unlabeled"]) == (len(known), len(unknown))
    known[["a"]].set_axis(known.index + 9000).to_csv("known.csv", index_label="id")
    result = cli("fit", "data.csv", "--positives", "known.csv", "--out", "out")
    assert (result.code, "are not in the data" in result.err, "b, c" in result.err) == (
        2,
        True,
        True,
    )


def test_ids_that_differ_in_case(fit):
    frame, _ = blobs(600, gap=4)
    frame["id"] = [f"v{row // 2}{'aA'[row % 2]}" for row in range(600)]
    frame.id[frame.label == 1].to_csv("known.csv", index=False)
    summary = fit(frame.drop(columns="label"), "--positives", "known.csv")[0]
    assert summary["positives"] == frame.label.sum()


def test_sparse_copies_and_near_copies_count_as_dense_ones_do():
    rng = np.random.default_rng(0)
    truth = rng.random(400) < 0.4
    x, labeled = rng.normal(size=(400, 12)) + 1.5 * truth[:, None], truth & (rng.random(400) < 0.4)
    visits = x.repeat(4, 0) + rng.normal(0, 0.1, (1600, 12))
    for positive, unlabeled, remark in [
        (x[labeled], x, "also unlabeled rows"),
        (visits[labeled.repeat(4)], visits[~labeled.repeat(4)], "near-copies"),
    ]:
        with pytest.warns(UserWarning) as caught:  # noqa: PT030
            found = estimate_prior(sparse.csr_array(positive), sparse.csr_array(unlabeled))
        assert remark in str(caught[0].message)
        assert found.value == pytest.approx(truth[~labeled].mean(), abs=0.06)


def test_known_negatives_train_and_check(fit):
    frame, truth = blobs(900, gap=2)
    frame.loc[np.flatnonzero(~truth)[:250], "label"] = -1
    methods = ("--methods", "logistic,pulns,supervised", "--budget", "smoke", "--backbone", "mlp3")
    summary, scores, _ = fit(frame, "--negative", -1, *methods)
    reasons = {each["method"]: each["skipped"] for each in summary["candidates"]}
    assert reasons["logistic_vs_negatives"] == ""
    assert not [reason for reason in reasons.values() if "needs" in reason]
    known = frame.label != 0
    assert summary["on_known_negatives"]["auc"] == pytest.approx(
        roc_auc_score(truth[known], scores.score[known])
    )


def test_known_negatives_expose_a_flat_but_impure_top(fit):
    frame, high = blobs(3000, gap=6, seed=1)
    truth = high & (np.arange(3000) % 2 == 0)
    frame["label"] *= truth
    assert fit(frame)[0]["prior_status"] == "supported"
    frame.loc[np.flatnonzero(~truth)[:600], "label"] = -1
    assert "known negatives score as high" in fit(frame, "--negative", -1)[0]["prior_reason"]


def test_a_text_whose_signal_is_in_rare_words(fit, cli):
    rng = np.random.default_rng(0)
    truth = rng.random(1500) < 0.4
    texts = [
        " ".join(
            [
                *(f"w{n}" for n in rng.integers(0, 520, 40)),
                *(f"r{n}" for n in rng.integers(0, 300, 5) + 300 * t),
            ]
        )
        for t in truth
    ]
    frame = pd.DataFrame({"abstract": texts, "label": 1 * (truth & (rng.random(1500) < 0.4))})
    summary, scores, _ = fit(
        frame, "--methods", "fit", "--budget", "smoke", "--backbone", "mlp3", "--folds", 3
    )
    assert summary["method"] == "sparse_logistic"
    assert roc_auc_score(truth, scores.score) > 0.8
    words = pd.read_csv("out/reasons.csv").value.str.split().explode()
    assert words.str.fullmatch(r"r[345]\d\d").mean() > 0.35  # a ninth of a text's words
    cli("predict", "out", "data.csv", "--out", "new.csv")
    assert roc_auc_score(truth, pd.read_csv("new.csv").score) > 0.8


def test_two_sparse_files(cli, outputs):
    frame, _ = blobs(600, gap=4)
    for side, name in enumerate(("unknown.npz", "known.npz")):
        sparse.save_npz(name, sparse.coo_array(frame[frame.label == side][list("abc")].to_numpy()))
    assert (
        cli(
            "fit",
            "unknown.npz",
            "--positives",
            "known.npz",
            "--out",
            "out",
            "--methods",
            "sparse_logistic",
        ).code
        == 0
    )
    assert next(iter(outputs()[0]["importances"])) == "0"
    assert cli("predict", "out", "known.npz", "--out", "new.csv").code == 0
    assert pd.read_csv("new.csv").prediction.mean() > 0.9


def test_near_copies_stay_together(fit):
    rng = np.random.default_rng(0)
    truth = rng.random(200) < 0.4
    x, labeled = rng.normal(size=(200, 12)) + 1.5 * truth[:, None], truth & (rng.random(200) < 0.4)
    frame = pd.DataFrame(x.repeat(6, 0) + rng.normal(0, 0.15, (1200, 12))).add_prefix("p")
    summary, _, said = fit(frame.assign(label=1 * labeled.repeat(6)))
    assert re.search(r"20\d sets of near-copies", said)
    assert (summary["prior"] or summary["prior_at_most"]) > 0.8 * truth[~labeled].mean()


def test_a_code_for_no_data_is_named_and_is_missing(fit):
    frame, _ = blobs(600, gap=3)
    gaps = frame.index % 9 == 0
    _, coded, said = fit(frame.assign(a=frame.a.mask(gaps, -9999)))
    assert "Column a holds -9999 in 67 rows" in said
    assert coded.equals(fit(frame.assign(a=frame.a.mask(gaps)))[1])


def test_too_few_groups_are_named_as_the_cause(fit):
    frame, _ = blobs(600, gap=3)
    said = fit(frame.assign(sex=np.resize(["f", "m"], len(frame))), "--id", "sex")[2]
    assert said.count("only 2 groups") == 1


def test_no_positive_is_named(cli):
    blobs(100, gap=3)[0].assign(label=0).to_csv("data.csv", index=False)
    assert "no labeled positives. At least 20" in cli("fit", "data.csv", "--out", "out").err


def test_all_includes_the_default_candidates(fit):
    summary = fit(blobs(300, gap=3)[0], "--methods", "all", "--time-budget", 0)[0]
    assert {"logistic", "pu_bagging", "nnpu"} <= {each["method"] for each in summary["candidates"]}
