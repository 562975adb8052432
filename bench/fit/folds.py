"""Training a candidate on one fold, and scoring the rows that it never saw."""

import time
from dataclasses import dataclass

import numpy as np

from bench.core.fit_options import FitOptions
from bench.core.pu_math import clip_prior
from bench.core.spec import Array, stream
from bench.data.decoded import DecodedDataset
from bench.data.formats.raw import UNKNOWN_CLASS
from bench.data.split import Split
from bench.engine import machine
from bench.engine.device_split import DeviceSplit
from bench.engine.evaluator import Diverged, logits_of
from bench.engine.training import Training
from bench.fit.candidates import Candidate
from bench.fit.sparse_logistic import fit_sparse, not_in_sparse, sparse_logits
from bench.userdata.examples import Examples
from bench.userdata.labels import NEGATIVE, POSITIVE, UNLABELED

# One epoch is chosen for all folds, from few, so that the choice adds little optimism.
EPOCHS_TRIED = 4
SUPPORT_ROWS = 250  # of each class
OUT_OF_TIME = "the time budget ran out"


@dataclass(frozen=True)
class Member:
    """A candidate as trained on one fold."""

    logits: Array  # of the fold's held-out rows
    state: dict[str, Array]
    sizes: tuple[int, int]  # rows of P, and all rows


class Folds:
    def __init__(
        self, examples: Examples, fold_of: Array, prior: float, options: FitOptions
    ) -> None:
        self.examples, self.fold_of, self.options = examples, fold_of, options
        self.held_out = [np.flatnonzero(fold_of == fold) for fold in range(fold_of.max() + 1)]
        # Known negatives join U, which they dilute.
        unlabeled = examples.labels[examples.labels != POSITIVE] == UNLABELED
        self.prior = clip_prior(prior * unlabeled.mean())
        self._order = stream(options.seed, "rows").permutation(len(fold_of))
        unknown = np.full(len(fold_of), UNKNOWN_CLASS)
        self.data = DecodedDataset(
            examples.x[self._order], unknown, examples.x[:0], unknown[:0], ""
        )

    def train(self, candidate: Candidate, fold: int, deadline: float) -> dict[int, Member] | str:
        """By epoch, counted from 1; or the reason why it failed."""
        with machine.borrowed(self.options.device):
            try:
                if candidate.kind is None:
                    return self._train_sparse(fold, deadline)
                return self._train_method(candidate, fold, deadline)
            except Diverged as error:
                return str(error)

    def _train_sparse(self, fold: int, deadline: float) -> dict[int, Member] | str:
        if time.monotonic() > deadline:
            return OUT_OF_TIME
        examples, rows = self.examples, np.flatnonzero(self.fold_of != fold)
        labeled, held = examples.labels[rows] == POSITIVE, examples.inputs[self.held_out[fold]]
        each = fit_sparse(examples.inputs[rows], labeled, not_in_sparse(examples.features))
        return {
            step: Member(sparse_logits(weights, held), weights, (int(labeled.sum()), len(rows)))
            for step, weights in enumerate(each, 1)
        }

    def _train_method(
        self, candidate: Candidate, fold: int, deadline: float
    ) -> dict[int, Member] | str:
        kind, settings = candidate.kind, candidate.settings
        assert kind is not None
        assert settings is not None
        spaced = np.linspace(kind.warmup_for(settings), settings.epochs, EPOCHS_TRIED + 1)[1:]
        seed = int(stream(self.options.seed, "fold", fold).integers(2**31))
        split = self._split(
            fold, candidate.against_negatives, "support" in kind.needs_for(settings)
        )
        if not len(split.unlabeled):
            return "the known negatives all belong to one group"
        on_device = DeviceSplit(self.data, split, self.prior, seed, self.options.device)
        held = on_device.rows(self._order.argsort()[self.held_out[fold]])
        training = Training(kind, settings, on_device, candidate.backbone, evaluate=lambda _: {})
        method, members = training.method, {}
        while not training.finished:
            if time.monotonic() > deadline:
                return OUT_OF_TIME
            training.run_epoch()
            if (epoch := len(training.history)) in np.ceil(spaced):
                state = {
                    k: np.array(v.cpu().numpy(), order="C") for k, v in method.state_dict().items()
                }
                sizes = len(method.data.positive), len(method.data.rows)
                members[epoch] = Member(logits_of(method, held), state, sizes)
        return members

    def _split(self, fold: int, against_negatives: bool, with_support: bool) -> Split:
        labels, seen = self.examples.labels[self._order], self.fold_of[self._order] != fold
        positive, negative = (
            np.flatnonzero(seen & (labels == side)) for side in (POSITIVE, NEGATIVE)
        )
        support = positive[:0]
        if with_support:
            count = min(len(positive) // 2, len(negative), SUPPORT_ROWS)
            support = np.sort(np.append(positive[:count], negative[:count]))
        return Split(
            positive=positive,
            unlabeled=negative
            if against_negatives
            else np.flatnonzero(seen & (labels != POSITIVE)),
            validation=support,
            labels=np.select([labels == POSITIVE, labels == NEGATIVE], [1, 0], UNKNOWN_CLASS),
            test_labels=labels[:0],
            one_sample=True,
        )
