"""The Python interface: a scikit-learn classifier, and the prior on its own."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from bench import prior as priors
from bench.data.groups import row_groups
from bench.data.population import prior_with_positives
from bench.data.sheets.cells import check_names
from bench.data.sheets.values import ValueReader
from bench.encoders import is_encoder
from bench.errors import BenchError
from bench.fit.contest import Request, run_contest
from bench.fit.summary import summarise
from bench.inputs.examples import FEWEST_ROWS
from bench.inputs.features import TableFeatures
from bench.inputs.kinds import infer_kinds
from bench.inputs.labels import UNKNOWN, YES
from bench.inputs.leaks import leak_warnings
from bench.inputs.tables import check_size, needed_columns
from bench.registry import Registry
from bench.spec import Array, Value


@contextmanager
def _as_value_errors() -> Iterator[None]:
    """What scikit-learn's users expect of bad input."""
    try:
        yield
    except BenchError as error:
        raise ValueError(str(error)) from None


class PUClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A binary classifier learnt from labeled positives and unlabeled rows.

    `y` has two values: one marks a labeled positive, and the other an unlabeled row.
    `X` is an array or a DataFrame with numbers, categories, dates, text and missing cells.

    Parameters
    ----------
    method : a method's or a group's name, or a list of them, of which the best is kept.
    prior : the share of positives among the unlabeled rows, or an estimator's name.
    backbone : the network, for methods that have one.
    settings : overrides, by "NAME" or "METHOD.NAME".
    folds : of the cross-validation. The fitted model is the mean of the folds' models.
    random_state : an integer or a RandomState.
    pos_label : the value of `y` that marks a labeled positive; by default the greater one.

    Attributes
    ----------
    method_, prior_, prior_interval_ : as in the summary of `bench fit`.
    summary_ : that whole summary, as a dict.
    training_probability_ : out of fold, the chance that each training row is positive.
    """

    def __init__(
        self,
        method: str | Sequence[str] = "fit",
        *,
        prior: str | float = "auto",
        backbone: str | None = None,
        settings: Mapping[str, Value] | None = None,
        folds: int = 5,
        random_state: Any = 0,
        pos_label: Any = None,
    ) -> None:
        self.method = method
        self.prior = prior
        self.backbone = backbone
        self.settings = settings
        self.folds = folds
        self.random_state = random_state
        self.pos_label = pos_label

    @_as_value_errors()
    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Rows with the same value in `groups`, such as one patient's, stay in one fold."""
        frame, labeled = self._frame(X, reset=True), self._labeled(y)
        check_consistent_length(frame, labeled, groups)
        if min(labeled.sum(), (~labeled).sum(), self.folds) < 2:
            raise BenchError("Fitting takes 2 folds, and more than 1 sample of each class of y.")
        if is_encoder(self.backbone or ""):
            raise BenchError(f"{self.backbone} encodes images, which `bench fit` takes.")
        self._features, x, notes = _learn_features(frame, isinstance(X, pd.DataFrame))
        methods = [self.method] if isinstance(self.method, str) else self.method
        request = Request(
            *(methods, self.prior, self.backbone, self.settings or {}),
            folds=self.folds,
            seed=_seed(self.random_state),
        )
        keys = [] if groups is None else [column_or_1d(groups).astype(str)]
        outcome = run_contest(x, labeled, request, Registry(), keys)
        doubts = leak_warnings(self._features, x, labeled)
        doubts += [f"Only {labeled.sum()} positives are labeled."] * int(
            labeled.sum() < FEWEST_ROWS
        )
        summary = summarise(outcome, labeled, 0, notes, doubts)
        for message in notes + summary.warnings:
            warnings.warn(message, stacklevel=3)
        self._model, self.summary_ = outcome.model, summary.model_dump()
        self.method_, self.prior_ = summary.method, summary.prior
        self.prior_interval_ = summary.prior_interval
        self.training_probability_ = np.where(labeled, 1.0, outcome.probabilities)
        share = prior_with_positives(
            outcome.model.recipe.prior, summary.positives, summary.unlabeled
        )
        self._label_frequency = labeled.mean() / share
        return self

    @_as_value_errors()
    def predict_proba(self, X: Any) -> Array:
        """For new rows of the whole population, none of which has had its chance of a label."""
        check_is_fitted(self)
        frame = needed_columns("X", self._frame(X, reset=False), self._features)
        x = self._features.transform(self._features.reader().read(frame, self._features.kinds))
        if_unlabeled, frequency = self._model.probabilities(x), self._label_frequency
        positive = if_unlabeled / (1 - frequency + frequency * if_unlabeled)
        return np.column_stack(
            [positive if c == self._positive else 1 - positive for c in self.classes_]
        )

    def predict(self, X: Any) -> Array:
        likeliest = self.predict_proba(X).argmax(1)
        return np.asarray(self.classes_[likeliest])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = True
        return tags

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        is_frame = isinstance(X, pd.DataFrame)
        X = validate_data(
            self, X, reset=reset, skip_check_array=is_frame, ensure_all_finite="allow-nan"
        )
        frame = _as_frame(X)
        if not is_frame and hasattr(self, "feature_names_in_"):
            frame.columns = pd.Index(self.feature_names_in_)
        elif not hasattr(self, "feature_names_in_"):
            frame.columns = pd.Index([str(place) for place in range(frame.shape[1])])
        return frame

    def _labeled(self, y: Any) -> Array:
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        check_classification_targets(y)
        classes = np.unique(y)
        if len(classes) > 2:
            raise BenchError(
                f"Only binary classification is supported. y has {len(classes)} values: use 1 for "
                "a labeled positive and 0 for an unlabeled row."
            )
        self.classes_ = classes
        self._positive = classes[-1] if self.pos_label is None else self.pos_label
        if self._positive not in classes.tolist():
            raise BenchError(f"pos_label is {self._positive!r}, and y has {classes.tolist()}.")
        if self.pos_label is None and isinstance(word := self._positive, str):
            if word.lower() in UNKNOWN:
                raise BenchError(f"'{word}' would mark the positives. Give pos_label.")
            if word.lower() not in YES:
                warnings.warn(f"'{word}' is taken as positive. Give pos_label.", stacklevel=4)
        return np.asarray(y == self._positive)


@_as_value_errors()
def estimate_prior(
    positive: Any, unlabeled: Any, estimator: str = "auto", *, seed: int = 0
) -> priors.Estimate:
    """The share of positives among `unlabeled`, which should not hold the rows of `positive`.

    Both are arrays or DataFrames. The result has `prior`, `interval`, `others` and `warning`.
    """
    is_frame = isinstance(positive, pd.DataFrame)
    first, second = (
        _as_frame(rows if is_frame else check_array(rows, ensure_all_finite="allow-nan"))
        for rows in (positive, unlabeled)
    )
    if set(first.columns) != set(second.columns):
        raise BenchError("`positive` and `unlabeled` must have the same columns.")
    features, x, notes = _learn_features(pd.concat([first, second], ignore_index=True), is_frame)
    found = priors.estimate(x[: len(first)], x[len(first) :], estimator, _seed(seed), row_groups(x))
    notes += leak_warnings(features, x, np.arange(len(x)) < len(first))
    for message in filter(None, [*notes, found.warning]):
        warnings.warn(message, stacklevel=3)
    return found


def _seed(state: Any) -> int:
    return int(state if isinstance(state, Integral) else check_random_state(state).randint(2**31))


def _as_frame(rows: Any) -> pd.DataFrame:
    frame = pd.DataFrame(rows).rename(columns=str).infer_objects()
    check_names("X", frame.columns)
    return frame


def _learn_features(frame: pd.DataFrame, named: bool) -> tuple[TableFeatures, Array, list[str]]:
    """Every column of a plain array is a feature."""
    kinds, left_out = infer_kinds(frame) if named else (dict.fromkeys(frame.columns, "number"), {})
    if not kinds:
        raise BenchError("X has no column to learn from.")
    reader = ValueReader()
    values = reader.read(frame, kinds)
    features = TableFeatures.fit(values, kinds, habits=reader.habits)
    check_size("X", len(frame), features.width, "features")
    notes = [f"Column {name} is left out: it is {reason}." for name, reason in left_out.items()]
    return features, features.transform(values), notes
