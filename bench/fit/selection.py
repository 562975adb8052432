"""Comparing the candidates out of fold, and keeping the best one or the leaders' average."""

import logging
import math
import time
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from bench.core.errors import BenchError
from bench.core.pu_math import proxy_auc
from bench.core.spec import Array
from bench.fit.calibration import Curve, rank_curve
from bench.fit.candidates import Candidate
from bench.fit.criteria import difference_error
from bench.fit.folds import Folds, Member
from bench.fit.workers import train_all
from bench.userdata.labels import POSITIVE, UNLABELED

log = logging.getLogger(__name__)
AVERAGE = "average"
MOST_AVERAGED = 3
LEADING_ERRORS = 2
PROGRESS_SECONDS = 15


@dataclass(frozen=True)
class Trained:
    candidate: Candidate
    epoch: int
    members: list[Member]
    ranks: Curve  # from its logits to scores


@dataclass(frozen=True)
class Standing:
    name: str
    title: str
    skipped: str = ""  # the reason, if it could not win
    parts: list[Trained] = field(default_factory=list)
    scores: Array = field(default_factory=lambda: np.empty(0))  # out of fold
    proxy_auc: float = 0.0
    seconds: float = 0.0


class Selection:
    def __init__(self, folds: Folds, skipped: dict[Candidate, str], jobs: int) -> None:
        self.folds, self.skipped, self.jobs = folds, dict(skipped), jobs
        self.labels = folds.examples.labels
        self._by_fold: dict[Candidate, list[dict[int, Member]]] = defaultdict(list)
        self._seconds: dict[Candidate, float] = defaultdict(float)

    def compare(self, candidates: list[Candidate], deadline: float) -> list[Standing]:
        """The winner first. Networks are slow, and must keep up on one fold to get the others."""
        every, networks = (
            range(len(self.folds.held_out)),
            [c for c in candidates[1:] if c.uses_network],
        )
        tasks = [(c, fold) for c in candidates if c not in networks for fold in every]
        # The budget never stops the first candidate, so that there is an answer.
        first = [(c, fold, math.inf if c is candidates[0] else deadline) for c, fold in tasks]
        trial_runs = [(c, 0, deadline) for c in networks]
        self._train(
            first + trial_runs if self.jobs == 1 or deadline < math.inf else trial_runs + first
        )
        self._drop_trailing(networks)
        self._train(
            [(c, fold, deadline) for c in networks if c not in self.skipped for fold in every[1:]]
        )
        found = [self._standing(c) for c in candidates if c not in self.skipped]
        if not (ranked := sorted(filter(None, found), key=lambda each: -each.proxy_auc)):
            raise no_method(self.skipped)
        for candidate, reason in self.skipped.items():
            log.info("Skipped %s: %s.", candidate.name, reason)
        others = [Standing(c.name, c.title, reason) for c, reason in self.skipped.items()]
        return self._with_average(ranked) + others

    def _train(self, tasks: list[tuple[Candidate, int, float]]) -> None:
        shown = time.monotonic()
        for done, (members, seconds) in enumerate(train_all(self.folds, tasks, self.jobs), 1):
            candidate, fold, _ = tasks[done - 1]
            self._seconds[candidate] += seconds
            if isinstance(members, str):
                self.skipped.setdefault(candidate, members)
            else:
                self._by_fold[candidate].append(members)
            if fold == len(self.folds.held_out) - 1 or time.monotonic() > shown + PROGRESS_SECONDS:
                log.info(
                    "[%d/%d] %s, fold %d: %.0f s.",
                    done,
                    len(tasks),
                    candidate.name,
                    fold + 1,
                    seconds,
                )
                shown = time.monotonic()

    def _drop_trailing(self, networks: list[Candidate]) -> None:
        labels = self.labels[self.folds.held_out[0]]
        if min((labels == POSITIVE).sum(), (labels == UNLABELED).sum()) < 2:
            return
        logits = {
            candidate: max((m.logits for m in folds[0].values()), key=lambda s: _auc(s, labels))
            for candidate, folds in self._by_fold.items()
            if candidate not in self.skipped
        }
        # A network that was asked for gets the benefit of the noise.
        margin = LEADING_ERRORS if self.folds.options.methods else 0
        for candidate in (network for network in networks if network in logits):
            best = max(logits.values(), key=lambda scores: _auc(scores, labels))
            behind = _auc(best, labels) - _auc(logits[candidate], labels)
            if behind > margin * _error(best, logits[candidate], labels):
                self.skipped[candidate] = (
                    f"it is slow, and was {behind:.4f} behind on the first fold"
                )

    def _standing(self, candidate: Candidate) -> Standing | None:
        by_fold, order = self._by_fold[candidate], np.concatenate(self.folds.held_out).argsort()
        logits = {
            e: np.concatenate([fold[e].logits for fold in by_fold])[order] for e in by_fold[0]
        }
        varied = [e for e in logits if any(np.ptp(fold[e].logits) for fold in by_fold)]
        if not varied:
            self.skipped[candidate] = "it gives every row the same score"
            return None
        epoch = max(varied, key=lambda e: _auc(logits[e], self.labels))
        ranks = rank_curve(logits[epoch])
        part, scores = (
            Trained(candidate, epoch, [fold[epoch] for fold in by_fold], ranks),
            ranks(logits[epoch]),
        )
        auc = _auc(scores, self.labels)
        return Standing(
            candidate.name, candidate.title, "", [part], scores, auc, self._seconds[candidate]
        )

    def _with_average(self, ranked: list[Standing]) -> list[Standing]:
        """The best of several is lucky, so the average wins unless it is clearly behind."""
        best = ranked[0]

        def errors_behind(other: Standing) -> float:
            error = _error(best.scores, other.scores, self.labels)
            return (best.proxy_auc - other.proxy_auc) / max(error, 1e-9)

        leading = [each for each in ranked if errors_behind(each) <= LEADING_ERRORS][:MOST_AVERAGED]
        if len(leading) < 2:
            return ranked
        scores = np.mean([each.scores for each in leading], 0)
        average = Standing(
            AVERAGE,
            " + ".join(each.title for each in leading) + ", averaged",
            parts=[each.parts[0] for each in leading],
            scores=scores,
            proxy_auc=_auc(scores, self.labels),
            seconds=sum(each.seconds for each in leading),
        )
        if errors_behind(average) <= 1:
            return [average, *ranked]
        return sorted([*ranked, average], key=lambda each: -each.proxy_auc)


def no_method(skipped: dict[Candidate, str]) -> BenchError:
    reasons = "; ".join(f"{candidate.name}: {reason}" for candidate, reason in skipped.items())
    return BenchError(f"No method gave a usable model ({reasons}). Try other methods.")


def _auc(scores: Array, labels: Array) -> float:
    return proxy_auc(scores[labels == POSITIVE], scores[labels == UNLABELED])


def _error(first: Array, second: Array, labels: Array) -> float:
    used = (labels == POSITIVE) | (labels == UNLABELED)
    return difference_error(first[used], second[used], labels[used] == POSITIVE)
