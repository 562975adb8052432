"""The files of results, and which existing files they may replace."""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from bench.core.errors import BenchError, option
from bench.core.files import check_writable, is_stream
from bench.core.text import to_csv
from bench.fit.conclusions.explanation import Reason
from bench.fit.conclusions.findings import Findings
from bench.fit.conclusions.summary import Conclusion
from bench.fit.files.audit_records import AUDIT, ROWS, has_evidence
from bench.fit.files.page import report_page
from bench.fit.files.saved_model import DESCRIPTION, SUMMARY, WEIGHTS

SCORES, REPORT = "scores.csv", "report.html"
IMPORTANCES, REASONS = "importances.csv", "reasons.csv"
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
CHUNK_ROWS = 100_000


def check_target(target: Path, kind: str | None, inputs: Iterable[Path] = ()) -> None:
    """Refuse a target that cannot be written, or that is not an earlier file of this `kind`.

    Call it before any slow work.
    """
    check_writable(target)
    if is_stream(target) or not target.exists():
        return
    is_free = target.is_file() and target.resolve() not in map(Path.resolve, inputs)
    if not (is_free and (not target.stat().st_size or _is_ours(target, kind))):
        raise BenchError(
            f"{target} is an input, or may hold your own work, so it is not replaced. Move it."
        )


def check_outside_fits(target: Path, kind: str | None, inputs: Iterable[Path] = ()) -> None:
    """Check the target of a file that is no part of a fit, and refuse one of a fit's own files."""
    for path in (target, target.resolve()):
        in_a_fit = any(_is_ours(path.parent / name, name) for name in (SUMMARY, REPORT, ROWS))
        if in_a_fit and path.name.lower() in (*SIGNATURES, ROWS, AUDIT):
            raise BenchError(
                f"{target} belongs to the fit in {path.parent.resolve()}, so it is not replaced. "
                f"Give another name as {option('out')}."
            )
    check_target(target, kind, inputs)


def check_folder(out: Path, inputs: list[Path]) -> None:
    for name in (*SIGNATURES, ROWS):
        check_target(out / name, name, inputs)


def result_files(findings: Findings, conclusion: Conclusion) -> dict[str, bytes]:
    """Return the contents of the files that follow from a conclusion, except the model."""
    summary, table, ids = conclusion.summary, conclusion.table, findings.roster.ids
    reasons = findings.evidence.explanation.reasons if summary.has_signal else []
    return {
        SCORES: scores_content(ids, table),
        SUMMARY: f"{summary.model_dump_json(indent=2)}\n".encode(),
        REPORT: report_page(findings, conclusion).encode(),
        IMPORTANCES: to_csv([("column", "proxy_auc_lost"), *summary.importances.items()]).encode(),
        REASONS: reasons_content(ids, table, reasons),
    }


def reasons_content(ids: pd.Series, table: pd.DataFrame, reasons: list[Reason]) -> bytes:
    lines = [
        [ids.iloc[r.row], table["rank"].iloc[r.row], r.column, r.value, r.effect] for r in reasons
    ]
    header = [ids.name, "rank", "column", "value", "effect"]
    return to_csv([header, *sorted(lines, key=lambda line: line[1])]).encode()


def scores_content(ids: pd.Series, table: pd.DataFrame) -> bytes:
    name = f"{ids.name} (id)" if ids.name in table.columns else ids.name
    parts = [to_csv([[name, *table.columns]]).encode()]
    for start in range(0, len(table), CHUNK_ROWS):
        part = slice(start, start + CHUNK_ROWS)
        columns = [
            [float(f"{v:.8g}") for v in cells.tolist()]
            if cells.dtype == float
            else [None if v is pd.NA else v for v in cells.tolist()]
            for _, cells in table.iloc[part].items()
        ]
        parts.append(to_csv(zip(ids.iloc[part].tolist(), *columns, strict=True)).encode())
    return b"".join(parts)


def _is_ours(path: Path, kind: str | None) -> bool:
    if kind is None or not path.is_file():
        return False
    if kind == ROWS:
        return has_evidence(path)
    with path.open("rb") as file:
        return bool(re.match(SIGNATURES[kind], file.read(1000)))
