"""Fetching official files, and unpacking archives."""

import http.client
import logging
import shutil
import tarfile
import urllib.request
import zipfile
import zlib
from pathlib import Path

from bench.data.formats.raw import damaged, md5
from bench.data.sources import Source
from bench.errors import BenchError
from bench.files import partial_name, replacing

log = logging.getLogger(__name__)
TIMEOUT_SECONDS = 30
ARCHIVE_SUFFIXES = (".tar.gz", ".tgz", ".tar", ".zip")


def download(source: Source, folder: Path) -> None:
    """Fill `folder`, which appears only once every file in it has passed its checksum."""
    remedy = f"Get it from {source.home} and run `bench data import {source.name} PATH`."
    if not source.downloads:
        raise BenchError(f"{source.name} was not found, and its host wants a login. {remedy}")
    staging = folder.with_name(f"{folder.name}.incomplete")
    for address, checksum in source.downloads.items():
        path = staging / address.rpartition("/")[2]
        if path.exists():
            continue
        log.info("Downloading %s", address)
        try:
            with (
                urllib.request.urlopen(address, timeout=TIMEOUT_SECONDS) as response,
                replacing(path) as file,
            ):
                shutil.copyfileobj(response, file)
                file.flush()
                if md5(Path(file.name)) != checksum:
                    raise ValueError("it was cut off or has the wrong checksum")
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise BenchError(
                f"The download of {address} failed: {error}. Try again, or: {remedy}"
            ) from error
    for path in list(staging.iterdir()):
        if path.name.endswith(ARCHIVE_SUFFIXES):
            unpack(path, staging / "unpacked")
    finished = staging / "unpacked" if (staging / "unpacked").exists() else staging
    shutil.rmtree(folder, ignore_errors=True)
    finished.replace(folder)
    shutil.rmtree(staging, ignore_errors=True)


def unpack(archive: Path, folder: Path) -> None:
    building = partial_name(folder)
    try:
        if archive.suffix == ".zip":
            with zipfile.ZipFile(archive) as zipped:
                zipped.extractall(building)
        else:
            with tarfile.open(archive) as tar:
                tar.extractall(building, filter="data")
        shutil.rmtree(folder, ignore_errors=True)
        building.replace(folder)
    except (tarfile.TarError, zipfile.BadZipFile, EOFError, zlib.error) as error:
        raise damaged(archive, str(error).splitlines()[0]) from error
    finally:
        shutil.rmtree(building, ignore_errors=True)
