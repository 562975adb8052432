"""Estimating the prior, comparing the candidates out of fold, and keeping the winner."""

import logging
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from bench import presets, prior
from bench.api import Method, Settings
from bench.backbones import FOR_OWN_DATA, outline
from bench.data.groups import deal_folds, noise_factor, row_groups
from bench.data.scaling import scaling
from bench.encoders import HEAD, is_encoder
from bench.engine.evaluator import Diverged
from bench.errors import BenchError
from bench.fit.calibration import calibrate
from bench.fit.criteria import proxy_auc
from bench.fit.folds import CrossFit, Folds, Unusable
from bench.fit.model import Model, Recipe
from bench.registry import Registry
from bench.spec import Array, Budget, Value, needs_negatives, stream

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    methods: Sequence[str] = ("fit",)
    prior: str | float = "auto"
    backbone: str | None = None
    set: Mapping[str, Value] = field(default_factory=dict)
    budget: Budget = "short"
    folds: int = 5
    seed: int = 0
    seconds: float | None = None
    device: str = "cpu"


@dataclass(frozen=True)
class Candidate:
    kind: type[Method]
    skipped: str = ""  # the reason, if it could not win
    logits: Array | None = None  # out of fold, in the caller's order
    proxy_auc: float = 0.0
    seconds: float = 0.0


@dataclass(frozen=True)
class Outcome:
    model: Model
    estimate: prior.Estimate
    candidates: list[Candidate]  # the winner first
    probabilities: Array  # out of fold, for labeled rows too
    noise_factor: float


def run_contest(
    x: Array, labeled: Array, request: Request, registry: Registry, keys: Sequence[Array] = ()
) -> Outcome:
    """Rows that share a value of one of `keys`, such as a customer's id, stay in one fold."""
    deadline = time.monotonic() + (math.inf if request.seconds is None else request.seconds)
    backbone, entrants, candidates = _entrants(x, request, registry)
    groups = row_groups(x, *keys)
    fold_of = deal_folds(labeled, groups, request.folds, request.seed)
    estimate = _prior(x, labeled, groups, request)
    order = stream(request.seed, "rows").permutation(len(x))
    folds = Folds(
        x[order], labeled[order], fold_of[order], prior.usable(estimate.prior), request.seed
    )
    best: tuple[Candidate, CrossFit] | None = None
    for kind, settings in entrants.items():
        started = time.monotonic()
        try:
            with _training_alone():
                # The budget never stops the search before it has one answer.
                limit = deadline if best else math.inf
                fit = folds.cross_fit(kind, settings, backbone, request.device, limit)
        except (Unusable, Diverged) as error:
            log.info("Skipped %s: %s.", kind.name, error)
            candidates.append(Candidate(kind, str(error)))
            continue
        auc, seconds = proxy_auc(fit.logits, folds.labeled), time.monotonic() - started
        candidates.append(Candidate(kind, "", fit.logits[order.argsort()], auc, seconds))
        log.info("%s: proxy AUC %.4f, %.0f s.", kind.name, auc, seconds)
        if best is None or auc > best[0].proxy_auc:
            best = candidates[-1], fit
    if best is None:
        raise _no_method(candidates)
    winner, fit = best
    model = _model(winner.kind, entrants[winner.kind], backbone, fit, folds)
    candidates.sort(key=lambda candidate: -candidate.proxy_auc)
    return Outcome(
        model,
        estimate,
        candidates,
        model.recipe.calibration(fit.logits[order.argsort()]),
        noise_factor(groups[labeled]),
    )


def _entrants(
    x: Array, request: Request, registry: Registry
) -> tuple[str, dict[type[Method], Settings], list[Candidate]]:
    """The network, the methods that can run, cheapest first, and those that cannot."""
    encoded = is_encoder(request.backbone or "")
    kind_of_input = "image" if x.ndim == 4 else "table"
    backbone = HEAD if encoded else request.backbone or FOR_OWN_DATA[kind_of_input]
    network = outline(backbone, x.shape[1:])
    methods = sorted(registry.expand(request.methods), key=lambda method: method.uses_network)
    targets = presets.targets_for(kind_of_input, backbone, encoded)
    entrants, skipped = {}, []
    for kind, given in presets.overrides_by_method(request.set, methods).items():
        settings = presets.resolve(kind, request.budget, targets, given)
        if needs_negatives(kind.needs_for(settings)):
            skipped.append(Candidate(kind, "it needs labeled negatives"))
            log.info("Skipped %s: %s.", kind.name, skipped[-1].skipped)
        else:
            presets.check(kind, settings, network, len(x) // request.folds, "this data")
            entrants[kind] = settings
    if not entrants:
        raise _no_method(skipped)
    if request.backbone and not (encoded or any(kind.uses_network for kind in entrants)):
        log.warning("None of these methods has a network, so the backbone changes nothing.")
    return backbone, entrants, skipped


def _prior(x: Array, labeled: Array, groups: Array, request: Request) -> prior.Estimate:
    source = prior.prior_source(request.prior, ())
    if source not in prior.ESTIMATORS:
        return prior.Estimate(float(source), "given", int(labeled.sum()), int((~labeled).sum()))
    samples = [
        prior.sample_rows(np.flatnonzero(s), source, request.seed) for s in (labeled, ~labeled)
    ]
    estimate = prior.estimate(
        x[samples[0]], x[samples[1]], source, request.seed, groups[np.concatenate(samples)]
    )
    log.info("Prior: %.3g of the unlabeled rows are positive.", estimate.prior)
    return estimate


def _model(
    kind: type[Method], settings: Settings, backbone: str, fit: CrossFit, folds: Folds
) -> Model:
    centre, spread = scaling(folds.data)
    recipe = Recipe(
        method=kind.name,
        method_revision=kind.revision,
        settings=settings.model_dump(),
        backbone=backbone,
        epoch=fit.epoch,
        prior=folds.prior,
        row_shape=folds.data.row_shape,
        centre=centre.tolist(),
        spread=spread.tolist(),
        member_sizes=[(member.positives, member.rows) for member in fit.members],
        calibration=calibrate(fit.logits, folds.labeled, folds.prior),
    )
    members = enumerate(fit.members)
    return Model(recipe, kind, {f"{i}.{k}": v for i, m in members for k, v in m.state.items()})


def _no_method(candidates: Sequence[Candidate]) -> BenchError:
    reasons = "; ".join(f"{candidate.kind.name}: {candidate.skipped}" for candidate in candidates)
    return BenchError(f"No method gave a usable model ({reasons}). Try other methods or a prior.")


@contextmanager
def _training_alone() -> Iterator[None]:
    """One thread, so that cores change no result. The caller's torch is left as it was."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1), torch.random.fork_rng(devices=[]), torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(threads)
