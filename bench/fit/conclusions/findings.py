"""What a fit found, before anything is concluded. An audit adds its answers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import BaseModel

from bench.core.spec import Array, digest
from bench.fit.audit.roster import Roster
from bench.fit.audit.sample import Audit, Drawn, Sample, Strata
from bench.fit.conclusions.explanation import Explanation
from bench.prior.result import Estimate


class CandidateScore(BaseModel):
    method: str
    title: str
    skipped: str = ""
    proxy_auc: float | None = None
    estimated_auc: float | None = None
    behind: float | None = None  # how far it trails the winner, in proxy AUC
    noise: float | None = None  # the 95% margin of that difference
    seconds: float | None = None


class Evidence(BaseModel):
    format: Literal[2] = 2
    question: str  # what "positive" means, if a column of labels said so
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
    roster: Roster
    scores: Array  # out of fold
    audit: Audit

    @property
    def labels(self) -> Array:
        return self.roster.labels

    @cached_property
    def strata(self) -> Strata:
        return Strata(self.audit, self.roster.keys, self.labels)

    @cached_property
    def sample(self) -> Sample | None:
        return self.strata.sample() if self.audit.answers else None

    @cached_property
    def answers(self) -> Array:
        """Return each row's answer: 1 for yes, 0 for no, and NaN if it has none."""
        if not self.audit.answers:
            return np.full(len(self.scores), np.nan)
        given = {key: float(answer.yes) for key, answer in self.audit.answers.items()}
        return np.asarray(self.roster.keys.map(given), float)

    def drawn(self, rows: list[int]) -> list[Drawn]:
        """Return the sheet's lines for these rows, with marks that cannot be read as numbers."""
        token, ids = digest([self.scores.tolist(), self.labels.tolist()])[:6], self.roster.plain_ids
        keys = self.roster.keys
        return [Drawn(key=keys[row], id=ids[row], mark=f"fit{token}-{row + 1}") for row in rows]
