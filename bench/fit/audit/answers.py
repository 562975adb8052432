"""Taking the answers of a sheet, or of any table with ids and answers, into an audit."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bench.core.errors import BenchError
from bench.core.reading_options import Parsing
from bench.core.text import listed
from bench.fit.audit.sample import Answer, Audit
from bench.fit.audit.sheet import ANSWER, MARK, sheet_name
from bench.fit.conclusions.findings import Findings
from bench.readers.cells import as_text, cell_error, find_columns
from bench.userdata.checks.twins import loose_ids
from bench.userdata.features.preprocess import named, read_cells
from bench.userdata.labels import BLANK, NO, UNKNOWN, UNLABELED, YES, spelled

WITHDRAW = "unsure"
OPEN = (*UNKNOWN, WITHDRAW, "maybe", "skip", "don't know")
WHOLE_SHEET = NEARLY_ALL = 0.9
FEWEST_TO_DOUBT = 5


@dataclass(frozen=True)
class _Sheet:
    """The contents of one file of answers, with each row named by its key."""

    answers: dict[str, bool]
    sampled: set[str]  # the rows that it lists because they were drawn
    skipped: set[str]  # with a word that is neither yes nor no
    withdrawn: set[str]


def with_answers(findings: Findings, source: Any, parsing: Parsing) -> tuple[Findings, list[str]]:
    """Add a file's answers to the audit, and return remarks on what became of earlier answers."""
    sheet, before = _read(findings, read_cells(source, parsing, ANSWER), parsing), findings.audit
    withdrawn = sheet.withdrawn & before.answers.keys()
    if not (sheet.answers or withdrawn):
        raise BenchError(
            f"Column {ANSWER} is empty. Fill it in with yes or no, or write {WITHDRAW} to withdraw "
            "an earlier answer."
        )
    answers = {key: answer for key, answer in before.answers.items() if key not in withdrawn}
    sampled = sheet.sampled | {key for key, answer in answers.items() if answer.sampled}
    answers |= {key: Answer(yes=yes, sampled=key in sampled) for key, yes in sheet.answers.items()}
    audit = before.model_copy(update={"answers": answers})
    _check_gaps(audit, sheet)
    changed = [key for key, old in before.answers.items() if answers.get(key, old).yes != old.yes]
    counts = {"changed": len(changed), "withdrawn": len(withdrawn)}
    remarks = [f"Earlier answers {what}: {count:,}." for what, count in counts.items() if count]
    return replace(findings, audit=audit), remarks


def _check_gaps(audit: Audit, sheet: _Sheet) -> None:
    """Refuse a sheet on which an empty answer seems to stand for no.

    Rows are checked in the order of drawing, since the sheet may have been sorted or filtered.
    """
    sampled = {key: answer.yes for key, answer in audit.answers.items() if answer.sampled}
    for lines in (r for r in audit.rounds if any(line.key in sheet.answers for line in r)):
        answers = [sampled.get(line.key) for line in lines if line.key not in sheet.skipped]
        rest = answers[answers.index(None) :] if None in answers else []
        later = [answer for answer in rest if answer is not None]
        if len(later) >= FEWEST_TO_DOUBT and np.mean(later) > NEARLY_ALL:
            raise BenchError(
                "Some drawn rows have no answer, and nearly all answers after them are yes. An "
                "empty or absent row means not checked, so write no where a row is negative, or "
                "unsure."
            )


def _read(findings: Findings, frame: pd.DataFrame, parsing: Parsing) -> _Sheet:
    column, marks = find_columns(frame, [ANSWER, MARK])
    if not column:
        raise BenchError(
            f"The answers have no column named {ANSWER}. There are: {listed(frame.columns)}."
        )
    words = spelled(frame[column])
    answered, is_open = words.isin([*YES, *NO]).to_numpy(), words.isin(OPEN).to_numpy()
    id_name = parsing.id or sheet_name(str(findings.roster.ids.name))
    keys = _keys_by_mark(findings.audit, frame, marks, find_columns(frame, [id_name])[0])
    is_marked = keys != ""
    if (answered & ~is_marked).any() or find_columns(frame, [id_name])[0]:
        ids = frame[named(frame, id_name, "id")]
        keys = np.where(is_marked, keys, _keys_by_id(findings, ids))
        if (lost := answered & (keys == "")).any():
            problem = f"which names no single row of this fit. A drawn row can go by its {MARK}."
            raise cell_error(ids, int(lost.argmax()), problem)
    # A line that names no row and gives no answer may hold units or a total.
    if (odd := ~answered & ~is_open & ((keys != "") | (keys == "").all())).any():
        raise cell_error(frame[column], int(odd.argmax()), "which is not yes, no or empty.")
    yes = words.isin(YES).to_numpy()
    answers = dict(zip(keys[answered], yes[answered].tolist(), strict=True))
    if (torn := answered & (yes != [answers.get(key) for key in keys])).any():
        problem = "and that row has both a yes and a no. Keep one."
        raise cell_error(frame[column], int(torn.argmax()), problem)
    if marks and is_marked.any():  # a line that the user added has no mark, not even a garbled one
        on_sheet = keys[(as_text(frame[marks]) != "").to_numpy(bool)]
        sampled = set(on_sheet) & {line.key for line in findings.audit.drawn}
    else:
        sampled = _sampled(findings.audit, keys, answered)
    skipped, withdrawn = (
        set(keys[rows]) - answers.keys() for rows in (is_open & (words != BLANK), words == WITHDRAW)
    )
    return _Sheet(answers, sampled, skipped, withdrawn)


def _sampled(audit: Audit, keys: Any, answered: Any) -> set[str]:
    """Return the keys in a table without marks that count as part of the random sample.

    All count if the table lists only drawn rows. Otherwise a round of drawing counts if the table
    answers nearly all of it.
    """
    listed_keys, given = set(keys) - {""}, set(keys[answered])
    if listed_keys <= {line.key for line in audit.drawn}:
        return listed_keys
    whole = (r for r in audit.rounds if np.mean([line.key in given for line in r]) >= WHOLE_SHEET)
    return {line.key for lines in whole for line in lines}


def _keys_by_mark(audit: Audit, frame: pd.DataFrame, marks: str | None, ids: str | None) -> Any:
    """Return the key of the drawn row that each line's mark names, or "" if it names none."""
    if not marks:
        return np.full(len(frame), "", object)
    by_mark, texts = {line.mark: line for line in audit.drawn}, as_text(frame[marks]).str.lower()
    lines = [by_mark.get(text) for text in texts]
    if (foreign := texts.str.match(r"fit\w+-").to_numpy(bool) & ~np.array(lines, bool)).any():
        raise cell_error(frame[marks], int(foreign.argmax()), "which this fit did not draw.")
    # The mark overrules an id that a spreadsheet garbled, but not the id of another drawn row.
    drawn_ids = {line.id for line in audit.drawn}
    for place, shown in enumerate(loose_ids(as_text(frame[ids])) if ids else ()):
        if (line := lines[place]) and shown != line.id and shown in drawn_ids:
            raise cell_error(
                frame[marks],
                place,
                f"which was drawn with {ids} {line.id}, and now stands beside {shown}. Some "
                f"columns were sorted without the others. If each answer belongs to the {ids} "
                f"beside it, delete column {marks}. If it belongs to the {marks}, delete column "
                f"{ids}.",
            )
    return np.array([line.key if line else "" for line in lines], object)


def _keys_by_id(findings: Findings, ids: pd.Series) -> Any:
    """Return the key of the row that each id names, or "" if it names no row or several."""
    roster, wanted = findings.roster, loose_ids(as_text(ids))
    rows = np.flatnonzero(roster.plain_ids.isin(wanted))
    present, unlabeled, drawn = (defaultdict[str, set[str]](set) for _ in range(3))
    for row, shown, key in zip(rows, roster.plain_ids[rows], roster.keys[rows], strict=True):
        present[shown].add(key)
        if roster.labels[row] == UNLABELED:
            unlabeled[shown].add(key)
    # A drawn row may have left the data since, or have another number now.
    for line in findings.audit.drawn:
        drawn[line.id].add(line.key)
    found = (((unlabeled[i] or present[i]) | drawn[i]) if i else set() for i in wanted)
    return np.array([keys.pop() if len(keys) == 1 else "" for keys in found], object)
