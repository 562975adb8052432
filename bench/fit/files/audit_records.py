"""The files that an audit works from: a fit's rows, and the answers so far."""

import io
import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
import pyarrow.parquet

from bench.core.errors import BenchError, command, option
from bench.fit.audit.roster import Roster
from bench.fit.audit.sample import Answer, Audit, stratify
from bench.fit.conclusions.findings import Evidence, Findings
from bench.fit.files.saved_model import named_damage, read_json
from bench.readers.cells import as_text
from bench.userdata.examples import Examples
from bench.userdata.labels import POSITIVE, UNLABELED, question_of

ROWS, AUDIT = "rows.parquet", "audit.json"
AUDIT_FORMAT = 2
EVIDENCE_KEY = b"pu-baselines"


def rows_file(findings: Findings) -> dict[str, bytes]:
    """Encode a fit's rows as Parquet, with cells as text and prefixes that keep names apart."""
    roster, columns = findings.roster, {"label": findings.labels, "score": findings.scores}
    columns[f"id:{roster.ids.name}"] = as_text(roster.ids).to_numpy()
    for name, cells in roster.cells.items():
        columns[f"cell:{name}"] = pyarrow.array(as_text(cells).array)
    metadata, content = {EVIDENCE_KEY: findings.evidence.model_dump_json()}, io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table(columns, metadata=metadata), content)
    return {ROWS: content.getvalue()}


def audit_file(audit: Audit) -> dict[str, bytes]:
    return {AUDIT: f"{audit.model_dump_json()}\n".encode()}


def has_evidence(path: Path) -> bool:
    try:
        return EVIDENCE_KEY in (pyarrow.parquet.read_schema(path).metadata or {})
    except (pyarrow.ArrowException, OSError):
        return False


def require_rows(folder: Path) -> None:
    if not (folder / ROWS).is_file():
        raise BenchError(
            f"An audit needs the {ROWS} that {command('fit')} writes, and {folder} has none. "
            "Restore it, or fit into a new folder."
        )


def load_findings(folder: Path) -> Findings:
    require_rows(folder)
    with named_damage(folder / ROWS):
        stored = pyarrow.parquet.read_table(folder / ROWS)
        evidence = _evidence(json.loads(stored.schema.metadata[EVIDENCE_KEY]))
        frame = stored.to_pandas()
        labels, scores = frame.pop("label").to_numpy(), frame.pop("score").to_numpy()
        frame = frame.rename(columns=lambda name: name.partition(":")[2])
        roster = Roster(frame.iloc[:, 0], labels, frame.iloc[:, 1:])
    findings = Findings(evidence, roster, scores, Audit())
    if not (folder / AUDIT).exists():
        return findings
    with named_damage(folder / AUDIT):
        content = read_json(folder / AUDIT, AUDIT_FORMAT)
        audit = _from_format_1(content, findings) if content["format"] == 1 else Audit(**content)
    return replace(findings, audit=audit)


def earlier_audit(folder: Path, examples: Examples) -> Audit:
    """Return the folder's audit for a new fit's rows. Refuse if it answers another question."""
    if not (folder / AUDIT).exists():
        return Audit()
    earlier, roster = load_findings(folder), Roster.of(examples)
    keys, before, now = (
        roster.new_keys(earlier.roster),
        earlier.evidence.question,
        examples.question,
    )
    positives = earlier.roster.keys[earlier.labels == POSITIVE]
    still = roster.labels[roster.keys.isin([keys.get(key, key) for key in positives])] == POSITIVE
    if before and now and before != now:
        problem = f"it asked whether '{before}', and this fit asks whether '{now}'"
    elif 2 * still.sum() < len(still):
        problem = f"{(~still).sum():,} of its labeled positives are no longer labeled positive"
    else:
        return earlier.audit.renamed(keys)
    if not earlier.audit.answers:
        return Audit()  # so that a sheet which was drawn for the other question is refused
    raise BenchError(
        f"{folder} holds an audit of another question: {problem}. Its answers are kept. Give a new "
        f"folder as {option('out')}, or the labels as they were."
    )


def _evidence(content: dict[str, Any]) -> Evidence:
    """Read the evidence. Format 1 had the question only in its note on how labels were read."""
    if content["format"] == 1:
        note = re.match(r"(?s)Labels from column (.*?): (.*)", "".join(content["reading"][:1]))
        words = re.findall(r"(.+?) as positive \([\d,]+ rows\), ", note[2]) if note else []
        content |= {"format": 2, "question": question_of(note[1], words) if note else ""}
    return Evidence.model_validate(content)


def _from_format_1(content: dict[str, Any], findings: Findings) -> Audit:
    """Convert an audit of format 1, which named rows by position and stored no strata."""
    keys, unlabeled = findings.roster.keys, np.flatnonzero(findings.labels == UNLABELED)
    return Audit(
        strata=[keys[rows].tolist() for rows in stratify(findings.scores, unlabeled)],
        rounds=[findings.drawn(rows) for rows in content["rounds"]],
        answers={
            keys[int(row)]: Answer(yes=yes, sampled=kind == "sampled")
            for kind in ("chosen", "sampled")
            for row, yes in content[kind].items()
        },
    )
