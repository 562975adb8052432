"""A summary in words, for the terminal and the report."""

from bench.core.errors import command, option
from bench.core.text import listed
from bench.fit.audit import FEWEST_ANSWERS
from bench.fit.summary import Interval, Summary
from bench.prior.support import NO_SIGNAL

SHOWN_COLUMNS = 5
LEAST_IMPORTANCE = 0.002


def sentences(summary: Summary) -> list[str]:
    parts = (_method, _ranking, _prior, _flagged, _negatives, _audit)
    return [text for part in parts if (text := part(summary))]


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def ways_on() -> str:
    return (
        f"Check about 200 rows with {command('audit')}, or give a prior that you know as "
        f"{option('prior')}."
    )


def _span(interval: Interval | None) -> str:
    return f" ({interval[0]:.0%} to {interval[1]:.0%})" if interval else ""


def _method(summary: Summary) -> str:
    winner, *others = (score for score in summary.candidates if not score.skipped)
    text = f"Method: {winner.title}."
    if summary.averaged:
        return text
    if not others:
        return f"{text} It was the only usable candidate."
    size = "exceeds" if summary.lead_exceeds_noise else "is within"
    return f"{text} Its lead over the next {size} the noise."


def _ranking(summary: Summary) -> str:
    if not summary.has_signal:
        return f"Ranking: of no use. {NO_SIGNAL}"
    top = summary.top[2]
    text = (
        f"Ranking: {top.recall:.0%} of the labeled positives score like the top {top.percent}% of "
        f"the unlabeled rows, a lift of {top.lift:.1f}."
    )
    names = [name for name, loss in summary.importances.items() if loss > LEAST_IMPORTANCE]
    return f"{text} It rests most on {listed(names[:SHOWN_COLUMNS])}." if names else text


def _prior(summary: Summary) -> str:
    if summary.prior is None or summary.share_in_file is None:
        text = f"Prior: unknown. {summary.prior_reason if summary.has_signal else ''}".strip()
        if summary.prior_at_most is not None:
            text += f" If labels fell at random, it is at most {percent(summary.prior_at_most)}."
        return f"{text} So there are no probabilities. {ways_on()}"
    how = "as given" if summary.prior_source == "given" else f"by {summary.prior_source}, as asked"
    if summary.prior_status != "given" and summary.prior_interval:
        low, high = map(percent, summary.prior_interval)
        how = f"{summary.prior_status}; interval {low} to {high}"
    text = (
        f"Prior: {percent(summary.prior)} of the {summary.unlabeled:,} unlabeled rows are positive "
        f"({how}). With the {summary.positives:,} labeled ones, that is "
        f"{percent(summary.share_in_file)} of all rows."
    )
    if summary.prior_status == "supported":
        text += (
            " It assumes that the labeled positives are typical, and that the highest scores "
            "belong to positives alone."
        )
    return text


def _flagged(summary: Summary) -> str:
    text = f"Predicted positive: {summary.flagged:,} unlabeled rows"
    if summary.prior is None:
        return f"{text}, by a cut that needs no prior." if summary.has_signal else f"{text}."
    precision, recall = summary.estimated_precision, summary.estimated_recall
    if precision is None or recall is None:
        return f"{text}."
    basis = "By the audit" if summary.prior_status == "audited" else "If labels fell at random"
    return (
        f"{text}. {basis}, the model's precision is "
        f"{precision:.0%}{_span(summary.precision_interval)} "
        f"and its recall {recall:.0%}{_span(summary.recall_interval)}."
    )


def _negatives(summary: Summary) -> str:
    if not (check := summary.on_known_negatives):
        return ""
    return (
        f"Known negatives: held out, {check.flagged:.0%} of the {summary.known_negatives:,} would "
        "be "
        f"flagged, and their AUC against the labeled positives is {check.auc:.3f}."
    )


def _audit(summary: Summary) -> str:
    if not (audit := summary.audit):
        return ""
    text = "Audit:"
    if audit.answered:
        text += (
            f" {audit.answered:,} of {audit.drawn:,} drawn rows are answered, {audit.yes:,} with "
            "yes."
        )
        if audit.rows_to_halve_interval is None:
            text += (
                f" An estimate takes {FEWEST_ANSWERS} or more, from high and low scores: go on "
                "from the top of the sheet."
            )
        elif audit.rows_to_halve_interval:
            text += f" {audit.rows_to_halve_interval:,} more would halve the interval."
    if audit.chosen:
        text += (
            f" {audit.chosen:,} rows of your own choice are corrected; they are no random sample, "
            "and enter no estimate."
        )
    return text
