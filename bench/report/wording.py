"""Captions and notes: what a reader must know to trust a table."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from statistics import fmean

from bench.core.options import Rule
from bench.core.pu_math import KM_CEILING, PRIOR_LIMITS
from bench.report.matrix import Cell, Column, Matrix, Row, show_value, symbol
from bench.report.table import Text
from bench.store.record import METRIC_TITLES

RULE_MEANINGS = {
    "val": "best validation accuracy",
    "val_threshold": "epoch and threshold that are best on the validation rows",
    "last": "the last epoch",
    "proxy": "best proxy accuracy",
    "proxy_auc": "best proxy AUC",
    "oracle": "best test accuracy: an upper bound on accuracy, not a result",
}
NEED_MARKS = {"prior": "π", "support": "†"}
NEED_NOTES = {
    "prior": "π: given the class prior.",
    "support": "†: trains on the validation rows, which include labeled negatives; its "
    "validation score is optimistic.",
    "labels": "Supervised rows use every true label.",
}
MARK_NOTES = {
    "c": "the mean includes a collapsed seed, which predicts one class only.",
    "t": "with settings from a file.",
    "n": "a model of the method's own, not the backbone.",
}
NOT_APPLICABLE_NOTE = "n/a: the method needs labeled negatives, which the protocol does not have."
PROXY_NOTE = "Proxy accuracy uses the prior, so it reaches every method whose epoch it chooses."
TUNED_NOTE = "tuned: settings from a file, which labeled negatives may have helped to choose."
ABSENT = "absent"
ABSENT_NOTE = f"{ABSENT}: the trials did not store what this metric or rule needs."
LISTED_PROBLEMS = 12


def is_share(metric: str) -> bool:
    """Whether a metric is shown in percent. A method's own logs are not."""
    return metric in METRIC_TITLES


def has_a_best(metric: str) -> bool:
    return is_share(metric) and not metric.endswith(("rate", "error", "brier"))


def metric_title(metric: str) -> str:
    return METRIC_TITLES.get(metric, metric)


def metric_phrase(metrics: Sequence[str]) -> str:
    """As in "Test accuracy, precision (%)"."""
    on_test = all(is_share(m) and not m.startswith(("val", "proxy", "train")) for m in metrics)
    phrase = ", ".join(map(metric_title, metrics)) + (" (%)" if all(map(is_share, metrics)) else "")
    return f"Test {phrase}" if on_test else sentence_case(phrase)


def sentence_case(text: str) -> str:
    return text[:1].upper() + text[1:]


def number_list(numbers: Iterable[int]) -> str:
    ordered = sorted(set(numbers))
    if len(ordered) > 2 and ordered[-1] - ordered[0] == len(ordered) - 1:
        return f"seeds {ordered[0]}–{ordered[-1]}"
    return f"seed{'s' if len(ordered) > 1 else ''} {', '.join(map(str, ordered))}"


def conditions(matrix: Matrix, rules: Sequence[Rule]) -> str:
    """Seeds, budget, backbone, protocol and selection rule."""
    entries = matrix.entries
    parts = [
        sentence_case(number_list(entry.spec.seed for entry in entries)),
        f"{matrix.budget} budget",
    ]
    if not all(cell.has_own_model for cell in matrix.cells.values()):
        parts.append("backbone " + _by_column(matrix, {c: c.backbone for c in matrix.columns}))
    parts.append(f"{matrix.protocol} protocol")
    specs = {column: cell.entries[0].spec for (_, column), cell in matrix.cells.items()}
    if not matrix.param.startswith("labeled"):
        parts.append(
            "labeled positives "
            + _by_column(matrix, {c: f"{s.labeled:,}" for c, s in specs.items()})
            + (", those among the validation rows included" if matrix.protocol == "pu" else "")
        )
    parts += [f"{k.replace('_', ' ')} {v}" for k, v in matrix.options.items() if k != "labeled"]
    tuning = {column: _tuning_trials(matrix, column) for column in matrix.columns}
    if any(count not in ("0", "unrecorded") for count in tuning.values()):
        parts.append("tuning trials a method " + _by_column(matrix, tuning))
    if rules:
        parts.append("epoch chosen by " + " or ".join(f"{r} ({RULE_MEANINGS[r]})" for r in rules))
    return "; ".join(parts) + "."


def alarm(matrix: Matrix, rules: Sequence[Rule]) -> str:
    """What must stay in a caption, even if the notes are cut."""
    smoke = " Smoke budget: only a check that the code runs." if matrix.budget == "smoke" else ""
    return smoke + (" Best test epoch: a bound, not a result." if list(rules) == ["oracle"] else "")


def _tuning_trials(matrix: Matrix, column: Column) -> str:
    """Of the PU methods."""
    cells = [matrix.cell(row, column) for row in matrix.rows if not row.is_supervised]
    counts = [entry.metadata.tuning_trials for cell in cells for entry in cell.entries]
    known = [count for count in counts if count is not None]
    return _span(known) if len(known) == len(counts) else "unrecorded"


def marks(cells: Sequence[Cell], rule: Rule) -> str:
    """For a number that is the mean of these cells."""
    found = {
        "c": any(cell.collapsed(rule) for cell in cells),
        "u": any(cell.unlabeled_part for cell in cells),
        "t": any(cell.tuned_alone for cell in cells),
        "n": any(cell.has_own_model for cell in cells),
    }
    return ",".join(mark for mark, applies in found.items() if applies)


def uses_proxy(matrix: Matrix, rules: Sequence[Rule]) -> bool:
    return "proxy" in rules or ("val_threshold" in rules and matrix.protocol == "pu")


def mark_notes(matrix: Matrix, rules: Sequence[Rule]) -> list[str]:
    finished = [cell for cell in matrix.cells.values() if cell.records]
    used = {mark for rule in rules for mark in marks(finished, rule).split(",")}
    return _part_notes(matrix) + [f"{k}: {text}" for k, text in MARK_NOTES.items() if k in used]


def _part_notes(matrix: Matrix) -> list[str]:
    sizes: dict[str, list[int]] = {}
    for row in matrix.rows:
        for column in matrix.columns:
            if part := matrix.cell(row, column).unlabeled_part:
                sizes.setdefault(row.title, []).append(part)
    listed = "; ".join(f"{title} {_span(parts)}" for title, parts in sizes.items())
    return [f"u: limited to a fixed part of U, of this many rows: {listed}."] if listed else []


def _span(counts: Collection[int]) -> str:
    low, high = min(counts, default=0), max(counts, default=0)
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"


def row_text(matrix: Matrix, row: Row) -> Text:
    if row.swept is not None:
        swept = f"{symbol(matrix.param)}={show_value(row.swept)}"
        row = replace(row, variant=", ".join(filter(None, [row.variant, swept])))
    marks = "".join(NEED_MARKS.get(need, "") for need in row.needs)
    return Text(row.label, marks, method=row.method)


def need_notes(matrix: Matrix) -> list[str]:
    needs = {need for row in matrix.rows for need in row.needs}
    return [note for need, note in NEED_NOTES.items() if need in needs]


def encoder_notes(matrix: Matrix) -> list[str]:
    encoders = sorted({entry.spec.backbone for entry in matrix.entries if entry.spec.encoder_hash})
    return [f"{e} was pretrained on outside data; methods train a head on it." for e in encoders]


def reference_notes(matrix: Matrix) -> list[str]:
    by_row = {
        row: [r.reference for c in matrix.columns for r in matrix.cell(row, c).records]
        for row in matrix.rows
    }
    if not any(map(any, by_row.values())):
        return []
    shipped, own = (
        [
            row.label if set(sources) == {side} else f"{sources.count(side)} of {row.label}"
            for row, sources in by_row.items()
            if side in sources
        ]
        for side in (True, False)
    )
    if len(shipped) < len(own):
        return [f"These trials come with pu-baselines: {', '.join(shipped)}."]
    return [f"The trials come with pu-baselines{', but for ' if own else ''}{', '.join(own)}."]


def notes(matrix: Matrix, rules: Sequence[Rule], metrics: Sequence[str] = ()) -> list[str]:
    written, entries = need_notes(matrix) + mark_notes(matrix, rules), matrix.entries
    finished = [cell for cell in matrix.cells.values() if cell.records]
    applies = {
        ABSENT_NOTE: not all(
            c.values(m, rule) for c in finished for m in metrics for rule in rules
        ),
        NOT_APPLICABLE_NOTE: any(not entry.applicable for entry in entries),
        PROXY_NOTE: uses_proxy(matrix, rules),
        TUNED_NOTE: matrix.protocol == "pu" and any(entry.metadata.tuned for entry in entries),
    }
    written += [note for note in applies if applies[note]] + encoder_notes(matrix)
    written += reference_notes(matrix)
    for column in matrix.columns:
        written += prior_notes(matrix.only(column)) + data_notes(matrix.only(column))
    return written + problems(matrix, rules)


def problems(matrix: Matrix, rules: Sequence[Rule]) -> list[str]:
    found = [
        f"{row_text(matrix, row).text} on {column.label}: {trouble}."
        for column in matrix.columns
        for row in matrix.rows
        if (trouble := _trouble(matrix.cell(row, column), rules))
    ]
    if len(found) > LISTED_PROBLEMS:
        found[LISTED_PROBLEMS:] = [f"trials.csv has {len(found) - LISTED_PROBLEMS} more."]
    return found


def _by_column(matrix: Matrix, values: dict[Column, str]) -> str:
    distinct = list(dict.fromkeys(values[column] for column in matrix.columns))
    if len(distinct) == 1:
        return distinct[0]
    return ", ".join(
        f"{value} ({', '.join(c.label for c in matrix.columns if values[c] == value)})"
        for value in distinct
    )


def prior_notes(matrix: Matrix) -> list[str]:
    """For a matrix of one column."""
    entries, (column,), written = matrix.entries, matrix.columns, []
    spec = entries[0].spec
    records = [entry.record for entry in entries if entry.record]
    priors = list(
        {(r.spec.seed, r.spec.labeled): r.prior for r in records if r.prior is not None}.values()
    )
    if spec.prior != "true" and priors and matrix.param != "prior_factor":
        estimator = spec.prior if spec.prior == "auto" else spec.prior.upper()
        source = "set by hand" if spec.prior[0].isdigit() else f"estimated by {estimator}"
        source += f" and multiplied by {spec.prior_factor:g}" if spec.prior_factor != 1 else ""
        truths = {r.spec.seed: r.true_prior for r in records if r.true_prior is not None}
        source += f"; the true one is {fmean(truths.values()):.3f}" if truths else ""
        span = f" ({min(priors):.3f} to {max(priors):.3f})" if len(set(priors)) > 1 else ""
        written.append(f"{column.label}: prior {fmean(priors):.3f}{span}, {source}.")
    if spec.prior in ("km1", "km2") and max(priors, default=0) / spec.prior_factor >= KM_CEILING:
        written.append(f"{column.label}: an estimate sits at the estimator's ceiling.")
    for limit in sorted(set(PRIOR_LIMITS) & {record.prior for record in records}):
        written.append(f"{column.label}: a prior beyond {limit:g} was cut to that.")
    return written


def data_notes(matrix: Matrix) -> list[str]:
    (column,), written = matrix.columns, []
    spec, metadata = matrix.entries[0].spec, matrix.entries[0].metadata
    if spec.labeling == "natural":
        written.append(f"{column.label}: the labels are real.")
    if spec.test_rows:
        written.append(f"{column.label}: scored on at most {spec.test_rows} test rows.")
    if metadata.data_caveat:
        written.append(f"{column.label}: not the official data; {metadata.data_caveat}.")
    return written


def _trouble(cell: Cell, rules: Sequence[Rule]) -> str:
    seeds = {
        "failed": cell.seeds("failed"),
        "missing": cell.seeds("missing"),
        "collapsed": [seed for rule in rules for seed in cell.collapsed(rule)],
    }
    found = [f"{number_list(which)} {what}" for what, which in seeds.items() if which]
    if len({record.metadata.plugin_hash for record in cell.records}) > 1:
        found.append("its plugin file was edited between seeds")
    runs = [record.run for record in cell.records]
    facts = {"precisions": {run.precision for run in runs}}
    for library in {name for run in runs for name in run.versions}:
        facts[f"{library} versions"] = {run.versions.get(library, "none") for run in runs}
    for name, values in sorted(facts.items()):
        if len(values) > 1:
            found.append(f"its seeds mix {name} ({', '.join(sorted(values))})")
    return "; ".join(found)
