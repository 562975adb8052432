"""Errors that the user can fix. The command line prints them without a traceback."""

from collections.abc import Callable, Iterable
from contextvars import ContextVar
from difflib import get_close_matches


class BenchError(ValueError):
    """Bad input. The message names the cause and the remedy."""


class StorageError(BenchError):
    """A result could not be written."""


def _as_argument(name: str, value: object) -> str:
    return f"`{name}`" if value is None else f"`{name}={value!r}`"


# The command line puts its own here.
option_spelling = ContextVar[Callable[[str, object], str]]("spelling", default=_as_argument)


def option(name: str, value: object = None) -> str:
    """An option as the caller writes it: an argument in Python, a flag on the command line."""
    return option_spelling.get()(name, value)


def command(name: str) -> str:
    """A command of the command line, or the method that stands for it in Python."""
    return f"`{name}()`" if option_spelling.get() is _as_argument else f"`bench {name}`"


def unknown(kind: str, name: str, valid: Iterable[str]) -> BenchError:
    names = list(valid)
    nearest = get_close_matches(name.lower(), names, n=3, cutoff=0.5)
    hint = f"Did you mean {' or '.join(nearest)}?" if nearest else f"Valid: {', '.join(names)}."
    return BenchError(f"Unknown {kind} '{name}'. {hint}")


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
