"""A fitted model: plain data and arrays, from which each fold's methods are built again."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from pydantic import BaseModel, Field

from bench.api import Method, Network, Rows, Setup, Support, TrainingData
from bench.backbones import build_backbone
from bench.catalog.presets import settings_class
from bench.core.errors import BenchError
from bench.core.options import Value
from bench.core.spec import Array
from bench.engine.evaluator import Diverged, logits_of
from bench.fit.calibration import Curve
from bench.fit.candidates import SPARSE
from bench.fit.sparse_logistic import sparse_logits
from bench.userdata.inputs import Inputs

PROBE_ROWS = 16


class Component(BaseModel):
    """One candidate, with a member for each fold."""

    method: str
    method_revision: int
    code_hash: str = ""  # of the plugins
    settings: dict[str, Value]
    backbone: str
    epoch: int
    member_sizes: list[tuple[int, int]] = Field(min_length=1)  # rows of P, and all rows
    ranks: Curve
    prefix: str  # its tensors are named PREFIX + FOLD.NAME
    probe: list[float] = []  # logits of fixed rows, which show whether later code scores alike


class ModelSpec(BaseModel):
    """All that a score needs, but for the tensors."""

    components: list[Component] = Field(min_length=1)
    training_prior: float  # what the methods were given, supported or not
    row_shape: tuple[int, ...]
    centre: float | list[float]
    spread: float | list[float]


@dataclass
class Model:
    spec: ModelSpec
    kinds: dict[str, type[Method]]
    networks: dict[str, type[Network]]  # plugins
    tensors: dict[str, Array]
    _members: dict[str, Method] = field(default_factory=dict, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_members": {}}

    def scores(self, inputs: Inputs, fold: int | None = None) -> Array:
        """Between 0 and 1: the mean over the components, and over the folds unless one is named."""
        try:
            each = [
                part.ranks(self._logits(part, member, inputs))
                for part in self.spec.components
                for member in (range(len(part.member_sizes)) if fold is None else [fold])
            ]
        except Diverged:
            raise BenchError("The model's scores are not finite. Fit it again.") from None
        return np.asarray(np.mean(each, 0))

    def build(self) -> None:
        """Now, so that a damaged file is noticed before any row is read."""
        for part in self.spec.components:
            for fold in range(len(part.member_sizes)) if part.method != SPARSE else ():
                self._member(part, fold)

    def probe(self, part: Component) -> list[float]:
        if part.method == SPARSE:
            return []
        shape = (PROBE_ROWS, *self.spec.row_shape)
        waves = torch.arange(math.prod(shape), dtype=torch.float64).sin().view(shape).float()
        stored = waves * torch.tensor(self.spec.spread) + torch.tensor(self.spec.centre)
        rows = self._rows(stored, torch.arange(PROBE_ROWS))
        return list(map(float, logits_of(self._member(part, 0), rows)))

    def _logits(self, part: Component, fold: int, inputs: Inputs) -> Array:
        if part.method == SPARSE:
            return sparse_logits(self._state(part, fold), inputs)
        rows = self._rows(torch.from_numpy(np.array(inputs.dense)), torch.arange(len(inputs)))
        return logits_of(self._member(part, fold), rows)

    def _state(self, part: Component, fold: int) -> dict[str, Array]:
        prefix = f"{part.prefix}{fold}."
        return {k.removeprefix(prefix): v for k, v in self.tensors.items() if k.startswith(prefix)}

    def _member(self, part: Component, fold: int) -> Method:
        if (key := f"{part.prefix}{fold}") in self._members:
            return self._members[key]
        spec, kind, (positives, count) = self.spec, self.kinds[part.method], part.member_sizes[fold]
        # A method sizes its per-row state by its data, so it gets blank rows in the same number.
        blank = self._rows(torch.zeros(1, *spec.row_shape), torch.zeros(count, dtype=torch.long))
        labels = (torch.arange(count) % 2).float()
        data = TrainingData(
            blank,
            positives,
            prior=spec.training_prior,
            support=Support(blank, labels),
            labels=labels,
        )
        settings = settings_class(kind).model_validate(part.settings)
        with torch.random.fork_rng(devices=[]):
            method = kind(
                Setup(
                    settings,
                    data,
                    lambda: build_backbone(
                        self.networks.get(part.backbone, part.backbone), spec.row_shape
                    ),
                )
            )
        method.load_state_dict({k: torch.tensor(v) for k, v in self._state(part, fold).items()})
        method.current_epoch = part.epoch - 1
        return self._members.setdefault(key, method)

    def _rows(self, stored: torch.Tensor, positions: torch.Tensor) -> Rows:
        return Rows(stored, positions, *map(torch.tensor, (self.spec.centre, self.spec.spread)))
