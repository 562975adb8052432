"""Setting a process up for training, and recording what it ran on."""

import ctypes
import functools
import gc
import importlib.metadata
import os
import platform
import re
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import torch
from threadpoolctl import threadpool_limits

from bench.store import Run

# Read when a process starts, so whoever starts a worker must pass them.
WORKER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # glibc otherwise returns each large activation to the system and faults it in again.
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**32),
    "CUBLAS_WORKSPACE_CONFIG": ":4096:8",
}
# Adam asks the GPU about its stream at every step, even for weights on the CPU.
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4
LIBRARIES = ("pu-baselines", "torch", "numpy", "scikit-learn")


def finish_imports() -> None:
    """The first optimizer loads torch's compiler: seconds that no trial should be charged for."""
    torch.optim.SGD([torch.zeros(1)])


def prepare(device: str) -> None:
    # The thread count changes the weights, and one thread a trial is the fastest use of cores.
    torch.set_num_threads(1)
    # Weight decay drives dead units' weights to denormals, which CPUs handle very slowly.
    torch.set_flush_denormal(True)
    finish_imports()
    # What the last trial freed is scattered over the heap, and would add to this one's peak.
    gc.collect()
    with suppress(AttributeError):  # only glibc has it
        ctypes.CDLL(None).malloc_trim(0)
    set_up_gpu(device)


def set_up_gpu(device: str) -> None:
    if device.startswith("cuda"):
        os.environ.setdefault(
            "CUBLAS_WORKSPACE_CONFIG", WORKER_ENVIRONMENT["CUBLAS_WORKSPACE_CONFIG"]
        )
        torch.cuda.set_device(torch.device(device).index or 0)
        torch.use_deterministic_algorithms(True, warn_only=True)
        # That mode would also fill every new allocation.
        torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
        torch.backends.cudnn.allow_tf32 = False


@contextmanager
def isolated_torch_state(device: str = "cpu") -> Iterator[None]:
    """For training in the caller's process: one thread, and its torch is left as it was."""
    threads, was_deterministic = (
        torch.get_num_threads(),
        torch.are_deterministic_algorithms_enabled(),
    )
    warn_only, tf32 = (
        torch.is_deterministic_algorithms_warn_only_enabled(),
        torch.backends.cudnn.allow_tf32,
    )
    # Seeding reaches every GPU. Asking for the state of one starts CUDA, so a CPU run does not.
    uses_gpus = device.startswith("cuda") or torch.cuda.is_initialized()
    gpus = range(torch.cuda.device_count() if uses_gpus else 0)
    torch.set_num_threads(1)
    try:
        with (
            threadpool_limits(1),
            torch.random.fork_rng(gpus, device_type="cuda"),
            torch.enable_grad(),
        ):
            set_up_gpu(device)
            yield
    finally:
        torch.set_num_threads(threads)
        if device.startswith("cuda"):
            torch.use_deterministic_algorithms(was_deterministic, warn_only=warn_only)
            torch.backends.cudnn.allow_tf32 = tf32


borrowed = isolated_torch_state


def become_a_cpu_worker() -> None:
    """In a forked process, which has missed the start at which its environment is read."""
    os.environ.update(WORKER_ENVIRONMENT | NO_GPU)
    threadpool_limits(1)
    with suppress(AttributeError):  # only glibc has it
        for parameter, value in ((M_MMAP_MAX, 0), (M_TRIM_THRESHOLD, 2**31 - 1)):
            ctypes.CDLL(None).mallopt(parameter, value)


class Meter:
    """A trial's cost, on top of what it had cost when its checkpoint was written."""

    def __init__(self) -> None:
        with suppress(OSError):  # Linux lets a long-lived worker reset its peak
            Path("/proc/self/clear_refs").write_text("5")
        self._cpu, self._wall = time.process_time(), time.monotonic()
        self.earlier = {"cpu_seconds": 0.0, "wall_seconds": 0.0, "peak_memory_mb": 0.0}

    def read(self) -> dict[str, float]:
        earlier = self.earlier
        return {
            "cpu_seconds": round(earlier["cpu_seconds"] + time.process_time() - self._cpu, 2),
            "wall_seconds": round(earlier["wall_seconds"] + time.monotonic() - self._wall, 2),
            "peak_memory_mb": max(earlier["peak_memory_mb"], _peak_memory_mb()),
        }


def describe_run(meter: Meter, device: str, bf16: bool, resumed_from: int) -> Run:
    return Run.model_validate(
        {
            **meter.read(),
            "finished": round(time.time(), 3),
            "resumed_from": resumed_from,
            "device": device,
            "hardware": hardware(device),
            "precision": "bf16" if bf16 else "fp32",
            "threads": torch.get_num_threads(),
            "commit": _commit(),
            "versions": _versions(),
        }
    )


@functools.cache
def hardware(device: str) -> str:
    if device.startswith("cuda"):
        with suppress(RuntimeError, AssertionError):  # a failed trial needs its record too
            return torch.cuda.get_device_name(device)
        return device
    if device == "mps":
        return f"Apple GPU ({platform.machine()}, MPS)"
    model = _proc_field("cpuinfo", "model name") or platform.machine()
    return f"{model} ({torch.backends.cpu.get_cpu_capability()})"


def _peak_memory_mb() -> float:
    if peak := _proc_field("self/status", "VmHWM"):
        return round(int(peak.split()[0]) / 2**10)
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit)


def _proc_field(file: str, name: str) -> str:
    with suppress(OSError):
        if found := re.search(rf"^{name}\s*:\s*(.*)", Path("/proc", file).read_text(), re.M):
            return found[1]
    return ""


@functools.cache
def _versions() -> dict[str, str]:
    versions = {name: importlib.metadata.version(name) for name in LIBRARIES}
    return {"python": platform.python_version(), **versions}


@functools.cache
def _commit() -> str:
    """The checkout's commit; nothing for an installed package, even inside someone's repository."""
    root = Path(__file__).parents[2]
    if not (root / ".git").exists():
        return ""
    command = ["git", "--no-optional-locks", "describe", "--always", "--dirty", "--abbrev=12"]
    with suppress(OSError):
        return subprocess.run(command, cwd=root, capture_output=True, text=True).stdout.strip()
    return ""
