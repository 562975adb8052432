"""The notes on where trials ran: on which machines, and whether they were precomputed."""

from collections import defaultdict
from itertools import product
from statistics import mode

from bench.report.layout.matrix import Column, Matrix, Row
from bench.report.parts import Notes
from bench.report.text import wording
from bench.store.record import Record


def rows_run_elsewhere(matrix: Matrix, column: Column) -> list[Row]:
    """Return the rows with a trial away from the column's most common machine and precision."""
    machines = {row: list(map(_machine, matrix.cell(row, column).records)) for row in matrix.rows}
    usual = mode([each for own in machines.values() for each in own] or [""])
    return [row for row, own in machines.items() if set(own) - {usual}]


def rows_timed_elsewhere(matrix: Matrix) -> list[Row]:
    """Return the rows that ran mostly on another machine or precision than most trials did."""
    machines: dict[Row, list[str]] = defaultdict(list)
    for (row, _), cell in matrix.cells.items():
        machines[row] += map(_machine, cell.records)
    usual = mode([each for own in machines.values() for each in own] or [""])
    return [row for row, own in machines.items() if own and mode(own) != usual]


def machines_of(matrix: Matrix) -> list[str]:
    return sorted({_machine(record) for cell in matrix.cells.values() for record in cell.records})


def machine_notes(matrix: Matrix) -> Notes:
    machines = machines_of(matrix)
    elsewhere = [
        f"On {column.label}, these ran on another machine than the rest: "
        f"{', '.join(row.label for row in rows)}."
        for column in matrix.columns
        if (rows := rows_run_elsewhere(matrix, column))
    ]
    measured = f"Measured on {'; '.join(machines)}." if machines else ""
    caution = "Times from different machines cannot be compared." if elsewhere else ""
    return Notes() + Notes([measured, caution], elsewhere)


def origin_notes(*matrices: Matrix) -> Notes:
    """Say which trials are precomputed. If only some are, the note is printed with the table."""
    sources: dict[str, list[bool]] = defaultdict(list)
    machines: dict[bool, set[str]] = defaultdict(set)
    for matrix in matrices:
        for row, column in product(matrix.rows, matrix.columns):
            for record in matrix.cell(row, column).records:
                sources[row.label].append(record.reference)
                machines[record.reference].add(_machine(record))
    if True not in machines:
        return Notes()
    if False not in machines:
        return Notes(details=["The trials are precomputed by pu-baselines."])
    shipped, own = (_trials_of(sources, side) for side in (True, False))
    if len(shipped) < len(own):
        which = f"These trials are precomputed by pu-baselines: {', '.join(shipped)}."
    else:
        which = f"The trials are precomputed by pu-baselines, except {', '.join(own)}."
    theirs, ours = (wording.joined(sorted(machines[side])) for side in (True, False))
    if theirs == ours:
        return Notes([f"{which} All ran on {ours}."])
    return Notes([f"{which} The precomputed ones ran on {theirs}, and the others on {ours}."])


def _trials_of(sources: dict[str, list[bool]], precomputed: bool) -> list[str]:
    """Name the methods with such trials, and count those of a method that has both kinds."""
    counts = {label: each.count(precomputed) for label, each in sources.items()}
    is_mixed = {label: len(set(each)) > 1 for label, each in sources.items()}
    if len(sources) > 1 and all(is_mixed.values()) and len(set(counts.values())) == 1:
        return [f"{max(counts.values())} of each method"]
    return [f"{n} of {label}" if is_mixed[label] else label for label, n in counts.items() if n]


def _machine(record: Record) -> str:
    return f"{record.run.hardware} in {record.run.precision}"
