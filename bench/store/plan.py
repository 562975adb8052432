"""What a command asked for, kept so that missing trials can be shown as missing."""

import time
from typing import Literal

from pydantic import BaseModel, Field

from bench.core.options import Options, Rule
from bench.store.record import Trial


class View(Options):
    """How an experiment or a sweep wants its trials shown."""

    kind: Literal["table", "sensitivity", "curves"] = "table"
    title: str = ""
    metrics: tuple[str, ...] = Field(default=("accuracy",), min_length=1)
    select: tuple[Rule, ...] = ()  # none: the report's own rule
    published: str = ""  # a table of the package's published figures
    against: str = ""  # the method that the others are tested against
    note: str = ""


class Plan(BaseModel):
    format: Literal[1, 2, 3] = 3
    name: str = ""  # of the experiment or sweep, if it is one
    view: View | None = None
    param: str = ""  # what a sweep varies
    source: str = ""  # a hash of the experiment file's grid; plans of an older one are not shown
    written: float = Field(default_factory=time.time)
    trials: list[Trial]
