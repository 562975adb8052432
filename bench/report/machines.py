"""Which machines a cost was measured on. Seconds from two machines do not compare."""

from collections import Counter

from bench.report import wording
from bench.report.matrix import Column, Matrix, Row
from bench.store.record import Record


def rows_run_elsewhere(matrix: Matrix, column: Column) -> list[Row]:
    """Those with a trial on another machine, or in another precision, than most of the column."""
    others = _by_frequency(matrix.only(column))[1:]
    return [
        row
        for row in matrix.rows
        if any(_machine(record) in others for record in matrix.cell(row, column).records)
    ]


def machine_notes(matrix: Matrix) -> list[str]:
    machines = sorted(_by_frequency(matrix))
    notes = [f"Measured on {'; '.join(machines)}."] if machines else []
    for column in matrix.columns:
        usual, *others = _by_frequency(matrix.only(column)) or [""]
        if others:
            exceptions = [f"{other} ran {_trials_on(other, matrix, column)}" for other in others]
            notes.append(
                f"{column.label}: costs from different machines or precisions do not compare. "
                f"{'; '.join(exceptions)}; {usual} ran the rest."
            )
    return notes


def _machine(record: Record) -> str:
    return f"{record.run.hardware} in {record.run.precision}"


def _by_frequency(matrix: Matrix) -> list[str]:
    counts = Counter(_machine(r) for cell in matrix.cells.values() for r in cell.records)
    return sorted(counts, key=lambda machine: (-counts[machine], machine))


def _trials_on(machine: str, matrix: Matrix, column: Column) -> str:
    names = []
    for row in matrix.rows:
        records = matrix.cell(row, column).records
        if seeds := [record.spec.seed for record in records if _machine(record) == machine]:
            part = f" ({wording.number_list(seeds)})" * (len(seeds) < len(records))
            names.append(wording.row_text(matrix, row).text + part)
    return ", ".join(names)
