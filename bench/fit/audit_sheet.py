"""The sheet that a person fills in: drawing it, and taking its answers."""

import io
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bench.core.errors import BenchError, option
from bench.core.reading_options import Parsing
from bench.core.text import listed, to_csv
from bench.fit.findings import Findings
from bench.userdata.labels import BLANK, NO, UNKNOWN, UNLABELED, YES, spelled
from bench.userdata.preprocess import named, read_cells
from bench.userdata.readers.cells import as_text, cell_error, cell_text, find_columns, fold
from bench.userdata.twins import loose_ids

ANSWER, KEY = "answer", "audit_row"
USUAL_ROWS = 200
OPEN = (*UNKNOWN, "unsure", "maybe", "skip", "don't know")
WHOLE_SHEET = NEARLY_ALL = 0.9
FEWEST_TO_DOUBT = 5


def draw_sheet(findings: Findings, count: int) -> tuple[Findings, pd.DataFrame]:
    """It shows no score, which would sway the answers."""
    if count < 1:
        raise BenchError(f"{option('rows')} must be 1 or more.")
    if not (rows := findings.strata.draw(findings.audit, count)):
        raise BenchError("Every unlabeled row has been audited.")
    cells = findings.cells.iloc[rows].reset_index(drop=True)
    cells.insert(0, findings.ids.name, findings.ids.iloc[rows].tolist(), allow_duplicates=True)
    cells = cells.loc[:, ~cells.columns.duplicated()]
    sheet = cells.rename(
        columns=lambda name: f"{name} (data)" if fold(name) in (ANSWER, KEY) else name
    )
    sheet[KEY], sheet[ANSWER] = [f"{findings.token}-{row + 1}" for row in rows], None
    audit = findings.audit.model_copy(update={"rounds": [*findings.audit.rounds, rows]})
    return replace(findings, audit=audit), sheet


def sheet_content(sheet: pd.DataFrame, path: Path) -> bytes:
    rows = [list(sheet.columns), *sheet.map(cell_text).to_numpy().tolist()]
    if path.suffix.lower() != ".xlsx":
        # Without the byte-order mark, spreadsheets garble accents.
        return to_csv(rows).encode(
            "utf-8" if all(map(str.isascii, map("".join, rows))) else "utf-8-sig"
        )
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    book, content = Workbook(), io.BytesIO()
    for row in rows:
        book.active.append([ILLEGAL_CHARACTERS_RE.sub(" ", text) or None for text in row])
    for cells in book.active.iter_rows():
        for cell in (cell for cell in cells if cell.value):
            cell.data_type = "s"  # never a formula
    book.active.freeze_panes = "B2"
    book.save(content)
    return content.getvalue()


def with_answers(findings: Findings, source: Any, parsing: Parsing) -> Findings:
    """From a sheet, or from any table with ids and answers. A later answer replaces an earlier."""
    frame = read_cells(source, parsing, ANSWER)
    if not (column := find_columns(frame, [ANSWER])[0]):
        raise BenchError(
            f"The answers have no column named {ANSWER}. There are: {listed(frame.columns)}."
        )
    words = spelled(frame[column])
    if (odd := ~words.isin([*YES, *NO, *OPEN])).any():
        raise cell_error(frame[column], int(odd.argmax()), "which is not yes, no or empty.")
    answered, yes = ~words.isin(OPEN).to_numpy(), words.isin(YES).to_numpy()
    if not answered.any():
        raise BenchError(f"Column {column} is empty. Fill it in with yes or no.")
    rows, is_drawn = _rows(findings, frame, answered, parsing)
    given = pd.DataFrame({"row": rows, "yes": yes, "drawn": is_drawn})[answered]
    if (torn := given.groupby("row").yes.nunique().gt(1)).any():
        raise BenchError(
            f"{findings.ids.iloc[torn.index[torn][0]]} has both a yes and a no. Keep one."
        )
    audit = findings.audit.model_copy(deep=True)
    for row, answer, drawn in zip(*(given[name].tolist() for name in given), strict=True):
        if findings.labels[row] == UNLABELED:
            (audit.sampled if drawn else audit.chosen)[row] = answer
    # A correction of a sampled row holds wherever it was written.
    for row in audit.sampled.keys() & set(given.row):
        audit.sampled[row] = bool(given.yes[given.row == row].iloc[0])
    unsure = set(rows[(words != BLANK).to_numpy() & ~answered].tolist())
    for drawn_rows in audit.rounds:
        if set(drawn_rows) & set(given.row):
            _check_gaps([audit.sampled.get(row) for row in drawn_rows if row not in unsure])
    return replace(findings, audit=audit)


def _check_gaps(answers: list[bool | None]) -> None:
    """In the drawn order, since the sheet may have been sorted or filtered."""
    later = [a for a in answers[answers.index(None) :] if a is not None] if None in answers else []
    if len(later) >= FEWEST_TO_DOUBT and np.mean(later) > NEARLY_ALL:
        raise BenchError(
            "Some drawn rows have no answer, and nearly all answers after them are yes. An empty "
            "or "
            "absent row means not checked, so write no where a row is negative, or unsure."
        )


def _rows(
    findings: Findings, frame: pd.DataFrame, answered: Any, parsing: Parsing
) -> tuple[Any, Any]:
    """The fit's row for each line, and whether the line is there because it was drawn."""
    rows, drawn = np.full(len(frame), -1), list(findings.audit.drawn)
    if key := find_columns(frame, [KEY])[0]:
        keys = as_text(frame[key]).str.lower()
        rows = (
            keys.map({f"{findings.token}-{row + 1}": row for row in drawn}).fillna(-1).to_numpy(int)
        )
        if (foreign := (keys != "").to_numpy(bool) & (rows < 0)).any():
            raise cell_error(frame[key], int(foreign.argmax()), "which this fit did not draw.")
    by_key = rows >= 0
    if by_key[answered].all():
        return rows, by_key
    column = named(frame, parsing.id or str(findings.ids.name), "id")
    ids = loose_ids(findings.ids).reset_index(drop=True)
    ids = ids[~ids.duplicated(keep=False) | (findings.labels == UNLABELED)]
    ids = ids[~ids.duplicated(keep=False) & (ids != "")]
    found = loose_ids(as_text(frame[column])).map(pd.Series(ids.index, ids.to_numpy()))
    rows = np.where(by_key, rows, found.fillna(-1).to_numpy(int))
    if (lost := answered & (rows < 0)).any():
        raise cell_error(
            frame[column], int(lost.argmax()), "which names no single row of this fit."
        )
    if key:
        return rows, by_key
    # With no keys it is a sheet if it holds nothing else, or answers to a whole round.
    is_drawn = np.isin(rows, drawn)
    whole = [r for r in findings.audit.rounds if np.isin(r, rows[answered]).mean() >= WHOLE_SHEET]
    return rows, is_drawn if is_drawn.all() else np.isin(rows, [row for r in whole for row in r])
