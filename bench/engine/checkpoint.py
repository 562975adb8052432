"""Saving a trial between epochs. A checkpoint that cannot be used costs time, never a result."""

import io
import time
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from bench.core.errors import first_line
from bench.core.files import replacing

FORMAT = 1
# Saving waits until training has run this many times as long as the last save took.
PATIENCE = 50


class Checkpoint:
    def __init__(self, path: Path, owner: str, warn: Callable[[str], None]) -> None:
        self._path, self._owner, self._warn = path, owner, warn
        self._next_save = 0.0

    def load(self) -> dict[str, Any] | None:
        if not self._path.exists():
            return None
        try:
            # torch.load checks no CRC, and would take flipped bytes for weights.
            with zipfile.ZipFile(self._path) as archive:
                if archive.testzip():
                    raise ValueError("a checksum does not match")
            state: dict[str, Any] = torch.load(self._path, "cpu", weights_only=True)
            if (state["format"], state["owner"]) != (FORMAT, self._owner):
                raise ValueError("another version of the code wrote it")
        except Exception as error:  # damage can surface as almost any error
            self.reject(error)
            return None
        return state

    def reject(self, error: Exception) -> None:
        self._warn(
            f"The checkpoint {self._path.name} was unusable ({first_line(error)}); started over."
        )

    def save_if_due(self, state: Callable[[], dict[str, Any]]) -> None:
        started = time.monotonic()
        if started < self._next_save:
            return
        # Through memory, because torch hides the cause of a failed write.
        content = io.BytesIO()
        torch.save({"format": FORMAT, "owner": self._owner, **state()}, content)
        try:
            with replacing(self._path) as file:
                file.write(content.getbuffer())
        except OSError as error:
            self._warn(f"No checkpoint could be written ({error.strerror}); training went on.")
        ended = time.monotonic()
        self._next_save = ended + PATIENCE * (ended - started)
