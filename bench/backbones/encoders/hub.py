"""Finding a model's files. Neither pickles nor a model's own code are run."""

import functools
import hashlib
import json
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from bench.backbones.encoders import ALIASES, DEFAULT_ENCODER, PIXELS
from bench.core.errors import BenchError, first_line, option
from bench.core.files import sha256_of

log = logging.getLogger(__name__)
# Move this when an encoder's features would change.
REVISION = 1
WEIGHTS = "model*.safetensors"
FILES = ["*.json", "*.txt", "*.model", WEIGHTS, "*_Dense/model.safetensors"]
PROCESSORS = ("preprocessor_config.json", "processor_config.json")
VOCABULARIES = ("tokenizer.json", "vocab.txt", "merges.txt", "*.model")


@functools.cache
def model_folder(name: str) -> Path:
    """Return the folder of a model's files, which are downloaded if need be."""
    is_timm = name.startswith("timm/") or timm_config(Path(name))
    if not (is_timm or (find_spec("transformers") and find_spec("sentence_transformers"))):
        raise BenchError(
            f'{name} needs the pretrained extra: pip install ".[pretrained]" in the checkout.'
        )
    folder = Path(name) if Path(name).is_dir() else _download(ALIASES.get(name, name))
    if lacking := _missing(folder):
        raise BenchError(f"{name} has no {lacking}. Fetch all of it, or choose another model.")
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
    try:
        if not timm_config(folder):
            import transformers

            transformers.logging.set_verbosity_error()
            transformers.logging.disable_progress_bar()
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
    log.info("Downloading %s from Hugging Face. This happens once.", repository)
    try:
        return Path(fetch())
    except Exception as error:
        remedy = "Check the name, or give the path of the model's folder"
        if repository == DEFAULT_ENCODER:
            remedy = (
                f"Try again online, or fit with {option('backbone', PIXELS)}, which ranks worse"
            )
        raise BenchError(
            f"{repository} could not be fetched from Hugging Face ({first_line(error)}). {remedy}."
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
