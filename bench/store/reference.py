"""The trials that come with the package."""

from functools import cache
from pathlib import Path

from bench.core.spec import TrialSpec
from bench.store.folder import Store
from bench.store.plan import Plan
from bench.store.record import Record


@cache
def reference_store() -> Store:
    package = Path(__file__).parents[1]
    in_wheel = package / "reference"
    return Store(in_wheel if in_wheel.is_dir() else package.parent / "results" / "reference")


@cache
def shipped_plans() -> list[Plan]:
    """Return the package's plans, oldest first."""
    return sorted(reference_store().plans(), key=lambda plan: plan.written)


def shipped_record(spec: TrialSpec) -> Record | None:
    record = reference_store().read(spec.id, spec.dataset)
    if record is None or record.status != "ok":
        return None
    return record.model_copy(update={"reference": True})
