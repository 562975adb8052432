"""A leaderboard's numbers, as the rows of leaderboard.csv and of leaderboard-tasks.csv."""

import math

from bench.report.leaderboard.boards import Board
from bench.report.leaderboard.ranking import SCORES, Ranking, Standing
from bench.report.leaderboard.scores import COUNTS, FIELDS, METRICS, TIMES

OF_A_SCORE = "tasks rank win_rate difference low high wins losses p friedman_p critical_difference"


def method_rows(board: Board) -> list[dict[str, object]]:
    """Return a row for each method, best first. Scores are fractions."""
    ranking = board.ranking
    return [
        {
            **{"experiment": board.experiment, "case": board.case, "place": standing.place},
            **{"method": standing.row.method, "label": standing.row.label},
            "tasks": standing.tasks,
            "mean_rank": standing.mean_rank if standing.ranks else None,
            **{name: standing.means.get(name) for name in (*METRICS, *TIMES)},
            **{name: int(standing.means[name]) for name in COUNTS},
            **{"needs": " ".join(standing.row.needs), "rule": ranking.scores.rule},
            "baseline": ranking.baseline.method,
            **{k: v for score in SCORES for k, v in _of_score(ranking, standing, score).items()},
        }
        for standing in ranking.standings
    ]


def task_rows(board: Board) -> list[dict[str, object]]:
    """Return a row for each method on each task, with its seeds averaged."""
    scores = board.ranking.scores
    values = {name: scores.values[name].tolist() for name in FIELDS}
    return [
        {
            **{"experiment": board.experiment, "case": board.case},
            **{"method": row.method, "label": row.label},
            **{"dataset": task.column.dataset, "task": task.column.label, "seeds": task.seeds},
            **{"true_prior": task.true_prior, "prior": task.given_prior},
            **{name: _known(values[name][index][place]) for name in FIELDS},
        }
        for place, task in enumerate(scores.tasks)
        for index, row in enumerate(scores.matrix.rows)
        if not math.isnan(values["auc"][index][place])
    ]


def _known(value: float) -> float | None:
    return None if math.isnan(value) else round(value, 6)


def _of_score(ranking: Ranking, standing: Standing, score: str) -> dict[str, object]:
    found: dict[str, object] = {"rank": standing.ranks.get(score)}
    if score in ranking.ranks:
        found |= {"tasks": ranking.task_count(score), "win_rate": ranking.win_rate(standing, score)}
        found["friedman_p"], found["critical_difference"] = ranking.friedman(score) or (None, None)
        found["difference"] = 0.0 if standing.row == ranking.baseline else None
    if gap := standing.differences.get(score):
        found |= {"difference": gap.mean, "wins": gap.wins, "losses": gap.losses, "p": gap.p}
        found["low"], found["high"] = gap.interval or (None, None)
        found["tasks"] = len(gap.by_task)
    return {f"{score}_{name}": found.get(name) for name in OF_A_SCORE.split()}
