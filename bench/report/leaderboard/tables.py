"""A leaderboard as a table of methods, and as a table of its tasks."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from bench.core.metrics import metric_named
from bench.report.layout.matrix import Row
from bench.report.leaderboard.notes import chance_marks, statistics_notes
from bench.report.leaderboard.ranking import FEWEST_TO_TEST, Ranking, Standing
from bench.report.leaderboard.scores import FEWEST_TASKS
from bench.report.parts import Heading, Notes, Table, Text
from bench.report.text import wording
from bench.report.text.wording import NOT_RUN

EVERY_TASK = "*"  # as a heading's dataset: the page hides the table when one dataset is chosen
MOST_FEATURED = 2
VERDICTS = {1: "↑", -1: "↓", 0: ""}
Slot = tuple[str, list[Text]]  # a heading, and a text for each row


def ranking_table(
    name: str, ranking: Ranking, marks: dict[Row, str], with_p: bool, is_wide: bool = False
) -> Table:
    """Build the table of methods. A wide one, for the page, has more measures."""
    every, scores = ranking.standings, ranking.scores
    slots = [("Rank", [Text(f"{s.mean_rank:.1f}" if s.ranks else "") for s in every])]
    for score in ranking.ranks:
        slots.append((metric_named(score).title, _means(ranking, score)))
        slots += _comparison(ranking, score, with_p, is_wide)
    if is_wide:
        slots += [("AP", _means(ranking, "average_precision"))]
        slots += [("Accuracy", _means(ranking, "accuracy"))]
    times = {"CPU s": "cpu_seconds"} | ({"Wall s": "wall_seconds"} if scores.used_gpu else {})
    for heading, time in times.items():
        texts = (wording.seconds(s.means[time]) if time in s.means else NOT_RUN for s in every)
        slots.append((heading, list(map(Text, texts))))
    slots = [slot for slot in slots if any(text.text not in ("", NOT_RUN) for text in slot[1])]

    def label(standing: Standing) -> Text:
        row = standing.row
        own = ",".join(filter(None, [marks[row], *chance_marks(ranking, standing)]))
        return Text(row.label, own, method=row.method, place=str(standing.place or ""))

    rows = [[label(s), *(texts[index] for _, texts in slots)] for index, s in enumerate(every)]
    blocks = [rows[: len(ranking.ranked)], rows[len(ranking.ranked) :]]
    return Table(
        name,
        "Leaderboard",
        _caption(ranking),
        [_heading(ranking, text, "left" if text.endswith("CI") else "right") for text, _ in slots],
        list(filter(None, blocks)),
        statistics_notes(ranking),
        "the best mean" if len(ranking.ranked) > 1 else "",
        is_compact=True,
    )


def tasks_table(name: str, ranking: Ranking) -> Table:
    """Build a table with a row for each task: its prior, and a few of the methods' scores."""
    scores, rows = ranking.scores, ranking.scores.matrix.rows
    featured = list(dict.fromkeys([ranking.baseline, *scores.own_rows, ranking.ranked[0].row]))
    featured = [row for row in featured if not row.is_reference][:MOST_FEATURED]
    headings = [_heading(ranking, text, group="Prior") for text in ("true", "given")]
    columns = [
        [NOT_RUN if prior is None else f"{prior:.2f}" for prior in priors]
        for priors in zip(*((t.true_prior, t.given_prior) for t in scores.tasks), strict=True)
    ]
    for score in ranking.ranks:
        kind, values = metric_named(score), scores.values[score]
        shown = [(row.label, values[rows.index(row)]) for row in featured]
        if len(ranking.ranked) > len(featured):
            shown.append(("best", values[[rows.index(s.row) for s in ranking.ranked]].max(0)))
        for text, own in shown:
            headings.append(_heading(ranking, text, group=kind.title))
            columns.append([NOT_RUN if np.isnan(value) else kind.show(value) for value in own])
    headings.append(_heading(ranking, "Labels"))
    columns.append([f"{task.labeled:,}" for task in scores.tasks])
    body = [
        [Text(task.column.label, "r" if task.has_real_labels else ""), *map(Text, texts)]
        for task, *texts in zip(scores.tasks, *columns, strict=True)
    ]
    notes = {
        "best: the highest score of any ranked method.": len(ranking.ranked) > len(featured),
        "r: real labels.": any(task.has_real_labels for task in scores.tasks),
        f"{NOT_RUN}: unknown, or not scored.": any(NOT_RUN in texts for texts in columns),
    }
    caption = (
        f"{wording.measured(list(ranking.ranks), [scores.rule])} on each task, with its true prior "
        f"and the one that the methods were given.{wording.alarm(scores.matrix, [scores.rule])}"
    )
    printed = Notes([note for note, applies in notes.items() if applies])
    return Table(name, "Tasks", caption, headings, [body], printed, "", "Task", is_compact=True)


def _heading(
    ranking: Ranking, text: str, align: Literal["left", "right"] = "right", group: str = ""
) -> Heading:
    return Heading(text, group, EVERY_TASK, ranking.scores.rule, align)


def _caption(ranking: Ranking) -> str:
    scores = ranking.scores
    seeds = wording.span([task.seeds for task in scores.tasks])
    first, *others = scores.tasks
    where = f"and then over {len(scores.tasks)} tasks" if others else f"on {first.column.label}"
    has_intervals = len(scores.tasks) >= FEWEST_TASKS
    ci = ", with a bootstrap interval over the tasks" if has_intervals else ""
    baseline = ranking.baseline.label + (", which leads" if ranking.is_from_leader else "")
    return (
        f"{wording.measured(list(ranking.ranks), [scores.rule])}, averaged over {seeds} "
        f"seed{'' if seeds == '1' else 's'} {where}. "
        f"Rank is the mean rank by {wording.joined(metric_named(s).title for s in ranking.ranks)}"
        + (f", and Δ the paired difference from {baseline}{ci}." if ranking.standings[1:] else ".")
        + wording.alarm(scores.matrix, [scores.rule])
    )


def _means(ranking: Ranking, metric: str) -> list[Text]:
    show = metric_named(metric).show
    known = [standing.means[metric] for standing in ranking.ranked if metric in standing.means]
    best = show(max(known)) if len(known) > 1 else None
    texts = (show(s.means[metric]) if metric in s.means else NOT_RUN for s in ranking.standings)
    return [
        Text(text, bold=bool(standing.ranks) and text == best)
        for standing, text in zip(ranking.standings, texts, strict=True)
    ]


def _comparison(ranking: Ranking, score: str, with_p: bool, is_wide: bool) -> Sequence[Slot]:
    """Return the columns that compare each row with the baseline, and the win rates."""
    kind, tasks = metric_named(score), ranking.task_count(score)
    names = f"Δ{kind.title}", "95% CI", "W–L", "p", "Wins"
    is_shown = True, True, tasks > 1 and (is_wide or tasks < FEWEST_TO_TEST), with_p, is_wide

    def number(value: float) -> str:
        return kind.show(value).replace("-", "−")

    def texts(standing: Standing) -> list[Text]:
        rate = ranking.win_rate(standing, score) if tasks > 1 else None
        last = Text("" if rate is None else f"{rate:.0%}")
        if not (gap := standing.differences.get(score)):
            return [*[Text("")] * 4, last]
        sign = "+" if float(kind.show(gap.mean)) > 0 else ""
        return [
            Text(sign + number(gap.mean), VERDICTS[gap.verdict]),
            Text(f"[{', '.join(map(number, gap.interval))}]" if gap.interval else ""),
            Text(f"{gap.wins}–{gap.losses}"),
            Text("" if gap.p is None else wording.p_text(gap.p)),
            last,
        ]

    columns = zip(names, zip(*map(texts, ranking.standings), strict=True), is_shown, strict=True)
    return [(name, list(column)) for name, column, wanted in columns if wanted]
