"""Options and settings in a reader's words, for headings and axes."""

from typing import get_args

from bench.core.options import Ingredient, Value

SYMBOLS = {"alpha": "α", "beta": "β", "gamma": "γ", "eta": "η"}
AXIS_TITLES = {
    "labeled": "Number of labeled positives",
    "labeled_share": "Share of the positives that is labeled",
    "validation": "Size of the validation set",
    "labeling": "Labeling mechanism",
    "sampling": "Sampling scheme",
    "prior": "Class prior given to the methods",
    "prior_factor": "Factor on the class prior",
    "true_prior": "True class prior",
    "recipe": "Training recipe",
    "without": "Training recipe",
    "lr": "Learning rate",
}
PHRASES = {
    "cut": "cut to {}",
    "labeled": "{} labels",
    "labeled_share": "share {} labeled",
    "validation": "validation size {}",
    "labeling": "labeling {}",
    "sampling": "{} sampling",
    "prior": "prior set to {}",
    "prior_factor": "prior × {}",
    "true_prior": "true prior {}",
    "recipe": "{} recipe",
    "without": "{}",
    "precision": "precision {}",
    "presets": "{} presets",
    "augmentations": "augmentations {}",
}
PRIOR_SOURCES = {"true": "true prior", "auto": "estimated prior"}
INGREDIENTS = get_args(Ingredient)
NO_RECIPE = "plain"  # the value of `without` for the plain recipe, in an ablation of the modern one


def symbol(name: str) -> str:
    return SYMBOLS.get(name, name)


def show_value(value: Value) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def axis_title(name: str) -> str:
    if name in SYMBOLS:
        return f"Hyperparameter {SYMBOLS[name]}"
    return AXIS_TITLES.get(name, name.replace("_", " ").capitalize())


def tick_label(name: str, value: Value) -> str:
    """Word a value for an axis, whose title names the parameter."""
    if name == "without":
        whole = {
            "": "full recipe",
            ",".join(INGREDIENTS): "network alone",
            NO_RECIPE: "plain recipe",
        }
        left_out = str(value).replace(",", " or ").replace("optimiser", "AdamW")
        return whole.get(str(value), f"no {left_out}")
    return f"{value:,}" if type(value) is int else show_value(value)


def phrase(name: str, value: Value) -> str:
    """Word a parameter with its value, as in "300 labels" or "γ = 0.5"."""
    if name == "prior" and not str(value)[0].isdigit():
        return PRIOR_SOURCES.get(str(value), f"prior estimated by {str(value).upper()}")
    text = tick_label(name, value)
    return PHRASES[name].format(text) if name in PHRASES else f"{symbol(name)} = {text}"


def value_order(name: str, value: Value) -> tuple[float, ...] | tuple[float, float, str]:
    """Return a sort key: numbers rise, and an ablation goes from the whole recipe to none."""
    if name == "without":
        left_out = INGREDIENTS * 2 if value == NO_RECIPE else filter(None, str(value).split(","))
        places = list(map(INGREDIENTS.index, left_out))
        return len(places), *places
    if isinstance(value, str):
        return 1, value not in ("plain", "random", "inside", "true"), value
    return 0, value
