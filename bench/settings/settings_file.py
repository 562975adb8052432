"""The settings file that tuning writes and a run reads."""

import logging
from pathlib import Path
from typing import Literal, Self

import tomli_w
from filelock import FileLock
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from bench.core.errors import BenchError
from bench.core.files import read_toml, write_text
from bench.core.options import Value

log = logging.getLogger(__name__)
FORMAT = 3


class TunedSettings(BaseModel):
    """The settings for one method on one dataset, and how they were chosen."""

    model_config = ConfigDict(extra="forbid")

    budget: str | None = None
    recipe: str | None = None  # a study that names none had the plain one
    without: str | None = None  # the recipe's ingredients that the study left out
    backbone: str | None = None
    data_hash: str | None = None
    study: str | None = None
    datasets: list[str] | None = None  # that the study was scored on, if there were several
    length: float | None = None  # of its trials, as a share of a whole one
    seeds: list[int] | None = None
    trials: int | None = None
    best_trial: int | None = None
    protocol: str | None = None
    rule: str | None = None
    holdout_score: float | None = None
    # Format 1 scored the validation rows themselves, by one of these.
    val_accuracy: float | None = None
    proxy_accuracy: float | None = None
    proxy_auc: float | None = None
    settings: dict[str, Value]

    @model_validator(mode="after")
    def _from_format_1(self) -> Self:
        """Its studies never drew their part of U afresh."""
        if {self.val_accuracy, self.proxy_accuracy, self.proxy_auc} != {None}:
            self.settings.setdefault("redraw_unlabeled", False)
        return self

    @property
    def serves_all(self) -> bool:
        """Return whether it comes from development tasks, and is for all data of their kind."""
        return bool(self.study) and self.rule is not None and self.data_hash is None

    @property
    def saw_negatives(self) -> bool:
        return self.protocol == "paper" or self.val_accuracy is not None


class SettingsFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format: Literal[3] = 3
    methods: dict[str, dict[str, TunedSettings]] = {}  # by method, then dataset


def read_settings(path: Path) -> SettingsFile:
    try:
        return SettingsFile.model_validate(read_toml(path, FORMAT))
    except ValidationError as error:
        first = error.errors()[0]
        raise BenchError(
            f"{path}: {'.'.join(map(str, first['loc']))}: {first['msg']}. Settings go in "
            "sections such as [methods.nnpu.fmnist1.settings]."
        ) from None


def update_settings(path: Path, method: str, dataset: str, choice: TunedSettings) -> None:
    """Set one entry, and keep those of other studies."""
    with FileLock(path.with_name(f".{path.name}.lock")):
        content = read_settings(path) if path.exists() else SettingsFile()
        earlier = content.methods.get(method, {}).get(dataset)
        if earlier and choice.budget == "smoke" != earlier.budget:
            log.warning("%s keeps its settings for %s: a smoke study replaces none.", path, method)
            return
        if earlier and earlier.study != choice.study:
            log.warning(
                "%s: %s on %s was %s; it is replaced.", path, method, dataset, earlier.settings
            )
        content.methods.setdefault(method, {})[dataset] = choice
        write_text(path, tomli_w.dumps(content.model_dump(exclude_none=True)))
