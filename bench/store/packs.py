"""A store's files in archives, which take a sixth of the room. `tar xf` gives them back."""

import io
import lzma
import tarfile
from collections.abc import Mapping
from pathlib import Path

from bench.core.errors import BenchError, first_line
from bench.core.files import replacing

SUFFIX = ".tar.xz"
PLANS = "plans"


def pack_of(dataset: str) -> str:
    """One for each source, so that a run opens only those that it needs."""
    return "trials-" + dataset.partition(":")[0]


def read_pack(path: Path) -> Mapping[str, bytes]:
    try:
        with tarfile.open(fileobj=io.BytesIO(lzma.decompress(path.read_bytes()))) as archive:
            return {m.name: file.read() for m in archive if (file := archive.extractfile(m))}
    except (lzma.LZMAError, tarfile.TarError) as error:
        raise BenchError(f"{path} is damaged ({first_line(error)}). Copy it again.") from error


def write_pack(path: Path, files: Mapping[str, bytes]) -> None:
    """The same files, in the same order, give the same bytes."""
    with replacing(path) as file, tarfile.open(fileobj=file, mode="w:xz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
