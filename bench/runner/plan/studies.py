"""The studies that an experiment's methods had, so that a new method can have the same."""

from typing import Literal

from pydantic import Field

from bench.core.options import Case


class StudyPlan(Case):
    """A `[[study]]` of an experiment file. Its conditions replace those of the grid."""

    datasets: tuple[str, ...] = Field(min_length=1)  # a point scores its mean over them
    trials: int = Field(ge=1)
    length: float = Field(1, gt=0, le=1)
    # With this, the datasets are development tasks, and the result is for all data of that kind.
    serves: Literal["all tables", "all features"] | None = None
