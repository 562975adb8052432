"""Fetching official files, and unpacking archives."""

import logging
import shutil
import tarfile
import zipfile
import zlib
from pathlib import Path

from bench.core.errors import BenchError
from bench.core.files import partial_name
from bench.data.formats.raw import damaged
from bench.data.sources import Source

log = logging.getLogger(__name__)
ARCHIVE_SUFFIXES = (".tar.gz", ".tgz", ".tar", ".zip")


def download(source: Source, folder: Path) -> None:
    """Fill `folder`, which appears only once every file in it has passed its checksum."""
    import pooch  # slow to import

    pooch.get_logger().setLevel(logging.WARNING)
    remedy = f"Get it from {source.home} and run `bench data import {source.name} PATH`."
    if not source.downloads:
        raise BenchError(f"{source.name} was not found, and its host wants a login. {remedy}")
    staging = folder.with_name(f"{folder.name}.incomplete")
    for address, checksum in source.downloads.items():
        log.info("Downloading %s", address)
        try:
            name, downloader = address.rpartition("/")[2], pooch.HTTPDownloader(timeout=30)
            pooch.retrieve(address, f"md5:{checksum}", name, staging, downloader=downloader)
        except (OSError, ValueError) as error:
            reason = error if isinstance(error, OSError) else "it has the wrong checksum"
            raise BenchError(
                f"The download of {address} failed: {reason}. Try again, or: {remedy}"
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
