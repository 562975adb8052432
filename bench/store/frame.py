"""One row per trial, whatever became of it: trials.csv, and the same as a DataFrame."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from bench.core.errors import BenchError, unknown
from bench.core.options import DEFAULT_RESULTS, Rule
from bench.store.contents import Entry, read_contents
from bench.store.folder import Store
from bench.store.record import METRIC_TITLES, rule_under

if TYPE_CHECKING:
    import pandas as pd

METRICS = [metric for metric in METRIC_TITLES if metric != "error"]
COLUMNS = f"""
    method dataset seed status role budget protocol backbone rule epoch {" ".join(METRICS)}
    collapsed cpu_seconds wall_seconds peak_memory_mb labeled validation prior_source prior
    true_prior prior_factor labeling sampling needs device error id data_hash settings
""".split()


def load_trials(
    results: Path | str = DEFAULT_RESULTS, select: Rule | None = None
) -> "pd.DataFrame":
    """A store's trials, with the metrics at the epoch that the rule `select` chooses."""
    if select not in (None, *get_args(Rule)):
        raise unknown("rule", str(select), get_args(Rule))
    if not Path(results).exists():
        raise BenchError(f"The store {results} does not exist.")
    contents = read_contents(Store(Path(results)))
    return trials_frame([*contents.entries, *contents.tuning], select)


def trials_frame(entries: Iterable[Entry], rule: Rule | None = None) -> "pd.DataFrame":
    import pandas as pd  # slow to import

    return pd.DataFrame(trial_rows(entries, rule), columns=COLUMNS)


def trial_rows(entries: Iterable[Entry], rule: Rule | None) -> list[list[object]]:
    ordered = sorted(entries, key=lambda e: (e.dataset, e.metadata.order, e.spec.seed, e.spec.id))
    rows = (_row(entry, rule_under(entry.spec.protocol, rule)) for entry in ordered)
    return [[row.get(column) for column in COLUMNS] for row in rows]


def _row(entry: Entry, rule: Rule) -> dict[str, object]:
    spec, metadata, record = entry.spec, entry.metadata, entry.record
    row: dict[str, object] = {
        **dict(spec),
        "id": spec.id,
        "dataset": entry.dataset,
        "status": entry.status,
        "role": metadata.role,
        "budget": metadata.budget,
        "prior_source": spec.prior,
        "prior": None,
        "needs": " ".join(metadata.needs),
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
