"""A leaderboard's part of a report: its tables, its figures and the page's slices."""

from dataclasses import replace

from bench.report.file_names import slug
from bench.report.leaderboard.boards import Board
from bench.report.leaderboard.exports import method_rows, task_rows
from bench.report.leaderboard.notes import board_notes, row_marks
from bench.report.leaderboard.ranking import rank
from bench.report.leaderboard.tables import ranking_table, tasks_table
from bench.report.parts import Leaderboard, Notes, Plot, Section, Table

RARE_PRIOR = 0.1


def board_title(board: Board) -> str:
    return (
        f"Leaderboard: {board.title}, {board.case}" if board.title else f"Leaderboard: {board.case}"
    )


def board_tables(board: Board) -> list[Table]:
    """Return the table of methods, and then that of tasks."""
    ranking, name = board.ranking, _name(board)
    table = ranking_table(
        f"leaderboard-{name}", ranking, row_marks(ranking.scores), board.shows_p_values
    )
    notes = table.notes + board_notes(ranking) + Notes([board.view.note])
    return [replace(table, notes=notes), tasks_table(f"tasks-{name}", ranking)]


def board_section(board: Board, with_figures: bool) -> Section:
    ranking, name, tables = board.ranking, _name(board), board_tables(board)
    lead = f"{board.title}, {board.case}."
    tables = [replace(table, lead=lead) for table in tables]
    plots: list[Plot] = []
    for score in (score for score in ranking.ranks if with_figures and ranking.friedman(score)):
        from bench.report import figures  # slow to import

        plots.append(figures.critical_differences(f"ranks-{score}-{name}", ranking, score))
        if any("cpu_seconds" in standing.means for standing in ranking.ranked):
            plots.append(figures.score_against_cost(f"cost-{score}-{name}", ranking, score))
    parts = Leaderboard(
        board.experiment,
        board.case,
        board.title,
        _slices(board),
        method_rows(board),
        task_rows(board),
    )
    return Section(f"leaderboard-{name}", board_title(board), tables, plots, leaderboard=parts)


def _name(board: Board) -> str:
    return slug(f"{board.experiment}-{board.case}")


def _slices(board: Board) -> dict[str, dict[str, Table]]:
    """Rank the methods again on each kind of task, and on each task alone."""
    scores, marks = board.ranking.scores, row_marks(board.ranking.scores)
    tasks = scores.tasks
    kinds = {
        "Rare positives": [t for t in tasks if round(t.true_prior or 1, 2) <= RARE_PRIOR],
        "Real labels": [task for task in tasks if task.has_real_labels],
    }
    groups = {
        "": {"All tasks": tasks},
        "Kinds of task": {kind: own for kind, own in kinds.items() if 0 < len(own) < len(tasks)},
        "One task": {task.column.label: [task] for task in tasks if len(tasks) > 1},
    }
    return {
        group: {
            name: ranking_table(
                "",
                board.ranking if own is tasks else rank(scores.on(own), board.against),
                marks,
                board.shows_p_values,
                is_wide=True,
            )
            for name, own in members.items()
        }
        for group, members in groups.items()
        if members
    }
