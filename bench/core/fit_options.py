"""The options of fitting a user's own positives and unknowns."""

import re
from contextlib import suppress
from typing import Literal, Self

from pydantic import BaseModel, field_validator

from bench.core.errors import BenchError, option
from bench.core.options import TrainingOptions, declared
from bench.core.reading_options import LabelReading

CUT_HELP = "Which rows to flag: top=500, precision=0.8 or probability=0.5."


class Cut(BaseModel):
    """Which rows are predicted to be positive."""

    kind: Literal["top", "precision", "probability"]
    value: float

    @classmethod
    def of(cls, text: object) -> Self | None:
        if text is None:
            return None
        kind, _, number = re.sub(r"\s", "", str(text)).lower().partition("=")
        with suppress(ValueError):
            cut = cls.model_validate({"kind": kind, "value": number})
            if (number.isdecimal() if kind == "top" else cut.value < 1) and cut.value > 0:
                return cut
        raise BenchError(
            f"{option('cut')} takes top=N for a number of rows, or precision=X or probability=X "
            f"with X between 0 and 1, and not '{text}'."
        )

    def __str__(self) -> str:
        return f"{self.kind}={self.value:.12g}"


class FitOptions(LabelReading, TrainingOptions):
    backbone: str | type | None = declared(
        None, "NAME", "A network. For images, also pixels or another encoder than the default."
    )
    prior: str | float = declared(
        "auto", "SOURCE", "The share of positives among the unlabeled rows, or an estimator's name."
    )
    cut: str | None = declared(None, "RULE", CUT_HELP)
    time_budget: float | None = declared(
        None, "SECONDS", "Drop the methods that have not finished by then.", ge=0
    )
    folds: int = declared(5, "N", "Cross-validation folds.", ge=2, le=20)
    seed: int = declared(0, "N", "The random seed.", ge=0, le=2**31)
    device: str = declared("cpu", "NAME", "cpu, mps or cuda:0.")
    jobs: int | None = declared(
        None, "N", "The most cores to use; by default all. It changes no result.", ge=1
    )

    @field_validator("cut")
    @classmethod
    def _is_a_cut(cls, text: str | None) -> str | None:
        Cut.of(text)
        return text
