"""The marks on a leaderboard's rows, and what a reader must know to trust it."""

from bench.core.metrics import metric_named
from bench.core.text import listed
from bench.report.layout.matrix import Row
from bench.report.leaderboard.ranking import FEWEST_TO_TEST, Ranking, Standing
from bench.report.leaderboard.scores import FEWEST_TASKS, Scores
from bench.report.parts import Notes
from bench.report.statistics import LEVEL, RESAMPLES
from bench.report.text import wording
from bench.report.text.machines import (
    machines_of,
    origin_notes,
    rows_run_elsewhere,
    rows_timed_elsewhere,
)
from bench.report.text.marks import cell_marks, mark_notes
from bench.report.text.notes import MOST_PRINTED, PROXY_NOTE, data_notes, setup_notes

CHANCE = "A trial at chance has an AUC of 50, an F1 of 0, and the prior as its average precision."
METHOD = (
    "Seeds are averaged first. Intervals are percentiles of "
    f"{RESAMPLES:,} resamples of the tasks, with no correction for the number of methods; on few "
    "tasks they are too narrow."
)


def row_marks(scores: Scores) -> dict[Row, str]:
    """Return the marks for what each method was given, and for where it was timed."""
    matrix, marks = scores.matrix, {}
    elsewhere = rows_timed_elsewhere(matrix)
    for row in matrix.rows:
        given = cell_marks([matrix.cell(row, column) for column in matrix.columns], None)
        own = [wording.row_text(row).marks, given, "m" if row in elsewhere else ""]
        marks[row] = ",".join(filter(None, own))
    return marks


def chance_marks(ranking: Ranking, standing: Standing) -> list[str]:
    """Return the marks that depend on which tasks are shown."""
    found = {
        "c": standing.means["one_class"],
        "f": standing.means["at_chance"],
        "p": standing.tasks < len(ranking.scores.tasks),
    }
    return [mark for mark, applies in found.items() if applies]


def statistics_notes(ranking: Ranking) -> Notes:
    """Give the results of the tests, and say which claims the number of tasks allows."""
    tests = {metric_named(s).title: found for s in ranking.ranks if (found := ranking.friedman(s))}
    if not tests:
        is_thin = 1 < len(ranking.scores.tasks) < FEWEST_TASKS
        return Notes(["These are too few tasks for intervals or tests."] if is_thin else [])
    p_values = (f"{wording.p_phrase(p)} for {title}" for title, (p, _) in tests.items())
    gaps = (f"{gap:.1f} for {title}" for title, (_, gap) in tests.items())
    friedman = (
        f"Friedman's test of equal ranks gives {wording.joined(p_values)}; Nemenyi's critical "
        f"difference in rank is {wording.joined(gaps)}."
    )
    differences = [item for standing in ranking.ranked for item in standing.differences.items()]
    tested = {score for score, gap in differences if gap.p is not None}
    test = f"Wilcoxon's signed-rank test over the tasks, Holm-corrected p < {LEVEL}"
    if any(gap.verdict for _, gap in differences):
        pairs = f"↑/↓: significantly better/worse than {ranking.baseline.label} ({test})."
    elif tested:
        pairs = f"No method differs significantly from {ranking.baseline.label} ({test})."
    else:
        pairs = ""
    few = [metric_named(s).title for s in ranking.ranks if ranking.task_count(s) < FEWEST_TO_TEST]
    wins = (
        f"W–L: tasks won and lost against {ranking.baseline.label}. With fewer than "
        f"{FEWEST_TO_TEST} tasks, no difference in {' or '.join(few)} is claimed to be significant."
    )
    return Notes() + Notes([friedman, pairs, wins if few else ""], [METHOD])


def board_notes(ranking: Ranking) -> Notes:
    """Describe the conditions, the marks, what does not count, the data and the machines."""
    scores, matrix = ranking.scores, ranking.scores.matrix
    data = data_notes(matrix)
    if len(copies := [note for note in data.printed if "official" in note]) > MOST_PRINTED:
        others = [note for note in data.printed if note not in copies]
        data = Notes([*others, f"{len(copies)} tasks do not use the official data."], copies)
    return (
        Notes(setup_notes(matrix, with_priors=False).printed + scores.left_out)
        + _f1_notes(ranking)
        + Notes(details=[PROXY_NOTE if scores.rule == "proxy" else ""])
        + mark_notes(matrix, [None])
        + _chance_notes(ranking)
        + Notes(data.printed, [note for note in data.details if "are real" not in note])
        + _time_notes(scores)
        + origin_notes(matrix)
    )


def _f1_notes(ranking: Ranking) -> Notes:
    tasks = ranking.scores.tasks
    count = ranking.task_count("f1") if "f1" in ranking.ranks else 0
    if count == len(tasks):
        return Notes()
    surveys = [task.column.label for task in tasks if task.has_only_auc]
    why = "have a test set with another prior" if surveys else "lack it in some trials"
    printed = (
        f"F1 is over {count} tasks; the others {why}." if count else f"No F1: the tasks {why}."
    )
    return Notes([printed], [f"Only AUC counts on {listed(surveys)}."] if surveys else [])


def _chance_notes(ranking: Ranking) -> Notes:
    def trials(field: str) -> list[str]:
        return [f"{s.row.label} {s.means[field]:.0f}" for s in ranking.standings if s.means[field]]

    notes, total = Notes(), len(ranking.scores.tasks)
    if one_class := trials("one_class"):
        printed = "c: some trials predict one class only, and keep their scores."
        notes += Notes([printed], [f"Trials that predict one class: {'; '.join(one_class)}."])
    if at_chance := trials("at_chance"):
        printed = "f: trials that failed or gave every row the same score count at chance"
        every = f"Trials at chance: {'; '.join(at_chance)}."
        notes += Notes([f"{printed} ({listed(at_chance, 4)})."], [every, CHANCE])
    if partial := [standing.tasks for standing in ranking.references if standing.tasks < total]:
        notes += Notes([f"p: on {wording.span(partial)} of the tasks, so compare Δ, not the mean."])
    return notes


def _time_notes(scores: Scores) -> Notes:
    machines = machines_of(scores.matrix)
    # Tasks may differ in their machine, since that changes every method's mean alike.
    are_mixed = any(rows_run_elsewhere(scores.matrix, column) for column in scores.matrix.columns)
    printed = {
        "Times are for one trial.": True,
        "Trials ran on a GPU, whose work is only in the wall-clock time.": scores.used_gpu,
        "Times are from different machines, so compare them with care.": are_mixed,
        "m: timed on another machine or precision than most.": rows_timed_elsewhere(scores.matrix),
    }
    details = [f"Measured on {'; '.join(machines)}."] if machines else []
    return Notes([note for note, applies in printed.items() if applies], details)
