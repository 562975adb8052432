"""The record of a trial, and the selection rules over its curves."""

from typing import Literal, Self, cast, get_args

from pydantic import AliasChoices, BaseModel, Field, model_validator

from bench.core.metrics import THRESHOLD_ACCURACY
from bench.core.options import Budget, Rule, Value
from bench.core.spec import Need, Role, TrialSpec, needs_negatives

Curves = dict[str, list[float | None]]
CRITERION = {
    "val": "val_accuracy",
    "val_threshold": "threshold_score",
    "proxy": "proxy_accuracy",
    "proxy_auc": "proxy_auc",
    "oracle": "accuracy",
}
AT_THRESHOLD = "at_threshold/"  # before a test metric: at the validation rows' best threshold
HOLDOUT_SCORE = "holdout_score"


def holdout_scores(curves: Curves) -> dict[int, float]:
    """Return, by epoch, the holdout score of the epoch that was the rule's choice by then."""
    scores: dict[int, float] = {}
    for epoch, score in enumerate(curves.get(HOLDOUT_SCORE, [])):
        if score is not None:
            scores[epoch] = score
        elif scores:
            scores[epoch] = scores[epoch - 1]
    return scores


def rule_under(protocol: str, wanted: Rule | None, by_ranking: bool) -> Rule:
    """Return the rule to use. `pu` has no labeled validation rows, so `val` becomes `proxy`."""
    if by_ranking and not wanted:
        return "proxy_auc"  # under `paper`, it orders the epochs as the validation AUC does
    if wanted in (None, "val"):
        return "proxy" if protocol == "pu" else "val"
    return wanted


class Metadata(BaseModel):
    """How a trial was asked for and how to show it. None of this is part of its id."""

    role: Role
    budget: Budget
    title: str
    order: int
    dataset_title: str
    dataset_order: int
    needs: tuple[Need, ...]
    overrides: dict[str, Value] = {}  # settings that differ from the preset
    swept: Value | tuple[Value, ...] | None = None  # in a sweep: its value, or one per parameter
    case: str = ""  # in a plan, the experiment's named case; one trial may be listed in several
    tuned: bool = False  # whether a settings file gave others
    options: dict[str, Value] = {}  # the split's sizes, prior and so on, where not the default
    data_caveat: str = ""
    data_copy: str = ""  # the hash of the content, where several copies share the `data_hash`
    data_path: str = ""  # of a user's own file, as it was given
    plugin_hash: str = ""  # of the whole file, in format 1
    unlabeled: int | None = None  # rows that U is drawn from; format 1 does not say
    metric: str = "accuracy"  # what its dataset is judged by
    by_ranking: bool = False  # whether its positives are so rare that accuracy cannot judge it
    region: str = ""  # of a task in a family
    tuning_trials: int | None = None  # behind its settings, if that is known
    tuning_length: float | None = None  # of each of those, as a share of a whole trial, if not 1
    trains_on_pu: bool = True  # as its method declares
    reference_row: bool = False  # it gets the true labels under `pu` too, and is not ranked

    @property
    def sweep_point(self) -> tuple[Value, ...]:
        if self.swept is None:
            return ()
        return self.swept if isinstance(self.swept, tuple) else (self.swept,)


class Trial(BaseModel):
    spec: TrialSpec
    metadata: Metadata = Field(
        validation_alias=AliasChoices("about", "metadata"), serialization_alias="about"
    )

    @property
    def content_hash(self) -> str:
        """Return the name of the trial's data in the cache."""
        return self.metadata.data_copy or self.spec.data_hash

    @property
    def applicable(self) -> bool:
        lacks_negatives = self.spec.protocol == "pu" and needs_negatives(self.metadata.needs)
        return self.metadata.reference_row or not lacks_negatives

    def rule(self, wanted: Rule | None = None) -> Rule:
        return rule_under(self.spec.protocol, wanted, self.metadata.by_ranking)


class Run(BaseModel):
    """Where and at what cost a trial ran. Times add up over resumes."""

    finished: float
    cpu_seconds: float = 0.0
    wall_seconds: float = 0.0
    peak_memory_mb: float = 0.0
    resumed_from: int = 0
    device: str = ""
    hardware: str = ""
    precision: str = ""
    threads: int = 0
    commit: str = ""
    versions: dict[str, str] = {}


class Record(Trial):
    format: Literal[1, 2, 3] = 3
    status: Literal["ok", "failed", "pruned"]
    error: str = ""
    warnings: list[str] = []
    prior: float | None = None  # the one used, whatever its source
    true_prior: float | None = None
    warmup_epochs: int = 0
    reference: bool = False  # it came with the package
    uses_backbone: bool = True
    diverged: bool = False  # unlike other failures, that depends on the seed
    files_read: dict[str, str] = {}  # the hash of each file beside a plugin that it opened
    curves: Curves = {}  # one value per epoch
    run: Run

    @model_validator(mode="after")
    def _has_an_epoch_to_select(self) -> Self:
        if self.status == "ok":
            on_test = () if self.metadata.role == "tune" else ("accuracy", "positive_rate")
            for name in (CRITERION[self.rule()], "proxy_accuracy", *on_test):
                curve = self.curves.get(name, [])
                if len(curve) <= self.warmup_epochs or None in curve:
                    raise ValueError(f"its {name} curve is incomplete")
        return self

    @property
    def rules(self) -> list[Rule]:
        """List the rules that apply. Tuning has no test scores, and format 1 no threshold."""
        every: tuple[Rule, ...] = get_args(Rule) if self.status == "ok" else ()
        return [rule for rule in every if rule == "last" or CRITERION[rule] in self.curves]

    def curve(self, metric: str, rule: Rule | None = None) -> list[float | None]:
        """Return a stored or derived curve, which is empty if the trial has no such metric."""
        if metric == THRESHOLD_ACCURACY:
            return self.curves.get(AT_THRESHOLD + "accuracy", [])
        if metric == "error":
            return [None if value is None else 1 - value for value in self.curve("accuracy", rule)]
        if rule == "val_threshold" and AT_THRESHOLD + metric in self.curves:
            return self.curves[AT_THRESHOLD + metric]
        return self.curves.get(metric, [])

    def selected_epoch(self, rule: Rule) -> int:
        """Return the first best epoch after the warm-up, counted from 0."""
        if rule == "last":
            return len(self.curves["proxy_accuracy"]) - 1
        curve = self.curves[CRITERION[rule]]
        selectable = cast(list[float], curve[self.warmup_epochs :])  # validated to have no gap
        return self.warmup_epochs + selectable.index(max(selectable))

    def selected(self, rule: Rule) -> dict[str, float]:
        epoch = self.selected_epoch(rule)
        names = (name for name in self.curves if not name.startswith(AT_THRESHOLD))
        at_epoch = ((name, self.curve(name, rule)[epoch]) for name in names)
        return {name: value for name, value in at_epoch if value is not None}

    def collapsed(self, rule: Rule) -> bool:
        """Return whether the selected model gives every test row the same class."""
        rates = self.curve("positive_rate", rule) if rule in self.rules else []
        return bool(rates) and rates[self.selected_epoch(rule)] in (0, 1)
