"""`bench fit` on tables whose truth is known.

`quality FOLDER [JOBS]` measures it, and resumes from the draws that FOLDER holds. With no argument,
the stored figures are shown.
"""

import json
import sys
import time
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.preprocessing import scale

from bench.core.files import write_text
from bench.core.fit_options import FitOptions
from bench.core.reading_options import Parsing
from bench.core.spec import Array
from bench.engine import machine
from bench.fit.answers import with_answers
from bench.fit.audit_sheet import draw_sheet
from bench.fit.findings import Findings
from bench.fit.fitting import fit_examples
from bench.fit.summary import Conclusion, conclude
from bench.prior import Estimate
from bench.userdata.examples import examples_of
from benchmarks.common import markdown
from benchmarks.tables import LABELINGS, OVERLAPPING, SEPARABLE, labeled_table, table

DRAWS = 5
AUDIT_ROWS = 200
FIGURES = Path(__file__).parents[1] / "results" / "own-data.csv"


def brier(found: Conclusion, findings: Findings, truth: Array) -> float:
    """Of the model's probabilities for the unlabeled rows. An answered row gets no credit."""
    curve, unlabeled = found.decision.missed_label.probability, findings.labels == 0
    assert curve
    return float(brier_score_loss(truth[unlabeled], curve(findings.scores[unlabeled])))


def with_true_prior(findings: Findings, truth: Array) -> float:
    hidden = truth[findings.labels == 0]
    given = Estimate(hidden.mean(), "given", len(truth) - len(hidden), len(hidden))
    findings = replace(findings, evidence=findings.evidence.model_copy(update={"estimate": given}))
    return brier(conclude(findings), findings, truth)


def audited(findings: Findings, truth: Array) -> dict[str, float]:
    findings, sheet = draw_sheet(findings, AUDIT_ROWS)
    sheet["answer"] = np.where(truth[sheet.index], "yes", "no")
    found, unlabeled = conclude(with_answers(findings, sheet, Parsing())[0]), findings.labels == 0
    summary, hidden, flagged = found.summary, truth[unlabeled], found.flagged[unlabeled]
    assert summary.prior is not None
    assert summary.prior_interval
    low, high = summary.prior_interval
    figures = {
        "audit_error": abs(summary.prior - hidden.mean()),
        "audit_covers": low <= hidden.mean() <= high,
        "audit_width": high - low,
        "audit_brier": brier(found, findings, truth),
    }
    if span := summary.precision_interval:
        figures["precision_covers"] = span[0] <= hidden[flagged].mean() <= span[1]
    if span := summary.recall_interval:
        figures["recall_covers"] = span[0] <= flagged[hidden].mean() <= span[1]
    return {name: float(value) for name, value in figures.items()}


def one_draw(name: str, labeling: str, draw: int) -> dict[str, object]:
    (frame, labeled), truth = labeled_table(name, labeling, draw), table(name)[1]
    options = FitOptions(seed=draw, jobs=1)
    with machine.isolated_torch_state():
        started = time.process_time()
        examples = examples_of([frame], 1 * labeled, options)
        findings = fit_examples(examples, options).findings
        seconds = time.process_time() - started
        plain = cross_val_predict(
            LogisticRegression(max_iter=1000),
            scale(examples.x.astype(float)),
            labeled,
            cv=StratifiedKFold(5, shuffle=True, random_state=draw),
            method="decision_function",
        )
    estimate, hidden = findings.evidence.estimate, truth[~labeled]
    return {
        "table": name,
        "labeling": labeling,
        "draw": draw,
        "method": "+".join(findings.evidence.averaged) or findings.evidence.candidates[0].method,
        "truth": hidden.mean(),
        "estimate": estimate.value,
        "at_least": estimate.interval[0] if estimate.interval else None,
        "at_most": estimate.at_most,
        "supported": int(estimate.status == "supported"),
        "auc": roc_auc_score(hidden, findings.scores[~labeled]),
        "logistic_auc": roc_auc_score(hidden, plain[~labeled]),
        "cpu_seconds": seconds,
        "true_prior_brier": with_true_prior(findings, truth),
        **audited(findings, truth),
    }


def stored_draw(folder: Path, name: str, labeling: str, draw: int) -> dict[str, object]:
    if not (path := folder / f"{name}-{labeling}-{draw}.json").exists():
        write_text(path, json.dumps(one_draw(name, labeling, draw)))
    return dict(json.loads(path.read_text()))


def quality(folder: str, jobs: str = "1") -> None:
    cases = product(SEPARABLE + OVERLAPPING, LABELINGS, range(DRAWS))
    draws = Parallel(int(jobs), verbose=10)(delayed(stored_draw)(Path(folder), *c) for c in cases)
    pd.DataFrame(draws).round(5).to_csv(FIGURES, index=False)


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
