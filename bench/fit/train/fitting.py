"""The one function that fits: a prior, the candidates out of fold, and the winner's model."""

import logging
import math
import time
from dataclasses import dataclass

import joblib

from bench import prior
from bench.core.errors import BenchError, option
from bench.core.fit_options import Cut, FitOptions
from bench.core.spec import Array
from bench.datasets.groups import deal_folds, noise_factor
from bench.datasets.scaling import scaling
from bench.engine import machine
from bench.fit.audit.roster import Roster
from bench.fit.audit.sample import Audit
from bench.fit.conclusions.decision import objection
from bench.fit.conclusions.explanation import explain
from bench.fit.conclusions.findings import CandidateScore, Evidence, Findings
from bench.fit.model import Component, Model, ModelSpec
from bench.fit.train.candidates import candidates_for
from bench.fit.train.criteria import difference_error
from bench.fit.train.folds import Folds
from bench.fit.train.selection import CandidateResult, Selection, no_method
from bench.prior import support
from bench.prior.of_examples import estimate_of
from bench.userdata.examples import Examples
from bench.userdata.labels import FEWEST_ROWS, NEGATIVE, POSITIVE, UNLABELED

log = logging.getLogger(__name__)
FEW_GROUPS = (
    "The labeled positives belong to only {} groups, which is too few to judge a ranking. Rows "
    "with the same id or group count as one case, so check {} and {}."
)
NOISE_ERRORS = 1.96


@dataclass(frozen=True)
class Fit:
    model: Model
    findings: Findings


def fit_examples(examples: Examples, options: FitOptions, has_answers: bool = False) -> Fit:
    """Estimate the prior, compare the candidates, and return the winner's model and findings.

    `has_answers` allows a cut that needs a prior, since an earlier audit may supply one.
    """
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
    if problem := objection(Cut.of(options.cut), has_answers or estimate.prior is not None):
        raise BenchError(problem)
    folds = Folds(examples, fold_of, estimate.value, options)
    results = Selection(folds, skipped, jobs).compare(candidates, deadline)
    winner, noise = results[0], noise_factor(examples.groups[labels == POSITIVE])
    model = _model(winner, folds)
    of_p, of_u = (winner.scores[labels == side] for side in (POSITIVE, UNLABELED))
    signal = support.has_signal(of_p, of_u, noise)
    warnings, groups = examples.warnings, len(set(examples.groups[labels == POSITIVE]))
    if not signal and groups < FEWEST_ROWS:
        warnings = [*warnings, FEW_GROUPS.format(groups, option("id"), option("group"))]
    with machine.isolated_torch_state():
        explanation = explain(model, examples, winner.scores, fold_of, options.seed)
    evidence = Evidence(
        question=examples.question,
        estimate=estimate,
        candidates=[_score(result, winner, labels, noise) for result in results],
        averaged=[part.candidate.name for part in winner.parts] if winner.parts[1:] else [],
        has_signal=signal,
        explanation=explanation,
        reading=examples.notes,
        warnings=warnings,
    )
    return Fit(model, Findings(evidence, Roster.of(examples), winner.scores, Audit()))


def _score(
    result: CandidateResult, winner: CandidateResult, labels: Array, noise: float
) -> CandidateScore:
    if result.skipped:
        return CandidateScore(method=result.name, title=result.title, skipped=result.skipped)
    used = labels != NEGATIVE
    error = difference_error(winner.scores[used], result.scores[used], labels[used] == POSITIVE)
    return CandidateScore(
        method=result.name,
        title=result.title,
        proxy_auc=result.proxy_auc,
        behind=winner.proxy_auc - result.proxy_auc,
        noise=NOISE_ERRORS * noise * error,
        seconds=round(result.seconds, 1),
    )


def _model(winner: CandidateResult, folds: Folds) -> Model:
    components, kinds, networks = [], {}, {}
    tensors: dict[str, Array] = {}
    for place, part in enumerate(winner.parts):
        kind, _, backbone = part.candidate.classes()
        if not isinstance(backbone, str):
            networks[backbone.name] = backbone
        kinds[kind.name] = kind
        components.append(
            Component(
                method=kind.name,
                method_revision=kind.revision,
                settings=part.candidate.settings,
                backbone=part.candidate.backbone,
                code_hash="".join(plugin.code_hash for plugin in part.candidate.plugins),
                epoch=part.epoch,
                member_sizes=[member.sizes for member in part.members],
                member_priors=[member.prior for member in part.members],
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
        sparse_width=folds.sparse_width,
        beside_sparse=folds.beside_sparse,
    )
    model = Model(spec, kinds, networks, tensors)
    with machine.isolated_torch_state():
        for component in spec.components:
            component.probe = model.probe(component)
    return model
