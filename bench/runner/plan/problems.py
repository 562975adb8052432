"""What all the methods that are compared on a dataset share: the data, conditions and network."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from bench.api import Backbone, Dataset, Network
from bench.api.backbone import Shape
from bench.api.views import SWAP
from bench.backbones import MODERN_BACKBONE, MODERN_FOR_TABLES, meta_backbone, usual_backbone
from bench.backbones.encoders import head_for, is_encoder
from bench.backbones.encoders.images import image_encoder
from bench.core.errors import BenchError, option
from bench.core.options import Case, Conditions, Value, as_augmentations, as_names
from bench.core.reading_options import BenchmarkReading
from bench.core.recipe import Recipe
from bench.datasets.cut import cut_down
from bench.datasets.decoded import CachedDataset, DecodedDataset, open_decoded
from bench.datasets.formats.raw import UNKNOWN_CLASS
from bench.datasets.split import (
    binarise,
    has_negatives,
    labeled_for_share,
    resolve_sizes,
    usual_labeled,
    usual_validation,
)
from bench.datasets.tasks import (
    Task,
    collection,
    get_task,
    is_family,
    is_path,
    own_parts,
    whole_names,
)
from bench.plugins.registry import Registry
from bench.prior import ESTIMATORS, MIN_ROWS, prior_source
from bench.runner.plan.grid import Grid
from bench.userdata.benchmark.obtaining import Source

log = logging.getLogger(__name__)
DEFAULT_ESTIMATOR = "km2"
RARE = 0.1  # a share of positives at which always answering "negative" scores 90%


@dataclass(frozen=True)
class Problem:
    task: Task
    data: DecodedDataset
    copy: CachedDataset
    labeled: int
    validation: int
    conditions: dict[str, Value]  # all of `Conditions`, with those two and the prior filled in
    options: dict[str, Value]  # what departs from the protocol's defaults
    backbone: str
    network: Backbone  # without weights
    builds: str | type[Network]  # what methods get: the backbone, or an encoder's head
    row_shape: Shape  # of what they get
    recipe: Recipe
    is_rare: bool
    kind_of_input: str  # "image", "table", or "features" of an encoder
    no_flips: bool


class Problems:
    """A builder of problems, which obtains each dataset once."""

    def __init__(self, registry: Registry, data_dir: Path | None) -> None:
        self._registry, self._data_dir = registry, data_dir
        self._datasets = registry.datasets
        self._tasks: dict[tuple[object, ...], tuple[Task, CachedDataset]] = {}
        self._shared: dict[object, CachedDataset] = {}
        self._cut_down = cache(cut_down)
        self._open = cache(open_decoded)  # each map holds a file open, and a study has many points

    def expand(self, datasets: Sequence[str]) -> list[str]:
        """Replace a family's name by its tasks. A misspelt name is refused before any download."""
        names, datasets = [], whole_names(datasets, self._datasets)
        for dataset in (n for d in datasets for n in collection(d, self._datasets) or [d]):
            name, _, part = dataset.partition(":")
            if name in self._datasets and is_family(self._datasets[name]):
                names += [f"{name}:{task}" for task in self._source(name).members(part)] or [name]
                continue
            if not is_path(dataset, self._datasets):
                get_task(dataset, self._datasets)
            names.append(dataset)
        return names

    def has_real_labels(self, dataset: str) -> bool:
        if is_path(dataset, self._datasets):
            return False
        return get_task(dataset, self._datasets).labeled_class is not None

    def is_at_hand(self, dataset: str) -> bool:
        """Return whether a dataset's files are here, or can be downloaded."""
        source = self._source(get_task(dataset, self._datasets).source)
        return bool(source.kind.downloads or not source.kind.files or source.locate())

    def build(self, grid: Grid, dataset: str, backbone: str | None) -> Problem:
        requested_prior = prior_source(grid.prior)
        _check_recipe(grid)
        self._check_test_rows(grid)
        task, copy = self._obtain(grid, dataset)
        if cut := grid.cut if task.labeled_class is None else None:
            copy = self._cut_down(copy, *cut)
        data = self._open(copy.hash)
        asked, grid = grid, _as_the_data_demands(grid, data, task)
        labeled, validation, options = _sizes(grid, data, task)
        if cut:
            options["cut"] = "{:,} training and {:,} test rows".format(*cut)
        has_unknowns = (data.train_classes == UNKNOWN_CLASS).any()
        if grid.true_prior and (has_unknowns or task.labeled_class is not None):
            raise BenchError(
                f"{option('true_prior')} needs a fully labeled dataset, and {task.name} is not one."
            )
        usual_prior = DEFAULT_ESTIMATOR if has_unknowns else "true"
        if has_unknowns and not task.source:
            if requested_prior == "true" and "prior" in grid.model_fields_set:
                raise BenchError(
                    f"Nobody knows the true prior of {task.title}, which has real labels. Give "
                    f"{option('prior')} a number, or leave it out for an estimate."
                )
            usual_prior = "auto"
        prior = usual_prior if requested_prior == "true" else requested_prior
        if prior in ESTIMATORS and labeled < 2 * MIN_ROWS:
            raise BenchError(f"Estimating a prior needs at least {2 * MIN_ROWS} labeled positives.")
        if prior != usual_prior:
            options["prior"] = prior
        conditions = {name: getattr(grid, name) for name in Conditions.model_fields}
        for name in conditions.keys() - {"protocol", "labeled", "validation", "prior"}:
            if getattr(asked, name) != Conditions.model_fields[name].default:
                options[name] = conditions[name]
        options = {
            name: options[name] for name in ("cut", "labeled_share", *conditions) if name in options
        }
        has_defaults = grid.recipe == "modern" and data.kind == "table"
        if not grid.use_tuned and (grid.protocol == "paper" or has_defaults):
            options["presets"] = "untuned"
        conditions.update(labeled=labeled, validation=validation, prior=prior)
        kind = self._datasets.get(task.source, Dataset)
        backbone = backbone or grid.backbone_of.get(dataset) or _own_backbone(kind, grid, data)
        if not is_encoder(backbone):
            builds, shape = self._registry.backbone(backbone), data.row_shape
        elif data.kind == "image":
            builds, shape = head_for(Recipe.of(grid)), (image_encoder(backbone).width,)
        else:
            raise BenchError(f"{backbone} encodes images, and {task.name} is a table.")
        network = meta_backbone(builds, shape)
        is_table = len(shape) == 1
        allowed = _allowed_augmentations(kind, grid, is_table)
        conditions["augmentations"] = (
            ",".join(allowed) if Recipe.of(grid).has("augmentation") else ""
        )
        return Problem(
            task,
            data,
            copy,
            labeled,
            validation,
            conditions,
            options,
            backbone,
            network,
            builds,
            shape,
            Recipe(grid.recipe, as_names(grid.without), as_names(conditions["augmentations"])),
            _is_rare(grid, data, task),
            "features" if _is_encoded_text(kind, grid, task) else data.kind,
            no_flips=not is_table and "flip" not in allowed,
        )

    def _check_test_rows(self, grid: Grid) -> None:
        if not (given := [option(name) for name in ("test", "time") if getattr(grid, name)]):
            return
        if len(given) > 1:
            raise BenchError(f"{' and '.join(given)} both choose the test rows. Give only one.")
        names = whole_names(grid.datasets, self._datasets)
        own = [name for name in names if is_path(name, self._datasets)]
        if not own:
            raise BenchError(f"{given[0]} is for your own files. {names[0]} has its test rows.")
        files = {own_parts(name)[0] for name in own}
        if len(files) > 1 and grid.test and Path(grid.test).exists():
            raise BenchError(f"{grid.test} can hold the test rows of one dataset only.")

    def _has_a_table(self, grid: Grid) -> bool:
        own = (name.strip() for name in grid.datasets if is_path(name.strip(), self._datasets))
        return any(own_parts(name)[0].is_file() for name in own)

    def _source(self, name: str) -> Source:
        kind = self._datasets[name]
        return Source(kind, self._data_dir, self._registry.code_hash(kind))

    def _obtain(self, grid: Grid, dataset: str) -> tuple[Task, CachedDataset]:
        labeling = grid.labeling if "labeling" in grid.model_fields_set else None
        key = dataset, labeling, *(getattr(grid, field) for field in BenchmarkReading.model_fields)
        if key not in self._tasks:
            if is_path(dataset, self._datasets):
                from bench.userdata.benchmark.importing import import_own  # slow to import

                self._tasks[key] = import_own(dataset, grid, labeling, self._has_a_table(grid))
            else:
                self._tasks[key] = self._of_source(get_task(dataset, self._datasets), grid)
        return self._tasks[key]

    def _of_source(self, task: Task, grid: Grid) -> tuple[Task, CachedDataset]:
        if not task.source:  # it has the prefix under which a user's file is stored
            raise BenchError(f"To run {task.name}, give the path of its file.")
        source = self._source(task.source)
        if task.member:
            task = replace(task, region=source.members()[task.member])
        key = task.source if source.keeps_only_rows else (task, grid.text_encoder)
        if key not in self._shared:
            copy = self._shared[key] = source.obtain(task, grid.text_encoder)
            if copy.caveat:
                warning = "This is not the official %s: %s. The tables will say so."
                log.warning(warning, task.source, copy.caveat)
        return task, self._shared[key]


def _is_rare(grid: Grid, data: DecodedDataset, task: Task) -> bool:
    """Tell whether positives are rare. A family or a sweep has one table, and so one answer."""
    if task.region:
        return task.metric == "auc"
    if grid.true_prior:
        swept = (value for s in grid.sweeps if s.param == "true_prior" for value in s.values)
        return any(
            (Case.of(true_prior=v).true_prior or 1) <= RARE for v in (grid.true_prior, *swept)
        )
    sides = (binarise(classes, task) for classes in (data.train_classes, data.test_classes))
    return any((side == 1).sum() <= RARE * (side != UNKNOWN_CLASS).sum() for side in sides)


def _own_backbone(kind: type[Dataset], grid: Grid, data: DecodedDataset) -> str:
    if grid.recipe != "modern":
        return kind.backbone or usual_backbone(data.row_shape)
    usual = MODERN_BACKBONE if data.kind == "image" else MODERN_FOR_TABLES
    return kind.modern_backbone or kind.backbone or usual


def _is_encoded_text(kind: type[Dataset], grid: Grid, task: Task) -> bool:
    return grid.recipe == "modern" and bool(kind.text_encoder if task.source else grid.text_encoder)


def _allowed_augmentations(kind: type[Dataset], grid: Grid, is_table: bool) -> list[str]:
    """Return those of the user's augmentations, or else the dataset's, that fit the input."""
    wanted = as_names(grid.augmentations or as_augmentations([*kind.augmentations, SWAP]))
    return [name for name in wanted if (name == SWAP) == is_table]


def _check_recipe(grid: Grid) -> None:
    given = [option(name) for name in ("without", "augmentations") if getattr(grid, name)]
    given += [option("budget", "long")] if grid.budget == "long" else []
    if given and grid.recipe != "modern":
        raise BenchError(
            f"{given[0]} belongs to the modern recipe. Add {option('recipe', 'modern')}."
        )


def _as_the_data_demands(grid: Grid, data: DecodedDataset, task: Task) -> Grid:
    """Keep a dataset's real labels. With no known negative, U is a sample of its own.

    A user's file is rather one sample, in which U is what is left without P.
    """
    if task.labeled_class is None:
        if grid.labeling == "natural":
            raise BenchError(f"{task.name} has no real labels. Leave out {option('labeling')}.")
        return grid.model_copy(update={"true_prior": grid.true_prior or task.true_prior})
    if not task.source:
        sampling = "one-sample" if grid.sampling == "inside" else grid.sampling
        return grid.model_copy(update={"protocol": "pu", "sampling": sampling})
    if grid.labeling not in ("random", "natural") or (
        grid.sampling != "inside" and not has_negatives(data)
    ):
        raise BenchError(
            f"{task.name} has real labels. Leave out {option('labeling')} and {option('sampling')}."
        )
    apart = {} if has_negatives(data) else {"protocol": "pu", "sampling": "two-sample"}
    whole = {"labeled_share": None} if grid.most_labeled else {}
    return grid.model_copy(update={"labeling": "natural", **apart, **whole})


def _sizes(grid: Grid, data: DecodedDataset, task: Task) -> tuple[int, int, dict[str, Value]]:
    """Return the labeled and the validation rows' counts, and the choices that are not usual."""
    given, options = grid.labeled, dict[str, Value]()
    if grid.labeled_share is not None:
        if given is not None:
            raise BenchError(f"Give {option('labeled')} or {option('labeled_share')}, not both.")
        given = labeled_for_share(data, task, grid.labeled_share, grid.true_prior)
        given = min(given, grid.most_labeled or given)
    labeled, validation = resolve_sizes(
        data, task, given, grid.validation, grid.protocol, grid.labeling
    )
    if grid.labeled_share is not None and labeled != grid.most_labeled:
        options["labeled_share"] = grid.labeled_share
    elif labeled != usual_labeled(data, task, validation, grid.protocol):
        options["labeled"] = labeled
    if validation != usual_validation(data, grid.protocol):
        options["validation"] = validation
    return labeled, validation, options
