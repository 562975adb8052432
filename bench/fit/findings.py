"""What a fit found, before anything is concluded. An audit adds its answers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from bench.core.spec import Array, digest
from bench.fit.audit import Audit, Strata
from bench.fit.explanation import Explanation
from bench.prior.result import Estimate
from bench.userdata.labels import UNLABELED


class CandidateScore(BaseModel):
    method: str
    title: str
    skipped: str = ""
    proxy_auc: float | None = None
    estimated_auc: float | None = None
    behind: float | None = None  # the winner, in proxy AUC
    noise: float | None = None  # the 95% margin of that difference
    seconds: float | None = None


class Evidence(BaseModel):
    format: Literal[1] = 1
    estimate: Estimate
    candidates: list[CandidateScore]  # the winner first
    averaged: list[str]
    has_signal: bool
    explanation: Explanation
    reading: list[str]
    warnings: list[str]


@dataclass(frozen=True)
class Findings:
    evidence: Evidence
    ids: pd.Series
    labels: Array
    scores: Array  # out of fold
    cells: pd.DataFrame
    audit: Audit

    @cached_property
    def strata(self) -> Strata:
        return Strata(self.scores, self.labels == UNLABELED)

    @cached_property
    def token(self) -> str:
        """It marks this fit's sheets. The letters keep a spreadsheet from reading a number."""
        return "fit" + digest([self.scores.tolist(), self.labels.tolist()])[:6]


def ranks_of(scores: Array) -> Array:
    """From 1 for the highest. Ties go by position."""
    return np.asarray(np.argsort(-scores, kind="stable").argsort() + 1)
