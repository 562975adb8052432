"""Finding a model's files. Neither pickles nor a model's own code are run."""

import functools
import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from bench.backbones.encoders import ALIASES
from bench.core.errors import BenchError, first_line

# Move this when an encoder's features would change.
REVISION = 1
WEIGHTS = "model*.safetensors"
FILES = ["*.json", "*.txt", "*.model", WEIGHTS, "*_Dense/model.safetensors"]
VOCABULARIES = ("tokenizer.json", "vocab.txt", "merges.txt", "*.model")


@functools.cache
def model_folder(name: str) -> Path:
    if not (find_spec("transformers") and find_spec("sentence_transformers")):
        raise BenchError(
            f'{name} needs the pretrained extra: pip install ".[pretrained]" in the checkout.'
        )
    folder = Path(name) if Path(name).is_dir() else _download(ALIASES.get(name, name))
    if lacking := _missing(folder):
        raise BenchError(f"{name} has no {lacking}. Fetch all of it, or choose another model.")
    if timm_config(folder) and not find_spec("timm"):
        raise BenchError(f"{name} needs timm, which the pretrained extra has: pip install timm")
    return folder


@functools.cache
def fingerprint(name: str, *patterns: str) -> str:
    """Of the weights and any further files, so that a model that changes is noticed."""
    content = hashlib.sha256(str(REVISION).encode())
    for path in sorted({p for each in (WEIGHTS, *patterns) for p in model_folder(name).glob(each)}):
        with path.open("rb") as file:
            content.update(hashlib.file_digest(file, "sha256").digest())
    return content.hexdigest()[:16]


def require_same(name: str, expected: str) -> None:
    if fingerprint(name) != expected:
        raise BenchError(f"This machine has other weights for {name}. Use the same copy of it.")


@contextmanager
def loading(name: str, kind: str) -> Iterator[Path]:
    """The model's folder. Any failure inside names the model."""
    folder = model_folder(name)
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield folder
    except Exception as error:
        raise BenchError(f"{name} does not work as {kind} encoder: {first_line(error)}") from error


def timm_config(folder: Path) -> dict[str, Any]:
    """How a timm model's images are prepared, which it keeps in config.json. Empty for others."""
    with suppress(OSError, ValueError):
        return dict(json.loads((folder / "config.json").read_bytes()).get("pretrained_cfg", {}))
    return {}


def _download(repository: str) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import snapshot_download

    fetch = functools.partial(snapshot_download, repository, allow_patterns=FILES)
    # A whole copy at hand wins, so that reruns need no network and see the same weights.
    with suppress(Exception):
        if not _missing(folder := Path(fetch(local_files_only=True))):
            return folder
    try:
        return Path(fetch())
    except Exception as error:
        raise BenchError(
            f"{repository} is not a folder, and could not be fetched from Hugging Face "
            f"({first_line(error)}). Check the name, or give the path of the model's folder."
        ) from error


def _missing(folder: Path) -> str:
    """The libraries put an empty tokenizer, or another pooling, in the place of an absent file."""
    needed: list[tuple[str, ...]] = [("config.json",), (WEIGHTS,)]
    if not timm_config(folder):
        needed.append(("preprocessor_config.json", *VOCABULARIES))
    if (folder / "merges.txt").exists():
        needed.append(("vocab.json", "tokenizer.json"))
    if any(folder.glob("*sentence*.json")):
        needed += [("modules.json",), ("tokenizer_config.json",)]
    with suppress(FileNotFoundError):
        modules = json.loads((folder / "modules.json").read_bytes())
        needed += [(f"{m['path']}/*.json",) for m in modules if "Pooling" in m["type"]]
    absent = (names for names in needed if not any(any(folder.glob(name)) for name in names))
    return " or ".join(next(absent, ()))
