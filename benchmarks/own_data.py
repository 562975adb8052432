"""`bench fit` on tables whose truth is known.

`quality FOLDER [JOBS]` measures it, and resumes from the draws that FOLDER holds.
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
from bench.core.questions import UndecidedError
from bench.core.reading_options import Parsing, Reading
from bench.core.spec import Array
from bench.engine import machine
from bench.fit.audit.answers import with_answers
from bench.fit.audit.sample import Answer, Audit, Sample, Strata
from bench.fit.audit.sheet import draw_sheet
from bench.fit.conclusions.findings import Findings
from bench.fit.conclusions.summary import Conclusion, conclude
from bench.fit.train.fitting import fit_examples
from bench.prior import Estimate
from bench.userdata.examples import examples_of
from benchmarks.tables import LABELINGS, OVERLAPPING, SEPARABLE, labeled_table, table

DRAWS = 5
SAMPLES = 25  # for each fit; one would measure the coverage of a labeling to only ±7 points
AUDIT_ROWS = 200
FIGURES = Path(__file__).parents[1] / "results" / "own-data.csv"


def brier(found: Conclusion, findings: Findings, truth: Array) -> float:
    """Return the model's Brier score on the unlabeled rows. An answered row gets no credit."""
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
    found = conclude(with_answers(findings, sheet, Parsing())[0])
    rng = np.random.default_rng(int(1000 * findings.scores.sum()))
    samples = [another_sample(findings, truth, rng) for _ in range(SAMPLES)]
    figures = pd.DataFrame(coverage(s, truth, findings.labels == 0, found.flagged) for s in samples)
    means = {str(name): float(mean) for name, mean in figures.mean().items()}
    return means | {"audit_brier": brier(found, findings, truth)}


def another_sample(findings: Findings, truth: Array, rng: np.random.Generator) -> Sample:
    """Return the sample that the audit would have drawn with another seed."""
    keys, labels = findings.roster.keys, findings.labels
    audit = Audit(strata=[rng.permutation(members).tolist() for members in findings.audit.strata])
    rows = Strata(audit, keys, labels).draw(AUDIT_ROWS)
    audit.answers = {keys[row]: Answer(yes=truth[row], sampled=True) for row in rows}
    sample = Strata(audit, keys, labels).sample()
    assert sample
    return sample


def coverage(sample: Sample, truth: Array, unlabeled: Array, flagged: Array) -> dict[str, float]:
    prior, among = truth[unlabeled].mean(), flagged[sample.rows]
    low, high = sample.prior.interval
    figures = {
        "audit_error": abs(sample.prior.value - prior),
        "audit_covers": low <= prior <= high,
        "audit_width": high - low,
    }
    if share := sample.precision(among):
        low, high = share.interval
        figures["precision_covers"] = low <= truth[unlabeled & flagged].mean() <= high
    if among.any() and (share := sample.recall(among)):
        low, high = share.interval
        figures["recall_covers"] = low <= flagged[unlabeled & truth].mean() <= high
    return {name: float(value) for name, value in figures.items()}


def one_draw(name: str, labeling: str, draw: int) -> dict[str, object]:
    (frame, labeled), truth = labeled_table(name, labeling, draw), table(name)[1]
    options = FitOptions(seed=draw, jobs=1)
    with machine.isolated_torch_state():
        started = time.process_time()
        try:
            examples = examples_of([frame], 1 * labeled, options)
        except UndecidedError:  # the labels are late, and no other question may arise
            examples = examples_of([frame], 1 * labeled, Reading(ignore=("entered",)))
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


if __name__ == "__main__":
    if sys.argv[1:2] != ["quality"]:
        sys.exit(__doc__)
    quality(*sys.argv[2:])
