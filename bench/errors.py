"""Errors that the user can fix. The command line prints them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class BenchError(Exception):
    """Bad input. The message names the cause and the remedy."""


class StorageError(BenchError):
    """A result could not be written."""


def unknown(kind: str, name: str, valid: Iterable[str]) -> BenchError:
    names = list(valid)
    nearest = get_close_matches(name.lower(), names, n=3, cutoff=0.5)
    hint = f"Did you mean {' or '.join(nearest)}?" if nearest else f"Valid: {', '.join(names)}."
    return BenchError(f"Unknown {kind} '{name}'. {hint}")
