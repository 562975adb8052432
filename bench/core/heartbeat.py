"""Signs of life from long work that has no epochs, so that its trial does not pass for stalled."""

from collections.abc import Callable
from contextvars import ContextVar

listener: ContextVar[Callable[[], None]] = ContextVar("listener", default=lambda: None)


def still_working() -> None:
    listener.get()()
