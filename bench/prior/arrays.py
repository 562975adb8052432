"""Reading a user's positive and unlabeled rows from .npy files."""

from pathlib import Path

import numpy as np

from bench.errors import BenchError
from bench.spec import Array


def read_pair(positive: Path, unlabeled: Path) -> tuple[Array, Array]:
    first, second = _read(positive), _read(unlabeled)
    if first.shape[1:] != second.shape[1:]:
        raise BenchError(
            f"The rows of {positive} have shape {first.shape[1:]} and those of {unlabeled} "
            f"{second.shape[1:]}. Both need the same columns."
        )
    return first, second


def _read(path: Path) -> Array:
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except OSError as error:
        raise BenchError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, EOFError):
        raise BenchError(f"{path} is not a whole .npy array. Save it with numpy.save.") from None
    if array.ndim == 0 or array.size == 0 or array.dtype.kind not in "biuf":
        raise BenchError(f"{path} must hold numbers, one row per example.")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise BenchError(f"{path} has missing or infinite values. Fill or drop them first.")
    return array[:, None] if array.ndim == 1 else array
