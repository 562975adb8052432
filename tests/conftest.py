import gc
import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
# No test may download a model, or find one that was downloaded. These are read on import.
os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(Path(__file__).with_name("no-models")))
torch.set_num_threads(1)


def pytest_addoption(parser):
    parser.addoption("--update-golden", action="store_true", help="Record moved revisions.")


def pytest_collection_finish():
    gc.freeze()  # or every collection scans all of torch


def pytest_runtest_setup(item):
    torch.set_flush_denormal(False)  # a trial in this process sets it, and hypothesis objects
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("no CUDA device")


@pytest.fixture(scope="session", autouse=True)
def _private_environment(tmp_path_factory):
    """No test touches the user's cache, data or MLflow server."""
    for name in ("BENCH_DATA_DIR", "MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME"):
        os.environ.pop(name, None)
    os.environ.update(
        BENCH_CACHE_DIR=str(tmp_path_factory.mktemp("cache")),
        MLFLOW_DISABLE_TELEMETRY="true",
        MLFLOW_MODEL_CATALOG_URI="",
    )


@pytest.fixture(autouse=True)
def _only_loopback_downloads(monkeypatch):
    from bench.datasets import download

    def guarded(address, target, fetch=download._fetch_the_rest):
        if not address.startswith("http://127.0.0.1:"):
            pytest.fail(f"The test would download {address}.")
        return fetch(address, target)

    monkeypatch.setattr(download, "_fetch_the_rest", guarded)


@pytest.fixture
def fresh_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BENCH_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def cli(here, capfd, monkeypatch):
    """The command line in this process, in an empty folder. Its workers are real processes.

    A later option replaces an earlier one, so that a test can vary a shared command.
    """
    from helpers import Outcome, without_replaced_options

    from bench.cli import main

    def call(*arguments, verbatim=False):
        words = list(map(str, arguments))
        words = words if verbatim else without_replaced_options(words)
        monkeypatch.setattr("sys.argv", ["bench", *words])
        with pytest.raises(SystemExit) as ended:
            main()
        return Outcome(ended.value.code, *capfd.readouterr())

    return call
