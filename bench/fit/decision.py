"""From a score to a prediction and, where the prior is known, a probability."""

from pydantic import BaseModel

from bench.core.spec import Array
from bench.fit.calibration import Curve
from bench.prior.result import Status

THRESHOLD = 0.5
FLAG_NOTHING = 1.0  # no score is above it


class Verdict(BaseModel):
    cut: float
    probability: Curve | None = None

    @classmethod
    def by(cls, probability: Curve) -> "Verdict":
        return cls(cut=probability.crossing(THRESHOLD), probability=probability)

    def columns(self, scores: Array) -> dict[str, Array]:
        chances = {"probability": self.probability(scores)} if self.probability else {}
        return chances | {"prediction": (scores > self.cut).astype(int)}


class Decision(BaseModel):
    """A row that has had its chance of a label, and missed it, is less likely to be positive."""

    prior_status: Status
    population: Verdict
    missed_label: Verdict

    def verdict(self, missed_label: bool) -> Verdict:
        return self.missed_label if missed_label else self.population
