"""From a job to its record."""

import bdb
import functools
import sys
import traceback
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from bench.api.method import settings_class
from bench.backbones.encoders import head_for
from bench.backbones.encoders.hub import require_same
from bench.backbones.encoders.images import image_encoder, image_features
from bench.core.errors import BenchError, describe, option
from bench.core.options import Rule
from bench.core.pu_math import clip_prior
from bench.core.recipe import Recipe
from bench.core.spec import CORE_REVISION, digest
from bench.datasets.decoded import DecodedDataset, open_decoded
from bench.datasets.split import Split, split_of
from bench.datasets.tasks import get_task
from bench.engine import machine
from bench.engine.checkpoint import Checkpoint
from bench.engine.device_split import DeviceSplit
from bench.engine.evaluator import Diverged
from bench.engine.job import Job, raise_if_crowded
from bench.engine.kept import Keeper
from bench.engine.precision import uses_bf16
from bench.engine.training import DIGITS, Training
from bench.plugins.data_files import FilesRead
from bench.plugins.registry import Registry
from bench.prior import ESTIMATORS
from bench.prior.of_split import estimate_for
from bench.store import Record
from bench.store.estimates import shipped_estimate
from bench.store.record import CRITERION, HOLDOUT_SCORE, Curves

OnEpoch = Callable[[int, Curves], None]


def run_trial(
    job: Job, device: str, checkpoint: Path, on_epoch: OnEpoch = lambda done, curves: None
) -> tuple[Record, dict[str, bytes]]:
    """Train one trial, and return its record and the files to keep."""
    attempt = Attempt(job, device, checkpoint)
    try:
        machine.prepare(device)
        status = attempt.train(on_epoch)
        return attempt.record(status), attempt.keeper.files() if job.keep and status == "ok" else {}
    except Diverged as error:
        record = attempt.record("failed", f"Diverged: {error}. Try setting a lower `lr`.")
        return record.model_copy(update={"diverged": True}), {}
    except BenchError as error:
        reason = str(error)
    except bdb.BdbQuit:
        if sys.stdin.isatty():
            raise KeyboardInterrupt from None
        reason = f"It met a breakpoint, which takes {option('debug')} and a terminal."
    except (Exception, SystemExit) as error:
        raise_if_crowded(error)
        reason = f"{describe(error)}\n{traceback.format_exc()}"
    return attempt.record("failed", reason), {}


@functools.lru_cache(maxsize=2)
def _embedded(
    content_hash: str, name: str, encoder_hash: str, device: str, bf16: bool
) -> DecodedDataset:
    """Return an image set as a table of an encoder's features, in the same order."""
    data, key = open_decoded(content_hash), digest([content_hash, encoder_hash, bf16])
    train, test = (
        image_features(name, x, device, bf16, encoder_hash) for x in (data.train_x, data.test_x)
    )
    image_encoder.cache_clear()
    return replace(data, train_x=train, test_x=test, hash=key)


def _leader(training: Training, rule: Rule) -> int | None:
    """Return the epoch that the rule chooses so far, counted from 1, if there is one yet."""
    if rule == "last":
        return len(training.history) if training.finished else None
    warmup = training.method.warmup_epochs
    scores = [epoch[CRITERION[rule]] for epoch in training.history[warmup:]]
    return warmup + scores.index(max(scores)) + 1 if scores else None


def _newest_leads(training: Training, rule: Rule) -> bool:
    return _leader(training, rule) == len(training.history)


class Attempt:
    """One try at a trial. It gathers the record as it goes, so that a failure has one too."""

    def __init__(self, job: Job, device: str, checkpoint: Path) -> None:
        self.job, self.spec, self.device = job, job.trial.spec, device
        self.bf16 = False  # deciding it asks the device, which may fail
        self.meter = machine.Meter()
        self.warnings: list[str] = []
        owner = digest([job.id, job.trial.metadata.plugin_hash, job.trial.metadata.role == "tune"])
        owner += job.trial.metadata.data_copy  # copies of the data may share a trial's id
        self.checkpoint = Checkpoint(checkpoint, owner, self.warnings.append)
        self.files_read = FilesRead(job.plugins)
        self.on_device: DeviceSplit | None = None
        self.training: Training | None = None
        self.resumed_from = 0

    def train(self, on_epoch: OnEpoch) -> str:
        training = self.training = self._resume()
        while not training.finished:
            if self.job.prune_below and self.job.should_prune(training.curves()):
                return "pruned"
            with self.files_read.watching():
                training.run_epoch()
                if self.spec.holdout_rule:
                    self._score_holdout(training, self.spec.holdout_rule)
            if self.job.keep and _newest_leads(training, self.job.rule):
                self.keeper.select(training.method)
            self.checkpoint.save_if_due(
                lambda: (
                    training.state_dict()
                    | {"cost": self.meter.read(), "bf16": self.bf16}
                    | {"selected": self.keeper.selected, "files_read": self.files_read.stored()}
                )
            )
            on_epoch(len(training.history), training.curves())
        return "ok"

    def _score_holdout(self, training: Training, rule: Rule) -> None:
        """Score the held-out rows, if the rule would choose the newest epoch so far."""
        if _newest_leads(training, rule):
            newest = training.history[-1]
            score = self.evaluator.holdout_score(training.method, rule, newest["threshold"])
            newest[HOLDOUT_SCORE] = round(float(score), DIGITS)

    def record(self, status: str, error: str = "") -> Record:
        on_device, training = self.on_device, self.training
        return Record.model_validate(
            {
                **dict(self.job.trial),
                "status": status,
                "error": error,
                "warnings": list(dict.fromkeys(self.warnings)),
                "prior": on_device.prior if on_device else None,
                "true_prior": on_device.split.true_prior if on_device else None,
                "warmup_epochs": training.method.warmup_epochs if training else 0,
                "uses_backbone": training.uses_backbone if training else True,
                "files_read": self.files_read.stored(),
                "curves": training.curves() if training else {},
                "run": machine.describe_run(self.meter, self.device, self.bf16, self.resumed_from),
            }
        )

    def _resume(self) -> Training:
        training = self.assemble()
        if state := self.checkpoint.load():
            try:
                if state.get("bf16", self.bf16) != self.bf16:  # `auto` depends on the machine
                    raise ValueError("it was trained in another precision")
                selected = state.get("selected", {})
                training.history = state["history"]
                if self.job.keep and not self.keeper.covers(
                    selected, _leader(training, self.job.rule)
                ):
                    raise ValueError("it holds no selected epoch to keep")
                self.files_read.resume(state.get("files_read", {}))
                training.load_state_dict(state)
            except (RuntimeError, ValueError) as error:  # a module was renamed, say
                self.checkpoint.reject(error)
                return self.assemble()
            self.meter.earlier, self.resumed_from = state["cost"], len(training.history)
            self.keeper.selected = selected if self.job.keep else {}
        return training

    def assemble(self) -> Training:
        spec = self.spec
        self.bf16 = uses_bf16(spec.precision, spec.backbone, self.device)
        registry = Registry(self.job.plugins, installed=False)
        kind = registry[spec.method]
        recipe = Recipe.of(spec)
        wanted = spec.method_revision, spec.core_revision, spec.recipe_revision
        if (kind.revision, CORE_REVISION, recipe.revision(bool(spec.encoder_hash))) != wanted:
            raise BenchError("The worker has another version of the code. Install the same one.")
        data = open_decoded(self.job.trial.content_hash)
        split = split_of(data, self.job.task or get_task(spec.dataset), spec)
        if spec.encoder_hash:
            require_same(spec.backbone, spec.encoder_hash)
            data = _embedded(data.hash, spec.backbone, spec.encoder_hash, self.device, self.bf16)
        prior, is_reference = self._prior(data, split), self.job.trial.metadata.reference_row
        self.on_device = DeviceSplit(data, split, prior, spec.seed, self.device, is_reference)
        # Features and estimates are shared by many trials, so none is charged for them.
        self.meter = machine.Meter()
        settings = settings_class(kind).model_validate(spec.settings)
        evaluator = self.evaluator = self.on_device.evaluator(spec.test_rows, spec.holdout_truth)
        # With an encoder, the precision is the encoder's. Its head is too small to gain.
        backbone = head_for(recipe) if spec.encoder_hash else registry.backbone(spec.backbone)
        bf16 = self.bf16 and not spec.encoder_hash
        untrained = functools.partial(
            Training, kind, settings, self.on_device, backbone, evaluator, bf16, recipe
        )
        self.keeper = Keeper(
            self.job.keep, self.on_device, spec.test_rows, lambda: untrained(replay=False).method
        )
        with self.files_read.watching():
            return untrained(replay=self.job.replay, may_flip=not spec.no_flips)

    def _prior(self, data: DecodedDataset, split: Split) -> float:
        spec = self.spec
        if spec.prior in ESTIMATORS:
            estimate = shipped_estimate(spec) or estimate_for(data, split, spec.prior, spec.seed)
            self.warnings.extend(filter(None, [estimate.warning]))
            prior: float | None = estimate.value
        else:
            prior = split.true_prior if spec.prior == "true" else float(spec.prior)
        assert prior is not None
        wanted = prior * spec.prior_factor
        if (prior := clip_prior(wanted)) != wanted:
            self.warnings.append(f"A prior of {wanted:.3g} cannot be used; it got {prior}.")
        return prior
