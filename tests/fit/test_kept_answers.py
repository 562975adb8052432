"""Answers are a person's work: they belong to ids, and no command loses them."""

import json
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from helpers import stored_model
from userdata.samples import blobs

from bench.core.reading_options import Parsing
from bench.fit.audit import in_folder
from bench.fit.files import folder
from bench.fit.files.audit_records import load_findings
from bench.fit.train import fitting

FRAME, TRUTH = blobs(1500, gap=1)
FIRST = FRAME[:1000]


def answered(sheet):
    return sheet.assign(answer=np.where(TRUTH[sheet.id.astype(int)], "yes", "no"))


def stored(here):
    """The answers in the folder, by id."""
    findings = load_findings(here / "out")
    return pd.Series(findings.answers, findings.roster.ids).dropna().astype(bool).to_dict()


def true_answers(sheet):
    return {name: TRUTH[int(name)] for name in sheet.id}


def draw(cli, name, *options):
    result = cli("audit", "out", "--out", name, *options)
    assert result.code == 0, result.err
    return answered(pd.read_csv(name, dtype=str))


def take(here, name):
    return in_folder.audit_folder(here / "out", here / name, Parsing(), None, None, None)


@pytest.fixture
def sheet(fit, cli):
    fit(FIRST, "--folds", 2)
    return draw(cli, "sheet.csv")


def test_two_commands_at_once_store_both_halves(sheet, here, monkeypatch):
    sheet[:100].to_csv("first.csv", index=False)
    sheet[100:].to_csv("second.csv", index=False)
    both_have_read, read = threading.Barrier(2), in_folder.with_answers

    def slowly(*arguments):
        try:
            both_have_read.wait(timeout=0.5)
        except threading.BrokenBarrierError:  # the other is waiting for the lock
            return read(*arguments)
        raise AssertionError("Both commands hold the same state.")

    monkeypatch.setattr(in_folder, "with_answers", slowly)
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(take, [here] * 2, ["first.csv", "second.csv"]))
    assert stored(here) == true_answers(sheet)


def test_two_people_with_copies_of_one_sheet_lose_no_answer(sheet, hand_in, here):
    hand_in(sheet.assign(answer=sheet.answer[:60]))
    assert "withdrawn" not in hand_in(sheet.assign(answer=sheet.answer[25:100])).out
    assert stored(here) == true_answers(sheet[:100])


def test_answers_and_a_new_round_in_one_command(sheet, cli, hand_in, here):
    sheet.to_csv("sheet.csv", index=False)
    second = draw(cli, "second.csv", "--answers", "sheet.csv", "--rows", 50)
    assert hand_in(second).code == 0
    assert stored(here) == true_answers(sheet) | true_answers(second)
    assert len(stored(here)) == 250


def test_answers_that_come_in_during_a_refit_of_reordered_rows(sheet, fit, here, monkeypatch):
    sheet.to_csv("sheet.csv", index=False)
    train = fitting.fit_examples
    monkeypatch.setattr(fitting, "fit_examples", lambda *a: take(here, "sheet.csv") and train(*a))
    summary, scores, _ = fit(FIRST.sample(frac=1, random_state=0))
    assert summary["prior_status"] == "audited"
    assert scores.set_index("id").probability[sheet.id].to_dict() == true_answers(sheet)


def test_a_sheet_whose_columns_were_sorted_apart(sheet, hand_in, outputs, here):
    apart = sheet.sort_values("a").assign(audit_row=sheet.audit_row.to_numpy())
    refused = hand_in(apart)
    assert refused.code == 2
    assert "sorted without the others" in refused.err
    assert stored(here) == {}
    hand_in(apart.drop(columns="audit_row"))
    assert stored(here) == true_answers(sheet)
    assert outputs()[0]["prior_status"] == "audited"


def test_a_sheet_with_units_and_no_marks_is_a_sample(sheet, hand_in, outputs):
    units = pd.DataFrame({"a": ["kg"], "b": ["cm"], "answer": ["(yes/no)"]})
    hand_in(pd.concat([units, sheet[:40]]).loc[:, sheet.columns].drop(columns="audit_row"))
    assert outputs()[0]["audit"]["answered"] == 40
    assert outputs()[0]["audit"]["chosen"] == 0


def test_a_garbled_mark_or_id_loses_no_answer(sheet, hand_in, outputs, here):
    expected = true_answers(sheet)
    sheet.loc[0, "audit_row"], sheet.loc[1, "id"] = "called twice", "1.2E+15"
    hand_in(sheet)
    assert stored(here) == expected
    assert outputs()[0]["audit"]["answered"] == 200


def test_answers_are_changed_and_withdrawn(sheet, hand_in, here):
    hand_in(sheet)
    unsure, changed = sheet.index[sheet.answer == "yes"][:20], sheet.index[sheet.answer == "no"][0]
    later = sheet.assign(answer=np.resize(["", "-", "skip"], 200))
    later.loc[unsure, "answer"], later.loc[changed, "answer"] = "Unsure", "yes"
    said = hand_in(later).out
    assert "withdrawn: 20" in said
    assert "changed: 1" in said
    assert stored(here) == true_answers(sheet.drop(unsure)) | {sheet.id[changed]: True}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("renames", [0, 1, 4, 7])
def test_a_kill_leaves_the_old_state_or_the_new(renames, sheet, cli, outputs, here):
    sheet.to_csv("sheet.csv", index=False)
    if not (child := os.fork()):
        rename, left = os.rename, iter(range(renames))
        os.rename = lambda *a: os._exit(9) if next(left, None) is None else rename(*a)
        try:
            take(here, "sheet.csv")
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 9
    assert outputs()[0]["prior_status"] == "unknown"  # the summary is the last to change
    status = "audited" if renames else "unknown"
    assert f"prior is {status}" in cli("predict", "out", "data.csv", "--out", "new.csv").out
    assert outputs()[0]["prior_status"] == status
    assert stored(here) == (true_answers(sheet) if renames else {})
    assert cli("audit", "out", "--answers", "sheet.csv").code == 0
    assert {path.name for path in (here / "out").glob(".*")} <= {folder.LOCK}


def test_a_refit_on_the_same_rows_stays_audited(sheet, hand_in, fit, outputs):
    hand_in(sheet)
    before = outputs()[0]
    after = fit(FIRST.assign(label=FIRST.label == 1)[::-1], "--ignore", "c", "--seed", 1)[0]
    assert after["prior_status"] == "audited"
    assert after["prior"] == pytest.approx(before["prior"])


def test_rows_without_ids_keep_their_answers(fit, cli, hand_in):
    fit(FIRST.drop(columns="id"))
    cli("audit", "out", "--out", "sheet.csv")
    sheet = pd.read_csv("sheet.csv")
    hand_in(sheet.assign(answer=np.where(TRUTH[sheet.row - 1], "yes", "no")))
    summary, scores, _ = fit(FIRST.drop(columns="id")[::-1])
    assert summary["prior_status"] == "audited"
    assert scores.probability[1000 - sheet.row].tolist() == TRUTH[sheet.row - 1].tolist()


def test_added_rows_keep_the_probabilities_and_need_their_own_answers(
    sheet, hand_in, fit, cli, outputs
):
    hand_in(sheet)
    before, unlabeled = outputs()[0], FRAME.label == 0
    summary, _, said = fit(FRAME, "--folds", 2)
    old, new = unlabeled[:1000].sum(), unlabeled[1000:].sum()
    assert summary["prior_interval"] == pytest.approx(before["prior_interval"])
    assert summary["audit"]["uncovered"] == new
    assert f"of the {old} earlier unlabeled rows (audited" in said
    assert f"not the {new} added since" in said
    assert cli("predict", "out", "data.csv", "--out", "new.csv").code == 0
    assert "probability" in pd.read_csv("new.csv")
    more = draw(cli, "more.csv")
    assert len(more) == pytest.approx(100, abs=5)
    assert f"check {len(more)} more" in said
    assert more.id.astype(int).min() >= 1000
    hand_in(more[:3])  # too few to reach every stratum of the new rows
    assert outputs()[0]["prior"] == pytest.approx(before["prior"])
    assert "added since" not in hand_in(more).out
    low, high = outputs()[0]["prior_interval"]
    assert low < TRUTH[unlabeled].mean() < high


def test_added_rows_of_another_kind_do_not_move_the_probabilities(sheet, hand_in, fit, outputs):
    hand_in(sheet)
    prior, unlikely = outputs()[0]["prior"], FRAME[1000:].assign(a=FRAME.a - 3, label=0)
    scores = fit(pd.concat([FIRST, unlikely]), "--folds", 2)[1]
    assert scores.probability[:1000][FIRST.label == 0].mean() == pytest.approx(prior, abs=0.03)
    assert scores.probability[1000:].mean() < prior / 3


def test_an_audit_belongs_to_one_question(fit, cli, hand_in, here):
    other = 1 * ((FIRST.b > 0.5) & (FIRST.index % 2 == 0))
    kind = np.select([FIRST.label == 1, other == 1], ["fraud", "abuse"], "")
    frame, ignore = FIRST.assign(kind=kind, wider=FIRST.label | other), ("--ignore", "label,wider")
    fit(frame, "--label", "kind", "--positive", "fraud", "--unlabeled", "abuse,blank", *ignore)
    hand_in(sheet := draw(cli, "sheet.csv"))
    frame.assign(kind=np.where(other, "fraud", "")).to_csv("relabeled.csv", index=False)
    frame.id[other == 1].to_csv("others.csv", index=False)
    for command, reason in [
        ("data.csv --label wider --ignore kind,label", "this fit asks whether 'wider = yes'"),
        ("data.csv --label kind --positive fraud,abuse", "'kind = abuse or fraud'"),
        ("relabeled.csv --label kind --positive fraud", "no longer labeled"),
        ("data.csv --positives others.csv --ignore kind,label,wider", "no longer labeled"),
    ]:
        ignored = () if "--ignore" in command else ignore
        refused = cli("fit", *command.split(), *ignored, "--out", "out")
        assert refused.code == 2
        assert reason in refused.err
    assert stored(here) == true_answers(sheet)


def test_a_sheet_that_was_drawn_for_another_question_is_refused(sheet, fit, hand_in):
    fit(FIRST.rename(columns={"label": "other"}), "--label", "other", "--folds", 2)
    assert "did not draw" in hand_in(sheet).err


def test_labeling_what_the_audit_found_does_not_sink_the_prior(sheet, hand_in, fit):
    hand_in(sheet)
    labels = FIRST.label | FIRST.id.isin(sheet.id[sheet.answer == "yes"])
    summary = fit(FIRST.assign(label=1 * labels))[0]
    assert summary["prior_status"] == "audited"
    assert summary["prior"] == pytest.approx(TRUTH[:1000][labels == 0].mean(), abs=0.06)


def test_ids_that_now_name_other_rows_are_refused(sheet, hand_in, cli, here):
    hand_in(sheet)
    blobs(1000, gap=1, seed=5)[0].assign(label=FIRST.label).to_csv("data.csv", index=False)
    assert "belong to other rows" in cli("fit", "data.csv", "--out", "out").err
    assert stored(here) == true_answers(sheet)


def test_a_released_model_audit_and_sheet_still_work(cli, here):
    """0.1.0 wrote these files, and took 40 of the sheet's answers. Never regenerate them."""
    out = stored_model("0.1.0-fit", here / "out")
    shutil.move(out / "data.csv", here)
    before = json.loads((out / "summary.json").read_text())
    assert cli("predict", out, "data.csv", "--out", "new.csv").code == 0
    expected = pd.read_csv(out / "expected.csv")
    pd.testing.assert_frame_equal(pd.read_csv("new.csv"), expected, atol=1e-4, check_like=True)
    assert load_findings(out).sample.prior.value == pytest.approx(before["prior"])
    assert cli("audit", out, "--answers", out / "sheet.csv").code == 0
    assert cli("predict", out, "data.csv", "--out", "new.csv").code == 0
    assert pd.read_csv("new.csv").score.tolist() == pytest.approx(expected.score.tolist(), abs=1e-4)
    refit = cli("fit", "data.csv", "--ignore", "truth", "--methods", "logistic", "--out", out)
    assert "audited" in refit.out
    sheet = pd.read_csv(out / "sheet.csv").set_index("id")
    assert stored(here) == (sheet.answer == "yes").to_dict()
