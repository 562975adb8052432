"""The data that a method receives."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from bench.api.batches import Indices, upload

Extra = TypeVar("Extra")
# A CPU is fastest when a chunk's activations fit its cache; a GPU wants much more at once.
CPU_CHUNK_VALUES = 200_000
SMALLEST_CHUNK = 16
GPU_CHUNK_FACTOR = 16


@dataclass(frozen=True)
class Rows:
    """Unlabeled inputs that stay on the device as stored (images as bytes).

    Indexing gives a scaled float batch: images in [-1, 1], table columns standardised.
    """

    _stored: Tensor
    _positions: Tensor
    _centre: Tensor
    _spread: Tensor

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, index: Tensor | Indices | slice) -> Tensor:
        x = self._stored.index_select(0, self._select(index)).float()
        x = x.sub_(self._centre).div_(self._spread)
        is_faster = x.ndim == 4 and self.device.type != "mps"
        return x.contiguous(memory_format=torch.channels_last) if is_faster else x

    def subset(self, index: Tensor | Indices | slice) -> "Rows":
        return replace(self, _positions=self._select(index))

    def chunks(self) -> Iterator[Tensor]:
        size = self.chunk_size
        return (self[start : start + size] for start in range(0, len(self), size))

    @property
    def chunk_size(self) -> int:
        size = max(SMALLEST_CHUNK, CPU_CHUNK_VALUES // self._stored.shape[1:].numel())
        return size if self.device.type == "cpu" else size * GPU_CHUNK_FACTOR

    @property
    def device(self) -> torch.device:
        return self._stored.device

    def _select(self, index: Tensor | Indices | slice) -> Tensor:
        if isinstance(index, np.ndarray):
            index = upload(index, self.device)
        return self._positions[index]


@dataclass(frozen=True)
class Support:
    """The validation rows with their true labels, 1.0 or 0.0."""

    rows: Rows
    labels: Tensor


class TrainingData:
    """P and U, and the extras that the method declared in `needs`.

    `rows` lists P and then U. U has the population's distribution, unless the data is one-sample
    and the method has set `assumes_population` to False.
    """

    def __init__(
        self,
        rows: Rows,
        positives: int,
        *,
        prior: float | None = None,
        support: Support | None = None,
        labels: Tensor | None = None,
        classes: Tensor | None = None,
        twins: Indices | None = None,
    ) -> None:
        self.rows = rows
        # For each row of P, the position in `rows` of its copy in U, or -1 if it has none.
        self.twins: Indices = np.full(positives, -1) if twins is None else twins
        self.positive = rows.subset(slice(positives))
        self.unlabeled = rows.subset(slice(positives, None))
        self.positive_index: Indices = np.arange(positives)
        self.unlabeled_index: Indices = np.arange(positives, len(rows))
        self._prior, self._support, self._labels, self._classes = prior, support, labels, classes

    @property
    def unlabeled_only_index(self) -> Indices:
        """U without the copies of P's rows."""
        return np.setdiff1d(self.unlabeled_index, self.twins)

    @property
    def prior(self) -> float:
        """The share of positives in U."""
        return _declared(self._prior, "prior")

    @property
    def support(self) -> Support:
        return _declared(self._support, "support")

    @property
    def labels(self) -> Tensor:
        """The true label of each of `rows`: 1.0, 0.0, or -1.0 where nobody knows."""
        return _declared(self._labels, "labels")

    @property
    def classes(self) -> Tensor:
        """The original class of each of `rows`, or -1 where nobody knows."""
        return _declared(self._classes, "classes")


def _declared(extra: Extra | None, need: str) -> Extra:
    if extra is None:
        raise LookupError(f'The method reads data.{need}, so its `needs` must include "{need}".')
    return extra
