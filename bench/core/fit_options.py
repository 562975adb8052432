"""The options of fitting a user's own positives and unknowns."""

from bench.core.options import TrainingOptions, declared
from bench.core.reading_options import LabelReading


class FitOptions(LabelReading, TrainingOptions):
    prior: str | float = declared(
        "auto", "SOURCE", "A number or an estimator's name is taken as given."
    )
    time_budget: float | None = declared(None, "SECONDS", "Drop methods not done by then.", ge=0)
    folds: int = declared(5, "N", "Of the cross-validation.", ge=2, le=20)
    seed: int = declared(0, "N", "Of all random draws.", ge=0, le=2**31)
    device: str = declared("cpu", "NAME", "cpu, mps or cuda:0.")
    jobs: int | None = declared(None, "N", "Cores to use; usually all. It changes no result.", ge=1)
