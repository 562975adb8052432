"""What a command asked for, kept so that missing trials can be shown as missing."""

import time
from typing import Literal

from pydantic import BaseModel, Field

from bench.core.options import Options, Rule
from bench.store.record import Trial


class View(Options):
    """How an experiment or a sweep wants its trials shown."""

    kind: Literal["table", "sensitivity", "curves", "leaderboard"] = "table"
    title: str = ""
    metrics: tuple[str, ...] = ()  # none: the usual ones
    select: tuple[Rule, ...] = ()  # none: the report's own rule
    select_of: dict[str, Rule] = {}  # by named case, in place of `select`
    published: str = ""  # a table of the package's published figures
    against: str = ""  # the method that the others are tested against
    note: str = ""

    @property
    def uses_prior(self) -> bool:
        """Return whether it shows or selects by proxy accuracy, which depends on the prior."""
        return (
            "proxy" in (*self.select, *self.select_of.values()) or "proxy_accuracy" in self.metrics
        )


class Plan(BaseModel):
    format: Literal[1, 2, 3] = 3
    name: str = ""  # of the experiment or sweep, if it is one
    view: View | None = None
    param: str = ""  # what a sweep varies, with commas between several
    source: str = ""  # a hash of the experiment file's grid; plans of an older one are not shown
    written: float = Field(default_factory=time.time)
    trials: list[Trial]

    @property
    def is_leaderboard(self) -> bool:
        return bool(self.view and self.view.kind == "leaderboard")

    @property
    def params(self) -> tuple[str, ...]:
        return tuple(filter(None, self.param.split(",")))
