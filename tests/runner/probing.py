"""Running the probe plugin's grid, and reading its traces."""

import functools
import tempfile
from pathlib import Path
from typing import NamedTuple

import psutil
from helpers import PLUGIN, outcome, results_of, start

GRID = (
    "run",
    "--plugin",
    PLUGIN,
    "--datasets",
    "digits",
    "--backbone",
    "mlp3",
    "--no-mlflow",
    "--devices",
    "cpu",
)
FOUR_TRIALS = (*GRID, "--methods", "probe", "--seeds", 4)


class Visit(NamedTuple):
    trial: str
    epoch: int
    pid: int


def trace(folder):
    path = Path(folder, "trace")
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [Visit(trial, int(epoch), int(pid)) for trial, epoch, pid in map(str.split, lines)]


def launch(folder, *arguments, seconds=0, **options):
    env = {"PROBE": str(folder), "PROBE_SECONDS": str(seconds)}
    return start(*arguments, cwd=folder, env=env, **options)


def stored(folder):
    return results_of(Path(folder, "results", "runs"))


@functools.cache
def undisturbed():
    """The four trials' records from one worker that nothing happens to."""
    with tempfile.TemporaryDirectory() as folder:
        assert outcome(launch(folder, *FOUR_TRIALS, "--jobs", 1)).code == 0
        assert len(stored(folder)) == 4
        return stored(folder)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
