"""Estimating the prior, comparing the candidates out of fold, and keeping the winner."""

import logging
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from threadpoolctl import threadpool_limits

from bench import prior
from bench.api import Method, Settings
from bench.backbones import FOR_OWN_DATA, meta_backbone
from bench.backbones.encoders import HEAD, is_encoder
from bench.catalog import presets
from bench.catalog.registry import Registry
from bench.core.errors import BenchError
from bench.core.options import FitOptions
from bench.core.pu_math import clip_prior, proxy_auc
from bench.core.spec import Array, needs_negatives, stream
from bench.data.groups import deal_folds, noise_factor
from bench.data.scaling import scaling
from bench.engine.evaluator import Diverged
from bench.fit.calibration import calibrate
from bench.fit.folds import CrossFit, Folds, Unusable
from bench.fit.model import Model, ModelSpec
from bench.userdata.examples import Examples
from bench.userdata.labels import NEGATIVE, POSITIVE

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Candidate:
    kind: type[Method]
    skipped: str = ""  # the reason, if it could not win
    logits: Array | None = None  # out of fold, in the caller's order
    proxy_auc: float = 0.0
    seconds: float = 0.0


@dataclass(frozen=True)
class Fit:
    model: Model
    estimate: prior.Estimate
    candidates: list[Candidate]  # the winner first
    probabilities: Array  # out of fold, for labeled rows too
    noise_factor: float
    labeled: Array


def fit_examples(examples: Examples, options: FitOptions) -> Fit:
    deadline = time.monotonic() + (math.inf if options.time_budget is None else options.time_budget)
    used = examples.labels != NEGATIVE
    x = examples.x if used.all() else examples.x[used]
    labeled, groups = examples.labels[used] == POSITIVE, examples.groups[used]
    backbone, runnable, candidates = _runnable(x, options)
    fold_of = deal_folds(labeled, groups, options.folds, options.seed)
    if (source := prior.prior_source(options.prior, ())) in prior.ESTIMATORS:
        estimate = prior.estimate(x, labeled, source, options.seed, groups)
    else:
        estimate = prior.Estimate(float(source), "given", labeled.sum(), (~labeled).sum())
    order = stream(options.seed, "rows").permutation(len(x))
    folds = Folds(
        x[order], labeled[order], fold_of[order], clip_prior(estimate.prior), options.seed
    )
    best: tuple[Candidate, CrossFit] | None = None
    for kind, settings in runnable.items():
        started = time.monotonic()
        try:
            with _training_alone():
                # The budget never stops the search before it has one answer.
                limit = deadline if best else math.inf
                fit = folds.cross_fit(kind, settings, backbone, options.device, limit)
        except (Unusable, Diverged) as error:
            log.info("Skipped %s: %s.", kind.name, error)
            candidates.append(Candidate(kind, str(error)))
            continue
        auc, seconds = (
            proxy_auc(fit.logits[folds.labeled], fit.logits[~folds.labeled]),
            time.monotonic() - started,
        )
        candidates.append(Candidate(kind, "", fit.logits[order.argsort()], auc, seconds))
        log.info("%s: proxy AUC %.4f, %.0f s.", kind.name, auc, seconds)
        if best is None or auc > best[0].proxy_auc:
            best = candidates[-1], fit
    if best is None:
        raise _no_method(candidates)
    winner, fit = best
    model = _model(winner.kind, runnable[winner.kind], backbone, fit, folds)
    candidates.sort(key=lambda candidate: -candidate.proxy_auc)
    return Fit(
        model,
        estimate,
        candidates,
        model.spec.calibration(fit.logits[order.argsort()]),
        noise_factor(groups[labeled]),
        labeled,
    )


def _runnable(
    x: Array, options: FitOptions
) -> tuple[str, dict[type[Method], Settings], list[Candidate]]:
    """The network, the methods that can run, cheapest first, and those that cannot."""
    encoded = is_encoder(options.backbone or "")
    kind_of_input = "image" if x.ndim == 4 else "table"
    backbone = HEAD if encoded else options.backbone or FOR_OWN_DATA[kind_of_input]
    network = meta_backbone(backbone, x.shape[1:])
    methods = sorted(
        Registry.of(options.plugin, options.methods).expand(options.methods or ["fit"]),
        key=lambda method: method.uses_network,
    )
    runnable, skipped = {}, []
    for kind, given in presets.overrides_by_method(options.set, methods).items():
        settings = presets.settings_for(
            kind, options.budget, kind_of_input, options.backbone or backbone, given
        )
        if needs_negatives(kind.needs_for(settings)):
            skipped.append(Candidate(kind, "it needs labeled negatives"))
            log.info("Skipped %s: %s.", kind.name, skipped[-1].skipped)
        else:
            presets.check(kind, settings, network, len(x) // options.folds, "this data")
            runnable[kind] = settings
    if not runnable:
        raise _no_method(skipped)
    if options.backbone and not (encoded or any(kind.uses_network for kind in runnable)):
        log.warning("None of these methods has a network, so the backbone changes nothing.")
    return backbone, runnable, skipped


def _model(
    kind: type[Method], settings: Settings, backbone: str, fit: CrossFit, folds: Folds
) -> Model:
    centre, spread = scaling(folds.data)
    spec = ModelSpec(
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
    return Model(spec, kind, {f"{i}.{k}": v for i, m in members for k, v in m.state.items()})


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
