"""Finding a model's files and loading them. Neither pickles nor a model's own code are run."""

import functools
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from bench.encoders import ALIASES
from bench.errors import BenchError

# Move this when an encoder's features would change.
REVISION = 1
FILES = ["*.json", "*.txt", "*.model", "model*.safetensors"]


@functools.cache
def model_folder(name: str) -> Path:
    if not find_spec("transformers"):
        raise BenchError(
            f'{name} needs the pretrained extra: pip install ".[pretrained]" in the checkout.'
        )
    folder = Path(name) if Path(name).is_dir() else _download(ALIASES.get(name, name))
    if not _has_weights(folder):
        raise BenchError(f"{name} has no model.safetensors. Choose a model that has one.")
    return folder


@functools.cache
def fingerprint(name: str) -> str:
    """Of the weights, so that a model that changes under its name makes new trials."""
    content = hashlib.sha256(str(REVISION).encode())
    for path in sorted(model_folder(name).glob(FILES[-1])):
        with path.open("rb") as file:
            content.update(hashlib.file_digest(file, "sha256").digest())
    return content.hexdigest()[:16]


def require_same(name: str, expected: str) -> None:
    if fingerprint(name) != expected:
        raise BenchError(f"This machine has other weights for {name}. Use the same copy of it.")


@contextmanager
def loading(name: str, kind: str) -> Iterator[tuple[Any, Path]]:
    """The transformers module and the model's folder. Any failure inside names the model."""
    folder = model_folder(name)
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield transformers, folder
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        raise BenchError(f"{name} does not work as {kind} encoder: {reason}") from error


def load_model(transformers: Any, folder: Path) -> Any:
    model = transformers.AutoModel.from_pretrained(
        folder, use_safetensors=True, trust_remote_code=False
    )
    return model.float().eval()


def _download(repository: str) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import snapshot_download

    fetch = functools.partial(snapshot_download, repository, allow_patterns=FILES)
    # A copy at hand wins, so that reruns need no network and see the same weights.
    with suppress(Exception):
        if _has_weights(folder := Path(fetch(local_files_only=True))):
            return folder
    try:
        return Path(fetch())
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        raise BenchError(
            f"{repository} is not a folder, and could not be fetched from Hugging Face ({reason}). "
            "Check the name, or give the path of a folder that holds the model."
        ) from error


def _has_weights(folder: Path) -> bool:
    return any(folder.glob(FILES[-1]))
