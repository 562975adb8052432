"""From a method's defaults, its presets and the user's choices to one set of settings."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import get_args

from bench.api import Backbone, Method, Settings
from bench.api.method import settings_class
from bench.backbones import MODERN_FOR_TABLES
from bench.backbones.encoders import head_for, is_encoder
from bench.core.errors import BenchError, option, unknown
from bench.core.options import Budget, Value, as_names
from bench.core.recipe import PLAIN, Recipe
from bench.settings import modern
from bench.settings.fields import offered
from bench.settings.layers import Layer, Layers, Values
from bench.settings.settings_file import TunedSettings, read_settings

SMOKE: dict[str, Value] = {"epochs": 2, "steps": 3, "max_unlabeled": 500, "redraw_unlabeled": False}
SMOKE_BATCH = 32
LONG = 8  # times `short`
LONGER = 1.25  # than a preset, beyond the rounding of steps at equal compute
UNTUNED = Layer("", {})
OF_A_STUDY = SHIPPED, FROM_FILE = "tuned preset", "settings file"  # the names of layers


def stack(
    method: type[Method],
    budget: Budget,
    targets: Sequence[str],
    recipe: Recipe = PLAIN,
    tuned: Layer = UNTUNED,
    given: Sequence[Layer] = (),
) -> Layers:
    """Return the layers of a trial's settings, in their order.

    `targets` runs from general to particular: the kind of input, the backbone, the dataset.
    `tuned` is what a study found for `short` or `paper`, and `given` is what the user set.
    """
    _check_preset_names(method)
    if "colour" in recipe.augmentations:
        targets = [*targets, "photographs"]
    is_modern = recipe.name == "modern" and method.uses_network
    switches = Layer("switches", method.switches)

    layers = Layers(method).then(
        *_presets(method.presets, "all", targets),
        *_presets(method.presets, "paper" if budget == "paper" else "short", targets),
    )
    if is_modern:
        added = [*_recipe_defaults(targets), *_recipe_presets(method, "modern", targets)]
        if "table" in targets:
            own = layers.then(*added, switches).settings
            added.insert(0, Layer("equal steps", modern.for_a_table(own)))
        layers = layers.then(*(_within(recipe, budget, layer) for layer in added))
        if budget != "paper" and "image" in targets and not _sets(added, "steps"):
            steps = modern.equal_steps(method, layers.then(switches).settings)
            layers = layers.then(Layer("equal compute", {"steps": steps}))
    if budget == "smoke":
        layers = layers.then(_cut_down(layers.settings), *_presets(method.presets, budget, targets))
    layers = untuned = layers.then(switches)
    layers = layers.then(tuned)
    if budget == "long":
        short = layers.settings
        added = [*_recipe_presets(method, "modern/long", targets)] if is_modern else []
        layers = untuned = _with_warmup_of(
            short,
            layers.then(
                Layer("long budget", method.at_length(short, LONG)),
                *(_within(recipe, budget, layer) for layer in added),
                *_presets(method.presets, budget, targets),
                switches,
            ),
        )
    layers = layers.then(*given)
    chosen = layers.layers[len(untuned.layers) :]
    if _sets(chosen, "steps") and not _sets(chosen, "warmup_epochs", "warmup_steps"):
        return _with_warmup_of(untuned.settings, layers)
    return layers


def resolve(
    method: type[Method],
    budget: Budget,
    targets: Sequence[str],
    overrides: Values | None = None,
    recipe: Recipe = PLAIN,
) -> Settings:
    """Return a method's untuned settings, with `overrides` on top."""
    return stack(method, budget, targets, recipe, given=[Layer("given", overrides or {})]).settings


def _check_preset_names(method: type[Method]) -> None:
    known = ("all", *get_args(Budget), "modern")
    for key in method.presets:
        if key.partition("/")[0] not in known:
            raise unknown(f"preset of {method.name}:", key, known)


def _presets(presets: Mapping[str, Values], name: str, targets: Sequence[str]) -> Iterator[Layer]:
    for key in (name, *(f"{name}/{target}" for target in targets)):
        if key in presets:
            yield Layer(f'preset "{key}"', presets[key])


def _recipe_defaults(targets: Sequence[str]) -> Iterator[Layer]:
    yield Layer("modern recipe", modern.OPTIMISER)
    for target in (target for target in targets if target in modern.BY_TARGET):
        yield Layer(f"modern recipe ({target})", modern.BY_TARGET[target])


def _recipe_presets(method: type[Method], name: str, targets: Sequence[str]) -> Iterator[Layer]:
    """Yield those of the method's base classes first, so that a variant keeps its parent's."""
    for kind in reversed(method.__mro__):
        yield from _presets(vars(kind).get("presets", {}), name, targets)


def _within(recipe: Recipe, budget: Budget, layer: Layer) -> Layer:
    """Drop what the trial does not take from the recipe.

    `paper` keeps the authors' batches and length, and `without` may keep their optimiser.
    """
    takes = {True: "optimiser" not in recipe.without, False: budget != "paper"}
    kept = {k: v for k, v in layer.values.items() if takes[modern.is_of_the_optimiser(k)]}
    return Layer(layer.name, kept)


def _sets(layers: Sequence[Layer], *names: str) -> bool:
    return any(name in layer.values for layer in layers for name in names)


def _cut_down(short: Settings) -> Layer:
    """Make `smoke` from `short`, so that it exercises the same code."""
    values = SMOKE | {
        name: min(getattr(short, name), SMOKE_BATCH) for name in ("batch_size", "positives")
    }
    if getattr(short, "warmup_epochs", 0):
        values["warmup_epochs"] = 1
    return Layer("smoke budget", values)


def _with_warmup_of(preset: Settings, layers: Layers) -> Layers:
    """Keep the warm-up as short as the preset's, where later layers lengthen the epochs.

    A warm-up that takes U as negative would, given longer, learn U's positives by heart.
    """
    settings = layers.settings
    if getattr(settings, "warmup_steps", None) != 0 or not preset.steps:
        return layers
    usual = max(preset.steps, layers.method.equal_steps(preset.steps, preset, settings))
    if 0 < settings.steps <= LONGER * usual:
        return layers
    return layers.then(Layer("warm-up kept short", {"warmup_steps": usual}))


def targets_for(kind_of_input: str, backbone: str, recipe: Recipe) -> list[str]:
    """Return what presets can be narrowed to. To a method, an encoder's features are a table."""
    if is_encoder(backbone):
        return ["table", head_for(recipe), "features"]
    if kind_of_input == "features":
        return ["table", backbone, "features"]
    return [kind_of_input, backbone]


def shared_key(kind_of_input: str, backbone: str, recipe: Recipe) -> str:
    """Return the name under which settings for all data of this kind are kept, if there is one."""
    targets = targets_for(kind_of_input, backbone, recipe)
    if recipe.name != "modern" or targets[:2] != ["table", MODERN_FOR_TABLES]:
        return ""
    return "all features" if "features" in targets else "all tables"


def layers_for(
    method: type[Method],
    budget: Budget,
    kind_of_input: str,
    backbone: str,
    overrides: Values,
    tuned_for: str = "",
    own: TunedSettings | None = None,
    recipe: Recipe = PLAIN,
    use_tuned: bool = True,
) -> Layers:
    """Stack the presets, those of the dataset `tuned_for`, a study's result and the overrides."""
    shipped = tuned_preset(method, budget, tuned_for, backbone, recipe, kind_of_input)
    found = shipped.settings if shipped and use_tuned else {}  # perhaps for this variant's parent
    tuned = Layer(SHIPPED, {k: v for k, v in found.items() if k not in method.switches})
    from_file = Layer(FROM_FILE, own.settings if own else {})
    if own and own.study:  # two studies are never mixed, since neither has measured the mixture
        tuned, from_file = (UNTUNED, from_file) if own.budget == "long" else (from_file, UNTUNED)
    if not (own and own.study and "optimiser" in as_names(own.without or "")):
        tuned = _within(recipe, "short", tuned)
    targets = [*targets_for(kind_of_input, backbone, recipe), tuned_for]
    return stack(
        method, budget, targets, recipe, tuned, [from_file, Layer(option("set"), overrides)]
    )


def check(
    method: type[Method], settings: Settings, network: Backbone, validation_rows: int, where: str
) -> None:
    try:
        method.check(settings, network, validation_rows)
        if method.warmup_for(settings) >= settings.epochs:
            raise ValueError(
                f"its {method.warmup_for(settings)} warm-up epochs leave none of its "
                f"{settings.epochs} epochs to select"
            )
    except ValueError as error:
        raise BenchError(f"{method.name} cannot run on {where}: {error}.") from error


def overrides_by_method(
    given: Mapping[str, Value], methods: Sequence[type[Method]]
) -> dict[type[Method], dict[str, Value]]:
    """Sort overrides by method. A key is "METHOD.SETTING", or "SETTING" for all that have it."""
    by_name = {method.name: method for method in methods}
    fields = {method: offered(settings_class(method)) for method in methods}
    overrides: dict[type[Method], dict[str, Value]] = {method: {} for method in methods}
    # Plain names first, so that a method's own setting wins.
    for key, value in sorted(given.items(), key=lambda item: "." in item[0]):
        owner, _, name = key.rpartition(".")
        if owner and owner not in by_name:
            raise BenchError(f"'{key}' is for a method outside this run: {', '.join(by_name)}.")
        owners = [by_name[owner]] if owner else [m for m in methods if name in fields[m]]
        if not owners:
            raise unknown("setting", name, sorted({n for known in fields.values() for n in known}))
        for method in owners:
            if name not in fields[method]:
                raise unknown(f"setting of {method.name}:", name, fields[method])
            overrides[method][name] = value
    return overrides


def tuned_preset(
    method: type[Method],
    budget: Budget,
    dataset: str,
    backbone: str,
    recipe: Recipe = PLAIN,
    kind_of_input: str = "image",
) -> TunedSettings | None:
    """Return the shipped result of tuning a method on this dataset, or for all of its kind."""
    if key := shared_key(kind_of_input, backbone, recipe):
        dataset, backbone = key, MODERN_FOR_TABLES
    name, tuned_at = method.tuned_as or method.name, "short" if budget == "long" else budget
    return tuned_presets().get((name, tuned_at, dataset, backbone, recipe.name))


@functools.cache
def tuned_presets() -> dict[tuple[str | None, ...], TunedSettings]:
    """Return the shipped results of tuning, by method, budget, dataset, backbone and recipe."""
    return {
        (method, choice.budget, dataset, choice.backbone, choice.recipe or PLAIN.name): choice
        for path in Path(str(resources.files("bench.methods"))).glob("tuned*.toml")
        for method, choices in read_settings(path).methods.items()
        for dataset, choice in choices.items()
    }
