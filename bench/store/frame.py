"""One row per trial, whatever became of it: trials.csv, and the same as a DataFrame."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from bench.core.errors import BenchError, unknown
from bench.core.metrics import METRICS, THRESHOLD_ACCURACY
from bench.core.options import DEFAULT_RESULTS, Rule
from bench.store.contents import Contents, Entry, read_contents
from bench.store.folder import Store
from bench.store.record import rule_under

if TYPE_CHECKING:
    import pandas as pd

STORED = [metric for metric in METRICS if metric not in ("error", THRESHOLD_ACCURACY)]
COLUMNS = f"""
    method dataset seed status role budget recipe protocol backbone rule epoch {" ".join(STORED)}
    collapsed cpu_seconds wall_seconds peak_memory_mb labeled validation prior_source prior
    true_prior prior_factor labeling sampling needs device error id data_hash settings
    revision reference uses_backbone without augmentations number_format
""".split()


def load_trials(
    results: Path | str = DEFAULT_RESULTS, select: Rule | None = None, reference: bool = False
) -> "pd.DataFrame":
    """Return a store's trials, with the metrics at the epoch that the rule `select` chooses."""
    if select not in (None, *get_args(Rule)):
        raise unknown("rule", str(select), get_args(Rule))
    contents = _contents(results, reference)
    return trials_frame([*contents.entries, *contents.tuning], select)


def load_curves(results: Path | str = DEFAULT_RESULTS, reference: bool = False) -> "pd.DataFrame":
    """Return a row for each epoch of each trial, with a column for each stored curve."""
    import pandas as pd  # slow to import

    rows = [
        {
            "id": entry.spec.id,
            "method": entry.spec.method,
            "dataset": entry.dataset,
            "seed": entry.spec.seed,
            "epoch": epoch,
        }
        | dict(zip(entry.record.curves, values, strict=True))
        for entry in _contents(results, reference).entries
        if entry.record
        for epoch, values in enumerate(zip(*entry.record.curves.values(), strict=True), 1)
    ]
    return pd.DataFrame(rows)


def _contents(results: Path | str, reference: bool) -> Contents:
    if not (reference or Path(results).exists()):
        raise BenchError(f"The store {results} does not exist.")
    return read_contents(Store(Path(results)), reference=reference)


def trials_frame(
    entries: Iterable[Entry], rule: Rule | None = None, params: Sequence[str] = ()
) -> "pd.DataFrame":
    """Return a row for each trial, with a further column for each of the swept `params`."""
    import pandas as pd  # slow to import

    ordered = _ordered(entries)
    frame = pd.DataFrame(trial_rows(ordered, rule), columns=COLUMNS)
    for place, name in enumerate(params):
        frame[f"swept_{name}"] = [entry.metadata.sweep_point[place] for entry in ordered]
    return frame


def trial_rows(entries: Iterable[Entry], rule: Rule | None) -> list[list[object]]:
    rows = (_row(entry, rule) for entry in _ordered(entries))
    return [[row.get(column) for column in COLUMNS] for row in rows]


def _ordered(entries: Iterable[Entry]) -> list[Entry]:
    return sorted(entries, key=lambda e: (e.dataset, e.metadata.order, e.spec.seed, e.spec.id))


def _row(entry: Entry, wanted: Rule | None) -> dict[str, object]:
    spec, metadata, record = entry.spec, entry.metadata, entry.record
    rule = rule_under(spec.protocol, wanted, metadata.by_ranking)
    row: dict[str, object] = {
        **vars(spec),
        "id": spec.id,
        "dataset": entry.dataset,
        "status": entry.status,
        "role": metadata.role,
        "budget": metadata.budget,
        "revision": "+".join(filter(None, [str(spec.method_revision), spec.code_hash[:8]])),
        "prior_source": spec.prior,
        "prior": None,
        "needs": " ".join(metadata.needs),
        "settings": json.dumps(spec.settings, sort_keys=True),
    }
    if record:
        row |= {**vars(record.run), "error": record.error.partition("\n")[0]}
        row |= {"prior": record.prior, "true_prior": record.true_prior}
        row |= {"reference": record.reference, "uses_backbone": record.uses_backbone}
        row["number_format"] = record.run.precision
    row["precision"] = None  # this column is the metric
    if record and rule in record.rules:
        row |= record.selected(rule)
        row |= {"rule": rule, "epoch": record.selected_epoch(rule) + 1}
        row["collapsed"] = record.collapsed(rule)
    return row
