"""What the tree methods share: scikit-learn grows the trees, and buffers keep them.

As plain tensors they are checkpointed like any weights, and load without running a pickle.
"""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from bench.api import Blueprint, Method, SettingsWithoutNetwork, Setup, retired, setting

Array = NDArray[Any]
SCORED_AT_ONCE = 50_000  # rows times trees
STEPS_AT_ONCE = 4


class Tree(NamedTuple):
    """A tree, as arrays with an entry for each node.

    A row goes left when its feature is at most the threshold. A leaf's `left` is -1.
    """

    feature: Array
    threshold: Array
    left: Array
    right: Array
    value: Array


def grown(tree: Any, x: Array, labeled: Array, weights: Array) -> Any:
    """Fit a tree without scikit-learn's checks, which take as long as a small tree does."""
    from sklearn import config_context  # slow to import

    with config_context(skip_parameter_validation=True, assume_finite=True):
        return tree.fit(x, labeled, weights, check_input=False)


def classification_tree(fitted: Any) -> Tree:
    """Convert a fitted classifier to a `Tree` whose values are the share of class 1."""
    nodes = fitted.tree_
    shares = nodes.value[:, 0] @ fitted.classes_.astype(float)
    return Tree(nodes.feature, nodes.threshold, nodes.children_left, nodes.children_right, shares)


class Forest(nn.Module):
    roots: Tensor
    feature: Tensor
    threshold: Tensor
    branches: Tensor
    value: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name in ("roots", "feature", "branches"):
            self.register_buffer(name, torch.zeros(0, dtype=torch.int32))
        for name in ("threshold", "value"):
            self.register_buffer(name, torch.zeros(0))
        self.walk: _Walk | None = None  # made when it is needed, and dropped if the trees change
        self.register_load_state_dict_pre_hook(_take_saved_sizes)  # type: ignore[no-untyped-call]

    def __len__(self) -> int:
        return len(self.roots)

    def extend(self, trees: Iterable[Tree]) -> None:
        parts: dict[str, list[Array]] = {name: [] for name, _ in self.named_buffers()}
        first, self.walk = len(self.value), None
        for tree in trees:
            leaf = tree.left < 0
            parts["roots"].append(np.array([first]))
            parts["feature"].append(np.where(leaf, -1, tree.feature))
            parts["branches"].append(first + np.column_stack([tree.left, tree.right]).ravel())
            parts["threshold"].append(_rounded_down(tree.threshold))
            parts["value"].append(tree.value)
            first += len(leaf)
        for name, old in list(self.named_buffers()):
            new = [torch.from_numpy(np.array(part)).to(old) for part in parts[name]]
            setattr(self, name, torch.cat([old, *new]))

    def forward(self, x: Tensor, trees: int | None = None) -> Tensor:
        """Sum the values of the first `trees` trees, or of all, for each row."""
        walk = self.walk = self.walk or _Walk(self)
        rows, roots = x.flatten(1).cpu().numpy(), walk.roots[:trees]
        size = max(1, SCORED_AT_ONCE // max(len(roots), 1))
        blocks = (rows[start : start + size] for start in range(0, len(rows) or 1, size))
        sums = [torch.from_numpy(walk.values(block, roots)).sum(1) for block in blocks]
        return torch.cat(sums).to(x.device)

    def vote_logits(self, x: Tensor) -> Tensor:
        """Return the log odds of the trees' votes, with half a vote added to each side."""
        votes = self.forward(x)
        return ((votes + 0.5) / (len(self) - votes + 0.5)).log()


class _Walk:
    """Rows on their way to the leaves. NumPy does this three times as fast as torch."""

    def __init__(self, forest: Forest) -> None:
        held = {name: buffer.cpu().numpy() for name, buffer in forest.named_buffers()}
        self.roots, self.is_leaf = held["roots"].astype(np.intp), held["feature"] < 0
        self.threshold, self.value = held["threshold"], held["value"]
        self.feature = held["feature"].clip(0).astype(np.intp)
        # A leaf leads to itself, so rows that have arrived need not be set aside at every step.
        itself = np.arange(len(self.is_leaf)).repeat(2)
        self.branches = np.where(self.is_leaf.repeat(2), itself, held["branches"])

    def values(self, x: Array, roots: Array) -> Array:
        """Return the value of the leaf that each row reaches in each tree."""
        cells, reached = x.ravel(), roots.repeat(len(x))
        walking, nodes = np.arange(len(reached)), reached
        starts = np.tile(np.arange(len(x)) * x.shape[1], len(roots))
        for _ in range(len(self.value)):  # bounded, in case a damaged file holds a loop
            for _ in range(STEPS_AT_ONCE):
                right = cells.take(starts + self.feature.take(nodes)) > self.threshold.take(nodes)
                nodes = self.branches.take(2 * nodes + right)
            reached[walking] = nodes
            if not len(inner := np.flatnonzero(~self.is_leaf.take(nodes))):
                break
            walking, starts, nodes = walking.take(inner), starts.take(inner), nodes.take(inner)
        return np.ascontiguousarray(self.value.take(reached).reshape(len(roots), len(x)).T)


def _take_saved_sizes(forest: Forest, state: dict[str, Tensor], prefix: str, *_: object) -> None:
    forest.walk = None
    for name, old in list(forest.named_buffers()):
        setattr(forest, name, old.new_empty(state[prefix + name].shape))


def _rounded_down(thresholds: Array) -> Array:
    """Round thresholds down to float32, so that no float32 value changes sides."""
    near = thresholds.astype(np.float32)
    return np.where(near > thresholds, np.nextafter(near, np.float32(-np.inf)), near)


class TreeSettings(SettingsWithoutNetwork):
    lr: float = retired(0.1)
    trees: int = setting(5, "Trees added in each epoch.", ge=1)


class TreeMethod(Method):
    uses_network = False
    settings: TreeSettings
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "all/image": {"max_unlabeled": 10_000},
        "smoke": {"trees": 3},
    }

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.forest = Forest()
        self._table: Array | None = None

    @classmethod
    def new_part(cls, name: str, blueprint: Blueprint) -> nn.Module:
        return Forest()

    @property
    def table(self) -> Array:
        """Return all rows, flattened, on the host."""
        if self._table is None:
            self._table = self.data.rows[:].flatten(1).cpu().numpy().astype(np.float32, copy=False)
        return self._table

    def new_seed(self) -> int:
        return int(self.rng.integers(2**31))
