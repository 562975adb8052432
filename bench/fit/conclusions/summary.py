"""The conclusions of a fit: the figures of summary.json, the decision and the score table."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel
from sklearn.metrics import roc_auc_score

from bench.core.fit_options import Cut
from bench.core.pu_math import clip_prior
from bench.core.spec import Array
from bench.fit.audit.sample import Sample, Share
from bench.fit.conclusions.calibration import Calibrator
from bench.fit.conclusions.decision import FLAG_NOTHING, Decision, Verdict, ranks_of
from bench.fit.conclusions.findings import CandidateScore, Findings
from bench.fit.train.criteria import estimated_auc, estimated_quality, prior_free_cut
from bench.prior.result import Status
from bench.prior.support import NO_SIGNAL, TOO_WEAK
from bench.userdata.labels import NEGATIVE, POSITIVE, UNLABELED

TOP_PERCENTS = (1, 5, 10, 20)
FEWEST_FOR_PRECISION = 10  # answers
PROBABILITY_BANDS = (0, 0.05, 0.2, 0.5, 0.8, 0.95, 1)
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
    absent: int  # answers to rows that have left the data
    uncovered: int  # unlabeled rows that the prior, precision and recall leave out
    rows_needed: int  # to cover those
    rows_to_halve_interval: int | None


class Band(BaseModel):
    """The unlabeled rows in one range of the probability."""

    between: Interval
    rows: int
    answers: int
    probability: float  # its mean over the answered rows
    positive: Share  # by their answers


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
    cut: str | None = None
    flagged: int
    estimated_precision: float | None = None
    precision_interval: Interval | None = None
    estimated_recall: float | None = None
    recall_interval: Interval | None = None
    estimated_auc: float | None = None
    top: list[Top]
    audit: AuditSummary | None
    calibration: list[Band] = []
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
    flagged: Array  # by the model alone, whatever a row's label or answer


def conclude(findings: Findings, cut: Cut | None = None) -> Conclusion:
    evidence, labels, scores = findings.evidence, findings.labels, findings.scores
    of_p, of_u, of_n = (scores[labels == side] for side in (POSITIVE, UNLABELED, NEGATIVE))
    sample, signal = findings.sample, evidence.has_signal
    decision = _decide(findings).model_copy(update={"cut": cut})
    verdict, warnings = decision.missed_label, _warnings(findings)
    if problem := verdict.objection(cut):
        warnings.append(f"{problem} Meanwhile, `prediction` uses the default cut.")
        cut = None
    flagged = scores > verdict.threshold(of_u, cut)
    flagged[labels == UNLABELED] = verdict.flags(of_u, cut)
    table = _table(findings, verdict, flagged, cut)
    figures = _audited(sample, scores, flagged) if sample else _estimated(findings, flagged, signal)
    audit, prior = _audit_summary(findings), figures.get("prior")
    if prior is not None and not (sample and audit and audit.uncovered):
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
        cut=str(cut) if cut else None,
        flagged=table.prediction[labels == UNLABELED].sum(),
        top=[_top(percent, findings) for percent in TOP_PERCENTS] if signal else [],
        audit=audit,
        calibration=_calibration(findings, sample, verdict) if sample else [],
        on_known_negatives=on_negatives,
        importances=evidence.explanation.importances if signal else {},
        candidates=candidates,
        reading=evidence.reading,
        warnings=warnings,
        **figures,
    )
    return Conclusion(summary, decision, table, flagged)


def _decide(findings: Findings) -> Decision:
    sample, signal = findings.sample, findings.evidence.has_signal
    scores, labels, estimate = findings.scores, findings.labels, findings.evidence.estimate
    if not sample and estimate.prior is None:
        used = labels != NEGATIVE
        cut = prior_free_cut(scores[used], labels[used] == POSITIVE) if signal else FLAG_NOTHING
        return Decision(
            prior_status="unknown", population=Verdict(cut=cut), missed_label=Verdict(cut=cut)
        )
    calibrator, prior = (
        Calibrator(scores, labels, sample.covers if sample else None),
        estimate.value,
    )
    if sample:
        expected = None if estimate.prior is None else (prior, estimate.error)
        curve = calibrator.from_answers(sample, expected)
    else:
        curve = calibrator.from_labels(prior, estimate.error) if signal else calibrator.flat(prior)
    population, missed = Verdict.by(calibrator.for_population(curve)), Verdict.by(curve)
    if not (signal or sample):
        population.cut = missed.cut = FLAG_NOTHING
    status = "audited" if sample else estimate.status
    return Decision(prior_status=status, population=population, missed_label=missed)


def _table(findings: Findings, verdict: Verdict, flagged: Array, cut: Cut | None) -> pd.DataFrame:
    """Build the table of scores.csv, without the ids.

    A row whose class is known keeps its score, and has that class as its probability and
    prediction.
    """
    scores, unlabeled = findings.scores, findings.labels == UNLABELED
    known = np.where(unlabeled, findings.answers, findings.labels == POSITIVE)
    if cut and cut.kind == "top":  # a row that was answered with no gives its place to the next
        flagged = (
            ranks_of(np.where(unlabeled, np.where(np.isnan(known), scores, known), -1)) <= cut.value
        )
    table = pd.DataFrame({"score": scores, "rank": pd.array([None] * len(scores), "Int64")})
    table.loc[unlabeled, "rank"] = ranks_of(scores[unlabeled])
    for name, column in verdict.columns(scores, flagged).items():
        table[name] = np.where(np.isnan(known), column, known).astype(column.dtype)
    return table


def _estimated(findings: Findings, flagged: Array, signal: bool) -> dict[str, Any]:
    estimate, used = findings.evidence.estimate, findings.labels != NEGATIVE
    figures: dict[str, Any] = {"prior_source": estimate.estimator}
    if (prior := estimate.prior) is None:
        return figures | {
            "prior_reason": TOO_WEAK
            if signal and estimate.warning == NO_SIGNAL
            else estimate.warning,
            "prior_at_most": estimate.at_most if signal else None,
        }
    interval = (prior, prior) if estimate.estimator == "given" else estimate.interval
    figures |= {"prior": prior, "prior_interval": interval, "other_priors": estimate.others}
    if signal:
        labeled = findings.labels[used] == POSITIVE
        figures["estimated_precision"], recall = estimated_quality(flagged[used], labeled, prior)
        # An estimate counts only the positives that resemble the labeled ones.
        figures["estimated_recall"] = recall if estimate.estimator == "given" else None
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


def _top(percent: int, findings: Findings) -> Top:
    of_p, of_u = (findings.scores[findings.labels == side] for side in (POSITIVE, UNLABELED))
    rows = math.ceil(percent * len(of_u) / 100)
    last = np.sort(of_u)[-rows:][:1]
    # Where scores tie at the edge, the top holds only a part of the tied rows.
    part = (rows - (of_u > last).sum()) / (of_u == last).sum()
    recall = float((of_p > last).mean() + part * (of_p == last).mean())
    top = Top(percent=percent, rows=rows, recall=recall, lift=recall * len(of_u) / rows)
    sample = findings.sample
    if sample and (among := findings.scores[sample.rows] >= last).sum() >= FEWEST_FOR_PRECISION:
        top.audited_precision = sample.precision(among)
    return top


def _calibration(findings: Findings, sample: Sample, verdict: Verdict) -> list[Band]:
    assert verdict.probability
    chances, bands = verdict.probability(findings.scores), []
    band_of = np.digitize(chances, PROBABILITY_BANDS[1:-1])
    for number, between in enumerate(pairwise(PROBABILITY_BANDS)):
        if share := sample.precision(among := band_of[sample.rows] == number):
            mean = np.average(chances[sample.rows], weights=sample.weights * among)
            rows = ((band_of == number) & (findings.labels == UNLABELED)).sum()
            bands.append(
                Band(
                    between=between,
                    rows=rows,
                    answers=among.sum(),
                    probability=mean,
                    positive=share,
                )
            )
    return bands


def _audit_summary(findings: Findings) -> AuditSummary | None:
    if not (audit := findings.audit).answers:
        return None
    strata, present = findings.strata, ~np.isnan(findings.answers)
    return AuditSummary(
        drawn=len({line.key for line in audit.drawn}),
        answered=strata.answered.sum(),
        yes=findings.answers[strata.answered].sum(),
        chosen=(present & ~strata.answered & (findings.labels == UNLABELED)).sum(),
        absent=len(audit.answers) - present.sum(),
        uncovered=(~strata.covered & (findings.labels == UNLABELED)).sum(),
        rows_needed=strata.rows_needed,
        rows_to_halve_interval=findings.sample.rows_to_halve if findings.sample else None,
    )


def _warnings(findings: Findings) -> list[str]:
    warnings, estimate = list(findings.evidence.warnings), findings.evidence.estimate
    if estimate.status == "given" and estimate.warning and not findings.sample:
        warnings.append(estimate.warning)
    return warnings
