"""Cutting a table into parts that fit a paper's page, by estimates of its size in 9 pt type."""

import itertools
import math
import textwrap
from dataclasses import dataclass, replace

from bench.report.latex_text import is_written_as_a_code
from bench.report.table import Table, Text

# Two-column papers have columns of 230 pt or more, and the narrowest one-column ones 345 pt.
# A part may shrink to 7.5 pt type, which leaves room for the estimate's error.
IN_A_COLUMN, ACROSS_A_PAGE = 228 * 9 / 7.5, 345 * 9 / 7.5
PAGE_HEIGHT = 480
COLUMN_GAP, LINE, NOTE_LINE, PART_RULES = 8, 11, 10, 20
LABEL_CHARACTERS, HEADING_CHARACTERS = 30, 14


@dataclass(frozen=True)
class Float:
    parts: list[Table]
    notes: list[str]


def lines_of(text: str, characters: int) -> list[str]:
    return textwrap.wrap(text, characters, break_on_hyphens=False) or [""]


def is_wide(table: Table) -> bool:
    return _width(table) > IN_A_COLUMN


def floats_of(table: Table) -> list[Float]:
    """Parts are stacked while the page has room. The notes come last."""
    per_line = 75 if is_wide(table) else 50
    room = PAGE_HEIGHT - 14 * len(lines_of(table.captioned(), per_line - 10))
    floats, used = [Float([], [])], 0.0
    parts = [rows for columns in _by_width(table) for rows in _by_height(columns, room)]
    items: list[tuple[Table | str, float]] = [(part, _height(part)) for part in parts]
    items += [(note, NOTE_LINE * (len(note) / per_line + 0.1)) for note in table.notes]
    for item, height in items:
        if used and used + height > room:
            floats, used = [*floats, Float([], [])], 0
        if isinstance(item, str):
            floats[-1].notes.append(item)
        else:
            floats[-1].parts.append(item)
        used += height
    return floats


def _by_width(table: Table) -> list[Table]:
    """The fewest parts of about equal width."""
    if max(table.spans) > 1 and any(
        _width(table.with_columns(n, n + 1)) > ACROSS_A_PAGE for n in range(len(table.spans))
    ):
        table = replace(table, header=table.flat_header, groups=[])
    count = len(table.spans)
    for pieces in range(1, count + 1):
        ends = [math.ceil(count * piece / pieces) for piece in range(pieces + 1)]
        parts = [table.with_columns(*pair) for pair in itertools.pairwise(ends)]
        if max(map(_width, parts)) <= ACROSS_A_PAGE:
            break
    return parts


def _by_height(table: Table, room: float) -> list[Table]:
    count = len(table.rows)
    for pieces in range(1, count + 1):
        ends = [math.ceil(count * piece / pieces) for piece in range(pieces + 1)]
        parts = [table.with_rows(*pair) for pair in itertools.pairwise(ends)]
        if max(map(_height, parts)) <= room:
            return parts
    return [table]


def _height(table: Table) -> float:
    lines = sum(len(lines_of(row[0].text, LABEL_CHARACTERS)) for row in table.rows)
    lines += max(len(lines_of(name, HEADING_CHARACTERS)) for name in table.header)
    lines += max(
        (len(lines_of(name, HEADING_CHARACTERS * span)) for name, span in table.groups), default=0
    )
    return LINE * lines + PART_RULES


def _width(table: Table) -> float:
    widths = [
        COLUMN_GAP
        + max(
            _points(Text(name), HEADING_CHARACTERS),
            *(_points(row[place], LABEL_CHARACTERS) for row in table.rows),
        )
        for place, name in enumerate(table.header)
    ]
    total, start = widths[0], 1
    names = [name for name, _ in table.groups] + [""] * (len(table.spans) - len(table.groups))
    for name, span in zip(names, table.spans, strict=True):
        heading = COLUMN_GAP + _points(Text(name), HEADING_CHARACTERS * span)
        total, start = total + max(heading, sum(widths[start : start + span])), start + span
    return total


def _points(cell: Text, characters: int) -> float:
    def of(char: str) -> float:
        if char in " .,:;()[]'iljft-":
            return 3.1
        if char in "mwMW%@±=<>+&#":
            return 8.3
        if char.isascii() or char in "–−³":
            return 6.9 if char.isupper() else 4.7
        return 45 if char in lacking else 7

    lacking = {char for char in cell.text if not char.isascii() and is_written_as_a_code(char)}
    widest = max(sum(map(of, line)) for line in lines_of(cell.text, characters))
    return widest * (1.15 if cell.bold else 1) + 4 * len(cell.marks)
