"""From a method's defaults, its presets and the user's overrides to one set of settings."""

import functools
import inspect
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import get_args

from pydantic import ValidationError

from bench.api import Method, Settings
from bench.errors import BenchError, unknown
from bench.settings_file import SettingsFile, read_settings
from bench.spec import Budget, Value

SMOKE: dict[str, Value] = {"epochs": 2, "steps": 3, "max_unlabeled": 500}
SMOKE_BATCH = 32


def settings_class(method: type[Method]) -> type[Settings]:
    """The class that the method's `settings` attribute is annotated with."""
    owner = next(cls for cls in method.__mro__ if "settings" in inspect.get_annotations(cls))
    kind: type[Settings] = inspect.get_annotations(owner, eval_str=True)["settings"]
    return kind


def resolve(
    method: type[Method],
    budget: Budget,
    targets: Sequence[str],
    overrides: Mapping[str, Value] | None = None,
) -> Settings:
    """Later layers win: "all", then the budget, each plain and then as "LAYER/TARGET".

    `targets` runs from general to particular: the kind of input, the backbone, the dataset.
    `smoke` is `short` cut down, so that it exercises the same code.
    """
    layers = ("all", *get_args(Budget))
    for key in method.presets:
        if key.partition("/")[0] not in layers:
            raise unknown(f"preset of {method.name}:", key, layers)

    def layer(name: str) -> dict[str, Value]:
        keys = [name, *(f"{name}/{target}" for target in targets)]
        return {k: v for key in keys for k, v in method.presets.get(key, {}).items()}

    values = layer("all") | layer("short" if budget == "smoke" else budget)
    if budget == "smoke":
        short = _validate(method, values)
        values |= SMOKE | {
            "batch_size": min(short.batch_size, SMOKE_BATCH),
            "positives": min(short.positives, SMOKE_BATCH),
        }
        if getattr(short, "warmup_epochs", 0):
            values["warmup_epochs"] = 1
        values |= layer("smoke")
    return _validate(method, {**values, **method.switches, **(overrides or {})})


def tuned_preset(
    method: type[Method], budget: Budget, dataset: str, backbone: str
) -> dict[str, Value]:
    """What `bench tune` chose for a built-in method under exactly these conditions, if anything."""
    choice = _tuned_presets().methods.get(method.name, {}).get(dataset)
    fits = choice and (choice.budget, choice.backbone) == (budget, backbone)
    return choice.settings if choice and fits else {}


@functools.cache
def _tuned_presets() -> SettingsFile:
    return read_settings(Path(str(resources.files("bench.methods") / "tuned.toml")))


def _validate(method: type[Method], values: Mapping[str, Value]) -> Settings:
    kind = settings_class(method)
    for name in values:
        if name not in kind.model_fields:
            raise unknown(f"setting of {method.name}:", name, kind.model_fields)
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        what = f"{method.name}.{first['loc'][0]}={first['input']}" if first["loc"] else method.name
        raise BenchError(f"Invalid setting {what}: {first['msg']}.") from error
