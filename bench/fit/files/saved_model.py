"""A model on disk: JSON and safetensors, so that loading one runs no code from its files."""

import hashlib
import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import numpy as np
import safetensors.numpy
from pydantic import BaseModel, Field, TypeAdapter

from bench.backbones import BACKBONES
from bench.core.errors import BenchError, first_line, option
from bench.core.pu_math import prior_with_positives
from bench.core.spec import Array
from bench.fit.conclusions.calibration import Curve
from bench.fit.conclusions.decision import Decision, Verdict
from bench.fit.conclusions.summary import Conclusion
from bench.fit.model import Component, Model, ModelSpec
from bench.plugins.registry import Registry
from bench.userdata.choices import Choices
from bench.userdata.examples import Examples, Features
from bench.userdata.features.columns import TableFeatures
from bench.userdata.features.inputs import SparseFeatures

log = logging.getLogger(__name__)
FORMAT = 4
DESCRIPTION, WEIGHTS, SUMMARY = "model.json", "model.safetensors", "summary.json"


class Call(BaseModel):
    """The X and y that a `PUClassifier` was fitted with, so that a loaded one takes the same."""

    classes: list[Any]
    positive: Any
    width: int
    names: list[str] | None


class Description(BaseModel):
    format: Literal[4] = 4
    weights_sha256: str
    id_column: str | None
    features: Features = Field(discriminator="input")
    spec: ModelSpec
    decision: Decision
    importances: dict[str, float] = {}
    call: Call | None = None
    choices: Choices = Choices()

    @classmethod
    def of(cls, model: Model, examples: Examples, conclusion: Conclusion) -> "Description":
        return cls(
            weights_sha256="",
            id_column=None if examples.ids is None else str(examples.ids.name),
            features=examples.features,
            spec=model.spec,
            decision=conclusion.decision,
            importances=conclusion.summary.importances,
            choices=examples.choices,
        )

    def updated(self, conclusion: Conclusion) -> "Description":
        changes = {"decision": conclusion.decision, "importances": conclusion.summary.importances}
        return self.model_copy(update=changes)

    def files(self, model: Model | None = None) -> dict[str, bytes]:
        """Return the contents of model.json, and of the weights' file if the model is given."""
        weights = {WEIGHTS: safetensors.numpy.save(model.tensors)} if model else {}
        if weights:
            self.weights_sha256 = hashlib.sha256(weights[WEIGHTS]).hexdigest()
        return weights | {DESCRIPTION: f"{self.model_dump_json()}\n".encode()}


def load_description(folder: Path) -> Description:
    if not (folder / DESCRIPTION).is_file():
        raise BenchError(f"{folder} holds no {DESCRIPTION}. Give the folder that a fit wrote.")
    with named_damage(folder):
        content = read_json(folder / DESCRIPTION, FORMAT)
        if content["format"] == 1:
            content = _from_format_1(content, folder)
        if content["format"] == 2:
            content = _from_format_2(content, folder)
        if content["format"] == 3:
            content = _from_format_3(content)
        return Description.model_validate(content)


def earlier_choices(folder: Path) -> Choices:
    """Return the choices of the folder's last fit. A model that does not open has none."""
    with suppress(BenchError):
        return load_description(folder).choices
    return Choices()


def load_model(folder: Path, registry: Registry) -> tuple[Model, Description]:
    description, kinds, edited = load_description(folder), {}, []
    for part in description.spec.components:
        if (name := part.method) not in registry.methods:
            raise BenchError(
                f"The model's method, {name}, is a plugin. Give it with {option('plugin')}."
            )
        kinds[name] = registry[name]
        if kinds[name].uses_network and part.backbone not in {*BACKBONES, *registry.networks}:
            raise BenchError(
                f"The model's backbone, {part.backbone}, is a plugin. Give it with "
                f"{option('plugin')}."
            )
        code = registry.code_hash(kinds[name], registry.networks.get(part.backbone))
        if part.method_revision != kinds[name].revision or part.code_hash not in ("", code):
            edited.append(part)
    with named_damage(folder):
        weights = (folder / WEIGHTS).read_bytes()
        if hashlib.sha256(weights).hexdigest() != description.weights_sha256:
            raise ValueError(f"{WEIGHTS} is not the file that was saved")
        tensors = _with_joined_weights(safetensors.numpy.load(weights), description.spec)
        model = Model(description.spec, kinds, registry.networks, tensors)
        model.build()
    for part in edited:
        _require_same_scores(model, part)
    return model, description


def _require_same_scores(model: Model, part: Component) -> None:
    changed = f"The code of {part.method} has changed since it fitted this model"
    if not part.probe:  # format 1
        log.warning("%s. Scores may differ.", changed)
    elif not np.allclose(model.probe(part), part.probe, rtol=1e-3, atol=1e-3):
        raise BenchError(f"{changed}, and gives other scores. Use the earlier code, or fit again.")


def read_json(path: Path, newest_format: int) -> dict[str, Any]:
    content: dict[str, Any] = json.loads(path.read_bytes())
    if content["format"] > newest_format:
        raise BenchError(f"{path} has format {content['format']}, from a newer pu-baselines.")
    return content


@contextmanager
def named_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except BenchError:
        raise
    except (OSError, ValueError, KeyError, TypeError, RuntimeError) as error:
        raise BenchError(
            f"{path} is damaged ({first_line(error)}). Restore it, or fit into a new folder."
        ) from error


def _from_format_1(content: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Convert format 1 to 2. Its score was the probability for a row that missed its label."""
    features, recipe = content["features"], content["recipe"]
    features.update(dialect=features.get("habits", {}), white=65_535)
    for column in features.get("columns", ()):
        column["pooling"] = "mean"
    old = recipe["calibration"]
    part = recipe | {"ranks": Curve(x=old["logits"], y=old["probabilities"]), "prefix": ""}
    positives, rows = recipe["member_sizes"][0]
    unlabeled = rows - positives
    with suppress(OSError, ValueError, KeyError):  # a member may have seen only a part of U
        summary = json.loads((folder / SUMMARY).read_bytes())
        positives, unlabeled = summary["positives"], summary["unlabeled"]
    share = prior_with_positives(recipe["prior"], positives, unlabeled)
    labeled, knots = positives / (positives + unlabeled) / share, np.linspace(0, 1, 1001)
    decision = Decision(
        prior_status="given",
        population=Verdict.by(Curve.through(knots, knots / (1 - labeled + labeled * knots))),
        missed_label=Verdict.by(Curve(x=[0, 1], y=[0, 1])),
    )
    spec = recipe | {"components": [part], "training_prior": recipe["prior"]}
    return content | {"format": 2, "spec": spec, "decision": decision}


def _from_format_2(content: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Convert format 2 to 3.

    Format 2 kept the importances in the summary, and its sparse model used every dense feature.
    """
    features: Features = TypeAdapter(Features).validate_python(content["features"])
    spec, importances = content["spec"], {}
    if isinstance(features, SparseFeatures):
        spec["sparse_width"] = features.width
    if isinstance(features, TableFeatures):
        spec["sparse_width"] = sum(len(text.idf) for text in features.texts)
    if spec.get("sparse_width"):
        spec["beside_sparse"] = list(range(spec["row_shape"][0]))
    with suppress(OSError, ValueError, KeyError):
        importances = json.loads((folder / SUMMARY).read_bytes())["importances"]
    return content | {"format": 3, "importances": importances}


def _from_format_3(content: dict[str, Any]) -> dict[str, Any]:
    """Convert format 3 to 4. It replaced the numbers inside strings by a sign."""
    for column in content["features"].get("columns", ()):
        column["erases_digits"] = column.get("kind") == "string"
    return content | {"format": FORMAT}


def _with_joined_weights(tensors: dict[str, Array], spec: ModelSpec) -> dict[str, Array]:
    """Join the weights of a sparse model of format 2: three parts, for unscaled features."""
    centre, spread = spec.scaling
    for part in (part for part in spec.components if spec.sparse_width and not part.backbone):
        for prefix in (f"{part.prefix}{fold}." for fold in range(len(part.member_sizes))):
            dense, words, intercept = (
                tensors[prefix + n] for n in ("dense", "sparse", "intercept")
            )
            parts = [dense * spread * len(dense) ** 0.5, words, intercept + dense @ centre]
            tensors[f"{prefix}coefficients"] = np.concatenate(parts, dtype=np.float32)
    return tensors
