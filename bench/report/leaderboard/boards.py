"""Finding the leaderboards that trials give."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bench.core.errors import option, unknown
from bench.core.options import Rule
from bench.core.report_options import ReportOptions
from bench.core.text import listed
from bench.report.layout.arrangement import arrange, arrange_cases
from bench.report.layout.matrix import Matrix
from bench.report.leaderboard.ranking import Ranking, rank
from bench.report.leaderboard.scores import FEWEST_TASKS, Scores, one_column_per_dataset, scores_of
from bench.report.text.wording import case_name
from bench.store import View
from bench.store.contents import Contents, ExperimentTrials
from bench.store.reference import shipped_plans

LOOSE = "all"  # in place of an experiment's name, for all trials under the same conditions


@dataclass(frozen=True)
class Board:
    experiment: str
    case: str
    view: View
    against: str
    ranking: Ranking

    @property
    def title(self) -> str:
        """Return the experiment's title."""
        return self.view.title or ("All trials" if self.experiment == LOOSE else self.experiment)

    @property
    def shows_p_values(self) -> bool:
        return self.against in (self.ranking.baseline.method, self.ranking.baseline.label)


def find_boards(contents: Contents, wanted: ReportOptions) -> list[Board]:
    """Return a store's leaderboards, with those that an experiment asks for first."""

    def prominence(boards: list[Board]) -> tuple[bool, bool, int]:
        scores = boards[0].ranking.scores
        is_smoke, is_unasked = scores.matrix.budget == "smoke", boards[0].view.kind != "leaderboard"
        return is_unasked, is_smoke, -len(scores.tasks)

    def trials(board: Board) -> frozenset[str]:
        return frozenset(entry.spec.id for entry in board.ranking.scores.matrix.entries)

    found = filter(None, (boards_of(experiment, wanted) for experiment in contents.experiments))
    named = [board for boards in sorted(found, key=prominence) for board in boards]
    matrices = arrange(contents.listings, rare_apart=False)
    every = [*matrices, *(board.ranking.scores.matrix for board in named)]
    rows = {row.label for matrix in every for row in matrix.rows}
    rows |= {entry.spec.method for entry in contents.entries}
    if wanted.against not in {"", *rows}:
        raise unknown(f"method for {option('against')}:", wanted.against, sorted(rows))
    loose = _of_matrices(LOOSE, matrices, View(), wanted)
    shown = set(map(trials, named))
    return named + [board for board in loose if trials(board) not in shown]


def boards_of(experiment: ExperimentTrials, wanted: ReportOptions) -> list[Board]:
    """Return a leaderboard for each of an experiment's cases that has enough tasks."""
    name, view, entries = experiment.name, experiment.view, experiment.entries
    if view.kind != "leaderboard":
        has_enough = len({entry.dataset for entry in entries}) >= FEWEST_TASKS
        matrices = (
            arrange(entries, rare_apart=False) if has_enough and not experiment.params else []
        )
        return _of_matrices(name, matrices, view, wanted)
    if all(entry.metadata.case for entry in entries):
        cases = arrange_cases(entries, experiment.params)
    else:
        cases = {case_name(m): m for m in arrange(entries, experiment.params, rare_apart=False)}
    boards, absent = [], _tasks_not_asked_for(experiment)
    for case, matrix in cases.items():
        rule = _rule(matrix, view, wanted)
        scores = scores_of(matrix, rule)
        # The experiment has no other table, so it shows the little that has finished.
        if scores := scores if _has_rivals(scores) else scores_of(matrix, rule, fewest=1):
            if case in absent:
                sentence = f"These tasks of {name} are not included: {listed(absent[case], 5)}."
                scores = replace(scores, left_out=[*scores.left_out, sentence])
            boards.append(_board(name, case, scores, view, wanted))
    return boards


def _of_matrices(
    name: str, matrices: Sequence[Matrix], view: View, wanted: ReportOptions
) -> list[Board]:
    boards = []
    for matrix in (matrix for matrix in matrices if len(matrix.columns) >= FEWEST_TASKS):
        scores = scores_of(one_column_per_dataset(matrix), _rule(matrix, view, wanted))
        if scores and _has_rivals(scores):
            boards.append(_board(name, case_name(matrix), scores, view, wanted))
    return boards


def _board(name: str, case: str, scores: Scores, view: View, wanted: ReportOptions) -> Board:
    against = wanted.against or view.against
    return Board(name, case, view, against, rank(scores, against))


def _has_rivals(scores: Scores | None) -> bool:
    return bool(scores and len(scores.matrix.pu_rows) > 1)


def _rule(matrix: Matrix, view: View, wanted: ReportOptions) -> Rule:
    of_case = view.select_of.get(matrix.entries[0].metadata.case)
    return matrix.rules(wanted.select or of_case or next(iter(view.select), None))[0]


def _tasks_not_asked_for(experiment: ExperimentTrials) -> dict[str, list[str]]:
    """Return, by case, the tasks of the shipped experiment of this name that are not here."""
    here = {(entry.metadata.case, entry.spec.dataset) for entry in experiment.entries}
    absent: dict[str, dict[str, None]] = {}
    plans = (plan for plan in shipped_plans() if plan.name == experiment.name)
    for trial in (trial for plan in plans for trial in plan.trials):
        if (trial.metadata.case, trial.spec.dataset) not in here:
            absent.setdefault(trial.metadata.case, {})[trial.metadata.dataset_title] = None
    return {case: list(titles) for case, titles in absent.items()}
