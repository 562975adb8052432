"""A fitted model: JSON and safetensors, so that loading one runs no code from its files."""

import hashlib
import json
import logging
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
import safetensors.torch
import torch
from pydantic import BaseModel, Field

from bench.api import Method, Rows, Setup, TrainingData
from bench.backbones import build_backbone
from bench.catalog.presets import settings_class
from bench.catalog.registry import Registry
from bench.core.errors import BenchError, first_line, option
from bench.core.options import Value
from bench.core.spec import Array
from bench.engine.evaluator import Diverged, logits_of
from bench.fit.calibration import Calibration
from bench.userdata.features import TableFeatures
from bench.userdata.images import ImageFeatures

log = logging.getLogger(__name__)
FORMAT = 2
DESCRIPTION = "model.json"
WEIGHTS = "model.safetensors"


class ModelSpec(BaseModel):
    """All that a score needs, but for the tensors."""

    method: str
    method_revision: int
    settings: dict[str, Value]
    backbone: str
    epoch: int
    prior: float
    row_shape: tuple[int, ...]
    centre: float | list[float]
    spread: float | list[float]
    member_sizes: list[tuple[int, int]] = Field(min_length=1)  # rows of P, and all rows
    calibration: Calibration


class Description(BaseModel):
    format: Literal[2] = 2
    weights_sha256: str
    id_column: str | None
    features: TableFeatures | ImageFeatures = Field(discriminator="input")
    spec: ModelSpec


@dataclass
class Model:
    """The folds' methods. A row's probability is the mean of theirs."""

    spec: ModelSpec
    kind: type[Method]
    tensors: dict[str, torch.Tensor]  # named FOLD.NAME
    _members: list[Method] = field(default_factory=list, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_members": []}

    def probabilities(self, x: Array) -> Array:
        rows = self._rows(torch.from_numpy(np.array(x)), torch.arange(len(x)))
        try:
            each = [self.spec.calibration(logits_of(member, rows)) for member in self.members()]
        except Diverged:
            raise BenchError("The model's scores are not finite. Fit it again.") from None
        return np.asarray(np.mean(each, 0))

    def members(self) -> list[Method]:
        if not self._members:
            with torch.random.fork_rng(devices=[]):
                self._members = [self._member(fold) for fold in range(len(self.spec.member_sizes))]
        return self._members

    def _member(self, fold: int) -> Method:
        spec, prefix = self.spec, f"{fold}."
        positives, count = spec.member_sizes[fold]
        # A method sizes its per-row state by its data, so it gets blank rows in the same number.
        blank = self._rows(torch.zeros(1, *spec.row_shape), torch.zeros(count, dtype=torch.long))
        method = self.kind(
            Setup(
                settings_class(self.kind).model_validate(spec.settings),
                TrainingData(blank, positives, prior=spec.prior),
                lambda: build_backbone(spec.backbone, spec.row_shape),
            )
        )
        method.load_state_dict(
            {k.removeprefix(prefix): v for k, v in self.tensors.items() if k.startswith(prefix)}
        )
        method.current_epoch = spec.epoch - 1
        return method

    def _rows(self, stored: torch.Tensor, positions: torch.Tensor) -> Rows:
        return Rows(stored, positions, *map(torch.tensor, (self.spec.centre, self.spec.spread)))


def model_files(
    model: Model, features: TableFeatures | ImageFeatures, id_column: str | None
) -> dict[str, bytes]:
    weights = safetensors.torch.save(model.tensors)
    checksum = hashlib.sha256(weights).hexdigest()
    description = Description(
        weights_sha256=checksum, id_column=id_column, features=features, spec=model.spec
    )
    return {WEIGHTS: weights, DESCRIPTION: f"{description.model_dump_json()}\n".encode()}


def load_model(folder: Path, registry: Registry) -> tuple[Model, Description]:
    if not (folder / DESCRIPTION).is_file():
        raise BenchError(f"{folder} holds no {DESCRIPTION}. Give the folder that a fit wrote.")
    try:
        content = json.loads((folder / DESCRIPTION).read_bytes())
        if content["format"] > FORMAT:
            raise BenchError(f"{folder} has format {content['format']}, from a newer pu-baselines.")
        description, weights = (
            Description.model_validate(_upgraded(content)),
            (folder / WEIGHTS).read_bytes(),
        )
        if hashlib.sha256(weights).hexdigest() != description.weights_sha256:
            raise ValueError(f"{WEIGHTS} is not the file that was saved")
        if (name := description.spec.method) not in registry.methods:
            raise BenchError(
                f"The model's method, {name}, is a plugin. Give it with {option('plugin')}."
            )
        model = Model(description.spec, registry[name], safetensors.torch.load(weights))
        model.members()
        if (saved := model.spec.method_revision) != model.kind.revision:
            log.warning(
                "%s has changed since revision %d, which fitted this model. Scores may differ.",
                name,
                saved,
            )
    except BenchError:
        raise
    except (OSError, ValueError, KeyError, TypeError, RuntimeError) as error:
        raise BenchError(
            f"The model in {folder} is damaged ({first_line(error)}). Copy or fit it again."
        ) from error
    return model, description


def _upgraded(content: dict[str, Any]) -> dict[str, Any]:
    if content["format"] == 1:
        features = content["features"]
        features.update(dialect=features.get("habits", {}), white=65_535)
        for column in features.get("columns", ()):
            column["pooling"] = "mean"
        content.update(format=2, spec=content["recipe"])
    return content
