"""The words for metrics, rules, seeds and rows, and the captions made of them."""

from collections.abc import Collection, Iterable, Sequence

from bench.core.metrics import PERCENT, metric_named
from bench.core.options import Rule
from bench.report.layout.matrix import Matrix, Row
from bench.report.parts import Text
from bench.report.text.parameters import phrase

CHOSEN_EPOCH = {
    "val": "the best validation epoch",
    "val_threshold": "the best validation epoch and threshold",
    "last": "the last epoch",
    "proxy": "the epoch with the best proxy accuracy",
    "proxy_auc": "the epoch with the best proxy AUC",
    "oracle": "the best test epoch",
}
NEED_MARKS = {"prior": "π", "support": "†"}
NOT_RUN, NOT_APPLICABLE, ABSENT = "–", "n/a", "absent"


def metric_phrase(metrics: Sequence[str]) -> str:
    """Name the metrics, as in "Test precision and recall (%)"."""
    kinds = list(map(metric_named, metrics))
    unit = " (%)" if all(kind.scale == PERCENT for kind in kinds) else ""
    text = joined(kind.title for kind in kinds) + unit
    return f"Test {text}" if all(kind.on_test for kind in kinds) else sentence_case(text)


def measured(metrics: Sequence[str], rules: Sequence[Rule]) -> str:
    """Say what was measured, as in "Test accuracy (%) at the last epoch" for a single rule."""
    return metric_phrase(metrics) + (f" at {CHOSEN_EPOCH[rules[0]]}" if len(rules) == 1 else "")


def alarm(matrix: Matrix, rules: Sequence[Rule]) -> str:
    """Return the warnings that must stay in a caption, even if the notes are cut."""
    smoke = " The smoke budget only checks that the code runs." if matrix.budget == "smoke" else ""
    return smoke + (" This is an upper bound, not a result." if list(rules) == ["oracle"] else "")


def case_name(matrix: Matrix) -> str:
    """Name what tells a matrix from the others, as in "short budget, modern recipe"."""
    protocol = f"{matrix.protocol} protocol" if matrix.protocol != "paper" else ""
    options = (phrase(*each) for each in matrix.options.items())
    is_rare = all(entry.metadata.by_ranking for entry in matrix.entries)
    rare = "rare positives" if is_rare and not matrix.family else ""
    parts = [matrix.family, f"{matrix.budget} budget", protocol, *options, rare]
    return ", ".join(filter(None, parts))


def row_text(row: Row) -> Text:
    marks = "".join(NEED_MARKS.get(need, "") for need in row.needs)
    return Text(row.label, marks, method=row.method)


def sentence_case(text: str) -> str:
    """Capitalise the first letter, unless it is Greek."""
    return text[:1].upper() + text[1:] if text[:1].isascii() else text


def lower_case(text: str) -> str:
    return text[:1].lower() + text[1:]


def joined(words: Iterable[str]) -> str:
    *others, last = dict.fromkeys(words)
    return f"{', '.join(others)} and {last}" if others else last


def span(counts: Collection[int]) -> str:
    low, high = min(counts, default=0), max(counts, default=0)
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"


def seed_list(seeds: Iterable[int]) -> str:
    ordered = sorted(set(seeds))
    if len(ordered) > 2 and ordered[-1] - ordered[0] == len(ordered) - 1:
        return f"seeds {ordered[0]}–{ordered[-1]}"
    return f"seed{'s' if len(ordered) > 1 else ''} {', '.join(map(str, ordered))}"


def seconds(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.1f}" if value >= 0.05 else "< 0.1"


def p_phrase(p: float) -> str:
    return f"p = {p_text(p)}".replace("= <", "<")


def p_text(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.3f}"
