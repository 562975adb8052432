"""The digits and the credit-card table."""

from pathlib import Path

import numpy as np

from bench.data.formats.raw import Raw
from bench.data.holdout import hold_out_test, row_hashes
from bench.errors import BenchError
from bench.spec import Array, stream

# `Time` is left out: it says when a row was recorded, and some copies lack it.
CREDITCARD_COLUMNS = [*(f"V{number}" for number in range(1, 29)), "Amount", "Class"]
CREDITCARD_ROWS = 284_807
CREDITCARD_GENUINE_KEPT = 10_000


def read_digits() -> Raw:
    from sklearn.datasets import load_digits

    x, classes = load_digits(return_X_y=True)
    return hold_out_test(x.astype(np.float32), classes)


def find_file(name: str, folder: Path) -> list[Path]:
    return [path for path in [folder / name] if path.is_file()]


def read_creditcard(files: list[Path]) -> Raw:
    table = _read_numbers(files[0], CREDITCARD_COLUMNS)
    x, classes = table[:, :-1], table[:, -1]
    if set(np.unique(classes)) != {0, 1} or (x[:, -1] < 0).any():
        raise BenchError(
            f"{files[0]} must have both 0 and 1, and nothing else, in Class, and no negative "
            "Amount. Copy the file again."
        )
    x[:, -1] = np.log1p(x[:, -1])
    x, classes = x.astype(np.float32), classes.astype(np.int64)
    order = np.argsort(row_hashes(x), kind="stable")
    genuine = stream(0, "genuine rows").permutation(order[classes[order] == 0])
    kept = np.concatenate([np.flatnonzero(classes == 1), genuine[:CREDITCARD_GENUINE_KEPT]])
    caveat = f"it has {len(x):,} of the {CREDITCARD_ROWS:,} rows"
    return hold_out_test(x[kept], classes[kept], "" if len(x) == CREDITCARD_ROWS else caveat)


def _read_numbers(path: Path, names: list[str]) -> Array:
    from bench.data.sheets import read_chunks
    from bench.data.sheets.cells import cell_error, find_column
    from bench.data.sheets.values import Kind, ValueReader

    reader, parts = ValueReader(remedy="Copy the file again."), []
    for chunk in read_chunks(path, names):
        found = list(filter(None, (find_column(chunk, name) for name in names)))
        if len(found) < len(names):
            raise BenchError(f"{path} has no header line with the columns {', '.join(names)}.")
        kinds: dict[str, Kind] = dict.fromkeys(found, "number")
        parts.append(reader.read(chunk, kinds).to_numpy(float))
        for row, column in np.argwhere(np.isnan(parts[-1]))[:1]:
            raise cell_error(chunk[found[column]], row, "not a number. Copy the file again.")
    return np.concatenate(parts)
