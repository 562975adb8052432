"""Finding a column that says which rows were labeled, and so hides the other positives."""

import numpy as np
from sklearn.metrics import f1_score
from sklearn.tree import DecisionTreeClassifier

from bench.inputs.features import TableFeatures
from bench.spec import Array, stream

ROWS_OF_EACH_KIND = 5000
# An honest column cannot get here unless nine in ten of all positives are labeled.
GIVEAWAY_F1 = 0.95


def leak_warnings(features: TableFeatures, x: Array, labeled: Array) -> list[str]:
    kinds = [np.flatnonzero(labeled == side) for side in (False, True)]
    samples = [stream(0, "leak sample").permutation(rows)[:ROWS_OF_EACH_KIND] for rows in kinds]
    weights = np.concatenate(
        [np.full(len(s), len(rows) / len(s)) for s, rows in zip(samples, kinds, strict=True)]
    )
    rows = np.concatenate(samples)
    x, labeled = x[rows], labeled[rows]

    def gives_away(part: Array) -> bool:
        tree = DecisionTreeClassifier(max_leaf_nodes=6, min_samples_leaf=5, random_state=0)
        predicted = tree.fit(part, labeled, weights).predict(part)
        # Mostly labeled rows would give any column a high F1 on that side alone.
        scores = f1_score(labeled, predicted, sample_weight=weights, average=None)
        return bool(scores.min() >= GIVEAWAY_F1)

    return [
        f"Column {name} gives away which rows are labeled, so the prior and the scores mean "
        f"little. If it was filled in because of the label, leave it out: --ignore '{name}'."
        for name, place in features.places.items()
        if place.stop > place.start and gives_away(x[:, place])
    ]
