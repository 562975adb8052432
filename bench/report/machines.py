"""Which machines a cost was measured on. Seconds from two machines do not compare."""

from collections import Counter

from bench.report import wording
from bench.report.matrix import Column, Matrix, Row
from bench.store.record import Record


def rows_run_elsewhere(matrix: Matrix, column: Column) -> list[Row]:
    """Those whose mix of machines and precisions is not the column's most common one."""
    return [row for _, rows in _rows_by_mix(matrix, column)[1:] for row in rows]


def machine_notes(matrix: Matrix) -> list[str]:
    machines = sorted({_machine(r) for cell in matrix.cells.values() for r in cell.records})
    notes = [f"Measured on {'; '.join(machines)}."] if machines else []
    for column in matrix.columns:
        if len(groups := _rows_by_mix(matrix, column)) > 1:
            (usual, _), *others = groups
            exceptions = [
                f"{', '.join(wording.row_text(matrix, row).text for row in rows)} ran on {mix}"
                for mix, rows in others
            ]
            notes.append(
                f"{column.label}: costs from different machines or precisions do not compare. "
                f"{'; '.join(exceptions)}; the rest on {usual}."
            )
    return notes


def _rows_by_mix(matrix: Matrix, column: Column) -> list[tuple[str, list[Row]]]:
    """The largest group comes first."""
    groups: dict[str, list[Row]] = {}
    for row in matrix.rows:
        if records := matrix.cell(row, column).records:
            groups.setdefault(_mix(records), []).append(row)
    return sorted(groups.items(), key=lambda group: -len(group[1]))


def _mix(records: list[Record]) -> str:
    counts = Counter(map(_machine, records))
    return " and ".join(
        f"{machine} ({count / len(records):.0%} of trials)" if len(counts) > 1 else machine
        for machine, count in sorted(counts.items())
    )


def _machine(record: Record) -> str:
    return f"{record.run.hardware} in {record.run.precision}"
