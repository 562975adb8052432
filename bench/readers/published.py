"""A published table, which may have passed through a spreadsheet since."""

import io
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bench.core.errors import BenchError
from bench.core.files import decode
from bench.readers import delimited
from bench.readers.cells import NO_LEVEL, ROW_NAMES, as_text, cell_error, find_columns, tidy
from bench.readers.spellings import NUMBER
from bench.readers.values import Kind, ValueReader

REMEDY = "Copy the file again."


def read_published(
    path: Path, numbers: Sequence[str] = (), answer: str = "", ignored: Sequence[str] = ()
) -> pd.DataFrame:
    """Read a published table, with its numbers as floats.

    `numbers` are columns that must be there, with no cell empty. `answer` is a column of yes and
    no, which become booleans. A column given as "a|b" may have either name. `ignored` columns
    are left out unread.
    """
    needed = [*numbers, *filter(None, [answer])]
    known = [name for names in needed for name in names.split("|")]
    # The published text is ASCII, but a title that someone added may be in any code page.
    lines = io.StringIO("".join(decode([path.read_bytes()], errors="replace")), newline="")
    if not (chunks := list(delimited.read_lines(lines, f"{path}, line", known))):
        raise BenchError(f"{path} has no rows. {REMEDY}")
    cells = pd.concat(chunks)
    cells = cells.drop(columns=list(filter(None, find_columns(cells, [*ignored, ROW_NAMES]))))
    for names in needed:
        if not (found := next(filter(None, find_columns(cells, names.split("|"))), None)):
            raise BenchError(f"{path} has no column {names.replace('|', ' or ')}. {REMEDY}")
        cells = cells.rename(columns={found: names.partition("|")[0]})
    table = cells.apply(as_text)
    table = table.mask(table.apply(lambda texts: texts.str.lower().isin(NO_LEVEL)))
    measured = [name for name in table.columns if name in numbers or _holds_numbers(table[name])]
    kinds: dict[str, Kind] = dict.fromkeys(measured, "number")
    reader = ValueReader(remedy=REMEDY, without_options=REMEDY)
    table[measured] = reader.read(cells, kinds)[measured]
    valid = {name: table[name].notna() for name in numbers}
    if answer := answer.partition("|")[0]:
        words = as_text(cells[answer]).str.lower()
        valid[answer], table[answer] = words.isin(["yes", "no"]), words.isin(["yes"]).astype(bool)
    for name, is_valid in valid.items():
        if not is_valid.all():
            problem = f"unlike the published table. {REMEDY}"
            raise cell_error(cells[name], int(is_valid.to_numpy(bool).argmin()), problem)
    return table.reset_index(drop=True)


def _holds_numbers(texts: pd.Series) -> bool:
    """Tell whether most cells are numbers, in which case a stray word among them is refused."""
    places, distinct = tidy(texts.dropna())
    return 2 * sum(bool(NUMBER.fullmatch(distinct[place])) for place in places) > len(places)
