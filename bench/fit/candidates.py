"""What a fit compares: methods with their settings, and the reasons why some cannot run."""

import logging
from dataclasses import dataclass, replace

from bench.api import Method, Network, Settings
from bench.backbones import meta_backbone, usual_backbone
from bench.backbones.encoders import HEAD, is_encoder
from bench.catalog import presets
from bench.catalog.registry import Registry, title_of
from bench.core.fit_options import FitOptions
from bench.core.spec import needs_negatives
from bench.userdata.examples import Examples
from bench.userdata.labels import FEWEST_ROWS, NEGATIVE

log = logging.getLogger(__name__)
DEFAULT_GROUP = "fit"
SPARSE = "sparse_logistic"


@dataclass(frozen=True)
class Candidate:
    name: str
    title: str
    kind: type[Method] | None = None  # none: the linear model of sparse inputs
    settings: Settings | None = None
    backbone: str | type[Network] = ""
    code_hash: str = ""
    against_negatives: bool = False  # the known ones take U's place

    @property
    def uses_network(self) -> bool:
        return bool(self.kind and self.kind.uses_network)


def candidates_for(
    examples: Examples, options: FitOptions
) -> tuple[list[Candidate], dict[Candidate, str]]:
    """Those that can run, cheapest first, and the others with the reason."""
    encoded = is_encoder(options.backbone_name)
    kind_of_input = "image" if examples.x.ndim == 4 else "table"
    registry, asked = (
        Registry.of(options.plugin, options.named),
        options.backbone_name or usual_backbone(examples.x.shape[1:]),
    )
    backbone = registry.backbone(HEAD if encoded else asked)
    network = meta_backbone(backbone, examples.x.shape[1:])
    names = list(options.methods or [DEFAULT_GROUP])
    if "all" in names:
        names.append(DEFAULT_GROUP)
    methods = registry.expand(n for n in names if n != SPARSE)
    negatives = int((examples.labels == NEGATIVE).sum())
    runnable, skipped = [], {}
    for kind, given in presets.overrides_by_method(options.set, methods).items():
        settings = presets.settings_for(kind, options.budget, kind_of_input, asked, given)
        candidate, needs = (
            Candidate(
                kind.name,
                title_of(kind),
                kind,
                settings,
                backbone,
                registry.code_hash(kind, backbone),
            ),
            kind.needs_for(settings),
        )
        if "classes" in needs:
            skipped[candidate] = "it needs the original classes"
        elif needs_negatives(needs) and negatives < FEWEST_ROWS:
            skipped[candidate] = f"it needs labeled negatives, at least {FEWEST_ROWS}"
        else:
            support_rows = (
                negatives // 2 if "support" in needs else len(examples.x) // options.folds
            )
            presets.check(kind, settings, network, support_rows, "this data")
            runnable.append(candidate)
            if negatives >= FEWEST_ROWS and not (kind.uses_network or kind.assumes_population):
                name, title = (
                    f"{kind.name}_vs_negatives",
                    f"{candidate.title}, against the known negatives",
                )
                runnable.append(replace(candidate, name=name, title=title, against_negatives=True))
    if examples.sparse is not None and {DEFAULT_GROUP, SPARSE} & set(names):
        runnable.append(Candidate(SPARSE, "Sparse logistic regression"))
    elif SPARSE in names:
        skipped[Candidate(SPARSE, SPARSE)] = "it needs text or a sparse matrix"
    if options.backbone and not (encoded or any(each.uses_network for each in runnable)):
        log.warning("None of these methods has a network, so the backbone changes nothing.")
    return sorted(runnable, key=lambda each: each.uses_network), skipped
