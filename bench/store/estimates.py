"""The estimated priors that come with the package, one for each split of the shipped trials.

A new method thus gets exactly the prior that the baselines got, on any machine and at no cost.
"""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel

from bench.core.files import write_text
from bench.core.spec import TrialSpec, digest
from bench.store.record import Record
from bench.store.reference import reference_store

FILE = "priors.json"


class StoredEstimate(NamedTuple):
    value: float
    warning: str = ""


class _Estimates(BaseModel):
    format: Literal[1] = 1
    by_split: dict[str, StoredEstimate] = {}


def shipped_estimate(spec: TrialSpec) -> StoredEstimate | None:
    return _read(reference_store().root / FILE).get(_key(spec))


def add_estimates(records: Iterable[Record], folder: Path) -> None:
    """Add the priors that these trials were given, with the warnings that they all share."""
    by_split: dict[str, list[Record]] = {}
    for record in records:
        is_estimated = record.spec.prior != "true" and record.spec.prior[0].isalpha()
        if is_estimated and record.spec.prior_factor == 1 and record.prior is not None:
            by_split.setdefault(_key(record.spec), []).append(record)
    estimates = dict(_read(folder / FILE))
    for key, (first, *others) in by_split.items():
        shared = (text for text in first.warnings if all(text in r.warnings for r in others))
        estimates.setdefault(key, StoredEstimate(first.prior or 0, " ".join(shared)))
    content = _Estimates(by_split=dict(sorted(estimates.items())))
    write_text(folder / FILE, content.model_dump_json() + "\n")
    _read.cache_clear()


def _key(spec: TrialSpec) -> str:
    return digest([spec.split_key, spec.encoder_hash, spec.prior, spec.prior_revision])


@cache
def _read(path: Path) -> dict[str, StoredEstimate]:
    return _Estimates.model_validate_json(path.read_bytes()).by_split if path.exists() else {}
