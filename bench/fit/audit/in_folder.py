"""An audit of a fit's folder."""

from dataclasses import dataclass, field
from pathlib import Path

from bench.core.errors import BenchError, option
from bench.core.files import is_stream, write_files, writing
from bench.core.fit_options import Cut
from bench.core.reading_options import Parsing
from bench.fit.audit.answers import with_answers
from bench.fit.audit.sheet import draw_sheet, sheet_content
from bench.fit.conclusions.summary import Summary, conclude
from bench.fit.files import outputs
from bench.fit.files.audit_records import audit_file, load_findings, require_rows
from bench.fit.files.folder import commit, finish_interrupted, locked
from bench.fit.files.saved_model import load_description


@dataclass
class AuditOutcome:
    summary: Summary | None = None  # if the results were rewritten
    remarks: list[str] = field(default_factory=list)
    drawn: int = 0


def audit_folder(
    folder: Path,
    answers: Path | None,
    parsing: Parsing,
    cut: Cut | None,
    out: Path | None,
    rows: int | None,
) -> AuditOutcome:
    """Apply the answers and the cut, and then draw a sheet. The model is not retrained."""
    if out and not is_stream(out) and out.suffix.lower() not in (".csv", ".xlsx"):
        raise BenchError(f"{option('out')} takes a .csv or an .xlsx file.")
    finish_interrupted(folder)
    require_rows(folder)
    outcome = AuditOutcome()
    with locked(folder):
        if out:
            outputs.check_outside_fits(out, None)
        findings = load_findings(folder)
        if answers:
            findings, outcome.remarks = with_answers(findings, answers, parsing)
        if answers or cut:
            outputs.check_folder(folder, [answers] if answers else [])
            description = load_description(folder)
            conclusion = conclude(findings, cut or description.decision.cut)
            if not answers and (problem := conclusion.decision.missed_label.objection(cut)):
                raise BenchError(problem)
            outcome.summary = conclusion.summary
            files = outputs.result_files(findings, conclusion) | audit_file(findings.audit)
            commit(folder, files | description.updated(conclusion).files())
        if out:
            findings, sheet = draw_sheet(findings, rows)
            # The round is stored first, so that no sheet exists whose answers would be refused.
            commit(folder, audit_file(findings.audit))
            with writing(out):
                write_files({out: sheet_content(sheet, out)})
            outcome.drawn = len(sheet)
    return outcome
