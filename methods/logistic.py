"""The naive baseline: logistic regression of P against U, as if U were negative."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from bench.api import Loop, Method, Range, SettingsWithoutNetwork, Setup, retired, setting

Array = NDArray[Any]


class LinearSettings(SettingsWithoutNetwork):
    lr: float = retired(1.0)
    weight_decay: float = setting(
        1.0,
        "L2 penalty, against a loss that is summed over rows.",
        ge=0,
        search=Range(0.01, 1000, log=True),
    )
    iterations: int = setting(15, "Steps of L-BFGS in an epoch.", ge=1)


def regress(
    x: Array, targets: Array, weights: Array, start: Array, penalty: float, iterations: int
) -> Array:
    """Fit a weighted logistic regression to soft targets. The intercept is the last coefficient."""
    from scipy.optimize import minimize  # slow to import

    def loss(coefficients: Array) -> tuple[float, Array]:
        slopes, logits = coefficients[:-1], linear(x, coefficients)
        errors = weights * (sigmoid(logits) - targets)
        total = (
            weights @ (np.logaddexp(0, logits) - targets * logits) + penalty * slopes @ slopes / 2
        )
        gradient = np.append(errors.astype(x.dtype) @ x + penalty * slopes, errors.sum())
        return total / len(targets), gradient / len(targets)

    options = {"maxiter": iterations, "gtol": 1e-4}
    return np.asarray(minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x)


def linear(x: Array, coefficients: Array) -> Array:
    return np.asarray(x @ coefficients[:-1].astype(x.dtype) + coefficients[-1], float)


def sigmoid(logits: Array) -> Array:
    return np.asarray(np.exp(-np.logaddexp(0, -logits)))


def on_host(x: Tensor) -> Any:
    """Return a tensor as an array with a line for each row, which is sparse if the tensor is."""
    if not x.is_sparse:
        return x.flatten(1).cpu().numpy()
    from scipy.sparse import csr_array  # slow to import

    x = x.cpu().coalesce()
    return csr_array((x.values().numpy(), tuple(x.indices().numpy())), x.shape)


class LinearMethod(Method):
    """A linear model, fitted on the host to P and to U without P's copies."""

    uses_network = False
    assumes_population = False
    scores_with = ("coefficients",)
    settings: LinearSettings
    presets = {"all/image": {"max_unlabeled": 10_000}}
    coefficients: Tensor

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.width = self.data.rows[:1].shape.numel()
        self.register_buffer("coefficients", torch.zeros(self.width + 1))
        self._table: tuple[Array, Array] | None = None

    @property
    def table(self) -> tuple[Array, Array]:
        """Return the training rows, and which of them are labeled."""
        if self._table is None:
            rows = np.concatenate([self.data.positive_index, self.data.unlabeled_only_index])
            self._table = on_host(self.data.rows[rows]), rows < len(self.data.positive)
        return self._table

    @property
    def balanced(self) -> Array:
        """Return weights that balance P and U, without which hardly any row would be positive."""
        labeled = self.table[1]
        return np.where(labeled, 1.0, labeled.sum() / (~labeled).sum())

    def improve(
        self, coefficients: Tensor, x: Array, targets: Array, weights: Array, penalty: float
    ) -> None:
        found = coefficients.cpu().numpy().astype(float)
        used = np.arange(len(found))
        if hasattr(x, "indices"):  # a sparse matrix, whose empty columns keep coefficients of zero
            used = np.append(np.unique(x.indices), -1)
            x = x[:, used[:-1]]
        found[used] = regress(x, targets, weights, found[used], penalty, self.settings.iterations)
        coefficients.copy_(torch.from_numpy(found))

    def score(self, x: Tensor) -> Tensor:
        return (x if x.is_sparse else x.flatten(1)) @ self.coefficients[:-1] + self.coefficients[-1]


class Logistic(LinearMethod):
    name, title, order = "logistic", "Logistic regression", 690
    groups = {"extra", "fit", "fit_images"}
    # An encoder gives far more features than there are positives.
    presets = {**LinearMethod.presets, "all/encoded images": {"weight_decay": 100}}

    def epoch(self, epoch: int, loop: Loop) -> None:
        x, labeled = self.table
        self.improve(self.coefficients, x, labeled, self.balanced, self.settings.weight_decay)
        loop.log("positive_logit", self.score(self.data.positive[:200]).mean())


class SparseSettings(LinearSettings):
    weight_decay: float = setting(
        0.03, "L2 penalty in the last epoch.", gt=0, search=Range(0.003, 30, log=True)
    )
    penalty_fall: float = setting(500.0, "The penalty starts this many times as high.", ge=1)


class SparseLogistic(LinearMethod):
    """Logistic regression on all words. The penalty falls, so choosing an epoch chooses it too."""

    name, title, order = "sparse_logistic", "Sparse logistic regression", 695
    takes_sparse = True
    settings: SparseSettings

    def epoch(self, epoch: int, loop: Loop) -> None:
        (x, labeled), settings, weights = self.table, self.settings, self.balanced
        penalty = settings.weight_decay * settings.penalty_fall ** (
            1 - (epoch + 1) / settings.epochs
        )
        self.improve(self.coefficients, x, labeled, weights / weights.mean(), penalty)
        loop.log("positive_logit", self.score(self.data.positive[:200]).mean())
