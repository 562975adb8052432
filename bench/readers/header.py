"""Finding the header among numbered rows, with titles and gaps, and making frames of the rest."""

import itertools
import logging
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import pandas as pd

from bench.core.errors import BenchError, option
from bench.readers.cells import CHUNK_CELLS, MISSING, ROW_NAMES, cell_text, check_names, fold
from bench.readers.spellings import DATE, NUMBER

log = logging.getLogger(__name__)
Row = tuple[int, Sequence[Any]]
HEADER_SEARCH_ROWS = 50
SUMMARY_ROW = re.compile(
    r"(?:grand |sub-?|overall )?(?:totals?|sum|average|avg\.?|mean|median)(?: g[eé]n[eé]ral)?:?"
    r"|(?:summe|gesamt\w*|mittelwert|durchschnitt|moyenne|promedio|totale|totaal):?"
)
FRACTION = re.compile(r"-?\d*[.,]\d+")
FEWEST_CHUNK_ROWS = 2000


def find_header(rows: Sequence[Row], known: Collection[str]) -> tuple[bool, int, int]:
    """Return whether the header has a known name, its width, and its position in `rows`."""
    headers = (_as_header(rows[place:]) for place in range(len(rows)))
    filled = [[fold(name) for name in names if name] for names in headers]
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


def _as_header(rows: Sequence[Row]) -> list[str]:
    """Read the first of `rows` as a header, and give a name to a first column that has none.

    pandas leaves that column's cell empty, and R may leave it out.
    """
    names = list(map(cell_text, rows[0][1]))
    if not any(names) or ROW_NAMES in names:
        return names
    below = [cells for _, cells in rows[1:] if any(map(cell_text, cells))]
    if _is_one_short(names, below):
        return [ROW_NAMES, *names]
    for place in range(next(place for place, name in enumerate(names) if name)):
        if any(cell_text(cells[place]) for cells in below if place < len(cells)):
            return [*names[:place], ROW_NAMES, *names[place + 1 :]]
    return names


def _is_one_short(names: list[str], below: list[Sequence[Any]]) -> bool:
    """Tell whether every row has one more cell than the header, and starts with its own name."""
    if {*map(len, below)} != {len(names) + 1} or not any(cell_text(row[-1]) for row in below):
        return False
    firsts = {cell_text(row[0]) for row in below}
    return len(firsts) == len(below) and not any(map(FRACTION.fullmatch, firsts))


def frames(
    rows: Iterator[Row], known: Collection[str], where: str, dtype: Any, pad: bool, no_header: bool
) -> Iterator[pd.DataFrame]:
    """Yield the rows under the header in frames.

    A short row is filled up if `pad` is set, and otherwise refused as cut off.
    """
    rows = (row for row in rows if any(map(cell_text, row[1])))
    top = list(itertools.islice(rows, HEADER_SEARCH_ROWS))
    if not top:
        return
    if no_header:
        place, names = -1, [str(n + 1) for n in range(max(len(cells) for _, cells in top))]
    else:
        place = find_header(top, known)[2]
        names = _names(top[place:], known, where)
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


def _names(rows: list[Row], known: Collection[str], where: str) -> list[str]:
    """Return the column names in the first of `rows`, and refuse a row that holds values."""
    number, names = rows[0][0], _as_header(rows)
    while not names[-1]:
        names.pop()
    if _are_values(names, [cells for _, cells in rows[1:]], known):
        raise BenchError(
            f"{where} {number} holds values and not names, so the file seems to have no header. "
            f"Add one, or give {option('no_header')} and name the columns by number, from 1."
        )
    check_names(f"{where} {number}", filter(None, names))
    return names


def _are_values(names: list[str], rows: list[Sequence[Any]], known: Collection[str]) -> bool:
    """Tell whether a header is data: many cells are like those below, and none is a clear name."""
    names = ["" if name == ROW_NAMES else name for name in names]
    filled = [name for name in names if name]
    if len(filled) < 2 or _count_columns(filled):
        return False
    wanted, alike = set(map(fold, known)), 0
    for place, name in enumerate(map(fold, names)):
        below = [fold(cell_text(row[place])) for row in rows if place < len(row)]
        below = [text for text in below if text not in MISSING]
        if name in MISSING or not below:
            continue
        are_measured = 2 * sum(map(_is_measured, below)) > len(below)
        if name in below or (are_measured and _is_measured(name)):
            alike += 1
        elif are_measured or name in wanted:
            return False
    return alike > 1 and 3 * alike > len(filled)


def _count_columns(names: list[str]) -> bool:
    """Tell whether the names are just 0, 1, 2, ... or 1, 2, 3, ..., as pandas may write them."""
    return names in ([str(n + start) for n in range(len(names))] for start in (0, 1))


def _is_measured(text: str) -> bool:
    return bool(NUMBER.fullmatch(text) or DATE.fullmatch(text))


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
