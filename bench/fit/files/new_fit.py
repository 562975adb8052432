"""Writing a fit into a folder, which may already hold an audit."""

from dataclasses import replace
from pathlib import Path

from bench.core.fit_options import Cut
from bench.fit.audit.sample import Audit
from bench.fit.conclusions.findings import Findings
from bench.fit.conclusions.summary import Conclusion, Summary, conclude
from bench.fit.files import outputs
from bench.fit.files.audit_records import AUDIT, audit_file, earlier_audit, rows_file
from bench.fit.files.folder import commit, locked
from bench.fit.files.saved_model import Description
from bench.fit.train.fitting import Fit
from bench.userdata.examples import Examples


def save_fit(folder: Path, fit: Fit, examples: Examples, cut: Cut | None) -> Summary:
    with locked(folder):
        # Answers may have come in during the training.
        findings = replace(fit.findings, audit=earlier_audit(folder, examples))
        conclusion = conclude(findings, cut)
        files = Description.of(fit.model, examples, conclusion).files(fit.model)
        write_fit(folder, files, findings, conclusion)
    return conclusion.summary


def write_fit(
    folder: Path, files: dict[str, bytes], findings: Findings, conclusion: Conclusion
) -> None:
    """Write a model's files with its rows, audit and results. The caller must hold the lock."""
    outputs.check_folder(folder, [])
    if findings.audit != Audit() or (folder / AUDIT).exists():
        files = files | audit_file(findings.audit)
    commit(folder, files | rows_file(findings) | outputs.result_files(findings, conclusion))
