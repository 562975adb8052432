"""What an estimator returns."""

from dataclasses import dataclass, field
from typing import Any, Literal

Status = Literal["given", "audited", "supported", "unknown"]


@dataclass(frozen=True)
class Estimate:
    """Of the share of positives among the unlabeled rows."""

    value: float = field(repr=False)  # what the estimator gave, whether or not it is supported
    estimator: str
    positives: int  # rows used
    unlabeled: int
    warning: str = ""  # if the status is unknown, why
    # `auto` alone gives the rest.
    bounds: tuple[float, float] | None = field(default=None, repr=False)
    other_values: dict[str, float] = field(default_factory=dict, repr=False)
    status: Status = "given"
    proxy_auc: float = field(default=0.5, repr=False)  # of the scores behind it

    @property
    def prior(self) -> float | None:
        return None if self.status == "unknown" else self.value

    @property
    def interval(self) -> tuple[float, float] | None:
        return None if self.status == "unknown" else self.bounds

    @property
    def others(self) -> dict[str, float]:
        return {} if self.status == "unknown" else self.other_values

    @property
    def at_most(self) -> float | None:
        """If labels fell at random. Overlapping classes cannot put the prior above it."""
        return self.bounds[1] if self.bounds else None

    def as_dict(self) -> dict[str, Any]:
        names = "prior status interval at_most estimator positives unlabeled warning others"
        return {name: getattr(self, name) for name in names.split()}

    def __repr__(self) -> str:
        return f"Estimate({', '.join(f'{k}={v!r}' for k, v in self.as_dict().items())})"
