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
from bench.core.files import sha256_of

# Move this when an encoder's features would change.
REVISION = 1
WEIGHTS = "model*.safetensors"
FILES = ["*.json", "*.txt", "*.model", WEIGHTS, "*_Dense/model.safetensors"]
PROCESSORS = ("preprocessor_config.json", "processor_config.json")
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


def fingerprint(name: str, *patterns: str) -> str:
    """Return a hash of the weights and any further files, so that a changed model is noticed."""
    paths = {path for each in (WEIGHTS, *patterns) for path in model_folder(name).glob(each)}
    content = str(REVISION).encode() + b"".join(map(sha256_of, sorted(paths)))
    return hashlib.sha256(content).hexdigest()[:16]


def image_fingerprint(name: str) -> str:
    """Return a hash of all that decides an image's features, which includes the preprocessing."""
    return fingerprint(name, "config.json", *PROCESSORS)


def require_same(name: str, expected: str) -> None:
    if expected not in (fingerprint(name), image_fingerprint(name)):
        raise BenchError(
            f"This machine has other weights or preprocessing for {name}. Use the same copy of it."
        )


@contextmanager
def loading(name: str, kind: str) -> Iterator[Path]:
    """Yield the model's folder. Any failure inside names the model."""
    folder = model_folder(name)
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield folder
    except Exception as error:
        raise BenchError(f"{name} does not work as {kind} encoder: {first_line(error)}") from error


def timm_config(folder: Path) -> dict[str, Any]:
    """Return how a timm model's images are prepared, or nothing for another kind of model."""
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
    """Name a file that is absent, for which the libraries might silently use a default."""
    needed: list[tuple[str, ...]] = [("config.json",), (WEIGHTS,)]
    if not timm_config(folder):
        needed.append((*PROCESSORS, *VOCABULARIES))
    if (folder / "merges.txt").exists():
        needed.append(("vocab.json", "tokenizer.json"))
    if any(folder.glob("*sentence*.json")):
        needed += [("modules.json",), ("tokenizer_config.json",)]
    with suppress(FileNotFoundError):
        modules = json.loads((folder / "modules.json").read_bytes())
        needed += [(f"{m['path']}/*.json",) for m in modules if "Pooling" in m["type"]]
    absent = (names for names in needed if not any(any(folder.glob(name)) for name in names))
    return " or ".join(next(absent, ()))
