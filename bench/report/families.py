"""A family of many small tasks: means by region and overall, and a test paired over the tasks."""

from collections import defaultdict
from statistics import fmean

import numpy as np

from bench.core.options import Rule
from bench.report import wording
from bench.report.matrix import Column, Matrix, Row
from bench.report.results import NOT_APPLICABLE, NOT_RUN, percent, sections
from bench.report.significance import FEWEST_PAIRS, holm, p_text
from bench.report.table import Table, Text


def family_table(name: str, matrix: Matrix, metric: str, rule: Rule, against: str = "") -> Table:
    """Only tasks that every method has finished count, since some are far easier than others."""
    values = {key: cell.values(metric, rule).values() for key, cell in matrix.cells.items()}
    rows = [row for row in matrix.rows if any(values.get((row, c)) for c in matrix.columns)]
    shared = [c for c in matrix.columns if rows and all(values.get((row, c)) for row in rows)]
    regions: dict[str, list[Column]] = defaultdict(list)
    for column in shared:
        regions[matrix.cell(rows[0], column).entries[0].metadata.region].append(column)
    regions["All"] = shared
    means = {row: {c: fmean(values[row, c]) for c in shared} for row in rows if shared}
    named = [row for row in means if against in (row.method, row.label)]
    base = next(iter(named), None) or max(
        means, key=lambda r: fmean(means[r].values()), default=None
    )
    others = [row for row in means if row != base] if len(shared) >= FEWEST_PAIRS else []
    gaps = [[means[row][c] - means[base][c] for c in shared] for row in others if base]
    adjusted = dict(zip(others, holm(list(map(_signed_rank_p, gaps))), strict=True))
    best = {
        k: max((fmean(m[c] for c in cs) for m in means.values()), default=0)
        for k, cs in regions.items()
    }

    def cells(row: Row) -> list[Text]:
        if row not in means:
            is_possible = any(
                e.applicable for c in matrix.columns for e in matrix.cell(row, c).entries
            )
            return [Text(NOT_RUN if is_possible else NOT_APPLICABLE)] * (len(regions) + 1)
        own = {region: fmean(means[row][c] for c in columns) for region, columns in regions.items()}
        texts = [
            Text(
                percent(mean),
                wording.marks([matrix.cell(row, c) for c in regions[region]], rule),
                bold=percent(mean) == percent(best[region]) and len(means) > 1,
            )
            for region, mean in own.items()
        ]
        return [*texts, Text(p_text(adjusted[row]) if row in adjusted else "")]

    spec = matrix.entries[0].spec
    notes = [
        f"{wording.sentence_case(wording.number_list(e.spec.seed for e in matrix.entries))}; "
        f"{matrix.budget} budget; "
        f"backbone {spec.backbone}; {matrix.protocol} protocol; labeling {spec.labeling}; prior "
        f"{spec.prior}; epoch "
        f"chosen by {rule} ({wording.RULE_MEANINGS[rule]}).",
        *wording.need_notes(matrix),
        *wording.mark_notes(matrix, [rule]),
        *wording.reference_notes(matrix),
    ]
    if base and others:
        notes.append(
            f"p: against {base.label}, by Wilcoxon's signed-rank test over the tasks, with Holm's "
            "correction."
        )
    if left_out := len(matrix.columns) - len(shared):
        notes.append(
            f"{left_out} tasks are left out, for which a method's trial is missing or failed."
        )
    if any(not entry.applicable for entry in matrix.entries):
        notes.append(wording.NOT_APPLICABLE_NOTE)
    return Table(
        name,
        "Results",
        f"{wording.metric_phrase([metric])} on {matrix.family}: means over tasks, whose numbers "
        f"are in brackets.{wording.alarm(matrix, [rule])}",
        ["Method", *(f"{region} ({len(columns)})" for region, columns in regions.items()), "p"],
        sections(matrix, cells),
        notes,
        emphasis="the best method" if len(means) > 1 else "",
        keys=[(matrix.family, rule)] * (len(regions) + 1),
    )


def _signed_rank_p(differences: list[float]) -> float:
    from scipy.stats import wilcoxon  # slow to import

    return float(wilcoxon(differences).pvalue) if np.any(differences) else 1.0
