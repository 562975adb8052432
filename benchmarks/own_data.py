"""`bench fit` on tables whose truth is known: `quality [JOBS]`, or `tables` to show its figures."""

import sys
from itertools import product
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.preprocessing import scale

from bench.core.fit_options import FitOptions
from bench.core.reading_options import Parsing
from bench.core.spec import Array
from bench.engine import machine
from bench.fit.audit_sheet import draw_sheet, with_answers
from bench.fit.findings import Findings
from bench.fit.fitting import fit_examples
from bench.fit.summary import conclude
from bench.userdata.examples import examples_of
from benchmarks.common import markdown
from benchmarks.tables import LABELINGS, OVERLAPPING, SEPARABLE, draw_labels, table

DRAWS = 5
AUDIT_ROWS = 200
FIGURES = Path(__file__).parents[1] / "results" / "own-data.csv"


def audited(findings: Findings, truth: Array) -> dict[str, float]:
    findings, sheet = draw_sheet(findings, AUDIT_ROWS)
    sheet["answer"] = np.where(truth[findings.audit.rounds[-1]], "yes", "no")
    found, unlabeled = conclude(with_answers(findings, sheet, Parsing())), findings.labels == 0
    summary, hidden = found.summary, truth[unlabeled]
    by_model = found.decision.missed_label.columns(findings.scores[unlabeled])
    flagged = by_model["prediction"] == 1
    assert summary.prior is not None
    assert summary.prior_interval
    low, high = summary.prior_interval
    figures = {
        "audit_error": abs(summary.prior - hidden.mean()),
        "audit_covers": low <= hidden.mean() <= high,
        "audit_width": high - low,
        "audit_brier": brier_score_loss(hidden, by_model["probability"]),
    }
    if span := summary.precision_interval:
        figures["precision_covers"] = span[0] <= hidden[flagged].mean() <= span[1]
    if span := summary.recall_interval:
        figures["recall_covers"] = span[0] <= flagged[hidden].mean() <= span[1]
    return {name: float(value) for name, value in figures.items()}


def one_draw(case: tuple[str, str, int]) -> dict[str, object]:
    (name, labeling, draw), labeled = case, draw_labels(*case)
    (frame, truth), options = table(name), FitOptions(seed=draw, jobs=1)
    with machine.borrowed():
        examples = examples_of([frame], 1 * labeled, options)
        findings = fit_examples(examples, options).findings
        plain = cross_val_predict(
            LogisticRegression(max_iter=1000),
            scale(examples.x.astype(float)),
            labeled,
            cv=StratifiedKFold(5, shuffle=True, random_state=draw),
            method="decision_function",
        )
    estimate, hidden = findings.evidence.estimate, truth[~labeled]
    print(*case, estimate.status, file=sys.stderr, flush=True)
    return {
        "table": name,
        "labeling": labeling,
        "draw": draw,
        "method": "+".join(findings.evidence.averaged) or findings.evidence.candidates[0].method,
        "truth": hidden.mean(),
        "estimate": estimate.value,
        "at_most": estimate.at_most,
        "supported": int(estimate.status == "supported"),
        "auc": roc_auc_score(hidden, findings.scores[~labeled]),
        "logistic_auc": roc_auc_score(hidden, plain[~labeled]),
        **audited(findings, truth),
    }


def quality(jobs: str = "1") -> None:
    cases = product(SEPARABLE + OVERLAPPING, LABELINGS, range(DRAWS))
    with get_context("spawn").Pool(int(jobs)) as pool:
        pd.DataFrame(pool.map(one_draw, cases, 1)).round(5).to_csv(FIGURES, index=False)


def by_table() -> str:
    """Each cell is for random, easy and feature labeling."""
    means = _draws().groupby(["table", "labeling"], sort=False).mean(numeric_only=True)
    shown = {
        "True prior": means.truth.map("{:.3f}".format),
        "Estimate": means.estimate.map("{:.2f}".format),
        f"Supported, of {DRAWS}": (DRAWS * means.supported).map("{:.0f}".format),
        "AUC": means.auc.map("{:.3f}".format),
        "Logistic regression's": means.logistic_auc.map("{:.3f}".format),
    }
    cells = pd.DataFrame(shown).groupby("table", sort=False).agg(" / ".join)
    cells["True prior"] = cells["True prior"].str.partition(" ")[0]
    return _markdown(cells.rename_axis("Table"))


def by_labeling() -> str:
    draws, percent = _draws(), "{:.0%}".format
    wrong = (draws.estimate / draws.truth - 1).abs() > 0.25
    means = draws.groupby("labeling", sort=False).mean(numeric_only=True)
    shown = {
        "Estimates off by a quarter": wrong.groupby(draws.labeling).sum(),
        "Of those, supported": (wrong * draws.supported).groupby(draws.labeling).sum(),
        "Audit: mean error": means.audit_error.map("{:.3f}".format),
        "Interval's width": means.audit_width.map("{:.2f}".format),
        "Covers the prior": means.audit_covers.map(percent),
        "the precision": means.precision_covers.map(percent),
        "the recall": means.recall_covers.map(percent),
    }
    return _markdown(pd.DataFrame(shown, means.index).rename_axis("Labeling"))


def tables() -> None:
    print(by_table(), by_labeling(), sep="\n\n")


def _draws() -> pd.DataFrame:
    return pd.read_csv(FIGURES)


def _markdown(frame: pd.DataFrame) -> str:
    rows = frame.reset_index().astype(str)
    return markdown([list(rows), *rows.to_numpy().tolist()])


if __name__ == "__main__":
    quality(*sys.argv[2:]) if sys.argv[1:2] == ["quality"] else tables()
