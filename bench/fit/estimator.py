"""The Python interface: a scikit-learn classifier, and the prior on its own."""

import warnings
from collections.abc import Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import joblib
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from bench.backbones.encoders import is_encoder
from bench.core.errors import BenchError
from bench.core.fit_options import Cut, FitOptions
from bench.core.options import Value
from bench.core.reading_options import Parsing, Reading
from bench.core.spec import Array
from bench.fit.audit.answers import with_answers
from bench.fit.audit.sample import USUAL_ROWS, Audit
from bench.fit.audit.sheet import draw_sheet
from bench.fit.conclusions.explanation import Reason
from bench.fit.conclusions.findings import Findings
from bench.fit.conclusions.summary import Conclusion, conclude
from bench.fit.files.audit_records import AUDIT, ROWS, load_findings
from bench.fit.files.folder import finish_interrupted, locked
from bench.fit.files.new_fit import write_fit
from bench.fit.files.saved_model import Call, Description, load_model
from bench.fit.train.criteria import lee_liu
from bench.fit.train.fitting import fit_examples
from bench.plugins.registry import Registry
from bench.prior import Estimate
from bench.prior.of_examples import estimate_of
from bench.prior.support import NO_SIGNAL
from bench.readers.sparse import is_sparse, read_sparse
from bench.userdata.examples import examples_of, examples_of_pair, examples_of_sparse
from bench.userdata.features.columns import TableFeatures
from bench.userdata.features.inputs import SparseFeatures
from bench.userdata.features.preprocess import read_cells
from bench.userdata.labels import FEWEST_ROWS, NEGATIVE, NO, POSITIVE, UNKNOWN, UNLABELED, YES
from bench.userdata.new_rows import new_rows


class PUClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A binary classifier learnt from labeled positives and unlabeled rows.

    `y` has two values: one marks a labeled positive, and the other an unlabeled row.
    `X` is an array, a sparse matrix, or a DataFrame with numbers, categories, dates and text.
    Rows to score can also be the path of a file or of a folder of images.

    Parameters
    ----------
    method : a name, a group's name or a Method class, or a list of them, of which the best is kept.
    prior : the share of positives among the unlabeled rows, or an estimator's name. With "auto",
        there are probabilities only if the data supports an estimate, or after an audit.
    cut : which rows `predict` flags: "top=500", "precision=0.8" or "probability=0.5".
    backbone : a name or a Network class, for methods that have one.
    settings : overrides, by "NAME" or "METHOD.NAME".
    folds : of the cross-validation. The fitted model is the mean of the folds' models.
    random_state : an integer or a RandomState.
    pos_label : the value of `y` that marks a labeled positive; by default the greater number.
    neg_label : a third value of `y`, which marks a known negative.
    n_jobs : the most cores to use; -1 is all. It changes no result.
    reading : the reading options of `bench fit`, such as {"id": "customer", "text": ["notes"]}.

    Attributes
    ----------
    method_, prior_, prior_interval_, prior_status_ : as in the summary of `bench fit`.
    summary_ : that whole summary, as a dict.
    scores_ : the columns of its scores.csv, out of fold, for each training row, under X's index.
    training_probability_ : their `probability`, unless the prior is unknown.
    feature_importances_ : for each column of X, the proxy AUC that shuffling it loses.
    reasons_ : for the top unlabeled rows, the columns that raise their score most.
    """

    def __init__(
        self,
        method: str | type | Sequence[str | type] = "fit",
        *,
        prior: str | float = "auto",
        backbone: str | type | None = None,
        settings: Mapping[str, Value] | None = None,
        folds: int = 5,
        random_state: Any = 0,
        pos_label: Any = None,
        neg_label: Any = None,
        n_jobs: int | None = None,
        reading: Mapping[str, Any] | None = None,
        cut: str | None = None,
    ) -> None:
        self.method = method
        self.prior = prior
        self.backbone = backbone
        self.settings = settings
        self.folds = folds
        self.random_state = random_state
        self.pos_label = pos_label
        self.neg_label = neg_label
        self.n_jobs = n_jobs
        self.reading = reading
        self.cut = cut

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit the model. Rows that share a value in `groups`, such as a patient, share a fold."""
        rows, labels = self._rows(X, reset=True), self._labels(y)
        check_consistent_length(rows, labels, groups)
        positives = int((labels == POSITIVE).sum())
        if min(positives, (labels == UNLABELED).sum(), self.folds) < 2:
            raise BenchError("Fitting takes 2 folds, and more than 1 sample of each class of y.")
        if isinstance(self.backbone, str) and is_encoder(self.backbone):
            raise BenchError(f"{self.backbone} encodes images, which `bench fit` takes.")
        reading = Reading.of(**self.reading or {})
        options = FitOptions.of(
            methods=self.method,
            prior=self.prior,
            backbone=self.backbone,
            set=self.settings,
            folds=self.folds,
            seed=_seed(self.random_state),
            jobs=joblib.effective_n_jobs(self.n_jobs),
        )
        if is_sparse(rows):
            examples = examples_of_sparse([rows], labels, reading, groups)
        else:
            cells = read_cells(rows, reading)
            cells.attrs["is_matrix"] = not isinstance(X, pd.DataFrame)
            examples = examples_of([cells], labels, reading, groups)
        if isinstance(examples.features, TableFeatures) and not hasattr(self, "feature_names_in_"):
            examples.features.dialect.unnamed = self._names  # so a file's columns go by position
        cut = Cut.of(self.cut)
        fit = fit_examples(examples, options)
        self._index = X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(len(labels))
        self._model, self._findings, self._stored_audit = fit.model, fit.findings, Audit()
        self._kept = np.arange(len(labels)) if examples.kept is None else examples.kept
        self._saved = Description.of(fit.model, examples, self._conclude(cut))
        self._saved.call = Call(
            classes=self.classes_.tolist(),
            positive=np.asarray(self._positive).item(),
            width=self.n_features_in_,
            names=getattr(self, "feature_names_in_", None),
        )
        messages = examples.remarks + self.summary_["warnings"]
        if positives < FEWEST_ROWS:
            messages.append(f"Only {positives} positives are labeled.")
        if not self.summary_["has_signal"]:
            messages.append(NO_SIGNAL)
        for message in messages:
            warnings.warn(message, stacklevel=2)
        return self

    @classmethod
    def load(cls, folder: str | Path, plugin: Any = ()) -> Self:
        """Open a folder that `bench fit` or `save` wrote, with its audit.

        `plugin` is the file or class of a method or backbone that is not built in, or a list.
        """
        finish_interrupted(folder := Path(folder))
        plugin = [plugin] if isinstance(plugin, str | Path | type) else plugin
        files = [Path(each) for each in plugin if not isinstance(each, type)]
        model, saved = load_model(folder, Registry.of(files, plugin))
        self = cls(cut=str(saved.decision.cut) if saved.decision.cut else None)
        self._model, self._saved, self.classes_, self._positive = model, saved, np.arange(2), 1
        if call := saved.call:
            self.classes_, self.n_features_in_ = np.array(call.classes), call.width
            self._positive = self.pos_label = call.positive
            if call.names:
                self.feature_names_in_ = np.array(call.names, object)
        if (folder / ROWS).exists():
            self._findings = load_findings(folder)
            roster, self._stored_audit = self._findings.roster, self._findings.audit
            self._index = pd.Index(roster.ids if roster.has_ids else roster.ids.astype(int) - 1)
            self._kept = np.arange(len(self._index))
            self._conclude(saved.decision.cut)
        self.prior_status_ = saved.decision.prior_status
        return self

    def save(self, folder: str | Path) -> None:
        """Write the folder that `bench fit` would. It holds a copy of the training rows."""
        findings = self._auditable()
        with locked(folder := Path(folder)):
            stored = load_findings(folder).audit if (folder / AUDIT).exists() else Audit()
            if stored not in (Audit(), self._stored_audit, findings.audit):
                raise BenchError(
                    f"{folder} holds an audit that this model lacks, so it is not replaced. Save "
                    "to a new folder, or load that one and give it your answers."
                )
            conclusion = conclude(findings, Cut.of(self.cut))
            write_fit(
                folder, self._saved.updated(conclusion).files(self._model), findings, conclusion
            )
        self._stored_audit = findings.audit

    def decision_function(self, X: Any, missed_label: bool = False) -> Array:
        """Return each row's score minus the cut, signed so that above zero means `classes_[1]`."""
        scores = self._scores(X)
        verdict = self._saved.decision.verdict(missed_label)
        margin = scores - verdict.threshold(scores, Cut.of(self.cut))
        return margin if self._positive == self.classes_[1] else -margin

    def predict(self, X: Any, missed_label: bool = False) -> Array:
        scores = self._scores(X)
        flagged = self._saved.decision.verdict(missed_label).flags(scores, Cut.of(self.cut))
        is_second = flagged if self._positive == self.classes_[1] else ~flagged
        return np.asarray(self.classes_[is_second.astype(int)])

    def predict_proba(self, X: Any, missed_label: bool = False) -> Array:
        """Return each row's probability of each class.

        By default the rows are new ones from the population. With `missed_label`, they are rows
        that could have got a label and did not.
        """
        check_is_fitted(self)
        if not (probability := self._saved.decision.verdict(missed_label).probability):
            raise BenchError(
                "There are no probabilities, as the prior is unknown. Use `decision_function`, "
                "check some rows with `draw_audit` and `audit`, or give `prior` a number or an "
                "estimator's name."
            )
        positive = probability(self._scores(X))
        return np.column_stack(
            [positive if c == self._positive else 1 - positive for c in self.classes_]
        )

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return `pu_scorer`, since accuracy would reward calling every unlabeled row negative."""
        return pu_scorer(self, X, y, sample_weight)

    def draw_audit(self, rows: int = USUAL_ROWS) -> pd.DataFrame:
        """Draw unlabeled training rows to check, under their index in X. Fill in `answer`."""
        self._findings, sheet = draw_sheet(self._auditable(), rows)
        return sheet.set_axis(self._index_of(sheet.index.tolist()))

    def audit(self, answers: Any) -> Self:
        """Recalibrate by a filled sheet, or by any DataFrame or file with ids and answers."""
        source = Path(answers) if isinstance(answers, str) else answers
        self._findings, remarks = with_answers(self._auditable(), source, Parsing())
        self._saved = self._saved.updated(self._conclude(Cut.of(self.cut)))
        for remark in remarks:
            warnings.warn(remark, stacklevel=2)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _auditable(self) -> Findings:
        check_is_fitted(self)
        if not hasattr(self, "_findings"):
            raise BenchError(f"This model was loaded without its {ROWS}, so it can only predict.")
        return self._findings

    def _conclude(self, cut: Cut | None) -> Conclusion:
        """Set the attributes that follow from the findings."""
        found, reasons = conclude(self._findings, cut), self._findings.evidence.explanation.reasons
        summary = found.summary
        self.summary_ = summary.model_dump()
        self.method_, self.prior_ = summary.method, summary.prior
        self.prior_interval_, self.prior_status_ = summary.prior_interval, summary.prior_status
        self.scores_ = found.table.iloc[self._kept].set_axis(self._index)
        if summary.prior is None:
            self.__dict__.pop("training_probability_", None)
        else:
            self.training_probability_ = self.scores_.probability.to_numpy()
        if hasattr(self, "n_features_in_"):
            losses = [summary.importances.get(name, 0.0) for name in self._names]
            self.feature_importances_ = np.array(losses)
        lines = [reason.model_dump() for reason in reasons if summary.has_signal]
        table = pd.DataFrame(lines, columns=list(Reason.model_fields))
        self.reasons_ = table.set_axis(self._index_of(table.pop("row").tolist()))
        return found

    @property
    def _names(self) -> list[str]:
        return list(map(str, getattr(self, "feature_names_in_", range(self.n_features_in_))))

    def _index_of(self, rows: list[int]) -> pd.Index:
        return self._index.take(np.unique(self._kept, return_index=True)[1][rows])

    def _scores(self, X: Any) -> Array:
        check_is_fitted(self)
        saved, parsing = self._saved, Reading.of(**{**(self.reading or {}), "id": None})
        if is_sparse(X) and not isinstance(saved.features, SparseFeatures):
            X = X.toarray()
        if isinstance(X, str | Path):
            X = Path(X)
        elif saved.call:
            X = self._rows(X, reset=False)
        elif not (isinstance(saved.features, SparseFeatures) or isinstance(X, pd.DataFrame)):
            raise BenchError("The model reads columns by name, so give it a DataFrame or a path.")
        chunks = new_rows(X, saved.features, None, parsing, saved.importances)
        return np.concatenate([self._model.scores(inputs) for _, inputs in chunks])

    def _rows(self, X: Any, reset: bool) -> Any:
        is_frame = isinstance(X, pd.DataFrame)
        X = validate_data(
            self,
            X,
            reset=reset,
            skip_check_array=is_frame,
            ensure_all_finite="allow-nan",
            accept_sparse="csr",
        )
        if is_sparse(X):
            return read_sparse(X)
        if is_frame and hasattr(self, "feature_names_in_"):
            return X
        return pd.DataFrame(X).set_axis(self._names, axis=1)

    def _labels(self, y: Any) -> Array:
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        check_classification_targets(y)
        negative = np.zeros(len(y), bool) if self.neg_label is None else y == self.neg_label
        classes = np.unique(y[~negative])
        if len(classes) > 2:
            raise BenchError(
                f"Only binary classification is supported. y has {len(classes)} values: use 1 for "
                "a labeled positive and 0 for an unlabeled row. `neg_label` names a third."
            )
        self.classes_ = classes
        self._positive = _positive_among(classes, self.pos_label)
        return np.select([y == self._positive, negative], [POSITIVE, NEGATIVE], UNLABELED)


def _positive_among(classes: Array, pos_label: Any) -> Any:
    """Return the class that marks a labeled positive.

    Without `pos_label` it is the greater number. Words go by their meaning, not their order.
    """
    values = classes.tolist()
    if pos_label is not None:
        if pos_label not in values:
            raise BenchError(f"pos_label is {pos_label!r}, and y has {values}.")
        return pos_label
    if not isinstance(values[-1], str):
        return classes[-1]
    said = [word for word in values if word.lower() in YES]
    said = said or [word for word in values if word.lower() not in (*NO, *UNKNOWN)]
    if len(said) != 1:
        raise BenchError(f"y has {values}. Give pos_label, to say which marks a labeled positive.")
    return said[0]


def pu_scorer(
    estimator: Any, X: Any, y: Any, sample_weight: Any = None, *, pos_label: Any = None
) -> float:
    """Return recall squared over the share of rows flagged, for use as `scoring=`.

    1 is chance, and higher is better. It needs neither negatives nor a prior. Under random labeling
    it is proportional to precision times recall (Lee and Liu, ICML 2003). Give `pos_label` if the
    classifier has no such attribute.
    """
    if pos_label is None:
        final = estimator[-1] if isinstance(estimator, Pipeline) else estimator
        pos_label = getattr(final, "pos_label", None)
    positive = _positive_among(estimator.classes_, pos_label)
    flagged, labeled = estimator.predict(X) == positive, np.ravel(y) == positive
    weights = np.ones(len(labeled)) if sample_weight is None else np.asarray(sample_weight)
    if not labeled.any():
        raise BenchError(f"Scoring takes labeled positives, and y has no {positive!r}.")
    recall = np.average(flagged[labeled], weights=weights[labeled])
    return float(lee_liu(recall, np.average(flagged, weights=weights)))


def estimate_prior(
    positive: Any,
    unlabeled: Any,
    estimator: str = "auto",
    *,
    seed: int = 0,
    groups: Any = None,
    **reading: Any,
) -> Estimate:
    """Estimate the share of positives among the rows of `unlabeled` that are not in `positive`.

    Both are arrays, sparse matrices or DataFrames. `groups` has a value for each row of the first
    and then of the second. The result has `status`, `prior`, `interval`, `at_most`, `others` and
    `warning`. `prior` is None if the status is "unknown". `interval` is a lower bound, and runs up
    to 1. `prior` and `at_most` hold if the labeled positives are a random sample.
    """
    examples = examples_of_pair(positive, unlabeled, Reading.of(**reading), groups)
    found = estimate_of(examples, estimator, _seed(seed))
    for message in filter(None, [*examples.remarks, *examples.warnings, found.warning]):
        warnings.warn(message, stacklevel=2)
    return found


def _seed(state: Any) -> int:
    return int(state if isinstance(state, Integral) else check_random_state(state).randint(2**31))
