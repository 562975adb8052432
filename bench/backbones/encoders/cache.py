"""Features are computed once per machine, in pieces that workers share out and a kill keeps."""

import hashlib
import json
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from bench.core.files import cache_dir, replacing
from bench.core.heartbeat import still_working
from bench.core.spec import Array, digest

FORMAT = 1
PIECE_ROWS = 500
MESSAGE_SECONDS = 60


def cached_features(key: str, rows: Array, encode: Callable[[Array], Array]) -> Array:
    """Return the rows' features. `key` names all that decides them, besides the rows."""
    folder = cache_dir() / f"features-v{FORMAT}" / key
    pieces = [rows[start : start + PIECE_ROWS] for start in range(0, len(rows), PIECE_ROWS)]
    paths = [folder / f"{_key(piece)}.npy" for piece in pieces]
    done: dict[Path, Array] = {}
    last_message = time.monotonic()
    # First what no other worker has in hand; then wait for the rest.
    for timeout in (0, -1):
        for piece, path in zip(pieces, paths, strict=True):
            if path not in done:
                with suppress(Timeout), FileLock(path.with_suffix(".lock"), timeout):
                    done[path] = _load_or_encode(path, piece, encode)
                    still_working()
            if time.monotonic() > last_message + MESSAGE_SECONDS:
                last_message, share = time.monotonic(), np.mean([p.exists() for p in paths])
                print(f"Encoding {len(rows):,} rows: {share:.0%}", file=sys.stderr)
    return np.concatenate([done[path] for path in paths])


def _key(piece: Array) -> str:
    if piece.dtype == object:
        return digest(piece.tolist())
    shape = json.dumps(piece.shape).encode()
    return hashlib.sha256(shape + piece.tobytes()).hexdigest()[:16]


def _load_or_encode(path: Path, piece: Array, encode: Callable[[Array], Array]) -> Array:
    with suppress(OSError, ValueError, EOFError):
        return np.asarray(np.load(path))
    features = encode(piece)
    with suppress(OSError), replacing(path) as file:  # on a full disk it is simply made again
        np.save(file, features)
    return features
