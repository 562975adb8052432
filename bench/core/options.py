"""How an option is declared, once for Python, the command line and experiment files."""

from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from bench.core.errors import BenchError, option, unknown

Value = bool | int | float | str
Budget = Literal["smoke", "short", "long", "paper"]
RecipeName = Literal["plain", "modern"]
Ingredient = Literal["augmentation", "optimiser", "schedule", "averaging"]
Augmentation = Literal["flip", "shift", "colour", "cutout", "swap"]
Precision = Literal["auto", "fp32", "bf16"]
Rule = Literal["val", "val_threshold", "last", "proxy", "proxy_auc", "oracle"]
Labeling = Literal["random", "easy", "hard", "feature", "subclass", "natural"]
Sampling = Literal["inside", "one-sample", "two-sample"]
Kept = Literal["scores", "weights"]
DEFAULT_RESULTS = Path("results/runs")
MAX_SEEDS = 1000
AMERICAN_SPELLINGS = {"optimizer": "optimiser", "color": "colour"}


def as_names(given: Any) -> Any:
    if isinstance(given, str):
        return tuple(dict.fromkeys(name.strip() for name in given.split(",") if name.strip()))
    if hasattr(given, "columns"):
        raise ValueError("it takes names or paths. Save a DataFrame as a file first")
    return given if isinstance(given, Iterable) else (given,)


def as_pieces(given: Any) -> Any:
    """Cut a list at its commas and change nothing else, so that "a,b" can become one name again."""
    return tuple(filter(str.strip, given.split(","))) if isinstance(given, str) else as_names(given)


def _as_assignments(given: Any) -> Any:
    given = [given] if isinstance(given, str) else given
    if not isinstance(given, list):
        return given or {}
    parts = [[part.strip() for part in str(text).partition("=")] for text in given]
    if bad := [text for text, three in zip(given, parts, strict=True) if not all(three)]:
        raise ValueError(f"it takes NAME=VALUE, as in gamma=0.8, not '{bad[0]}'")
    values: dict[str, str] = {}
    for name, _, value in parts:
        if values.setdefault(name, value) != value:
            raise ValueError(f"{name} is given twice, as {values[name]} and as {value}")
    return values


def as_seeds(given: Any, first: int = 0) -> tuple[int, ...]:
    """Parse a count of seeds from `first` up, or a list. A list of one is written "100,"."""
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


def some_of(kind: Any, what: str) -> Callable[[Any], str]:
    """Return a parser that writes some of a Literal's values as one canonical string."""

    @cache  # every stored trial is parsed, and few differ
    def canonical(*given: str) -> str:
        names = [AMERICAN_SPELLINGS.get(name, name) for name in map(str.lower, given)]
        for name in set(names) - set(get_args(kind)):
            raise unknown(what, name, get_args(kind))
        return ",".join(name for name in get_args(kind) if name in names)

    return lambda given: canonical(*map(str, as_names(given)))


_as_named_ingredients = some_of(Ingredient, "ingredient")


def _as_ingredients(given: Any) -> str:
    """Parse ingredients. A plus sign joins them too, since a comma parts a sweep's values."""
    if isinstance(given, str):
        whole = {"none": "", "all": ",".join(get_args(Ingredient))}
        given = whole.get(given.strip().lower(), given.replace("+", ","))
    return _as_named_ingredients(given)


as_augmentations = some_of(Augmentation, "augmentation")
Names = Annotated[tuple[str, ...], BeforeValidator(as_names)]
Labels = Annotated[tuple[str, ...], BeforeValidator(as_pieces)]
Methods = Annotated[tuple[str | type, ...], BeforeValidator(as_names)]  # names, or classes
Assignments = Annotated[dict[str, Value], BeforeValidator(_as_assignments)]
Files = Annotated[list[Path], BeforeValidator(lambda v: [v] if isinstance(v, str | Path) else v)]


def declared(default: Any, metavar: str, doc: str, **limits: Any) -> Any:
    """Declare an option. With an empty `metavar` it is a switch, or a choice from a Literal."""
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

    protocol: Literal["paper", "pu"] = declared(
        "paper", "", "paper has a labeled validation set; pu has no labeled negatives."
    )
    labeled: int | None = declared(None, "N", "The number of labeled positives. By default, 1000.")
    validation: int | None = declared(None, "N", "The size of the validation set. By default, 500.")
    prior: str | float = declared(
        "true", "SOURCE", "The class prior: true, a number, or an estimator such as auto."
    )
    prior_factor: float = declared(1.0, "X", "Give the methods this multiple of the prior.", gt=0)
    true_prior: float | None = declared(
        None, "SHARE", "Subsample the data until this share of it is positive.", gt=0, lt=1
    )
    labeling: Labeling = declared(
        "random", "", "Which positives get a label. natural keeps your data's own labels."
    )
    sampling: Sampling = declared(
        "inside", "", "Whether the unlabeled data includes the labeled positives (inside) or not."
    )
    precision: Precision = declared("auto", "", "The number format that networks train in.")
    recipe: RecipeName = declared(
        "plain", "", "modern adds augmentation, AdamW with a schedule, and averaged weights."
    )
    without: Annotated[str, BeforeValidator(_as_ingredients)] = declared(
        "", "LIST", "Leave these out of the recipe: augmentation, optimiser, schedule, averaging."
    )
    augmentations: Annotated[str, BeforeValidator(as_augmentations)] = declared(
        "", "LIST", "Replace the dataset's own: flip, shift, colour, cutout; for tables, swap."
    )

    @field_validator("prior", mode="before")
    @classmethod
    def _unquoted_true(cls, value: object) -> object:
        return "true" if value is True else value


class Case(Conditions):
    labeled_share: float | None = declared(
        None, "SHARE", "Label this share of the positives.", gt=0, lt=1
    )


class TrainingOptions(Options):
    methods: Methods = declared((), "LIST", "Methods or groups: all, recent, extra, ablation, fit.")
    budget: Budget = declared(
        "short", "", "How long to train. smoke only checks that the code runs."
    )
    backbone: str | type | None = declared(
        None, "NAME", "A network, or an image encoder such as dinov2-small."
    )
    set: Assignments = declared({}, "[METHOD.]NAME=VALUE", "Override a setting. Repeatable.")
    plugin: Files = declared([], "FILE", "A file of methods, backbones or datasets. Repeatable.")
    no_replay: bool = declared(False, "", "On a GPU, do not replay passes as CUDA graphs.")

    @property
    def backbone_name(self) -> str:
        return str(getattr(self.backbone, "name", self.backbone or ""))

    @property
    def named(self) -> list[object]:
        """Return the values that may be a plugin's class."""
        return [*self.methods, self.backbone]
