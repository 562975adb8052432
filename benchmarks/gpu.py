"""Checks and times a GPU, on generated data, and writes one JSON file that you can send us."""

import argparse
import copy
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean

import numpy as np
import torch

from bench.catalog.presets import resolve
from bench.catalog.registry import Registry
from bench.core.errors import describe
from bench.core.spec import Array
from bench.data.decoded import DecodedDataset
from bench.data.split import make_split
from bench.data.tasks import Task
from bench.engine import machine
from bench.engine.device_split import DeviceSplit
from bench.engine.training import Training
from bench.runner.devices import usable_devices
from bench.store import Store
from benchmarks import baseline
from benchmarks.common import python

SHAPES = {"mlp6": (30,), "lenet5": (1, 28, 28), "cnn7": (3, 32, 32), "resnet18": (3, 32, 32)}
TINY_METHODS = ("nnpu", "self_pu", "logistic")
# What is not reached by then is listed as such, so that the whole stays under 8 minutes.
SECONDS = {"speed": 190, "methods": 360, "tests": 450}
BATCH, STEPS, EPOCHS = 256, 50, 10
Check = tuple[str, Callable[[], object]]


def generated(shape: tuple[int, ...], rows: int) -> tuple[Array, Array]:
    rng = np.random.default_rng(0)
    classes = rng.integers(4, size=rows)
    x = rng.integers(150, size=(rows, *shape)) + 30 * classes.reshape(-1, *[1] * len(shape))
    return x.astype(np.uint8 if len(shape) > 1 else np.float32), classes


def training(method: str, backbone: str, device: str) -> Training:
    (x, classes), kind = generated(SHAPES[backbone], 700), Registry()[method]
    data = DecodedDataset(x[:600], classes[:600], x[600:], classes[600:], "")
    on_device = DeviceSplit(
        data, make_split(data, Task("", "", "", (2, 3)), 100, 100, 0), 0.5, 0, device
    )
    settings = resolve(kind, "smoke", (data.kind, backbone))
    return Training(kind, settings, on_device, backbone, on_device.evaluator())


def finished(run: Training) -> Training:
    while not run.finished:
        run.run_epoch()
    return run


def check_method(method: str, backbone: str, device: str) -> dict[str, object]:
    """Methods that draw on the device get other draws than on the CPU, and differ for that."""
    first = training(method, backbone, device)
    first.run_epoch()
    state = copy.deepcopy(first.state_dict())
    finished(first)
    if backbone not in ("mlp6", "lenet5"):
        return {"runs": True}
    resumed, on_cpu = training(method, backbone, device), training(method, backbone, "cpu")
    resumed.load_state_dict(state)
    on_cpu.run_epoch()
    losses = [name for name in on_cpu.history[0] if name.startswith("train/")]
    gaps = [abs(first.history[0][name] - on_cpu.history[0][name]) for name in losses]
    return {
        "runs": True,
        "repeats": finished(training(method, backbone, device)).history == first.history,
        "resumes": finished(resumed).history == first.history,
        "first_losses_differ_from_the_cpus_by": max(gaps, default=0),
    }


def trials_an_hour(folder: Path, device: str, precision: str, jobs: int, steps: int) -> float:
    """Once the workers are up."""
    store = folder / f"{precision}-{jobs}"
    sizes = {"epochs": EPOCHS, "steps": steps, "batch_size": BATCH, "positives": 0}
    python(
        *("-m", "bench", "run", "--methods", "nnpu", "--datasets", f"{folder}/images.npz:2+3"),
        *("--devices", device, "--precision", precision, "--jobs", jobs, "--seeds", jobs),
        *(f"--set={name}={value}" for name, value in sizes.items()),
        *("--results", store, "--no-mlflow"),
    )
    return round(3600 * jobs / fmean(r.run.wall_seconds for r in Store(store).records()))


def baseline_trials_an_hour(x: Array, device: str, steps: int) -> float:
    """Of the same steps alone, without a trial's evaluations."""
    labeled = (np.arange(len(x)) % 10 == 0).astype(np.float32)
    train = baseline.trainer("lenet5", x, labeled, 0.5, BATCH, device)
    train(2)
    started = time.perf_counter()
    train(steps)  # each step reads its loss, so the device has finished
    return round(3600 / (EPOCHS * (time.perf_counter() - started)))


def gpu_tests(seconds: float) -> str:
    if not (find_spec("pytest") and find_spec("hypothesis")):
        return "not run: pytest or hypothesis is missing"
    command = [sys.executable, "-m", "pytest", "-q", "-m", "gpu", "tests/methods"]
    done = subprocess.run(
        command, cwd=Path(__file__).parents[1], capture_output=True, text=True, timeout=seconds
    )
    if done.returncode:
        raise RuntimeError(done.stdout.strip().splitlines()[-1])
    return done.stdout.strip().splitlines()[-1]


def speed_checks(folder: Path, device: str, tiny: bool) -> Iterator[Check]:
    steps = 1 if tiny else STEPS
    x, classes = generated(SHAPES["lenet5"], BATCH * max(steps, 4))
    np.savez(folder / "images.npz", x=x, y=classes)
    yield "DataLoader baseline", partial(baseline_trials_an_hour, x, device, steps)
    for precision in ("fp32", "bf16")[: 1 if tiny else 2]:
        for jobs in (1,) if tiny else (1, 4, 8):
            yield (
                f"{precision}, {jobs} jobs",
                partial(trials_an_hour, folder, device, precision, jobs, steps),
            )


def method_checks(device: str, tiny: bool) -> Iterator[Check]:
    for backbone in list(SHAPES)[: 2 if tiny else None]:
        for method in TINY_METHODS if tiny else Registry().methods:
            yield f"{method} on {backbone}", partial(check_method, method, backbone, device)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda:0")
    parser.add_argument("--tiny", action="store_true", help="Only prove that this program runs.")
    parser.add_argument("--out", type=Path, default=Path("gpu-report.json"))
    given, started = parser.parse_args(), time.monotonic()
    device, problems = given.device, list[str]()
    report: dict[str, object] = {
        "format": 1,
        "device": device,
        "torch": torch.__version__,
        "problems": problems,
    }

    def run(part: str, checks: Iterator[Check]) -> None:
        found = report[part] = dict[str, object]()
        for name, check in checks:
            try:
                is_late = time.monotonic() - started > SECONDS[part] and not given.tiny
                found[name] = outcome = "not reached in time" if is_late else check()
                if isinstance(outcome, dict) and not all(
                    outcome.get(k, True) for k in ("repeats", "resumes")
                ):
                    problems.append(name)
            except (Exception, SystemExit) as error:
                found[name] = describe(error)
                problems.append(name)
            print(f"{name}: {found[name]}", file=sys.stderr, flush=True)
            given.out.write_text(json.dumps(report, indent=1))

    try:
        usable_devices([device])
    except ValueError as error:
        given.out.write_text(json.dumps(report | {"problems": [str(error)]}, indent=1))
        sys.exit(f"{error} Wrote {given.out}.")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["BENCH_CACHE_DIR"] = folder
        report["hardware"] = machine.hardware(device)
        run("speed", speed_checks(Path(folder), device, given.tiny))
        machine.prepare(device)
        run("methods", method_checks(device, given.tiny))
        if device.startswith("cuda"):
            run(
                "tests",
                iter([("pytest -m gpu", partial(gpu_tests, 470 - (time.monotonic() - started)))]),
            )
    print(f"Wrote {given.out}, with {len(problems)} problems. Speeds are trials an hour.")
    sys.exit(1 if problems else 0)


if __name__ == "__main__":
    main()
