"""What the modern recipe sets for every method alike: the optimiser, and the amount of training."""

from bench.api import Method, Settings
from bench.core.options import Value

# Training passes over single images in a `short` trial, whatever the method.
PASSES = 300_000
# Steps of each network in a `short` trial on a table or on features, whatever they cost.
TABLE_STEPS = 400
TABLE_ROWS = 10_000  # a fixed part of U has at least so many
OPTIMISER: dict[str, Value] = {
    "optimizer": "adamw",
    "lr": 2e-3,
    "weight_decay": 0.05,
    "momentum": 0.9,
    "beta2": 0.999,
}
BY_TARGET: dict[str, dict[str, Value]] = {
    "image": {"max_unlabeled": 0},
    # These networks have no batch normalisation in their convolutions.
    "lenet5": {"lr": 1e-3},
    "cnn7": {"lr": 3e-4},
    "cnn7_stl": {"lr": 1e-3},
}


def equal_steps(method: type[Method], settings: Settings) -> int:
    """Return the steps in an epoch with which a trial does the work of `PASSES`."""
    rows = settings.epochs * (settings.batch_size + settings.positives)
    return max(1, round(PASSES / method.passes_for(settings) / rows))


def for_a_table(settings: Settings) -> dict[str, Value]:
    """Return the steps in an epoch that add up to `TABLE_STEPS`, and the part of U to draw on."""
    values: dict[str, Value] = {"steps": max(1, round(TABLE_STEPS / settings.epochs))}
    if 0 < settings.max_unlabeled < TABLE_ROWS and not settings.redraw_unlabeled:
        values["max_unlabeled"] = TABLE_ROWS
    return values


def is_of_the_optimiser(setting: str) -> bool:
    """Return whether it is a setting of an optimiser, such as `lr` or `mixup_lr`."""
    return f"_{setting}".endswith(tuple(f"_{name}" for name in OPTIMISER))
