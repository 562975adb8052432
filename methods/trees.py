"""What the tree methods share: scikit-learn grows the trees, and buffers keep them.

As plain tensors they are checkpointed like any weights, and load without running a pickle.
"""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from bench.api import Method, Settings, Setup, setting

Array = NDArray[Any]
SCORED_AT_ONCE = 400_000  # rows times trees


class Tree(NamedTuple):
    """By node. A row goes left when its feature is at most the threshold; a leaf's `left` is -1."""

    feature: Array
    threshold: Array
    left: Array
    right: Array
    value: Array


def classification_tree(fitted: Any) -> Tree:
    """Its value is the share of class 1."""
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
        self.register_load_state_dict_pre_hook(_take_saved_sizes)  # type: ignore[no-untyped-call]

    def __len__(self) -> int:
        return len(self.roots)

    def extend(self, trees: Iterable[Tree]) -> None:
        parts: dict[str, list[Array]] = {name: [] for name, _ in self.named_buffers()}
        first = len(self.value)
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
        """The sum of the values of the first `trees` trees, or of all."""
        roots = self.roots[:trees]
        blocks = x.flatten(1).split(max(1, SCORED_AT_ONCE // max(len(roots), 1)))
        return torch.cat([self._values(block, roots).sum(1) for block in blocks])

    def _values(self, x: Tensor, roots: Tensor) -> Tensor:
        cells, reached = x.flatten(), roots.repeat(len(x))
        walking = torch.arange(len(reached), device=x.device)
        starts, nodes = walking // max(len(roots), 1) * x.shape[1], reached.clone()
        for _ in range(len(self.value) + 1):  # bounded, in case a damaged file holds a loop
            feature = self.feature.index_select(0, nodes)
            inner = (feature >= 0).nonzero().squeeze(1)
            if len(inner) < len(nodes):
                reached.index_copy_(0, walking, nodes)
                walking, starts, nodes, feature = (
                    values.index_select(0, inner) for values in (walking, starts, nodes, feature)
                )
            if not len(nodes):
                break
            right = cells.index_select(0, starts + feature) > self.threshold.index_select(0, nodes)
            nodes = self.branches.index_select(0, 2 * nodes + right)
        return self.value.index_select(0, reached).view(len(x), len(roots))


def _take_saved_sizes(forest: Forest, state: dict[str, Tensor], prefix: str, *_: object) -> None:
    for name, old in list(forest.named_buffers()):
        setattr(forest, name, old.new_empty(state[prefix + name].shape))


def _rounded_down(thresholds: Array) -> Array:
    """To float32 without moving any float32 value to the other side."""
    near = thresholds.astype(np.float32)
    return np.where(near > thresholds, np.nextafter(near, np.float32(-np.inf)), near)


class TreeSettings(Settings):
    lr: float = setting(0.1, "Unused, as are the other settings of networks.", gt=0)
    weight_decay: float = setting(0.0, "Unused.", ge=0)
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

    @property
    def table(self) -> Array:
        """All rows, flattened, on the host."""
        if self._table is None:
            self._table = self.data.rows[:].flatten(1).cpu().numpy()
        return self._table

    def new_seed(self) -> int:
        return int(self.rng.integers(2**31))
