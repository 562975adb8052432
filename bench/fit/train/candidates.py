"""What a fit compares: methods with their settings, and the reasons why some cannot run."""

import logging
from dataclasses import dataclass, replace

from bench.api import Method, Network, Settings
from bench.api.method import settings_class
from bench.backbones import meta_backbone, usual_backbone
from bench.backbones.encoders import HEAD, PIXELS
from bench.core.fit_options import FitOptions
from bench.core.options import Value
from bench.core.spec import needs_negatives
from bench.fit.train.predictors import NOT_SAVED, can_be_saved
from bench.plugins.plugin import Plugin
from bench.plugins.registry import Registry, title_of
from bench.settings import presets
from bench.userdata.examples import Examples
from bench.userdata.images.features import ImageFeatures
from bench.userdata.labels import FEWEST_ROWS, NEGATIVE

log = logging.getLogger(__name__)
DEFAULT_GROUP, FOR_ENCODED_IMAGES = "fit", "fit_images"
# A method's presets can name these, as they would a dataset.
OWN_TABLE, ENCODED_IMAGES = "own table", "encoded images"


@dataclass(frozen=True, eq=False)
class Candidate:
    """A method with its settings. It holds names, since a worker cannot import a plugin's class."""

    name: str
    title: str
    method: str
    settings: dict[str, Value]
    backbone: str
    plugins: tuple[Plugin, ...]
    uses_network: bool
    is_default: bool  # the user named no method
    against_negatives: bool = False  # the known ones take U's place

    def classes(self) -> tuple[type[Method], Settings, str | type[Network]]:
        registry = Registry(self.plugins, installed=False)
        kind = registry[self.method]
        settings = settings_class(kind).model_validate(self.settings)
        return kind, settings, registry.backbone(self.backbone)


def candidates_for(
    examples: Examples, options: FitOptions
) -> tuple[list[Candidate], dict[Candidate, str]]:
    """Return the candidates that can run, cheapest first, and the others with the reason."""
    registry, shape = Registry.of(options.plugin, options.named), examples.x.shape[1:]
    encoder = examples.features.encoder if isinstance(examples.features, ImageFeatures) else ""
    named = "" if shape[2:] and options.backbone == PIXELS else options.backbone_name
    asked = encoder or named or usual_backbone(shape)
    backbone_name = HEAD if encoder else asked
    backbone = registry.backbone(backbone_name)
    network, kind_of_input = meta_backbone(backbone, shape), "image" if shape[2:] else "table"
    negatives = int((examples.labels == NEGATIVE).sum())
    is_plain_table = examples.x.ndim == 2 and not (named or options.text_encoder)
    target = ENCODED_IMAGES if encoder else OWN_TABLE if is_plain_table else ""
    methods = _methods(registry, examples, options, target)
    runnable, skipped = [], {}
    for kind, given in presets.overrides_by_method(options.set, methods).items():
        settings = presets.layers_for(
            kind, options.budget, kind_of_input, asked, given, target
        ).settings
        candidate = Candidate(
            name=kind.name,
            title=title_of(kind),
            method=kind.name,
            settings=settings.model_dump(),
            backbone=backbone_name,
            plugins=tuple(filter(None, map(registry.plugin_of.get, (kind, backbone)))),
            uses_network=kind.uses_network,
            is_default=not options.methods,
        )
        if "classes" in (needs := kind.needs_for(settings)):
            skipped[candidate] = "it needs the original classes"
            continue
        if needs_negatives(needs) and negatives < FEWEST_ROWS:
            skipped[candidate] = f"it needs labeled negatives, at least {FEWEST_ROWS}"
            continue
        support_rows = negatives // 2 if "support" in needs else len(examples.x) // options.folds
        presets.check(kind, settings, network, support_rows, "this data")
        if not can_be_saved(kind, shape):
            skipped[candidate] = NOT_SAVED
            continue
        runnable.append(candidate)
        if negatives >= FEWEST_ROWS and not (kind.uses_network or kind.assumes_population):
            name, title = f"{kind.name}_vs_negatives", f"{candidate.title} against known negatives"
            runnable.append(replace(candidate, name=name, title=title, against_negatives=True))
    if named and not (encoder or any(c.uses_network for c in runnable)):
        log.warning("None of these methods has a network, so the backbone changes nothing.")
    return sorted(runnable, key=lambda each: each.uses_network), skipped


def _methods(
    registry: Registry, examples: Examples, options: FitOptions, target: str
) -> list[type[Method]]:
    names = list(options.methods or [DEFAULT_GROUP])
    named = registry.expand(name for name in names if name != DEFAULT_GROUP)
    if not {DEFAULT_GROUP, "all"} & set(names):
        return named
    # On a plain table a network takes as long as all the others together, and seldom adds to them.
    mentioned = {key.partition(".")[0] for key in options.set}
    group = registry.expand([DEFAULT_GROUP])
    if target == ENCODED_IMAGES:
        quick = registry.expand([FOR_ENCODED_IMAGES])
    else:
        quick = [kind for kind in group if not (target and kind.uses_network)]
    usual = quick + [kind for kind in group if kind.name in mentioned]
    if examples.sparse is not None:  # as with groups, a subclass does not join by inheritance
        usual += [k for k in registry.methods.values() if vars(k).get("takes_sparse")]
    return list(dict.fromkeys(usual + named))
