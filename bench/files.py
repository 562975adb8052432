"""Writing files so that a crash never leaves a part of one, and reading versioned TOML."""

import os
import tomllib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from bench.errors import BenchError

PARTIAL_SUFFIX = ".partial"


def partial_name(path: Path) -> Path:
    return path.with_name(f"{path.name}.{uuid.uuid4().hex[:8]}{PARTIAL_SUFFIX}")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a temporary file that takes the place of `path` once it is whole and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = partial_name(path)
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


def check_writable(path: Path) -> None:
    """For use before slow work."""
    nearest = next(folder for folder in path.absolute().parents if folder.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise BenchError(f"{nearest} is not a folder that can be written. Choose another --out.")


def read_toml(path: Path, newest_format: int) -> dict[str, Any]:
    try:
        raw = path.read_bytes()
        encoding = "utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
        content = tomllib.loads(raw.decode(encoding))
    except OSError as error:
        raise BenchError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as error:
        raise BenchError(f"{path} is not valid TOML in UTF-8: {error}.") from None
    if (version := content.pop("format", 1)) not in range(1, newest_format + 1):
        raise BenchError(f"{path} has format {version}; this pu-baselines reads {newest_format}.")
    return content
