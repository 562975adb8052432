"""Each method's scores on the tasks and seeds that all the ranked methods have."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean

import numpy as np

from bench.core.options import Rule
from bench.core.spec import Array
from bench.core.text import counted, listed
from bench.report.layout.matrix import Cell, Column, Matrix, Row
from bench.store import Record
from bench.store.contents import Entry

FEWEST_TASKS = 5
METRICS = ("auc", "f1", "average_precision", "accuracy")
TIMES = ("cpu_seconds", "wall_seconds")  # of a trial that did not fail
COUNTS = ("at_chance", "one_class")  # of trials
FIELDS = (*METRICS, *TIMES, *COUNTS)
Trials = frozenset[tuple[int, int]]  # each as its column's position and its seed


@dataclass(frozen=True)
class Task:
    column: Column
    seeds: int
    labeled: int
    has_real_labels: bool
    has_only_auc: bool
    true_prior: float | None
    given_prior: float | None  # to the methods that take one
    used_gpu: bool


@dataclass(frozen=True)
class Scores:
    matrix: Matrix  # of the trials that count
    rule: Rule
    tasks: list[Task]
    values: dict[str, Array]  # by field, as the matrix's rows × tasks; NaN where there is none
    left_out: list[str]  # sentences

    @property
    def used_gpu(self) -> bool:
        return any(task.used_gpu for task in self.tasks)

    @cached_property
    def own_rows(self) -> list[Row]:
        """Return the rows of a user's own methods."""
        cells = self.matrix.cells.items()
        return list(dict.fromkeys(r for (r, _), cell in cells if cell.entries[0].spec.code_hash))

    def on(self, tasks: Collection[Task]) -> "Scores":
        """Keep the scores on some of the tasks."""
        places = [place for place, task in enumerate(self.tasks) if task in tasks]
        values = {name: each[:, places] for name, each in self.values.items()}
        return replace(self, tasks=[self.tasks[place] for place in places], values=values)


def scores_of(matrix: Matrix, rule: Rule, fewest: int = FEWEST_TASKS) -> Scores | None:
    """Return the scores of as many methods as share the `fewest` tasks, if any does."""
    done = {row: _finished(matrix, row, rule) for row in matrix.rows}
    ranked, shared = _most_methods({row: done[row] for row in matrix.pu_rows}, fewest)
    if not ranked:
        return None
    seeds: dict[int, set[int]] = defaultdict(set)
    for place, seed in sorted(shared):
        seeds[place].add(seed)
    cells = {}
    for row in (row for row in matrix.rows if row in ranked or row.is_reference):
        for place, wanted in seeds.items():
            if all((place, seed) in done[row] for seed in wanted):  # a reference row may lack some
                cell = matrix.cell(row, column := matrix.columns[place])
                kept = [entry for entry in cell.entries if entry.spec.seed in wanted]
                cells[row, column] = Cell(kept, cell.tuned_alone)
    rows, columns = list(dict.fromkeys(r for r, _ in cells)), [matrix.columns[p] for p in seeds]
    counting = replace(matrix, rows=rows, columns=columns, cells=cells)
    tasks, values = zip(*(_read_task(counting, column, rule) for column in columns), strict=True)
    by_field = dict(zip(FIELDS, np.transpose(values), strict=True))
    return Scores(counting, rule, list(tasks), by_field, _left_out(matrix, done, ranked, shared))


def one_column_per_dataset(matrix: Matrix) -> Matrix:
    """Keep each dataset's fullest column, since another backbone does not make another task."""
    fullest: dict[str, tuple[int, Column]] = {}
    for column in matrix.columns:
        size = sum(bool(matrix.cell(row, column).records) for row in matrix.rows)
        if size > fullest.get(column.dataset, (-1,))[0]:
            fullest[column.dataset] = size, column
    return matrix.only(*(column for _, column in fullest.values()))


def mean_of_known(values: Array, axis: int) -> Array:
    """Return the mean of the values that are not NaN, or NaN if there are none."""
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nansum(values, axis) / np.isfinite(values).sum(axis))


def _finished(matrix: Matrix, row: Row, rule: Rule) -> Trials:
    """Return the trials that have a result. A failure is one, and a trial that never ran is not."""
    return frozenset(
        (place, entry.spec.seed)
        for place, column in enumerate(matrix.columns)
        for entry in matrix.cell(row, column).entries
        if (record := entry.record)
        if record.status == "failed" or _has_auc(record, rule)
    )


def _has_auc(record: Record, rule: Rule) -> bool:
    return rule in record.rules and None not in (record.curve("auc") or [None])


def _task_count(trials: Trials) -> int:
    return len({place for place, _ in trials})


def _most_methods(done: dict[Row, Trials], fewest: int) -> tuple[list[Row], Trials]:
    """Return the most methods that share enough tasks, and the trials that they all have."""
    kinds = sorted(dict.fromkeys(done.values()), key=len, reverse=True)
    found: list[tuple[list[Row], Trials]] = [([], frozenset())]
    for shared in (kind for kind in kinds if _task_count(kind) >= fewest):
        for other in kinds:
            if _task_count(shared & other) >= fewest:
                shared &= other
        found.append(([row for row, own in done.items() if own >= shared], shared))
    return max(found, key=lambda each: (len(each[0]), len(each[1])))


def _left_out(
    matrix: Matrix, done: dict[Row, Trials], ranked: Sequence[Row], shared: Trials
) -> list[str]:
    """Say which methods, tasks and trials do not count, and why."""
    sentences, kept = [], {place for place, _ in shared}
    has = {row: {place for place, _ in own} for row, own in done.items()}
    possible = {row for (row, _), c in matrix.cells.items() if c.entries[0].applicable}
    if unranked := [row for row in matrix.pu_rows if row in possible and row not in ranked]:
        counts = (f"{row.label} ({len(has[row] & kept)})" for row in unranked)
        sentences.append(f"Not ranked, for too few of these tasks or seeds: {listed(counts, 5)}.")
    if gone := sorted({*range(len(matrix.columns))} - kept):
        lacking = [row.label for row in ranked if not has[row].issuperset(gone)]
        whose = "some seeds" if not lacking else listed(lacking, 3)
        sentences.append(
            f"Left out, since trials are missing for {whose}: "
            f"{listed((matrix.columns[place].label for place in gone), 5)}."
        )
    if spare := sum(place in kept for row in ranked for place, _ in done[row] - shared):
        sentences.append(f"Left out, since a method lacks that seed: {counted(spare, 'trial')}.")
    return sentences


def _read_task(matrix: Matrix, column: Column, rule: Rule) -> tuple[Task, list[Array]]:
    """Describe a task, and return each row's fields on it, with the seeds averaged."""
    cells = [matrix.cell(row, column) for row in matrix.rows]
    entries = [entry for cell in cells for entry in cell.entries]
    task = _describe(column, entries)
    share = _test_prior([record for cell in cells for record in cell.records], task)
    values = []
    for cell in cells:
        trials = [_read_trial(entry.record, rule, share) for entry in cell.entries if entry.record]
        own = np.array(trials or [[math.nan] * len(FIELDS)])
        own[:, 1 : len(METRICS)] += math.nan if task.has_only_auc else 0
        metrics, times, counts = np.split(own, [len(METRICS), -len(COUNTS)], axis=1)
        values.append(np.concatenate([metrics.mean(0), mean_of_known(times, 0), counts.sum(0)]))
    return task, values


def _describe(column: Column, entries: Sequence[Entry]) -> Task:
    records, first = [entry.record for entry in entries if entry.record], entries[0]
    truths = {r.spec.seed: r.true_prior for r in records if r.true_prior is not None}
    takers = [record for record in records if "prior" in record.metadata.needs] or records
    given = {r.spec.seed: r.prior for r in takers if r.prior is not None}
    is_real = first.spec.labeling == "natural"
    # If no unlabeled row has a known class, the test rows are from a survey with its own prior.
    has_only_auc = is_real and first.metadata.metric == "auc" and not truths
    truth, prior = (fmean(each.values()) if each else None for each in (truths, given))
    seeds = len({record.spec.seed for record in records})
    used_gpu = any(record.run.device not in ("", "cpu") for record in records)
    return Task(column, seeds, first.spec.labeled, is_real, has_only_auc, truth, prior, used_gpu)


def _test_prior(records: Sequence[Record], task: Task) -> float:
    """Return the share of positives among the test rows, which any trial's metrics imply."""
    for record in records:
        at = record.selected("last")
        if at.get("recall", 0) > 0.1 and "precision" in at:
            return at["precision"] * at["positive_rate"] / at["recall"]
    return math.nan if task.true_prior is None else task.true_prior


def _read_trial(record: Record, rule: Rule, prior: float) -> list[float]:
    """Return a trial's fields. It counts at chance if it failed or gave every row one score."""
    chance = [0.5, 0.0, prior, 1 - prior]
    if record.status != "ok":
        return [*chance, math.nan, math.nan, True, False]
    epoch = record.selected_epoch(rule)
    found = [curve[epoch] if (curve := record.curve(name, rule)) else None for name in METRICS]
    metrics = [math.nan if value is None else value for value in found]
    is_one_class = record.curve("positive_rate", rule)[epoch] in (0, 1)
    is_constant = is_one_class and metrics[0] == chance[0]
    times = record.run.cpu_seconds, record.run.wall_seconds
    return [*(chance if is_constant else metrics), *times, is_constant, is_one_class > is_constant]
