"""What a fit found, as data and in words."""

from typing import Literal

from pydantic import BaseModel

from bench.catalog.registry import title_of
from bench.core.pu_math import clip_prior, prior_with_positives
from bench.core.spec import Array
from bench.fit.criteria import difference_error, estimated_auc, estimated_quality
from bench.fit.selection import Candidate, Fit
from bench.userdata.examples import Examples

NOISE_ERRORS = 1.96
THRESHOLD = 0.5
WEAK_PROXY_AUC = 0.55


class CandidateScore(BaseModel):
    method: str
    title: str
    skipped: str = ""
    proxy_auc: float | None = None
    estimated_auc: float | None = None
    behind: float | None = None  # the winner, in proxy AUC
    noise: float | None = None  # the 95% margin of that difference
    seconds: float | None = None


class Summary(BaseModel):
    format: Literal[1] = 1
    method: str
    lead_exceeds_noise: bool | None  # none: it had no rival
    prior: float
    prior_interval: tuple[float, float] | None
    prior_source: str
    other_priors: dict[str, float]
    share_in_file: float
    positives: int
    unlabeled: int
    known_negatives: int
    flagged: int
    estimated_precision: float | None
    estimated_recall: float | None
    candidates: list[CandidateScore]
    reading: list[str]
    warnings: list[str]

    def sentences(self) -> list[str]:
        winner, *rivals = (score for score in self.candidates if not score.skipped)
        verdict = "It was the only usable candidate."
        if rivals:
            size = "exceeds" if self.lead_exceeds_noise else "is within"
            verdict = f"Its lead over {rivals[0].title} {size} the noise."
        span = self.prior_interval
        how = "as given" if self.prior_source == "given" else f"estimated by {self.prior_source}"
        if span and self.prior_source != "given":
            how += f"; interval {percent(span[0])} to {percent(span[1])}"
        precision = self.estimated_precision
        return [
            f"Method: {winner.title}. {verdict}",
            f"Prior: {percent(self.prior)} of the {self.unlabeled:,} unlabeled rows are positive "
            f"({how}). With the {self.positives:,} labeled ones, that is "
            f"{percent(self.share_in_file)} of the whole file.",
            f"Predicted positive: {self.flagged:,} unlabeled rows."
            + (
                f" Estimated precision {precision:.0%} and recall {self.estimated_recall:.0%}; "
                "neither could be checked against true labels."
                if precision is not None
                else " Precision and recall cannot be estimated."
            ),
        ]


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def summarise(fit: Fit, examples: Examples) -> Summary:
    labeled, known_negatives = fit.labeled, len(examples.labels) - len(fit.labeled)
    estimate, prior = fit.estimate, fit.estimate.prior
    positives, unlabeled = int(labeled.sum()), int((~labeled).sum())
    scores = [_score(c, fit, labeled) for c in fit.candidates]
    second = next((score for score in scores[1:] if not score.skipped), None)
    flagged = fit.probabilities > THRESHOLD
    blind = estimate.interval == (0, 1)
    precision, recall = (None, None) if blind else estimated_quality(flagged, labeled, prior)
    warnings = [*examples.warnings, *filter(None, [estimate.warning])]
    if fit.candidates[0].proxy_auc < WEAK_PROXY_AUC:
        warnings.append(
            "No method tells the positives from the other rows much better than chance."
        )
    in_both = prior_with_positives(prior, positives, unlabeled)
    return Summary(
        method=scores[0].method,
        lead_exceeds_noise=(second.behind or 0) > (second.noise or 0) if second else None,
        prior=prior,
        prior_interval=(prior, prior) if estimate.estimator == "given" else estimate.interval,
        prior_source=estimate.estimator,
        other_priors=estimate.others,
        share_in_file=in_both * len(labeled) / (len(labeled) + known_negatives),
        positives=positives,
        unlabeled=unlabeled,
        known_negatives=known_negatives,
        flagged=int(flagged[~labeled].sum()),
        estimated_precision=precision,
        estimated_recall=recall,
        candidates=scores,
        reading=examples.notes,
        warnings=warnings,
    )


def _score(candidate: Candidate, fit: Fit, labeled: Array) -> CandidateScore:
    winner, prior = fit.candidates[0], fit.estimate.prior
    names = {"method": candidate.kind.name, "title": title_of(candidate.kind)}
    if candidate.logits is None or winner.logits is None:
        return CandidateScore.model_validate(names | {"skipped": candidate.skipped})
    figures = {
        "proxy_auc": candidate.proxy_auc,
        "estimated_auc": estimated_auc(candidate.proxy_auc, clip_prior(prior)),
        "behind": winner.proxy_auc - candidate.proxy_auc,
        "noise": NOISE_ERRORS
        * fit.noise_factor
        * difference_error(winner.logits, candidate.logits, labeled),
        "seconds": round(candidate.seconds, 1),
    }
    return CandidateScore.model_validate({**names, **figures})
