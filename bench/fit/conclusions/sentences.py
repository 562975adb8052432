"""A summary in a few plain lines, for the terminal and the top of the report."""

from bench.core.errors import command, option
from bench.core.text import counted, listed
from bench.fit.audit.sample import FEWEST_ANSWERS, USUAL_ROWS
from bench.fit.conclusions.summary import Interval, Summary
from bench.prior.result import at_least, percent
from bench.prior.support import NO_SIGNAL

SHOWN_COLUMNS = 5
LEAST_IMPORTANCE = 0.002


def sentences(summary: Summary) -> list[str]:
    """Return the lines, each of which starts with a heading and a colon."""
    names = [name for name, loss in summary.importances.items() if loss > LEAST_IMPORTANCE]
    precision = summary.estimated_precision, summary.precision_interval
    recall = summary.estimated_recall, summary.recall_interval
    lines = {
        "Ranking": _ranking(summary),
        "Most useful columns": names and f"{listed(names[:SHOWN_COLUMNS])}.",
        "Share of positives": _prior(summary),
        "Predicted positive": _flagged(summary),
        "Precision": _share(*precision, "of the rows that the model picks are positive"),
        "Recall": _share(*recall, "of the positives are picked"),
        "Audit": _audit(summary),
        "Next": _next_step(summary),
    }
    return [f"{heading}: {text}" for heading, text in lines.items() if text]


def _ranking(summary: Summary) -> str:
    if not summary.has_signal:
        return f"of no use. {NO_SIGNAL}"
    top = summary.top[2]
    return (
        f"the top {top.percent}% of the unlabeled rows hold about {top.recall:.0%} of the "
        "positives that resemble your labeled ones."
    )


def _prior(summary: Summary) -> str:
    prior, interval, audit = summary.prior, summary.prior_interval, summary.audit
    rows = f"the {summary.unlabeled:,} unlabeled rows"
    if prior is None:
        return "it cannot be estimated from this data, so there are no probabilities."
    if interval and summary.prior_status == "supported":
        return at_least(interval[0], prior, rows)
    how = "as given" if summary.prior_source == "given" else f"estimated by {summary.prior_source}"
    if interval and audit and summary.prior_status == "audited":
        how = "audited; 95% interval {} to {}".format(*map(percent, interval))
        if audit.uncovered:
            rows = f"the {summary.unlabeled - audit.uncovered:,} earlier unlabeled rows"
    return f"{percent(prior)} of {rows} ({how})."


def _flagged(summary: Summary) -> str:
    rows = counted(summary.flagged, "unlabeled row")
    if summary.cut:
        return f"{rows}, by the cut {summary.cut}."
    if summary.prior is None and summary.has_signal:
        return f"{rows}, at the threshold with the best estimated precision × recall."
    return f"{rows}."


def _share(value: float | None, interval: Interval | None, claim: str) -> str:
    """Word a share. Only an audit gives it an interval, and frees it from the assumption."""
    if value is None:
        return ""
    if interval:
        return f"{value:.0%} {claim} (95% interval {interval[0]:.0%} to {interval[1]:.0%})."
    return f"about {value:.0%} {claim}, if your labeled positives are typical."


def _audit(summary: Summary) -> str:
    if not (audit := summary.audit):
        return ""
    parts = {
        f"{audit.answered:,} sampled rows are answered.": audit.answered,
        f"It covers the rows that it was drawn from, and not the {audit.uncovered:,} added since. "
        "Their probabilities assume that nothing has changed.": audit.uncovered
        and summary.prior_status == "audited",
        f"{audit.chosen:,} rows that you chose are corrected, but enter no estimate.": audit.chosen,
        f"{audit.absent:,} answers are kept for rows that are not in this data.": audit.absent,
    }
    return " ".join(text for text, applies in parts.items() if applies)


def _next_step(summary: Summary) -> str:
    audit, draw = summary.audit, command("audit")
    if audit and audit.rows_needed:
        return f"check {audit.rows_needed:,} more rows with {draw}, so that it covers all rows."
    if audit and summary.prior_status == "audited":
        more = audit.rows_to_halve_interval
        return f"{more:,} more answers would halve the interval." if more else ""
    if audit and audit.answered:
        return f"at least {FEWEST_ANSWERS} answers are needed, so go on from the top of the sheet."
    check = f"check {USUAL_ROWS} rows with {draw}"
    if summary.prior is None:
        return f"to get probabilities, {check}, or give the share as {option('prior')}."
    return f"to measure the share, {check}." if summary.prior_status == "supported" else ""
