"""From numbered rows of cells, with titles and gaps among them, to frames under a header."""

import itertools
import logging
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import pandas as pd

from bench.core.errors import BenchError
from bench.userdata.readers.cells import CHUNK_CELLS, cell_text, check_names, fold

log = logging.getLogger(__name__)
Row = tuple[int, Sequence[Any]]
HEADER_SEARCH_ROWS = 50
SUMMARY_ROW = re.compile(
    r"(?:grand |sub-?|overall )?(?:totals?|sum|average|avg\.?|mean|median)(?: g[eé]n[eé]ral)?:?"
    r"|(?:summe|gesamt\w*|mittelwert|durchschnitt|moyenne|promedio|totale|totaal):?"
)
FEWEST_CHUNK_ROWS = 2000


def find_header(rows: Sequence[Row], known: Collection[str]) -> tuple[bool, int, int]:
    """Whether the header has a known name, its width, and its place in `rows`."""
    filled = [[text for cell in cells if (text := fold(cell_text(cell)))] for _, cells in rows]
    widest, wanted = max(map(len, filled), default=0), set(map(fold, known))
    for place, names in enumerate(filled):
        if 2 * len(names) > widest and (found := wanted.intersection(names)):
            # A cell such as "y" or "positive" under the real header is a value.
            under_one = any(len(earlier) >= len(names) for earlier in filled[:place])
            repeated = any(found.intersection(later) for later in filled[place + 1 :])
            if not (
                under_one
                and (repeated or any(name[-1].isdigit() and name[0].isdigit() for name in names))
            ):
                return True, len(names), place
    return False, widest, next((i for i, names in enumerate(filled) if len(names) == widest), 0)


def frames(
    rows: Iterator[Row], known: Collection[str], where: str, dtype: Any, pad: bool
) -> Iterator[pd.DataFrame]:
    """With `pad`, a short row is filled up; otherwise it is taken for a cut-off one."""
    rows = (row for row in rows if any(map(cell_text, row[1])))
    top = list(itertools.islice(rows, HEADER_SEARCH_ROWS))
    if not top:
        return
    place = find_header(top, known)[2]
    names = [cell_text(cell) for cell in top[place][1]]
    while not names[-1]:
        names.pop()
    check_names(f"{where} {top[place][0]}", filter(None, names))
    body, warned = itertools.chain(top[place + 1 :], rows), False
    size = max(FEWEST_CHUNK_ROWS, CHUNK_CELLS // len(names))
    following = list(itertools.islice(body, size))
    while chunk := following:
        if not (following := list(itertools.islice(body, size))):
            _check_footer(chunk, where)
        cells = [_fitted(row, names, where, pad) for row in chunk]
        frame = pd.DataFrame(cells, [number for number, _ in chunk], names, dtype)
        if "" in names and not warned and frame[[""]].map(cell_text).astype(bool).any(axis=None):
            log.warning("%s %d: a column with no name is left out.", where, top[place][0])
            warned = True
        frame = frame.drop(columns="", errors="ignore")
        frame.attrs["where"] = where
        yield frame


def _check_footer(rows: list[Row], where: str) -> None:
    filled = [[text for cell in cells if (text := cell_text(cell))] for _, cells in rows[-100:]]
    starts = [cells[0] for cells in filled]
    for (number, _), start in zip(rows[-3:], starts[-3:], strict=True):
        if SUMMARY_ROW.fullmatch(fold(start)) and starts.count(start) == 1:
            raise BenchError(f"{where} {number} looks like a row of totals or means. Delete it.")
    if len(filled[-1]) == 1 and min(map(len, filled[:-1]), default=0) > 2:
        raise BenchError(f"{where} {rows[-1][0]} looks like a note, or was cut off. Delete it.")


def _fitted(row: Row, names: list[str], where: str, pad: bool) -> Sequence[Any]:
    (number, cells), width = row, len(names)
    if len(cells) == width:
        return cells
    if any(map(cell_text, cells[width:])):
        raise BenchError(
            f"{where} {number} has more cells than the header has names. Name every column, and "
            "put text that holds the separator in quotes."
        )
    if len(cells) < width and not pad:
        raise BenchError(
            f"{where} {number}: column {names[len(cells)]} and those after it are absent. If the "
            "file was cut off, copy it again; if the line is a note, delete it."
        )
    return [*cells[:width], *[None] * (width - len(cells))]
