"""What `bench run` prints when its trials are done."""

from collections.abc import Iterator, Sequence

from bench.core.report_options import ReportOptions
from bench.report.layout.arrangement import arrange
from bench.report.leaderboard.boards import Board, boards_of
from bench.report.leaderboard.sections import board_tables, board_title
from bench.report.render.text_formats import to_terminal
from bench.report.tables.results import main_tables
from bench.store.contents import ExperimentTrials


def run_summary(run: ExperimentTrials) -> Iterator[str]:
    """Yield a run's tables and leaderboards, and last the places of a user's own methods."""
    view, boards = run.view, boards_of(run, ReportOptions())
    is_leaderboard = view.kind == "leaderboard"
    for matrix in () if is_leaderboard else arrange(run.entries, run.params):
        metrics, rules = view.metrics or matrix.metrics, matrix.rules(*view.select)
        yield to_terminal(main_tables("", matrix, metrics, rules, view.against)[0], details=True)
    for board in boards:
        methods, tasks = board_tables(board)
        yield f"{board_title(board)}\n\n{to_terminal(methods)}"
        if is_leaderboard and board is boards[0]:
            yield to_terminal(tasks)
    yield from _own_places(boards)


def _own_places(boards: Sequence[Board]) -> Iterator[str]:
    for board in boards:
        ranked, own = board.ranking.ranked, board.ranking.scores.own_rows
        for standing in (standing for standing in ranked if standing.row in own and ranked[1:]):
            yield f"{standing.row.label}: place {standing.place} of {len(ranked)} ({board.case})."
