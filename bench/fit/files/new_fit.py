"""Writing a new fit into a folder, which may already hold an audit."""

from dataclasses import replace
from pathlib import Path

from bench.core.fit_options import Cut
from bench.fit.conclusions.summary import Summary, conclude
from bench.fit.files import outputs
from bench.fit.files.audit_records import AUDIT, audit_file, earlier_audit, rows_file
from bench.fit.files.folder import commit, locked
from bench.fit.files.saved_model import model_files
from bench.fit.train.fitting import Fit
from bench.userdata.examples import Examples


def save_fit(folder: Path, fit: Fit, examples: Examples, cut: Cut | None) -> Summary:
    with locked(folder):
        # Answers may have come in during the training.
        findings = replace(fit.findings, audit=earlier_audit(folder, examples))
        conclusion = conclude(findings, cut)
        files = model_files(fit.model, examples, conclusion)
        if (folder / AUDIT).exists():
            files |= audit_file(findings.audit)
        outputs.check_folder(folder, [])
        commit(folder, files | rows_file(findings) | outputs.result_files(findings, conclusion))
    return conclusion.summary
