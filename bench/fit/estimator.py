"""The Python interface: a scikit-learn classifier, and the prior on its own."""

import warnings
from collections.abc import Mapping, Sequence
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
from bench.backbones.encoders import is_encoder
from bench.core.errors import BenchError
from bench.core.options import FitOptions, Reading, Value
from bench.core.pu_math import prior_with_positives
from bench.core.spec import Array
from bench.fit.selection import fit_examples
from bench.fit.summary import summarise
from bench.userdata.examples import FEWEST_ROWS, examples_of, examples_of_pair
from bench.userdata.labels import POSITIVE, UNKNOWN, YES
from bench.userdata.new_rows import new_rows
from bench.userdata.preprocess import read_cells


class PUClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A binary classifier learnt from labeled positives and unlabeled rows.

    `y` has two values: one marks a labeled positive, and the other an unlabeled row.
    `X` is an array or a DataFrame with numbers, categories, dates, text and missing cells.

    Parameters
    ----------
    method : a name, a group's name or a Method class, or a list of them, of which the best is kept.
    prior : the share of positives among the unlabeled rows, or an estimator's name.
    backbone : the network, for methods that have one.
    settings : overrides, by "NAME" or "METHOD.NAME".
    folds : of the cross-validation. The fitted model is the mean of the folds' models.
    random_state : an integer or a RandomState.
    pos_label : the value of `y` that marks a labeled positive; by default the greater one.
    reading : the reading options of `bench fit`, such as {"id": "customer", "text": ["notes"]}.

    Attributes
    ----------
    method_, prior_, prior_interval_ : as in the summary of `bench fit`.
    summary_ : that whole summary, as a dict.
    training_probability_ : out of fold, the chance that each training row is positive.
    """

    def __init__(
        self,
        method: str | type | Sequence[str | type] = "fit",
        *,
        prior: str | float = "auto",
        backbone: str | None = None,
        settings: Mapping[str, Value] | None = None,
        folds: int = 5,
        random_state: Any = 0,
        pos_label: Any = None,
        reading: Mapping[str, Any] | None = None,
    ) -> None:
        self.method = method
        self.prior = prior
        self.backbone = backbone
        self.settings = settings
        self.folds = folds
        self.random_state = random_state
        self.pos_label = pos_label
        self.reading = reading

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Rows with the same value in `groups`, such as one patient's, stay in one fold."""
        frame, labeled = self._frame(X, reset=True), self._labeled(y)
        check_consistent_length(frame, labeled, groups)
        if min(labeled.sum(), (~labeled).sum(), self.folds) < 2:
            raise BenchError("Fitting takes 2 folds, and more than 1 sample of each class of y.")
        if is_encoder(self.backbone or ""):
            raise BenchError(f"{self.backbone} encodes images, which `bench fit` takes.")
        self._reading = Reading.of(**self.reading or {})
        options = FitOptions.of(
            methods=self.method,
            prior=self.prior,
            backbone=self.backbone,
            set=self.settings,
            folds=self.folds,
            seed=_seed(self.random_state),
        )
        examples = examples_of([frame], labeled.astype(int), self._reading, groups)
        fit = fit_examples(examples, options)
        summary = summarise(fit, examples)
        if labeled.sum() < FEWEST_ROWS:
            summary.warnings.append(f"Only {labeled.sum()} positives are labeled.")
        for message in examples.notes[1:] + summary.warnings:
            warnings.warn(message, stacklevel=2)
        self._features, self._model, self.summary_ = (
            examples.features,
            fit.model,
            summary.model_dump(),
        )
        self.method_, self.prior_ = summary.method, summary.prior
        self.prior_interval_ = summary.prior_interval
        self.training_probability_ = np.where(labeled, 1.0, fit.probabilities)
        share = prior_with_positives(fit.model.spec.prior, summary.positives, summary.unlabeled)
        self._label_frequency = labeled.mean() / share
        return self

    def predict_proba(self, X: Any) -> Array:
        """For new rows of the whole population, none of which has had its chance of a label."""
        check_is_fitted(self)
        parsing = self._reading.model_copy(update={"id": None})
        chunks = new_rows(self._frame(X, reset=False), self._features, None, parsing)
        x = np.concatenate([x for _, x in chunks])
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
        frame = read_cells(X, Reading())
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
                warnings.warn(f"'{word}' is taken as positive. Give pos_label.", stacklevel=3)
        return np.asarray(y == self._positive)


def estimate_prior(
    positive: Any,
    unlabeled: Any,
    estimator: str = "auto",
    *,
    seed: int = 0,
    groups: Any = None,
    **reading: Any,
) -> priors.Estimate:
    """The share of positives among `unlabeled`, which should not hold the rows of `positive`.

    Both are arrays or DataFrames. `groups` has a value for each row of the first and then of the
    second. The result has `prior`, `interval`, `others` and `warning`.
    """
    examples = examples_of_pair(positive, unlabeled, Reading.of(**reading), groups)
    labeled = examples.labels == POSITIVE
    found = priors.estimate(examples.x, labeled, estimator, _seed(seed), examples.groups)
    for message in filter(None, [*examples.notes[1:], *examples.warnings, found.warning]):
        warnings.warn(message, stacklevel=2)
    return found


def _seed(state: Any) -> int:
    return int(state if isinstance(state, Integral) else check_random_state(state).randint(2**31))
