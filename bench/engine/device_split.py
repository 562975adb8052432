"""Putting a split on a device, and dividing it between the method and the evaluator."""

from collections.abc import Collection
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from bench.api import Rows, Support, TrainingData
from bench.core.errors import BenchError
from bench.core.spec import Array, Need, needs_negatives, stream
from bench.datasets.decoded import DecodedDataset
from bench.datasets.scaling import scaling
from bench.datasets.split import Split
from bench.engine.evaluator import Evaluator, LabeledRows

WATCHED_ROWS = 1000


class DeviceSplit:
    def __init__(
        self,
        data: DecodedDataset,
        split: Split,
        prior: float,
        seed: int,
        device: str,
        for_reference_row: bool = False,
    ) -> None:
        self._has_negatives = for_reference_row or split.validation_positive is None
        self.data, self.split, self.prior, self.seed, self.device = data, split, prior, seed, device
        self._scaling = [self._tensor(value) for value in scaling(data)]

    def training_data(
        self, needs: Collection[Need], max_unlabeled: int, population: bool = True
    ) -> TrainingData:
        """Return P, U and the declared extras. Nothing else is ever handed to a method."""
        split, prior, unlabeled = self.split, self.prior, self.split.unlabeled
        if needs_negatives(needs) and not self._has_negatives:
            raise BenchError("The method needs labeled negatives, and there are none.")
        if population:
            prior, unlabeled = split.population_prior(prior), split.population
        unlabeled = self._sample(unlabeled, max_unlabeled, "unlabeled subset")
        index = np.concatenate([split.positive, unlabeled])
        places = len(split.positive) + np.searchsorted(unlabeled, split.positive)
        support = None
        if "support" in needs:
            support = Support(self.rows(split.validation), self._labels(split.validation))
        return TrainingData(
            self.rows(index),
            len(split.positive),
            prior=prior if "prior" in needs else None,
            support=support,
            labels=self._labels(index) if "labels" in needs else None,
            classes=self._classes(index) if "classes" in needs else None,
            twins=np.where(np.isin(split.positive, unlabeled), places, -1),
        )

    def evaluator(self, test_rows: int | None = None, holdout_truth: bool = False) -> Evaluator:
        """Build the evaluator. If the split has holdout rows, it gets no test rows."""
        split, test, holdout = self.split, None, None
        if split.holdout is None:
            tested = self.tested(test_rows)
            test = LabeledRows(self.test_rows(tested), split.test_labels[tested])
        else:
            holdout = self._held_out(
                split.holdout, None if holdout_truth else split.holdout_positive
            )
        watched = self._sample(split.unlabeled, (test_rows or 0) // 4 or WATCHED_ROWS, "watched")
        return Evaluator(
            test,
            self._held_out(split.validation, split.validation_positive),
            holdout,
            self.rows(watched),
            split.population_prior(self.prior),
            pu_only=split.validation_positive is not None,
            holdout_truth=holdout_truth,
        )

    def _held_out(self, index: Array, labeled: Array | None) -> LabeledRows:
        labels = self.split.labels[index] if labeled is None else np.isin(index, labeled)
        return LabeledRows(self.rows(index), labels)

    @cached_property
    def _train_x(self) -> Tensor:
        return self._tensor(self.data.train_x)

    def rows(self, index: Array) -> Rows:
        return Rows(self._train_x, self._tensor(index), *self._scaling)

    def tested(self, count: int | None) -> Array:
        """Return the first `count` test rows in hash order, and one of any class that they lack."""
        labels, rows = self.split.test_labels, self.split.test
        rows = np.arange(len(labels)) if rows is None else rows
        return np.union1d(rows[:count], rows[np.unique(labels[rows], return_index=True)[1]])

    def test_rows(self, index: Array) -> Rows:
        return Rows(self._tensor(self.data.test_x), self._tensor(index), *self._scaling)

    def _labels(self, index: Array) -> Tensor:
        return self._tensor(self.split.labels[index].astype(np.float32))

    def _classes(self, index: Array) -> Tensor:
        return self._tensor(self.data.train_classes[index].astype(np.int64))

    def _tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def _sample(self, rows: Array, count: int, purpose: str) -> Array:
        return np.sort(stream(self.seed, purpose).permutation(rows)[: count or None])
