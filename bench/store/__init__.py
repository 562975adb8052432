"""Trial records and plans on disk. docs/formats.md describes the files."""

from bench.store.folder import Store
from bench.store.plan import Plan, View
from bench.store.record import Metadata, Record, Run, Trial

__all__ = ["Metadata", "Plan", "Record", "Run", "Store", "Trial", "View"]
