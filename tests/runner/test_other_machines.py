"""Whole commands, as on a machine where CUDA counts a GPU, and as on one without POSIX."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from helpers import program
from runner import beside_a_gpu
from userdata.samples import customers

from bench.store import Store


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """What came of each use in `beside_a_gpu`. They share a process, since starting one is slow."""
    if sys.platform != "linux" or not torch.version.cuda or torch.cuda.is_available():
        pytest.skip("the stand-in needs torch's CUDA build for Linux, and no real GPU")
    folder, source = tmp_path_factory.mktemp("gpu"), Path(__file__).with_name("counted_gpu.c")
    library = folder / "counted_gpu.so"
    subprocess.run([program("gcc", "cc"), "-shared", "-fPIC", "-o", library, source], check=True)
    customers()[0].to_csv(folder / "data.csv", index=False)
    env = os.environ | {"LD_PRELOAD": str(library), "CUDA_VISIBLE_DEVICES": "0"}
    subprocess.run([sys.executable, "-P", beside_a_gpu.__file__], cwd=folder, env=env, check=True)
    return json.loads((folder / "outcomes.json").read_text())


@pytest.mark.parametrize("use", [use.__name__ for use in beside_a_gpu.USES])
def test_the_cpu_trains_beside_a_gpu(use, outcomes):
    assert outcomes[use] == "ok"


# Libraries choose their own way by `sys.platform`, so the modules are hidden from our code alone.
WITHOUT_POSIX = """
import builtins, ctypes, os, pathlib, signal, sys, types

def is_ours():
    return sys._getframe(2).f_globals.get("__name__", "").startswith("bench")

def hide(module, *names):
    class Hiding(types.ModuleType):
        def __getattribute__(self, name):
            if name in names and is_ours():
                raise AttributeError(name)
            return super().__getattribute__(name)
    module.__class__ = Hiding

def importing(name, *rest, real=builtins.__import__, **options):
    if name in ("resource", "fcntl", "pwd", "grp", "termios", "pty", "tty") and is_ours():
        raise ModuleNotFoundError(name)
    return real(name, *rest, **options)

def opening(path, *rest, real=pathlib.Path.open, **options):
    if path.is_relative_to("/proc"):
        raise FileNotFoundError(path)
    return real(path, *rest, **options)

def loading(library, name, *rest, real=ctypes.CDLL.__init__, **options):
    if name is None and is_ours():
        raise TypeError("argument of type 'NoneType' is not iterable")
    real(library, name, *rest, **options)

builtins.__import__, pathlib.Path.open, ctypes.CDLL.__init__ = importing, opening, loading
hide(os, "fork", "setsid", "killpg", "getuid", "uname", "sched_getaffinity", "WNOHANG")
hide(signal, "SIGKILL", "SIGALRM", "SIGHUP", "SIGPIPE")
"""
COMMANDS = """
import bench, importlib, pkgutil
for module in pkgutil.walk_packages(bench.__path__, "bench."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)
bench.run(methods="nnpu", datasets="digits", budget="smoke", seeds=1, jobs=1, no_mlflow=True)
"""


def test_importing_and_running_need_nothing_that_only_posix_has(here):
    (here / "sitecustomize.py").write_text(WITHOUT_POSIX)
    env = os.environ | {"PYTHONPATH": str(here)}
    subprocess.run([sys.executable, "-c", COMMANDS], env=env, check=True)
    (record,) = Store(here / "results/runs").records()
    assert record.status == "ok", record.error
    assert record.run.peak_memory_mb == 0  # so the worker, too, had neither /proc nor `resource`
