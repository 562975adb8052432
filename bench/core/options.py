"""Every option, declared once for Python, the command line and experiment files."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from bench.core.errors import BenchError, option, unknown

Value = bool | int | float | str
Budget = Literal["smoke", "short", "paper"]
Precision = Literal["auto", "fp32", "bf16"]
Rule = Literal["val", "val_threshold", "last", "proxy", "proxy_auc", "oracle"]
Labeling = Literal["random", "easy", "hard", "feature", "subclass", "natural"]
Sampling = Literal["inside", "one-sample", "two-sample"]
Kept = Literal["scores", "weights"]
DEFAULT_RESULTS = Path("results/runs")
MAX_SEEDS = 1000


def as_names(given: Any) -> Any:
    if isinstance(given, str):
        return tuple(dict.fromkeys(name.strip() for name in given.split(",") if name.strip()))
    if hasattr(given, "columns"):
        raise ValueError("it takes names or paths. Save a DataFrame as a file first")
    return given if isinstance(given, Iterable) else (given,)


def _as_assignments(given: Any) -> Any:
    given = [given] if isinstance(given, str) else given
    if not isinstance(given, list):
        return given or {}
    parts = [[part.strip() for part in str(text).partition("=")] for text in given]
    if bad := [text for text, three in zip(given, parts, strict=True) if not all(three)]:
        raise ValueError(f"it takes NAME=VALUE, as in gamma=0.8, not '{bad[0]}'")
    return {name: value for name, _, value in parts}


def as_seeds(given: Any, first: int = 0) -> tuple[int, ...]:
    """A count of seeds from `first` up, or a list. In text, a list of one is written "100,"."""
    words = [str(word) for word in as_names(given)]
    is_count = "," not in given if isinstance(given, str) else not isinstance(given, Iterable)
    if not (words and all(map(str.isdecimal, words))) or (is_count and not int(words[0])):
        raise BenchError(
            f"{option('seeds')} takes a count (5), a list (3,7) or one seed with a comma (0,), "
            f"not '{given}'."
        )
    if (count := int(words[0]) if is_count else len(words)) > MAX_SEEDS:
        raise BenchError(f"{option('seeds')} asks for {count:,}, and the limit is {MAX_SEEDS:,}.")
    return tuple(range(first, first + count) if is_count else dict.fromkeys(map(int, words)))


Names = Annotated[tuple[str, ...], BeforeValidator(as_names)]
Methods = Annotated[tuple[str | type, ...], BeforeValidator(as_names)]  # names, or classes
Assignments = Annotated[dict[str, Value], BeforeValidator(_as_assignments)]
Files = Annotated[list[Path], BeforeValidator(lambda v: [v] if isinstance(v, str | Path) else v)]


def declared(default: Any, metavar: str, doc: str, **limits: Any) -> Any:
    """An empty `metavar` is a switch, or a choice among the values of a Literal."""
    return Field(default, title=metavar, description=doc, **limits)


class Options(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    @classmethod
    def of(cls, **given: Any) -> Self:
        try:
            return cls(**given)
        except ValidationError as error:
            first = error.errors()[0]
        name = str(first["loc"][0])
        if first["type"] == "extra_forbidden":
            raise unknown("option", name, cls.model_fields)
        if first["type"] == "literal_error":
            raise unknown(f"value of {option(name)}:", str(first["input"]), cls.choices(name))
        cause = first.get("ctx", {}).get("error") or first["msg"]
        raise cause if isinstance(cause, BenchError) else BenchError(f"{option(name)}: {cause}.")

    @classmethod
    def choices(cls, name: str) -> list[str]:
        parts = get_args(cls.model_fields[name].annotation)
        return [c for part in parts for c in get_args(part) or [part] if isinstance(c, str)]


class Conditions(Options):
    """What the trials of a table share, apart from their data and their network."""

    protocol: Literal["paper", "pu"] = declared("paper", "", "pu has no negative label.")
    labeled: int | None = declared(None, "N", "Labeled positives; usually 1000.")
    validation: int | None = declared(None, "N", "Validation rows; usually 500.")
    prior: str | float = declared("true", "SOURCE", "true, auto, km2 and so on, or a number.")
    prior_factor: float = declared(1.0, "X", "Multiply the prior by this.", gt=0)
    labeling: Labeling = declared("random", "", "Who gets a label: SCAR, or a SAR bias.")
    sampling: Sampling = declared("inside", "", "How U relates to P; two-sample is case-control.")
    precision: Precision = declared("auto", "", "Of the network's passes.")

    @field_validator("prior", mode="before")
    @classmethod
    def _unquoted_true(cls, value: object) -> object:
        return "true" if value is True else value


class Case(Conditions):
    labeled_share: float | None = declared(None, "SHARE", "Of the positives.", gt=0, lt=1)


class Parsing(Options):
    """How a file is written."""

    id: str | None = declared(None, "COLUMN", "Names each row; never a feature. Usually id.")
    sheet: str | None = declared(None, "NAME", "The workbook's sheet.")
    encoding: str | None = declared(None, "NAME", "Of text that is not Unicode, such as cp1252.")
    decimal: Literal[".", ","] | None = declared(None, "", "The decimal mark, where it is unclear.")
    dates: Literal["dmy", "mdy"] | None = declared(None, "", "The order in 01/02/2024.")
    trust: Names = declared((), "LIST", "Columns to use although a check doubts them.")


class Reading(Parsing):
    """What a table's columns mean."""

    label: str | None = declared(None, "COLUMN", "Usually label, target or class.")
    group: str | None = declared(None, "COLUMN", "The customer or patient, if one has many rows.")
    ignore: Names = declared((), "LIST", "Columns to leave out.")
    categorical: Names = declared((), "LIST", "Columns that hold codes.")
    numeric: Names = declared((), "LIST", "Columns that hold numbers.")
    text: Names = declared((), "LIST", "Columns that hold free text.")
    text_encoder: str | None = declared(None, "NAME", "A sentence encoder for those: minilm.")


class LabelReading(Reading):
    positives: Path | None = declared(
        None, "FILE", "The positives' rows or ids, in place of labels."
    )
    positive: Names = declared((), "LIST", "Labels that mean positive.")
    unlabeled: Names = declared((), "LIST", "Labels that mean unknown.")
    negative: Names = declared((), "LIST", "Labels of known negatives.")


class Training(Options):
    methods: Methods = declared((), "LIST", "Methods or groups: all, ablation, extra, fit.")
    budget: Budget = declared("short", "", "Training length.")
    backbone: str | type | None = declared(
        None, "NAME", "A network, or an image encoder: dinov2-small."
    )
    set: Assignments = declared({}, "[METHOD.]NAME=VALUE", "Override a setting. Repeatable.")
    plugin: Files = declared([], "FILE", "A file of methods, backbones or datasets. Repeatable.")

    @property
    def backbone_name(self) -> str:
        return str(getattr(self.backbone, "name", self.backbone or ""))

    @property
    def named(self) -> list[object]:
        """All that may be a plugin's class."""
        return [*self.methods, self.backbone, *getattr(self, "datasets", ())]


class RunOptions(Reading, Case, Training):
    """Only those that were given replace an experiment's own."""

    datasets: Annotated[tuple[str | Path | type, ...], BeforeValidator(as_names)] = declared(
        (), "LIST", "Tasks, SOURCE:0+3+5, or your files."
    )
    seeds: Any = declared(5, "N|LIST", "A count (5) or a list (3,7 or 100,).")
    settings: Path | None = declared(None, "FILE", "Settings from `bench tune`.")
    untuned: bool = declared(False, "", "Leave out the presets that were tuned per dataset.")
    devices: Names = declared((), "LIST", "cpu, mps or cuda:0,cuda:1. Usually every CUDA GPU.")
    jobs: int | None = declared(None, "N", "Trials at once on each GPU, or on the CPU.", ge=1)
    ray: str | None = declared(None, "ADDRESS", "Run on this Ray cluster.")
    shard: str | None = declared(None, "i/n", "Run only part i of n, counted from 0.")
    results: Path = declared(DEFAULT_RESULTS, "DIR", "The store of trials.")
    data_dir: Path | None = declared(None, "DIR", "Look for datasets here first.")
    no_mlflow: bool = declared(False, "", "Do not mirror to MLflow.")
    dry_run: bool = declared(False, "", "Show the plan and its time; train nothing.")
    reference: bool = declared(False, "", "Take the trials that come with the package.")
    keep: Annotated[tuple[Kept, ...], BeforeValidator(as_names)] = declared(
        (), "scores,weights", "Store these too, for the selected epoch."
    )
    force: bool = declared(False, "", "Train finished trials again.")
    debug: bool = declared(False, "", "Train in this process, so that breakpoint() works.")
    timeout: float | None = declared(
        None, "SECONDS", "Fail a trial that is silent for so long.", gt=0
    )


class TuneOptions(RunOptions):
    seeds: Any = declared(1, "N|LIST", "A count, from 100 up, or a list.")
    trials: int = declared(20, "N", "Trials in each study.", ge=1)
    reference: bool = declared(False, "", "As many trials as the baselines got, unless given.")
    prune: bool = declared(False, "", "Stop trials that trail the median.")
    select: Literal["val", "val_threshold", "proxy", "proxy_auc"] | None = declared(
        None, "", "The rule for epoch and score. Usually val, or proxy under `pu`."
    )
    out: Path | None = declared(None, "DIR", "For settings and plots. Usually RESULTS/tuning.")


class FitOptions(LabelReading, Training):
    prior: str | float = declared(
        "auto", "SOURCE", "A number or an estimator's name is taken as given."
    )
    time_budget: float | None = declared(None, "SECONDS", "Drop methods not done by then.", ge=0)
    folds: int = declared(5, "N", "Of the cross-validation.", ge=2, le=20)
    seed: int = declared(0, "N", "Of all random draws.", ge=0, le=2**31)
    device: str = declared("cpu", "NAME", "cpu, mps or cuda:0.")
    jobs: int | None = declared(None, "N", "Cores to use; usually all. It changes no result.", ge=1)
