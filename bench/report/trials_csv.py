"""trials.csv: one row per trial, whatever became of it."""

import json
from collections.abc import Iterable

from bench.report.plain import to_csv
from bench.report.wording import METRIC_TITLES
from bench.spec import Rule
from bench.store.contents import Entry
from bench.store.record import rule_under

METRICS = [metric for metric in METRIC_TITLES if metric != "error"]
COLUMNS = [
    *("method", "dataset", "seed", "status", "role", "budget", "protocol", "backbone"),
    *("rule", "epoch", *METRICS, "collapsed", "cpu_seconds", "wall_seconds", "peak_memory_mb"),
    *("labeled", "validation", "prior_source", "prior", "true_prior", "prior_factor"),
    *("labeling", "sampling", "needs", "device", "error"),
    *("id", "settings"),
]


def trials_csv(entries: Iterable[Entry], rule: Rule | None) -> str:
    ordered = sorted(entries, key=lambda e: (e.spec.dataset, e.about.order, e.spec.seed, e.spec.id))
    rows = (_row(entry, rule_under(entry.spec.protocol, rule)) for entry in ordered)
    return to_csv([COLUMNS, *([row.get(column) for column in COLUMNS] for row in rows)])


def _row(entry: Entry, rule: Rule) -> dict[str, object]:
    spec, about, record = entry.spec, entry.about, entry.record
    row: dict[str, object] = {
        **dict(spec),
        "id": spec.id,
        "status": entry.status,
        "role": about.role,
        "budget": about.budget,
        "prior_source": spec.prior,
        "prior": None,
        "needs": " ".join(about.needs),
        "settings": json.dumps(spec.settings, sort_keys=True),
    }
    if record:
        row |= {**dict(record.run), "error": record.error.partition("\n")[0]}
        row |= {"prior": record.prior, "true_prior": record.true_prior}
    row["precision"] = None  # this column is the metric, not the number format
    if record and rule in record.rules:
        row |= record.selected(rule)
        row |= {"rule": rule, "epoch": record.selected_epoch(rule) + 1}
        row["collapsed"] = record.collapsed(rule)
    return row
