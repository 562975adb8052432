"""The conditions that all methods of a table's column share: data, split sizes, prior, network."""

import logging
from dataclasses import dataclass
from pathlib import Path

from bench.backbones import Backbone, outline
from bench.data import library
from bench.data.decoded import Dataset, open_decoded
from bench.data.formats.raw import UNKNOWN_CLASS
from bench.data.split import resolve_sizes, usual_labeled, usual_validation
from bench.data.tasks import Task, get_source, get_task
from bench.errors import BenchError, unknown
from bench.prior import ESTIMATORS, MIN_ROWS
from bench.runner.grid import Grid
from bench.spec import Value

log = logging.getLogger(__name__)
PROTOCOLS = ("paper",)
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


class Columns:
    """Builds columns, obtaining each source once."""

    def __init__(self, data_dir: Path | None) -> None:
        self._data_dir = data_dir
        self._copies: dict[str, library.Copy] = {}

    def build(self, grid: Grid, dataset: str, backbone: str | None) -> Column:
        if grid.protocol not in PROTOCOLS:
            raise unknown("protocol", grid.protocol, PROTOCOLS)
        requested_prior = prior_source(grid.prior)
        task = get_task(dataset)
        copy = self._obtain(task.source)
        data = open_decoded(copy.hash)
        labeled, validation = resolve_sizes(data, task, grid.labeled, grid.validation)
        usual_prior = DEFAULT_ESTIMATOR if (data.train_classes == UNKNOWN_CLASS).any() else "true"
        prior = usual_prior if requested_prior == "true" else requested_prior
        if prior in ESTIMATORS and labeled < MIN_ROWS:
            raise BenchError(f"Estimating a prior takes --labeled of at least {MIN_ROWS}.")
        chosen: dict[str, tuple[Value, Value]] = {
            "labeled": (labeled, usual_labeled(data, task, validation)),
            "validation": (validation, usual_validation(data)),
            "prior": (prior, usual_prior),
            "precision": (grid.precision, "auto"),
        }
        options = {name: value for name, (value, default) in chosen.items() if value != default}
        backbone = backbone or get_source(task.source).backbone
        network = outline(backbone, data.row_shape)
        return Column(
            task, data, copy.caveat, labeled, validation, prior, backbone, network, options
        )

    def _obtain(self, name: str) -> library.Copy:
        if name not in self._copies:
            copy = self._copies[name] = library.obtain(get_source(name), self._data_dir)
            if copy.caveat:
                log.warning("This is not the official %s: %s. Tables say so.", name, copy.caveat)
        return self._copies[name]


def prior_source(given: str | float) -> str:
    """One spelling for each source, since it is part of a trial's id."""
    try:
        value = float(given)
    except ValueError:
        if given in ("true", *ESTIMATORS):
            return str(given)
        raise BenchError(
            f"--prior takes true, {', '.join(ESTIMATORS)} or a number such as 0.4, not '{given}'."
        ) from None
    if not 0 < value < 1:
        raise BenchError(
            f"--prior {given} is not between 0 and 1. Give the share of positives among the "
            "unlabeled rows, such as 0.4."
        )
    return repr(value)
