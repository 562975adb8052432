"""The conditions that all methods of a table's column share: data, split sizes, prior, network."""

import logging
from dataclasses import dataclass
from pathlib import Path

from bench.backbones import FOR_OWN_DATA, Backbone, outline
from bench.data import library
from bench.data.decoded import Dataset, open_decoded
from bench.data.formats.raw import UNKNOWN_CLASS
from bench.data.split import labeled_for_share, resolve_sizes, usual_labeled, usual_validation
from bench.data.tasks import Task, get_source, get_task
from bench.encoders import HEAD, is_encoder
from bench.encoders.hub import fingerprint
from bench.encoders.images import image_encoder
from bench.errors import BenchError, unknown
from bench.inputs.paths import is_own
from bench.prior import ESTIMATORS, MIN_ROWS, prior_source
from bench.runner.grid import Grid
from bench.spec import PROTOCOLS, Value

log = logging.getLogger(__name__)
DEFAULT_ESTIMATOR = "km2"


@dataclass(frozen=True)
class Column:
    task: Task
    data: Dataset
    caveat: str
    labeled: int
    validation: int
    prior: str
    backbone: str
    network: Backbone  # without weights
    options: dict[str, Value]  # what departs from the protocol's defaults

    @property
    def encoder_hash(self) -> str:
        return fingerprint(self.backbone) if is_encoder(self.backbone) else ""


class Columns:
    """Builds columns, obtaining each source once."""

    def __init__(self, data_dir: Path | None) -> None:
        self._data_dir = data_dir
        self._copies: dict[str, library.Copy] = {}
        self._own: dict[str, tuple[Task, library.Copy]] = {}

    def build(self, grid: Grid, dataset: str, backbone: str | None) -> Column:
        if grid.protocol not in PROTOCOLS:
            raise unknown("protocol", grid.protocol, PROTOCOLS)
        if grid.prior_factor <= 0:
            raise BenchError(f"--prior-factor must be above 0, not {grid.prior_factor}.")
        requested_prior = prior_source(grid.prior)
        task, copy = self._obtain(grid, dataset)
        data = open_decoded(copy.hash)
        labeled, validation, options = _sizes(grid, data, task)
        usual_prior = DEFAULT_ESTIMATOR if (data.train_classes == UNKNOWN_CLASS).any() else "true"
        prior = usual_prior if requested_prior == "true" else requested_prior
        if prior in ESTIMATORS and labeled < 2 * MIN_ROWS:
            raise BenchError(f"Estimating a prior takes --labeled of at least {2 * MIN_ROWS}.")
        options |= {"prior": prior} if prior != usual_prior else {}
        for name in ("prior_factor", "labeling", "sampling", "precision"):
            if (value := getattr(grid, name)) != Grid.model_fields[name].default:
                options[name] = value
        if not grid.use_tuned and grid.protocol == "paper":
            options["presets"] = "untuned"
        backbone = backbone or grid.backbone_of.get(dataset) or _usual_backbone(task, data)
        if not is_encoder(backbone):
            network = outline(backbone, data.row_shape)
        elif data.kind == "image":
            network = outline(HEAD, (image_encoder(backbone).width,))
        else:
            raise BenchError(f"{backbone} encodes images, and {task.name} is a table.")
        return Column(
            task, data, copy.caveat, labeled, validation, prior, backbone, network, options
        )

    def _obtain(self, grid: Grid, dataset: str) -> tuple[Task, library.Copy]:
        if is_own(dataset):
            from bench.inputs.benchmark import import_own  # slow to import

            if dataset not in self._own:
                self._own[dataset] = import_own(dataset, grid.label, grid.id)
            return self._own[dataset]
        task = get_task(dataset)
        if (name := task.source) not in self._copies:
            copy = self._copies[name] = library.obtain(get_source(name), self._data_dir)
            if copy.caveat:
                log.warning("This is not the official %s: %s. Tables say so.", name, copy.caveat)
        return task, self._copies[name]


def _usual_backbone(task: Task, data: Dataset) -> str:
    return get_source(task.source).backbone if task.source else FOR_OWN_DATA[data.kind]


def _sizes(grid: Grid, data: Dataset, task: Task) -> tuple[int, int, dict[str, Value]]:
    """The labeled and the validation rows' counts, and those choices that are not the default."""
    given, options = grid.labeled, dict[str, Value]()
    if grid.labeled_share is not None:
        if given is not None:
            raise BenchError("Give --labeled or --labeled-share, not both.")
        given = labeled_for_share(data, task, grid.labeled_share)
    labeled, validation = resolve_sizes(
        data, task, given, grid.validation, grid.protocol, grid.labeling
    )
    if grid.labeled_share is not None:
        options["labeled_share"] = grid.labeled_share
    elif labeled != usual_labeled(data, task, validation, grid.protocol):
        options["labeled"] = labeled
    if validation != usual_validation(data, grid.protocol):
        options["validation"] = validation
    return labeled, validation, options
