"""A fit's page. Its one figure is plain SVG, which needs no plotting library."""

from collections import defaultdict

import numpy as np
import pandas as pd

from bench.core.pu_math import counts_at_least
from bench.core.text import to_html
from bench.fit.conclusions.findings import Findings
from bench.fit.conclusions.sentences import sentences
from bench.fit.conclusions.summary import Conclusion
from bench.prior.result import at_most
from bench.userdata.labels import POSITIVE, UNLABELED

TOP_ROWS = 25
TOP_COLUMNS = 12
CURVE_POINTS = 200


def report_page(findings: Findings, conclusion: Conclusion) -> str:
    summary, scores = conclusion.summary, findings.scores
    of_p, of_u = (scores[findings.labels == side] for side in (POSITIVE, UNLABELED))
    cuts = np.append(np.inf, np.quantile(scores, np.linspace(1, 0, CURVE_POINTS)))
    gains = zip(*(counts_at_least(side, cuts) / len(side) for side in (of_u, of_p)), strict=True)
    reasons, flagged = defaultdict(list), conclusion.flagged
    for reason in findings.evidence.explanation.reasons:
        reasons[reason.row].append(reason)
    answers = pd.Series(findings.answers).dropna()
    top = (
        conclusion.table.nsmallest(TOP_ROWS, "rank").dropna()
        if summary.has_signal
        else conclusion.table[:0]
    )
    rows = [
        cells
        | {"id": findings.roster.ids.iloc[row], "reasons": reasons[row], "answer": answers.get(row)}
        for row, cells in zip(top.index.tolist(), top.to_dict("records"), strict=True)
    ]
    return to_html(
        "bench.fit.files",
        summary=summary,
        sentences=[text.replace("`", "") for text in sentences(summary)],
        at_most=at_most(summary.prior_at_most),
        gains=list(gains),
        cut=[flagged[findings.labels == side].mean() for side in (UNLABELED, POSITIVE)],
        importances=[item for item in summary.importances.items() if item[1] > 0][:TOP_COLUMNS],
        id_name=findings.roster.ids.name,
        rows=rows,
    )
