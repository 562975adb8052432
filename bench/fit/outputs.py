"""The folder that a fit writes and an audit rewrites, and the scores of new rows."""

import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.parquet

from bench.core.errors import BenchError, command, option
from bench.core.files import check_writable, is_stream, replacing, write_files, writing
from bench.core.spec import Array
from bench.core.text import to_csv
from bench.fit.audit import Audit
from bench.fit.decision import Verdict
from bench.fit.findings import Evidence, Findings, ranks_of
from bench.fit.model_files import DESCRIPTION, SUMMARY, WEIGHTS, named_damage, read_json
from bench.fit.report import report_page
from bench.fit.summary import Conclusion
from bench.userdata.readers.cells import as_text

SCORES, REPORT = "scores.csv", "report.html"
IMPORTANCES, REASONS, ROWS, AUDIT = "importances.csv", "reasons.csv", "rows.parquet", "audit.json"
ID = rb'(("[^"]*")+|[^,\n]*)'
# How each file starts, in every release that has written it.
SIGNATURES = {
    SCORES: ID + rb",(probability|score,rank(,probability)?),prediction\r?\n",
    SUMMARY: rb'\{\s*"format": \d+,\s*"method"',
    REPORT: rb"(?s)<!doctype html>.*<title>bench fit</title>",
    IMPORTANCES: rb"column,proxy_auc_lost\r?\n",
    REASONS: ID + rb",rank,column,value,effect\r?\n",
    DESCRIPTION: rb'\{"format":\d+,"weights_sha256"',
    WEIGHTS: rb'(?s).{8}\{"\d+\.',
}
EVIDENCE_KEY = b"pu-baselines"
CHUNK_ROWS = 100_000


def check_target(target: Path, kind: str | None, inputs: Iterable[Path] = ()) -> None:
    """Before any slow work. Only an earlier file of the same `kind` may be replaced."""
    check_writable(target)
    if is_stream(target) or not target.exists():
        return
    if target.is_file() and target.resolve() not in map(Path.resolve, inputs):
        with target.open("rb") as file:
            start = file.read(1000)
        if not start or (kind in SIGNATURES and re.match(SIGNATURES[kind], start)):
            return
        if kind == ROWS and _has_evidence(target):
            return
    raise BenchError(
        f"{target} is an input, or may hold your own work, so it is not replaced. Move it."
    )


def check_folder(out: Path, inputs: list[Path], refitting: bool) -> None:
    if refitting and (out / AUDIT).exists():
        raise BenchError(
            f"{out} holds an audit, which belongs to its scores. Change {option('out')}, or delete "
            f"{out / AUDIT} to give the audit up."
        )
    for name in (*SIGNATURES, ROWS):
        check_target(out / name, name, inputs)


def write_folder(
    out: Path, findings: Findings, conclusion: Conclusion, more: dict[str, bytes]
) -> None:
    summary, table = conclusion.summary, conclusion.table
    reasons = [
        [findings.ids.iloc[r.row], table["rank"].iloc[r.row], r.column, r.value, r.effect]
        for r in findings.evidence.explanation.reasons
        if summary.has_signal
    ]
    files = more | {
        SCORES: b"".join(_score_lines(findings.ids, table)),
        SUMMARY: f"{summary.model_dump_json(indent=2)}\n".encode(),
        REPORT: report_page(findings, conclusion).encode(),
        IMPORTANCES: to_csv([("column", "proxy_auc_lost"), *summary.importances.items()]).encode(),
        REASONS: to_csv(
            [[findings.ids.name, "rank", "column", "value", "effect"], *reasons]
        ).encode(),
    }
    with writing(out, "Its earlier files are as they were."):
        write_files({out / name: content for name, content in files.items()})


def rows_file(findings: Findings) -> bytes:
    """All that an audit needs. The cells are text, under names that cannot clash with ours."""
    columns = {"label": findings.labels, "score": findings.scores}
    columns[f"id:{findings.ids.name}"] = as_text(findings.ids).to_numpy()
    for name, cells in findings.cells.items():
        columns[f"cell:{name}"] = pyarrow.array(as_text(cells).array)
    metadata, content = {EVIDENCE_KEY: findings.evidence.model_dump_json()}, io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table(columns, metadata=metadata), content)
    return content.getvalue()


def audit_file(findings: Findings) -> bytes:
    return f"{findings.audit.model_dump_json()}\n".encode()


def load_findings(folder: Path) -> Findings:
    if not (folder / ROWS).is_file():
        raise BenchError(
            f"An audit needs the {ROWS} that {command('fit')} writes, and {folder} has none. Fit "
            "again."
        )
    with named_damage(folder):
        stored = pyarrow.parquet.read_table(folder / ROWS)
        evidence = Evidence.model_validate_json(stored.schema.metadata[EVIDENCE_KEY])
        audit = Audit(**read_json(folder / AUDIT, 1)) if (folder / AUDIT).exists() else Audit()
        frame = stored.to_pandas()
        labels, scores = frame.pop("label").to_numpy(), frame.pop("score").to_numpy()
        frame = frame.rename(columns=lambda name: name.partition(":")[2])
        return Findings(evidence, frame.iloc[:, 0], labels, scores, frame.iloc[:, 1:], audit)


def write_scores(path: Path, chunks: Iterable[tuple[pd.Series, Array]], verdict: Verdict) -> int:
    """The file appears only when it is whole. It returns the number of rows."""
    ids, parts = zip(*chunks, strict=True)
    scores = np.concatenate(parts)
    table = pd.DataFrame({"score": scores, "rank": ranks_of(scores), **verdict.columns(scores)})
    with writing(path), replacing(path) as file:
        file.writelines(_score_lines(pd.concat(ids), table))
    return len(scores)


def _score_lines(ids: pd.Series, table: pd.DataFrame) -> Iterator[bytes]:
    name = f"{ids.name} (id)" if ids.name in table.columns else ids.name
    yield to_csv([[name, *table.columns]]).encode()
    for start in range(0, len(table), CHUNK_ROWS):
        part = slice(start, start + CHUNK_ROWS)
        columns = [
            [float(f"{v:.8g}") for v in cells.tolist()]
            if cells.dtype == float
            else [None if v is pd.NA else v for v in cells.tolist()]
            for _, cells in table.iloc[part].items()
        ]
        yield to_csv(zip(ids.iloc[part].tolist(), *columns, strict=True)).encode()


def _has_evidence(path: Path) -> bool:
    try:
        return EVIDENCE_KEY in (pyarrow.parquet.read_schema(path).metadata or {})
    except (pyarrow.ArrowException, OSError):
        return False
