"""Why rows score as they do: what changes when a column's cells are swapped for other rows'.

Each row is scored by the fold that never saw it, so a memorised column earns nothing.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel
from scipy import sparse
from scipy.special import logit

from bench.core.pu_math import proxy_auc
from bench.core.spec import Array, stream
from bench.fit.model import Model
from bench.userdata.examples import Examples
from bench.userdata.features import TableFeatures
from bench.userdata.inputs import Inputs, SparseFeatures
from bench.userdata.labels import POSITIVE, UNLABELED
from bench.userdata.readers.cells import cell_text

ROWS_OF_EACH_KIND = 750
MOST_COLUMNS = 60
TOP_ROWS = 100
DONORS = 6
REASONS = 3
LEAST_EFFECT = 0.05
LEAST_SHARE = 0.3  # of the row's greatest effect


class Reason(BaseModel):
    row: int
    column: str
    value: str
    effect: float  # on the log-odds of the score


class Explanation(BaseModel):
    importances: dict[str, float] = {}  # the loss of proxy AUC, the greatest first
    reasons: list[Reason] = []


@dataclass(frozen=True)
class _Column:
    name: str
    dense: Array
    sparse: Array


def explain(
    model: Model, examples: Examples, scores: Array, fold_of: Array, seed: int
) -> Explanation:
    rng, inputs = stream(seed, "explanation"), examples.inputs
    if not (columns := _likeliest_columns(examples, scores)):
        return Explanation()
    of_p, of_u = (np.flatnonzero(examples.labels == side) for side in (POSITIVE, UNLABELED))
    top = of_u[np.argsort(-scores[of_u], kind="stable")[:TOP_ROWS]]
    sample = np.concatenate([rng.permutation(rows)[:ROWS_OF_EACH_KIND] for rows in (of_p, of_u)])
    rows = np.concatenate([sample, top.repeat(DONORS)])
    # A top row's few donors come from every part of the ranking.
    parts = np.append(
        rng.random(len(sample)), (np.arange(DONORS) + rng.random((len(top), DONORS))) / DONORS
    )
    donors, labeled = (
        scores.argsort()[(parts * len(scores)).astype(int)],
        examples.labels[sample] == POSITIVE,
    )
    swapped = np.empty((len(columns), len(rows)))
    for fold in np.unique(fold_of[rows]).tolist():
        held = fold_of[rows] == fold
        own, given = inputs[rows[held]], inputs[donors[held]]
        for place, column in enumerate(columns):
            swapped[place, held] = model.scores(_swap(own, given, column), fold)
    before, *after = (
        proxy_auc(s[labeled], s[~labeled]) for s in (scores[sample], *swapped[:, : len(sample)])
    )
    lost = {column.name: round(before - auc, 5) for column, auc in zip(columns, after, strict=True)}
    odds = logit(swapped[:, len(sample) :]).reshape(len(columns), len(top), DONORS).mean(2)
    telling = None if inputs.sparse is None else inputs.sparse.T @ (scores - scores.mean())
    reasons = [
        Reason(
            row=row,
            column=columns[place].name,
            value=_value(examples, row, columns[place], telling),
            effect=round(effects[place], 3),
        )
        for row, effects in zip(top.tolist(), (logit(scores[top]) - odds).T, strict=True)
        for place in np.argsort(-effects)[:REASONS]
        if effects[place] > max(LEAST_EFFECT, LEAST_SHARE * effects.max())
    ]
    return Explanation(importances=dict(sorted(lost.items(), key=lambda i: -i[1])), reasons=reasons)


def _likeliest_columns(examples: Examples, scores: Array) -> list[_Column]:
    """Of a wide table, those that go with the score most closely."""
    features, centred = examples.features, scores - scores.mean()
    if isinstance(features, SparseFeatures):
        spread = np.sqrt(examples.sparse.power(2).sum(0)) + 1e-9
        chosen = np.argsort(-np.abs(examples.sparse.T @ centred) / spread)[:MOST_COLUMNS]
        dense = np.array(features.fullest)
        return [_Column(str(c), np.flatnonzero(dense == c), np.array([c])) for c in chosen]
    if not isinstance(features, TableFeatures):
        return []
    ends = np.cumsum([0, *(len(text.idf) for text in features.texts)])
    terms = {text.name: np.arange(*ends[i : i + 2]) for i, text in enumerate(features.texts)}
    columns = [
        _Column(name, np.r_[place], terms.get(name, np.arange(0)))
        for name, place in features.places.items()
    ]
    closeness = np.abs(centred.astype(np.float32) @ examples.x) / (examples.x.std(0) + 1e-9)
    return sorted(columns, key=lambda column: -closeness[column.dense].max(initial=0))[
        :MOST_COLUMNS
    ]


def _swap(own: Inputs, given: Inputs, column: _Column) -> Inputs:
    dense, mixed = own.dense.copy(), own.sparse
    dense[:, column.dense] = given.dense[:, column.dense]
    if len(column.sparse):
        ends, width = (column.sparse, column.sparse), own.sparse.shape[1]
        pick = sparse.csr_array((np.ones(len(column.sparse), np.float32), ends), (width, width))
        mixed = own.sparse + (given.sparse - own.sparse) @ pick
    return Inputs(dense, mixed)


def _value(examples: Examples, row: int, column: _Column, telling: Any) -> str:
    """The cell; of a text, the words that go with high scores."""
    features = examples.features
    if isinstance(features, SparseFeatures):
        return f"{examples.sparse[row, column.sparse[0]] * features.row_norm:.4g}"
    assert isinstance(features, TableFeatures)
    assert examples.cells is not None
    if not len(column.sparse):
        return cell_text(examples.cells[column.name].iloc[row])
    words = next(list(text.idf) for text in features.texts if text.name == column.name)
    weights = (examples.sparse[[row]].toarray()[0] * telling)[column.sparse]
    return " ".join(words[place] for place in np.argsort(-weights)[:REASONS] if weights[place] > 0)
