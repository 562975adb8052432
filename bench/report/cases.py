"""An experiment's cases side by side, averaged over its datasets."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from bench.core.options import Rule
from bench.report import wording
from bench.report.matrix import Matrix, Row
from bench.report.results import NOT_APPLICABLE, NOT_RUN, percent, sections
from bench.report.table import Table, Text


def cases_table(
    name: str, matrices: Sequence[Matrix], metrics: Sequence[str], rule: Rule | None
) -> Table:
    rows = list(dict.fromkeys(row for matrix in matrices for row in matrix.rows))
    slots = [(metric, matrix) for metric in metrics for matrix in matrices]

    def cell(row: Row, metric: str, matrix: Matrix) -> Text:
        (chosen,), cells = matrix.rules(rule), [matrix.cell(row, c) for c in matrix.columns]
        if any(cell.seeds("not_applicable") for cell in cells):
            return Text(NOT_APPLICABLE)
        values = [cell.values(metric, chosen).values() for cell in cells]
        if not all(values) or any(c.seeds("missing") or c.seeds("failed") for c in cells):
            return Text(NOT_RUN)
        mean = fmean(map(fmean, values))
        text = percent(mean) if wording.is_share(metric) else f"{mean:.3g}"
        if (fewest := min(map(len, values))) < matrix.seed_count:
            text += f" (n={fewest})"
        return Text(text, wording.marks(cells, chosen))

    letters = [chr(ord("A") + place) for place in range(len(matrices))]
    first = replace(matrices[0], rows=rows)
    return Table(
        name,
        "The cases side by side",
        f"{wording.metric_phrase(metrics)}, averaged over seeds and then over "
        f"{', '.join(column.label for column in first.columns)}.",
        ["Method", *letters * len(metrics)],
        sections(first, lambda row: [cell(row, metric, matrix) for metric, matrix in slots]),
        [
            *(
                f"{k}: {wording.conditions(m, m.rules(rule))}"
                for k, m in zip(letters, matrices, strict=True)
            ),
            *(
                f"{letter}, {note}"
                for letter, m in zip(letters, matrices, strict=True)
                for column in m.columns
                for note in wording.prior_notes(m.only(column))
            ),
            *(note for c in first.columns for note in wording.data_notes(matrices[0].only(c))),
            *wording.need_notes(first),
            *wording.encoder_notes(first),
            *dict.fromkeys(note for m in matrices for note in wording.mark_notes(m, m.rules(rule))),
            *{wording.PROXY_NOTE for m in matrices if wording.uses_proxy(m, m.rules(rule))},
            f"{NOT_RUN}: a trial is missing or failed.",
            wording.NOT_APPLICABLE_NOTE,
        ],
        [(wording.sentence_case(wording.metric_title(m)), len(matrices)) for m in metrics],
    )
