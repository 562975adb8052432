"""What an estimator returns."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Estimate:
    prior: float  # the share of positives among the unlabeled rows
    estimator: str
    positives: int  # rows used
    unlabeled: int
    warning: str = ""
    interval: tuple[float, float] | None = None  # `auto` alone gives these two
    others: dict[str, float] = field(default_factory=dict)
