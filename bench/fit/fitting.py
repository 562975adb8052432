"""The one function that fits: a prior, the candidates out of fold, and the winner's model."""

import logging
import math
import time
from dataclasses import dataclass, replace

import joblib
import pandas as pd

from bench import prior
from bench.core.fit_options import FitOptions
from bench.core.spec import Array
from bench.data.groups import deal_folds, noise_factor
from bench.data.scaling import scaling
from bench.engine import machine
from bench.fit.audit import Audit
from bench.fit.candidates import candidates_for
from bench.fit.criteria import difference_error
from bench.fit.explanation import explain
from bench.fit.findings import CandidateScore, Evidence, Findings
from bench.fit.folds import Folds
from bench.fit.model import Component, Model, ModelSpec
from bench.fit.selection import Selection, Standing, no_method
from bench.prior import support
from bench.prior.auto import auto
from bench.prior.of_examples import estimate_of
from bench.userdata.examples import Examples
from bench.userdata.labels import NEGATIVE, POSITIVE, UNLABELED

log = logging.getLogger(__name__)
NOISE_ERRORS = 1.96
BETTER_SCORES = 0.03  # in proxy AUC


@dataclass(frozen=True)
class Fit:
    model: Model
    findings: Findings


def fit_examples(examples: Examples, options: FitOptions) -> Fit:
    deadline = time.monotonic() + (math.inf if options.time_budget is None else options.time_budget)
    jobs, labels = options.jobs or joblib.cpu_count(), examples.labels
    source = prior.prior_source(options.prior, ())
    candidates, skipped = candidates_for(examples, options)
    if not candidates:
        raise no_method(skipped)
    fold_of = deal_folds(labels == POSITIVE, examples.groups, options.folds, options.seed)
    if source in prior.ESTIMATORS:
        log.info("Estimating the prior.")
        estimate = estimate_of(examples, source, options.seed, jobs)
    else:
        positives, unlabeled = (int((labels == side).sum()) for side in (POSITIVE, UNLABELED))
        estimate = prior.Estimate(float(source), "given", positives, unlabeled)
    folds = Folds(examples, fold_of, estimate.value, options)
    standings = Selection(folds, skipped, jobs).compare(candidates, deadline)
    winner, noise = standings[0], noise_factor(examples.groups[labels == POSITIVE])
    model = _model(winner, folds)
    of_p, of_u = (winner.scores[labels == side] for side in (POSITIVE, UNLABELED))
    signal = support.has_signal(of_p, of_u, noise)
    if source == "auto":
        estimate = _checked(estimate, winner, labels, noise, signal)
    with machine.borrowed():
        explanation = explain(model, examples, winner.scores, fold_of, options.seed)
    evidence = Evidence(
        estimate=estimate,
        candidates=[_score(standing, winner, labels, noise) for standing in standings],
        averaged=[part.candidate.name for part in winner.parts] if winner.parts[1:] else [],
        has_signal=signal,
        explanation=explanation,
        reading=examples.notes,
        warnings=examples.warnings,
    )
    cells = pd.DataFrame(index=range(len(labels))) if examples.cells is None else examples.cells
    return Fit(model, Findings(evidence, examples.names, labels, winner.scores, cells, Audit()))


def _checked(
    estimate: prior.Estimate, winner: Standing, labels: Array, noise: float, signal: bool
) -> prior.Estimate:
    """The winner may see what the estimator's trees missed: a signal, or a flaw."""
    if not signal:
        return replace(estimate, status="unknown", warning=support.NO_SIGNAL, bounds=(0, 1))
    of_p, of_u, of_n = (winner.scores[labels == side] for side in (POSITIVE, UNLABELED, NEGATIVE))
    if winner.proxy_auc > estimate.proxy_auc + BETTER_SCORES or estimate.bounds == (0, 1):
        estimate = replace(auto(of_p, of_u, noise), other_values={})
    if estimate.status == "supported" and support.Tilt.of(of_p, of_u, noise).is_clear:
        return replace(estimate, status="unknown", warning=support.TILTED)
    if estimate.status == "supported" and support.negatives_score_high(
        of_p, of_u, of_n, estimate.value
    ):
        return replace(estimate, status="unknown", warning=support.IMPURE)
    return estimate


def _score(standing: Standing, winner: Standing, labels: Array, noise: float) -> CandidateScore:
    if standing.skipped:
        return CandidateScore(method=standing.name, title=standing.title, skipped=standing.skipped)
    used = labels != NEGATIVE
    error = difference_error(winner.scores[used], standing.scores[used], labels[used] == POSITIVE)
    return CandidateScore(
        method=standing.name,
        title=standing.title,
        proxy_auc=standing.proxy_auc,
        behind=winner.proxy_auc - standing.proxy_auc,
        noise=NOISE_ERRORS * noise * error,
        seconds=round(standing.seconds, 1),
    )


def _model(winner: Standing, folds: Folds) -> Model:
    components, kinds, networks = [], {}, {}
    tensors: dict[str, Array] = {}
    for place, part in enumerate(winner.parts):
        kind, settings = part.candidate.kind, part.candidate.settings
        if not isinstance(backbone := part.candidate.backbone, str):
            networks[backbone.name] = backbone
        if kind:
            kinds[kind.name] = kind
        components.append(
            Component(
                method=kind.name if kind else part.candidate.name,
                method_revision=kind.revision if kind else 1,
                settings=settings.model_dump() if settings else {},
                backbone=backbone if isinstance(backbone, str) else backbone.name,
                code_hash=part.candidate.code_hash,
                epoch=part.epoch,
                member_sizes=[member.sizes for member in part.members],
                ranks=part.ranks,
                prefix=f"{place}.",
            )
        )
        for fold, member in enumerate(part.members):
            tensors |= {f"{place}.{fold}.{name}": array for name, array in member.state.items()}
    centre, spread = scaling(folds.data)
    spec = ModelSpec(
        components=components,
        training_prior=folds.prior,
        row_shape=folds.data.row_shape,
        centre=centre.tolist(),
        spread=spread.tolist(),
    )
    model = Model(spec, kinds, networks, tensors)
    with machine.borrowed():
        for component in spec.components:
            component.probe = model.probe(component)
    return model
