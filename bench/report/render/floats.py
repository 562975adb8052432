"""Cutting a table into parts that fit a paper's page, by counting characters and lines.

LaTeX shrinks a part that is still too wide, so these counts need only keep its type legible.
"""

import itertools
import math
import textwrap
from collections.abc import Iterator, Sequence
from functools import cache

from bench.report.parts import Table

# The characters that fit in about 7 pt type, in a column of two and across a one-column page.
IN_A_COLUMN, ACROSS_A_PAGE = 60, 92
BETWEEN_COLUMNS = 2
LINES_IN_A_FLOAT, COMPACT_LINES, LINES_OF_RULES = 38, 46, 2
LABEL_CHARACTERS, HEADING_CHARACTERS = 30, 12


@cache
def lines_of(text: str, characters: int) -> list[str]:
    """Wrap text. A word is cut only if it is longer than any line may be."""
    lines = textwrap.wrap(text, characters, break_on_hyphens=False, break_long_words=False)
    longest = max(characters, LABEL_CHARACTERS)
    return [part for line in lines for part in textwrap.wrap(line, longest)] or [""]


def is_wide(table: Table) -> bool:
    return _width(table) > IN_A_COLUMN


def floats_of(table: Table) -> list[list[Table]]:
    """Cut a table into floats, each of which is a stack of parts."""
    floats: list[list[Table]] = [[]]
    lines = COMPACT_LINES if table.is_compact else LINES_IN_A_FLOAT
    strips = [table] if table.is_compact else _by_width(table)
    for part in (rows for columns in strips for rows in _by_height(columns, lines)):
        if floats[-1] and sum(map(_height, [*floats[-1], part])) > lines:
            floats.append([])
        floats[-1].append(part)
    return floats


def _by_width(table: Table) -> list[Table]:
    """Cut a table between its groups of columns, or anywhere if one group is too wide."""
    ends_of_groups = list(itertools.accumulate((span for _, span in table.groups), initial=0))
    between_groups = [*ends_of_groups, *range(ends_of_groups[-1] + 1, len(table.header))]
    for ends in itertools.chain(_even_cuts(between_groups), _even_cuts(range(len(table.header)))):
        parts = [table.with_columns(*pair) for pair in itertools.pairwise(ends)]
        if max(map(_width, parts)) <= ACROSS_A_PAGE:
            break
    return parts


def _by_height(table: Table, lines: int) -> list[Table]:
    for ends in _even_cuts(range(len(table.rows) + 1)):
        parts = [table.with_rows(*pair) for pair in itertools.pairwise(ends)]
        if max(map(_height, parts)) <= lines:
            return parts
    return [table]


def _even_cuts(places: Sequence[int]) -> Iterator[list[int]]:
    """Yield evenly spaced places to cut, with both ends: for one piece, then two, and so on."""
    count = len(places) - 1
    for pieces in range(1, count + 1):
        yield [places[math.ceil(count * piece / pieces)] for piece in range(pieces + 1)]


def _height(table: Table) -> int:
    heading = max(len(lines_of(name, HEADING_CHARACTERS)) for name in table.header)
    groups = [len(lines_of(name, HEADING_CHARACTERS * span)) for name, span in table.groups]
    body = sum(len(lines_of(row[0].text, LABEL_CHARACTERS)) for row in table.rows)
    return max(groups, default=0) + heading + body + LINES_OF_RULES


def _width(table: Table) -> int:
    def longest(text: str, characters: int) -> int:
        return max(map(len, lines_of(text.replace(" ± ", "±"), characters)))

    return sum(
        BETWEEN_COLUMNS
        + max(
            longest(name, HEADING_CHARACTERS),
            *(longest(cell.text, LABEL_CHARACTERS) + len(cell.marks) for cell in cells),
        )
        for name, *cells in zip(table.header, *table.rows, strict=True)
    )
