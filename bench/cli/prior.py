"""`bench prior`."""

import json
import logging
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from bench.cli.options import DataDir, Labeled, Validation
from bench.errors import BenchError

log = logging.getLogger(__name__)


def prior(
    datasets: Annotated[str | None, Option(metavar="LIST", help="Tasks to estimate for.")] = None,
    positive: Annotated[Path | None, Option(metavar="P.npy", help="Your positive rows.")] = None,
    unlabeled: Annotated[Path | None, Option(metavar="U.npy", help="Your unlabeled rows.")] = None,
    estimator: Annotated[
        str, Option(metavar="NAME", help="km2, km1, auto, bbe, dedpul, en or tice.")
    ] = "km2",
    seed: Annotated[int, Option(min=0, metavar="N", help="Of the split and the sample.")] = 0,
    labeled: Labeled = None,
    validation: Validation = None,
    data_dir: DataDir = None,
    as_json: Annotated[bool, Option("--json", help="One JSON object per line.")] = False,
) -> None:
    """Estimate the share of positives among the unlabeled rows."""
    import numpy as np

    from bench.data.groups import row_groups
    from bench.prior import KERNEL_ESTIMATORS, estimate
    from bench.prior.arrays import read_pair

    if datasets and not (positive or unlabeled):
        results = _of_tasks(datasets, estimator, seed, labeled, validation, data_dir)
    elif positive and unlabeled and not datasets:
        pair = read_pair(positive, unlabeled)
        groups = None if estimator in KERNEL_ESTIMATORS else row_groups(np.concatenate(pair))
        results = iter([asdict(estimate(*pair, estimator, seed, groups))])
    else:
        raise BenchError("Give either --datasets, or both --positive and --unlabeled.")
    for result in results:
        if result["warning"]:
            log.warning(result["warning"])
        print(json.dumps(result) if as_json else _sentence(result))


def _of_tasks(
    names: str,
    estimator: str,
    seed: int,
    labeled: int | None,
    validation: int | None,
    data_dir: Path | None,
) -> Iterator[dict[str, Any]]:
    from bench.data.decoded import open_decoded
    from bench.data.library import obtain
    from bench.data.split import make_split, resolve_sizes
    from bench.data.tasks import get_source, get_task
    from bench.prior.of_split import estimate_for
    from bench.runner.grid import parse_names

    for task in [get_task(name) for name in parse_names(names)]:
        data = open_decoded(obtain(get_source(task.source), data_dir).hash)
        split = make_split(data, task, *resolve_sizes(data, task, labeled, validation), seed)
        estimate = asdict(estimate_for(data, split, estimator, seed))
        yield {"dataset": task.name, "seed": seed, **estimate, "true_prior": split.true_prior}


def _sentence(result: dict[str, Any]) -> str:
    text = (
        f"prior {result['prior']:.3f} ({result['estimator'].upper()} on {result['positives']:,} "
        f"positive and {result['unlabeled']:,} unlabeled rows)"
    )
    text += ", interval {:.3f} to {:.3f}".format(*result["interval"]) if result["interval"] else ""
    text += f"; the true one is {result['true_prior']:.3f}" if result.get("true_prior") else ""
    return f"{result['dataset']}: {text}" if "dataset" in result else text
