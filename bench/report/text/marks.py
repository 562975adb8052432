"""The marks on rows and cells, and the notes that explain them."""

from collections.abc import Sequence

from bench.core.options import Rule
from bench.report.layout.matrix import Cell, Matrix
from bench.report.parts import Notes
from bench.report.text import wording
from bench.report.text.caveats import designed_on, undertrained

NEED_NOTES = {
    "prior": Notes(["π: uses the class prior."]),
    "support": Notes(
        ["†: trains on the validation set."],
        ["†: that set has labeled negatives, and these methods' scores on it are optimistic."],
    ),
}
CELL_NOTES = {
    "c": "c: a seed predicts one class only.",
    "d": "d: the method was designed on this dataset.",
    "u": "u: uses a fixed subset of the unlabeled data.",
    "t": "t: tuned on this dataset.",
    "n": "n: uses its own model, not the backbone.",
    "x": "x: undertrained at this budget; a longer run does much better.",
}


def cell_marks(cells: Sequence[Cell], rule: Rule | None) -> str:
    """Return the marks for a mean of these cells. With no rule, none is about its results."""
    found = {
        "c": rule and any(cell.collapsed(rule) for cell in cells),
        "d": bool(designed_on(cells)),
        "u": any(cell.unlabeled_part for cell in cells),
        "t": any(cell.tuned_alone for cell in cells),
        "n": any(cell.has_own_model for cell in cells),
        "x": bool(undertrained(cells)),
    }
    return ",".join(mark for mark, applies in found.items() if applies)


def mark_notes(matrix: Matrix, rules: Sequence[Rule | None]) -> Notes:
    needs = {need for row in matrix.rows for need in row.needs}
    notes = sum((note for need, note in NEED_NOTES.items() if need in needs), Notes())
    finished = [cell for cell in matrix.cells.values() if cell.records]
    used = {mark for rule in rules for mark in cell_marks(finished, rule).split(",")}
    sizes: dict[str, list[int]] = {}
    for (row, _), cell in matrix.cells.items():
        if cell.unlabeled_part:
            sizes.setdefault(row.title, []).append(cell.unlabeled_part)
    listed = ", ".join(f"{wording.span(parts)} for {title}" for title, parts in sizes.items())
    details = [f"u: the subset's size is {listed}."] if listed else []
    details += [caveat.evidence for caveat in designed_on(finished) + undertrained(finished)]
    printed = [text for mark, text in CELL_NOTES.items() if mark in used]
    return notes + reference_notes(matrix) + Notes(printed, details)


def reference_notes(matrix: Matrix) -> Notes:
    alone = [
        f"{row.title}: trained on the labeled validation set alone, and not ranked."
        for row in matrix.rows
        if not row.trains_on_pu
    ]
    rest = f"The {'other ' if alone else ''}rows in the last block are trained on every true label."
    return Notes(alone, [rest] if any("labels" in row.needs for row in matrix.rows) else [])
