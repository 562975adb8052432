"""What a trial is: its identity, and the random streams that derive from its seed."""

import hashlib
import json
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from bench.core.options import Conditions, Rule, Value

# Increment this when a change outside `methods/` alters results. The golden test notices.
CORE_REVISION = 1

Array = NDArray[Any]
Role = Literal["preset", "custom", "sweep", "tune"]
Need = Literal["prior", "support", "labels", "classes"]
OF_THE_SPLIT = {
    *("dataset", "data_hash", "task_hash", "labeled", "validation", "holdout", "seed"),
    *("protocol", "labeling", "sampling", "true_prior"),
}
OWN_PREFIX = "own:"  # before the name of a user's own dataset


def digest(content: object) -> str:
    """Return a short hash of JSON-like content that ignores the order of keys."""
    text = json.dumps(content, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def stream(seed: int, purpose: str, epoch: int = 0) -> np.random.Generator:
    """Return an independent generator, so that no draw shifts another purpose's or epoch's."""
    return np.random.default_rng(int(digest([seed, purpose, epoch]), 16))


def needs_negatives(needs: Iterable[Need]) -> bool:
    return any(need != "prior" for need in needs)


class TrialSpec(Conditions):
    """Everything that decides a trial's result.

    A field at its default stays out of the id, so a new option must come with a default that
    reproduces the behaviour before it.
    """

    method: str
    method_revision: int
    core_revision: int
    settings: dict[str, Value]
    dataset: str
    data_hash: str
    labeled: int
    validation: int
    backbone: str
    prior: str  # "true", an estimator's name, or a number
    seed: int
    test_rows: int | None = None  # `smoke` scores image tasks on this many test rows
    encoder_hash: str = ""  # of the weights, when the backbone is a pretrained encoder
    holdout: int = 0  # tuning: training rows that no method sees, which stand in for the test rows
    holdout_rule: Rule | None = None  # they are scored at the epochs that this rule can choose
    holdout_truth: bool = False  # they are scored by the mean of AUC and F1, on their true labels
    code_hash: str = ""  # of a user's method
    backbone_hash: str = ""  # of a user's backbone
    prior_revision: int = 1  # of the prior's estimator
    recipe_revision: int = 0  # of the modern recipe
    task_hash: str = ""  # of the classes that a dataset plugin calls positive or labeled
    no_flips: bool = False  # it trains on images that no view may flip

    @cached_property
    def id(self) -> str:
        always = {"protocol": self.protocol, "precision": self.precision}
        return digest(self.model_dump(exclude_defaults=True) | always)

    @cached_property
    def split_key(self) -> str:
        """Return a hash of what decides the rows of P, U and the held-out parts."""
        return digest(self.model_dump(include=OF_THE_SPLIT))

    def __str__(self) -> str:
        return f"{self.method} on {self.dataset}, seed {self.seed}"
