"""An audit of a fit's folder."""

from pathlib import Path

from bench.core.errors import BenchError, option
from bench.core.files import is_stream, write_files, writing
from bench.core.reading_options import Parsing
from bench.fit import outputs
from bench.fit.audit_sheet import draw_sheet, sheet_content, with_answers
from bench.fit.model_files import DESCRIPTION, load_description
from bench.fit.summary import Summary, conclude


def draw_to_file(folder: Path, out: Path, count: int) -> int:
    """It returns the number of rows drawn."""
    if not is_stream(out) and out.suffix.lower() not in (".csv", ".xlsx"):
        raise BenchError(f"{option('out')} takes a .csv or an .xlsx file.")
    outputs.check_target(out, None)
    findings, sheet = draw_sheet(outputs.load_findings(folder), count)
    with writing(out):
        write_files(
            {folder / outputs.AUDIT: outputs.audit_file(findings), out: sheet_content(sheet, out)}
        )
    return len(sheet)


def take_answers(folder: Path, answers: Path, parsing: Parsing) -> Summary:
    """The model gets a new calibration, and keeps its weights."""
    description = load_description(folder)
    findings = with_answers(outputs.load_findings(folder), answers, parsing)
    outputs.check_folder(folder, [answers], refitting=False)
    conclusion = conclude(findings)
    description.decision = conclusion.decision
    files = {DESCRIPTION: description.content(), outputs.AUDIT: outputs.audit_file(findings)}
    outputs.write_folder(folder, findings, conclusion, files)
    return conclusion.summary
