"""PU bagging (Mordelet and Vert, 2014): many trees, each of P against a small sample of U."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from bench.api import Indices, Loop, Range, Setup, prior_threshold, setting

from .trees import Array, Tree, TreeMethod, TreeSettings, classification_tree, grown

FLOOR = 1e-3


class BaggingSettings(TreeSettings):
    leaf_rows: int = setting(3, "Fewest rows in a leaf.", ge=1, search=Range(1, 20, log=True))
    bag_ratio: float = setting(
        1.0, "U rows in a bag for each row of P.", gt=0, search=Range(0.5, 4, log=True)
    )
    most_positives: int = setting(10_000, "A tree draws at most this many rows of P.", ge=1)


class BaggedTree(NamedTuple):
    tree: Tree
    fitted: Any  # as scikit-learn has it
    bag: Indices


class Bagging(TreeMethod):
    """Trees that each take positives against a sample of other rows, with equal total weights."""

    assumes_population = False
    settings: BaggingSettings

    def bagged_tree(self, positive: Indices, pool: Indices) -> BaggedTree:
        from sklearn.tree import DecisionTreeClassifier  # slow to import

        settings = self.settings
        positive = self.rng.permutation(positive)[: settings.most_positives]
        bag = self.rng.choice(pool, max(1, round(settings.bag_ratio * len(positive))))
        rows = np.concatenate([positive, bag])
        sizes = np.array([len(positive), len(bag)])
        tree = DecisionTreeClassifier(
            min_samples_leaf=settings.leaf_rows, max_features="sqrt", random_state=self.new_seed()
        )
        balanced = (len(rows) / (2 * sizes)).repeat(sizes)
        fitted = grown(tree, self.table[rows], np.repeat([True, False], sizes), balanced)
        return BaggedTree(classification_tree(fitted), fitted, bag)

    def unseen_votes(self, bagged: BaggedTree) -> Array:
        """Return two lines over all rows: a tree's votes outside its bag, and a mask of those."""
        unseen = np.ones(len(self.table), bool)
        unseen[bagged.bag] = False
        votes = bagged.tree.value[bagged.fitted.tree_.apply(self.table)]
        return np.stack([votes * unseen, unseen])


class PUBagging(Bagging):
    name, title, order = "pu_bagging", "PU bagging", 710
    groups = {"extra", "fit", "fit_images"}
    needs = {"prior"}
    scores_with = ("forest", "threshold")
    out_of_bag: Tensor
    threshold: Tensor

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        # For each row of U: the sum of the votes of the trees that did not see it, and their count.
        self.register_buffer("out_of_bag", torch.zeros(2, len(self.data.unlabeled)))
        self.register_buffer("threshold", torch.tensor(0.5))

    def epoch(self, epoch: int, loop: Loop) -> None:
        data, pool = self.data, self.data.unlabeled_only_index
        bagged = [self.bagged_tree(data.positive_index, pool) for _ in range(self.settings.trees)]
        for each in bagged:
            votes = self.unseen_votes(each)[:, len(data.positive) :]
            self.out_of_bag += torch.from_numpy(votes).to(self.out_of_bag)
        self.forest.extend(each.tree for each in bagged)
        total, count = self.out_of_bag[:, self.out_of_bag[1] > 0]
        if len(count):
            self.threshold = prior_threshold(total / count, data.prior).clamp(FLOOR, 1 - FLOOR)
        loop.log("threshold", self.threshold)

    def score(self, x: Tensor) -> Tensor:
        votes = self.forest(x) / len(self.forest)
        return torch.logit(FLOOR / 2 + (1 - FLOOR) * votes) - self.threshold.logit()
