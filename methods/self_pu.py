"""Self-PU (Chen et al., ICML 2020): self-paced selection, self-calibration, self-distillation."""

import copy
import math
import warnings
from collections.abc import Iterator, Set
from contextlib import contextmanager
from functools import partial
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.api import (
    Backbone,
    Batch,
    Blueprint,
    Indices,
    Loop,
    Need,
    Range,
    Report,
    Settings,
    Setup,
    Value,
    average_into,
    cosine,
    entropy,
    frozen_statistics,
    learning_rate,
    predict,
    ramp,
    redrawn_part,
    set_learning_rate,
    setting,
    upload,
)

from .nnpu import non_negative, risks
from .support import SupportMethod, SupportSettings

VIRTUAL_STEP = 1e-3
TEACHER_DECAY = 0.999
# The schedule counts in stages, which are 10 epochs long in the authors' runs.
SELECTIONS = 4
DISTIL_FROM_STAGE = 5
UNTRUSTED = -1.0


class SelfPUSettings(SupportSettings):
    lr: float = learning_rate(5e-4, 4e-5, 5e-3)
    batch_size: int = setting(256, "Rows in a batch.", ge=1, search=Range(32, 640, log=True))
    redraw_unlabeled: bool = redrawn_part()
    stage_epochs: int = setting(10, "Epochs between selections; distilling starts at 5×.", ge=1)
    first_pace: float = setting(0.2, "Student 1 trusts up to 0.8× this share of U.", gt=0, le=1)
    second_pace: float = setting(0.3, "The same for student 2.", gt=0, le=1)
    rank_drawn: bool = setting(
        False,
        "Trust rows anew in each epoch, among those it draws. That is cheaper.",
        added_later=True,
    )
    soft_labels: bool = setting(True, "Trusted rows minimise entropy, not cross-entropy.")
    calibration: Literal["entropy", "cross_entropy", "none"] = setting(
        "entropy",
        "What the row weights should lower on the support rows.",
        search=("entropy", "cross_entropy"),
    )
    gamma: float = setting(1 / 16, "Most entropy weight in a batch, as a share of its size.", ge=0)
    alpha: float = setting(10.0, "Students agree only if nnPU's loss is alpha× their gap.", gt=0)
    beta: float = setting(0.3, "Weight of the teachers; the released code acts as 0.", ge=0)
    predictor: Literal["best", "first"] = setting(
        "best", "The best of the four networks on the support rows, or student 1 and its teacher."
    )


def trusted_count(unlabeled: int, pace: float, selection: int) -> int:
    """Return the rows trusted at each end of the ranking after a selection, counted from 1."""
    return math.floor(round(unlabeled * pace * selection / 10, 6))


def teacher_ramp(stages: float) -> float:
    return ramp((stages - 3) / 40)


def calibrated_loss(logits: Tensor, labeled: Tensor, prior: float, a: Tensor, b: Tensor) -> Tensor:
    return non_negative(*risks(logits, labeled, prior, a)) + (b * entropy(logits)).mean()


def weight_gains(
    net: nn.Module, batch: Batch, prior: float, support_loss: Tensor
) -> tuple[Tensor, Tensor]:
    """Return how much the support loss falls per unit of each row's two weights.

    A virtual step at zero weights moves nothing, so one forward-mode pass along the support
    loss's gradient replaces the differentiable copy of the network.
    """
    names, parameters = zip(*net.named_parameters(), strict=True)

    def logits_at(*values: Tensor) -> Tensor:
        logits: Tensor = torch.func.functional_call(
            net, dict(zip(names, values, strict=True)), batch.x
        )
        return logits

    direction = torch.autograd.grad(support_loss, parameters)
    logits, drift, *_ = torch.func.jvp(logits_at, tuple(p.detach() for p in parameters), direction)
    logits = logits.detach().requires_grad_()
    positive, negative = risks(logits, batch.labeled, prior)
    (risk_slope,) = torch.autograd.grad(positive + negative, logits)
    (entropy_slope,) = torch.autograd.grad(-entropy(logits).mean(), logits)
    return VIRTUAL_STEP * drift * risk_slope, VIRTUAL_STEP * drift * entropy_slope


@contextmanager
def forward_mode(net: Backbone) -> Iterator[None]:
    """Turn off bf16, which forward-mode derivatives lack, and a warning about torch's own code."""
    bf16, net.bf16 = net.bf16, False
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*torch.jit.script")
            yield
    finally:
        net.bf16 = bf16


def row_weights(
    gain_a: Tensor, gain_b: Tensor, labeled: Tensor, budget: float
) -> tuple[Tensor, Tensor]:
    a, b = gain_a.clamp(min=0) + 1e-10, gain_b.clamp(min=0)
    b = b / (a + b) * (1 - labeled)
    b = b * (b.cumsum(0) - b < budget)
    return 1 - b, b


class SelfPU(SupportMethod):
    name, title, order = "self_pu", "Self-PU", 40
    groups = {"all"}
    replayable = True
    needs = {"prior", "support"}
    settings: SelfPUSettings
    scores_with = ("networks", "chosen")
    passes = 4.5
    trusted: Tensor
    chosen: Tensor
    presets = {
        "all": {"weight_decay": 5e-3, "support_batch": 256},
        "paper": {"epochs": 200, "beta": 0.0},
        "short": {"stage_epochs": 2, "max_unlabeled": 2000, "batch_size": 128, "support_batch": 64},
        "short/image": {"redraw_unlabeled": True},
        "short/lenet5": {"max_unlabeled": 7000, "batch_size": 256, "support_batch": 128},
        "short/table": {"steps": 6, "batch_size": 256, "max_unlabeled": 0},
        "smoke": {"epochs": 6, "stage_epochs": 1, "steps": 1, "support_batch": 32},
        "modern/table": {"steps": 12},  # a student takes further steps on its clean rows
        "modern/image": {
            **{"steps": 0, "batch_size": 128, "support_batch": 64, "max_unlabeled": 3000},
            # Ranking all of U and calibrating would otherwise take most of the compute.
            **{"rank_drawn": True, "stage_epochs": 1},
            **{"soft_labels": False, "calibration": "cross_entropy"},
        },
    }

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.students = [self.net, setup.new_network()]
        self.teachers = [copy.deepcopy(student) for student in self.students]
        self.networks = nn.ModuleList(self.students + self.teachers)
        self.optimizers = [self.optimizer, self.new_optimizer(self.students[1].parameters())]
        # Each student's label for each row of `data.rows`.
        self.register_buffer("trusted", torch.full((2, len(self.data.rows)), UNTRUSTED))
        self.register_buffer("chosen", torch.tensor(0))

    @classmethod
    def needs_for(cls, settings: Settings) -> Set[Need]:
        assert isinstance(settings, SelfPUSettings)
        reads_support = settings.calibration != "none" or settings.predictor == "best"
        return cls.needs if reads_support else {"prior"}

    @classmethod
    def warmup_for(cls, settings: Settings) -> int:
        assert isinstance(settings, SelfPUSettings)
        return settings.stage_epochs

    @classmethod
    def at_equal_compute(cls, start: Settings, settings: Settings) -> dict[str, Value]:
        assert isinstance(start, SelfPUSettings)
        support = max(2, round(start.support_batch * settings.batch_size / start.batch_size))
        return super().at_equal_compute(start, settings) | {"support_batch": support}

    @property
    def stages(self) -> float:
        return self.current_epoch / self.settings.stage_epochs

    @property
    def distilling(self) -> bool:
        return self.stages >= DISTIL_FROM_STAGE

    @classmethod
    def new_part(cls, name: str, blueprint: Blueprint) -> nn.Module:
        return nn.ModuleList(blueprint.new_network() for _ in range(4))

    def score(self, x: Tensor) -> Tensor:
        logits: Tensor = self.networks[int(self.chosen)](x)
        return logits

    def epoch(self, epoch: int, loop: Loop) -> None:
        for optimizer in self.optimizers:
            set_learning_rate(
                optimizer, self.settings.lr, cosine(1, 0, epoch / self.settings.epochs)
            )
        if self.stages == DISTIL_FROM_STAGE:
            for teacher, student in zip(self.teachers, self.students, strict=True):
                teacher.load_state_dict(student.state_dict())
        unlabeled, earlier_selections = loop.unlabeled, (epoch - 1) // self.settings.stage_epochs
        if self.settings.rank_drawn and earlier_selections > 0:
            self.select_trusted(min(earlier_selections, SELECTIONS), unlabeled)
        is_trusted = self.trusted.cpu().numpy()[:, unlabeled] != UNTRUSTED
        for who in (0, 1):
            loop.run(loop.shuffled(unlabeled[is_trusted[who]]), partial(self.trusted_step, who))
        self.update_teachers(earlier_this_epoch=0)
        for who in (0, 1):
            loop.run(self.stream(unlabeled[~is_trusted[who]]), partial(self.untrusted_step, who))
        self.update_teachers(earlier_this_epoch=1)
        if self.stages in range(1, SELECTIONS + 1) and not self.settings.rank_drawn:
            self.select_trusted(int(self.stages), self.data.unlabeled_index)
        with self.averaged():
            self.choose_predictor()

    def stream(self, untrusted: Indices) -> list[Indices]:
        """Draw batches in which the positives are spread evenly among the untrusted rows."""
        size, known = self.settings.batch_size, self.data.positive_index
        places = np.arange(0, len(untrusted), max(1, len(untrusted) // len(known)))
        positives = np.resize(self.rng.permutation(known), len(places))
        rows = np.insert(self.rng.permutation(untrusted), places, positives)
        batches = np.split(rows, range(size, len(rows), size))
        return batches[: self.settings.steps or None]

    def trusted_step(self, who: int, batch: Batch) -> Report:
        logits = self.students[who](batch.x)
        if self.settings.soft_labels:
            loss = entropy(logits).mean()
        else:
            labels = self.trusted[who][batch.index]
            loss = functional.binary_cross_entropy_with_logits(logits, labels)
        if self.distilling:
            loss = loss + self.teacher_loss(who, batch.x, logits)
        return {"trusted_loss": self.descend(loss, self.optimizers[who])}

    def untrusted_step(self, who: int, batch: Batch) -> Report:
        student, prior = self.students[who], self.data.prior
        if 1 <= self.stages < DISTIL_FROM_STAGE and self.settings.calibration != "none":
            a, b = self.calibrate(student, batch)
            loss = calibrated_loss(student(batch.x), batch.labeled, prior, a, b)
            return self.descend(loss, self.optimizers[who])
        logits = student(batch.x)
        loss = non_negative(*risks(logits, batch.labeled, prior))
        if self.distilling:
            gap = self.gap(logits, self.students[1 - who], batch.x)
            loss = loss + gap * (self.settings.alpha * gap < loss)
            loss = loss + self.teacher_loss(who, batch.x, logits)
        return self.descend(loss, self.optimizers[who])

    def calibrate(self, student: Backbone, batch: Batch) -> tuple[Tensor, Tensor]:
        x, labels = self.draw_support()
        with frozen_statistics(student), forward_mode(student):
            if self.settings.calibration == "entropy":
                loss = 2 * entropy(student(x)).mean()
            else:
                loss = functional.binary_cross_entropy_with_logits(student(x), labels)
            gains = weight_gains(student, batch, self.data.prior, loss)
        return row_weights(*gains, batch.labeled, self.settings.gamma * self.settings.batch_size)

    def teacher_loss(self, who: int, x: Tensor, logits: Tensor) -> Tensor:
        weight = self.settings.beta * teacher_ramp(self.stages)
        return weight * self.gap(logits, self.teachers[who], x)

    @staticmethod
    def gap(logits: Tensor, other: Backbone, x: Tensor) -> Tensor:
        with torch.no_grad():
            target = other(x).sigmoid()
        return functional.mse_loss(logits.sigmoid(), target)

    def update_teachers(self, earlier_this_epoch: int) -> None:
        if self.distilling:
            epochs = self.current_epoch - DISTIL_FROM_STAGE * self.settings.stage_epochs
            decay = min(1 - 1 / (2 * epochs + earlier_this_epoch + 1), TEACHER_DECAY)
            for teacher, student in zip(self.teachers, self.students, strict=True):
                average_into(teacher, student, decay)

    def select_trusted(self, selection: int, rows: Indices) -> None:
        self.trusted.fill_(UNTRUSTED)
        for who, pace in enumerate((self.settings.first_pace, self.settings.second_pace)):
            scores = predict(self.students[who], self.data.rows.subset(rows))
            ranked = upload(rows, self.device)[scores.argsort(stable=True)]
            count = trusted_count(len(ranked), pace, selection)
            self.trusted[who, ranked[:count]] = 0.0
            self.trusted[who, ranked[len(ranked) - count :]] = 1.0

    def choose_predictor(self) -> None:
        if self.settings.predictor == "first":
            self.chosen.fill_(len(self.students) if self.distilling else 0)
            return
        support = self.data.support
        kept = torch.as_tensor(np.concatenate(self.support_by_class), device=self.device)
        rows, labels = support.rows.subset(kept), support.labels[kept]
        candidates = self.students + self.teachers if self.distilling else self.students
        correct = [((predict(net, rows) > 0) == labels).sum() for net in candidates]
        self.chosen = torch.stack(correct).argmax()
