"""What the findings support: the figures of summary.json, the model's decision, and each row's."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel
from sklearn.metrics import roc_auc_score

from bench.core.pu_math import clip_prior
from bench.core.spec import Array
from bench.fit.audit import Sample, Share
from bench.fit.calibration import Calibrator
from bench.fit.criteria import estimated_auc, estimated_quality, prior_free_cut
from bench.fit.decision import FLAG_NOTHING, Decision, Verdict
from bench.fit.findings import CandidateScore, Findings, ranks_of
from bench.prior.result import Status
from bench.userdata.labels import NEGATIVE, POSITIVE, UNLABELED

TOP_PERCENTS = (1, 5, 10, 20)
FEWEST_FOR_PRECISION = 10  # answers
Interval = tuple[float, float]


class Top(BaseModel):
    percent: int  # of the unlabeled rows
    rows: int
    recall: float  # of the held-out labeled positives
    lift: float
    audited_precision: Share | None = None


class AuditSummary(BaseModel):
    drawn: int
    answered: int
    yes: int
    chosen: int  # rows that the user picked
    rows_to_halve_interval: int | None


class NegativesCheck(BaseModel):
    auc: float  # held-out labeled positives against held-out known negatives
    flagged: float


class Summary(BaseModel):
    format: Literal[2] = 2
    method: str
    averaged: list[str]
    lead_exceeds_noise: bool | None  # none: it had no rival
    has_signal: bool
    prior_status: Status
    prior: float | None = None
    prior_interval: Interval | None = None
    prior_source: str
    prior_reason: str = ""  # why it is unknown
    prior_at_most: float | None = None  # under random labeling, if it is unknown
    other_priors: dict[str, float] = {}
    share_in_file: float | None = None
    positives: int
    unlabeled: int
    known_negatives: int
    flagged: int
    estimated_precision: float | None = None
    precision_interval: Interval | None = None
    estimated_recall: float | None = None
    recall_interval: Interval | None = None
    estimated_auc: float | None = None
    top: list[Top]
    audit: AuditSummary | None
    on_known_negatives: NegativesCheck | None
    importances: dict[str, float]
    candidates: list[CandidateScore]
    reading: list[str]
    warnings: list[str]


@dataclass(frozen=True)
class Conclusion:
    summary: Summary
    decision: Decision
    table: pd.DataFrame  # scores.csv, without the ids


def conclude(findings: Findings) -> Conclusion:
    evidence, labels, scores = findings.evidence, findings.labels, findings.scores
    of_p, of_u, of_n = (scores[labels == side] for side in (POSITIVE, UNLABELED, NEGATIVE))
    sample, signal = findings.strata.sample(findings.audit), evidence.has_signal
    decision = _decide(findings, sample, signal)
    flagged, table = scores > decision.missed_label.cut, _table(findings, decision.missed_label)
    figures = _audited(sample, scores, flagged) if sample else _estimated(findings, flagged, signal)
    if (prior := figures.get("prior")) is not None:
        figures["share_in_file"] = (len(of_p) + prior * len(of_u)) / len(labels)
    candidates = [candidate.model_copy() for candidate in evidence.candidates]
    if prior is not None and signal and not sample:
        for candidate in (each for each in candidates if each.proxy_auc is not None):
            candidate.estimated_auc = estimated_auc(candidate.proxy_auc or 0, clip_prior(prior))
        figures["estimated_auc"] = candidates[0].estimated_auc
    rivals = [c for c in candidates[1:] if not c.skipped and c.method not in evidence.averaged]
    on_negatives = None
    if len(of_n):
        known = labels != UNLABELED
        auc = roc_auc_score(labels[known] == POSITIVE, scores[known])
        on_negatives = NegativesCheck(auc=auc, flagged=flagged[labels == NEGATIVE].mean())
    summary = Summary(
        method=candidates[0].method,
        averaged=evidence.averaged,
        lead_exceeds_noise=(rivals[0].behind or 0) > (rivals[0].noise or 0) if rivals else None,
        has_signal=signal,
        prior_status=decision.prior_status,
        positives=len(of_p),
        unlabeled=len(of_u),
        known_negatives=len(of_n),
        flagged=table.prediction[labels == UNLABELED].sum(),
        top=[_top(percent, of_p, of_u, sample) for percent in TOP_PERCENTS] if signal else [],
        audit=_audit_summary(findings, sample),
        on_known_negatives=on_negatives,
        importances=evidence.explanation.importances if signal else {},
        candidates=candidates,
        reading=evidence.reading,
        warnings=_warnings(findings, sample),
        **figures,
    )
    return Conclusion(summary, decision, table)


def _decide(findings: Findings, sample: Sample | None, signal: bool) -> Decision:
    scores, labels, estimate = findings.scores, findings.labels, findings.evidence.estimate
    if not sample and estimate.prior is None:
        used = labels != NEGATIVE
        cut = prior_free_cut(scores[used], labels[used] == POSITIVE) if signal else FLAG_NOTHING
        return Decision(
            prior_status="unknown", population=Verdict(cut=cut), missed_label=Verdict(cut=cut)
        )
    calibrator, prior = Calibrator(scores, labels), sample.prior.value if sample else estimate.value
    if sample:
        curve = calibrator.from_answers(scores[sample.rows], sample.answers, prior)
    else:
        curve = calibrator.from_labels(prior) if signal else calibrator.flat(prior)
    population, missed = Verdict.by(calibrator.for_population(curve)), Verdict.by(curve)
    if not (signal or sample):
        population.cut = missed.cut = FLAG_NOTHING
    status = "audited" if sample else estimate.status
    return Decision(prior_status=status, population=population, missed_label=missed)


def _table(findings: Findings, verdict: Verdict) -> pd.DataFrame:
    """A row whose class is known keeps its score, and has that class as its probability."""
    scores, unlabeled = findings.scores, findings.labels == UNLABELED
    known = np.where(unlabeled, np.nan, findings.labels == POSITIVE)
    answers = findings.audit.chosen | findings.audit.sampled
    known[list(answers)] = list(answers.values())
    table = pd.DataFrame({"score": scores, "rank": pd.array([None] * len(scores), "Int64")})
    table.loc[unlabeled, "rank"] = ranks_of(scores[unlabeled])
    for name, column in verdict.columns(scores).items():
        table[name] = np.where(np.isnan(known), column, known).astype(column.dtype)
    return table


def _estimated(findings: Findings, flagged: Array, signal: bool) -> dict[str, Any]:
    estimate, used = findings.evidence.estimate, findings.labels != NEGATIVE
    figures: dict[str, Any] = {"prior_source": estimate.estimator}
    if (prior := estimate.prior) is None:
        return figures | {
            "prior_reason": estimate.warning,
            "prior_at_most": estimate.at_most if signal else None,
        }
    interval = (prior, prior) if estimate.estimator == "given" else estimate.interval
    figures |= {"prior": prior, "prior_interval": interval, "other_priors": estimate.others}
    if signal:
        quality = estimated_quality(flagged[used], findings.labels[used] == POSITIVE, prior)
        figures["estimated_precision"], figures["estimated_recall"] = quality
    return figures


def _audited(sample: Sample, scores: Array, flagged: Array) -> dict[str, Any]:
    prior, among = sample.prior, flagged[sample.rows]
    figures: dict[str, Any] = {
        "prior": prior.value,
        "prior_interval": prior.interval,
        "prior_source": "audit",
    }
    for name, share in (("precision", sample.precision(among)), ("recall", sample.recall(among))):
        if share and among.any():
            figures |= {f"estimated_{name}": share.value, f"{name}_interval": share.interval}
    if min(sample.answers.sum(), (1 - sample.answers).sum()) >= FEWEST_FOR_PRECISION:
        figures["estimated_auc"] = roc_auc_score(
            sample.answers, scores[sample.rows], sample_weight=sample.weights
        )
    return figures


def _top(percent: int, of_p: Array, of_u: Array, sample: Sample | None) -> Top:
    rows = math.ceil(percent * len(of_u) / 100)
    last = np.sort(of_u)[-rows:][:1]
    # Where scores tie at the edge, the top holds only a part of the tied rows.
    part = (rows - (of_u > last).sum()) / (of_u == last).sum()
    recall = float((of_p > last).mean() + part * (of_p == last).mean())
    top = Top(percent=percent, rows=rows, recall=recall, lift=recall * len(of_u) / rows)
    if (
        sample
        and (among := np.isin(sample.rows, sample.strata.rows[:rows])).sum() >= FEWEST_FOR_PRECISION
    ):
        top.audited_precision = sample.precision(among)
    return top


def _audit_summary(findings: Findings, sample: Sample | None) -> AuditSummary | None:
    audit = findings.audit
    if not (audit.sampled or audit.chosen):
        return None
    return AuditSummary(
        drawn=len(audit.drawn),
        answered=len(audit.sampled),
        yes=sum(audit.sampled.values()),
        chosen=len(audit.chosen.keys() - audit.sampled.keys()),
        rows_to_halve_interval=sample.rows_to_halve if sample else None,
    )


def _warnings(findings: Findings, sample: Sample | None) -> list[str]:
    warnings, estimate = list(findings.evidence.warnings), findings.evidence.estimate
    if estimate.status == "given" and estimate.warning and not sample:
        warnings.append(estimate.warning)
    return warnings
