"""Checks and times a GPU, on generated data, and writes one JSON file that you can send us."""

import argparse
import copy
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from statistics import fmean

import joblib
import numpy as np
import torch

from bench.core.errors import describe
from bench.core.recipe import PLAIN, Recipe
from bench.core.spec import Array
from bench.datasets.decoded import DecodedDataset
from bench.datasets.split import make_split
from bench.datasets.tasks import Task
from bench.engine import machine
from bench.engine.device_split import DeviceSplit
from bench.engine.precision import uses_bf16
from bench.engine.training import Training
from bench.plugins.registry import Registry
from bench.runner.execute.devices import usable_devices
from bench.settings.presets import resolve
from bench.store import Store
from benchmarks import baseline
from benchmarks.common import python

MODERN = Recipe("modern", augmentations=("flip", "shift", "colour", "cutout"))
COLOUR, GREY = (3, 32, 32), (1, 28, 28)
# The shape of a row and the recipe, for each backbone that every method is tried on.
CASES = {
    "fastcnn": (COLOUR, MODERN),
    "lenet5": (GREY, PLAIN),
    "mlp6": ((30,), PLAIN),
    "cnn7": (COLOUR, PLAIN),
    "resnet18": (COLOUR, PLAIN),
}
ONLY_RUN = ("cnn7", "resnet18")  # too slow on a CPU to be compared with it
TINY_METHODS = ("self_pu", "logistic")
# What is not reached by then is listed as such, so that the whole stays under 10 minutes.
SECONDS = {"speed": 270, "methods": 480, "tests": 540}
LAST_SECOND = 570
MODERN_ROWS = 50_000  # a fifth are tested, as many as in CIFAR
BATCH, STEPS, EPOCHS = 256, 50, 10
Check = tuple[str, Callable[[], object]]


def generated(shape: tuple[int, ...], rows: int) -> tuple[Array, Array]:
    rng = np.random.default_rng(0)
    classes = rng.integers(4, size=rows)
    x = rng.integers(150, size=(rows, *shape), dtype=np.uint8)
    x += 30 * classes.astype(np.uint8).reshape(-1, *[1] * len(shape))
    return x if len(shape) > 1 else x.astype(np.float32), classes


def training(method: str, backbone: str, device: str, rows: int) -> Training:
    (shape, recipe), kind = CASES[backbone], Registry()[method]
    x, classes = generated(shape, rows)
    held = rows // 7
    data = DecodedDataset(x[:-held], classes[:-held], x[-held:], classes[-held:], "")
    split = make_split(data, Task("", "", "", (2, 3)), held, held, 0)
    on_device = DeviceSplit(data, split, 0.5, 0, device)
    settings = resolve(kind, "smoke", (data.kind, backbone), recipe=recipe)
    bf16 = uses_bf16("auto", backbone, device)
    return Training(kind, settings, on_device, backbone, on_device.evaluator(), bf16, recipe)


def finished(run: Training) -> Training:
    while not run.finished:
        run.run_epoch()
    return run


def check_method(method: str, backbone: str, device: str, rows: int) -> dict[str, object]:
    """Check that a method runs, repeats and resumes on a device, and compare it with the CPU.

    Random draws differ between devices, so losses that use augmentation differ too.
    """
    new = partial(training, method, backbone, rows=rows)
    first = new(device)
    first.run_epoch()
    state = copy.deepcopy(first.state_dict())
    finished(first)
    if backbone in ONLY_RUN:
        return {"runs": True}
    resumed, on_cpu = new(device), new("cpu")
    resumed.load_state_dict(state)
    on_cpu.run_epoch()
    losses = [name for name in on_cpu.history[0] if name.startswith("train/")]
    gaps = [abs(first.history[0][name] - on_cpu.history[0][name]) for name in losses]
    return {
        "runs": True,
        "repeats": finished(new(device)).history == first.history,
        "resumes": finished(resumed).history == first.history,
        "first_losses_differ_from_the_cpus_by": max(gaps, default=0),
    }


def trials_an_hour(images: Path, jobs: int, *options: object) -> float:
    """Measure how many nnPU trials finish in an hour, not counting the workers' start."""
    with tempfile.TemporaryDirectory() as store:
        python(
            *("-m", "bench", "run", "--methods", "nnpu", "--datasets", f"{images}:2+3", *options),
            *("--jobs", jobs, "--seeds", jobs, "--results", store, "--no-mlflow"),
        )
        return round(3600 * jobs / fmean(r.run.wall_seconds for r in Store(Path(store)).records()))


def baseline_trials_an_hour(x: Array, device: str, steps: int) -> float:
    """Measure the baseline's trials an hour, counting only the steps and no evaluations."""
    labeled = (np.arange(len(x)) % 10 == 0).astype(np.float32)
    train = baseline.trainer("lenet5", x, labeled, 0.5, BATCH, device)
    train(2)
    started = time.perf_counter()
    train(steps)  # each step reads its loss, so the device has finished
    return round(3600 / (EPOCHS * (time.perf_counter() - started)))


def modern_baseline_trials_an_hour(x: Array, device: str, workers: int, tiny: bool) -> float:
    """Measure the modern baseline's trials an hour, without its start or any evaluation.

    The speed comes from the extra time that a longer loop takes.
    """
    settings = resolve(Registry()["nnpu"], "short", ("image", "fastcnn"), recipe=MODERN)
    more, seconds = 2 if tiny else 60 * max(1, workers // 2), []
    for steps in (1, 1, 1 + more):
        started = time.perf_counter()
        baseline.modern_loop(x, len(x) // 10, 0.5, settings, steps, device, workers)
        seconds.append(time.perf_counter() - started)
    extra = seconds[2] - (0 if tiny else seconds[1])  # two steps are lost in the noise
    return round(3600 * more / extra / (settings.epochs * settings.steps), 1)


def gpu_tests(seconds: float) -> str:
    if not (find_spec("pytest") and find_spec("hypothesis")):
        raise RuntimeError("The tests need pytest and hypothesis.")
    command = [sys.executable, "-m", "pytest", "-q", "tests/engine/test_gpu.py"]
    done = subprocess.run(
        command, cwd=Path(__file__).parents[1], capture_output=True, text=True, timeout=seconds
    )
    if done.returncode:
        raise RuntimeError(done.stdout.strip().splitlines()[-1])
    return done.stdout.strip().splitlines()[-1]


def modern_speed_checks(folder: Path, device: str, jobs: list[int], tiny: bool) -> Iterator[Check]:
    """Yield checks that time whole `short` trials on data of CIFAR's size."""
    x, classes = generated(COLOUR, 500 if tiny else MODERN_ROWS)
    np.savez(images := folder / "colour.npz", x=x, y=classes)
    options = ["--devices", device, "--recipe", "modern", "--budget", "smoke" if tiny else "short"]
    options += ["--augmentations", ",".join(MODERN.augmentations)]
    for workers in (0,) if tiny else (0, joblib.cpu_count()):
        check = partial(modern_baseline_trials_an_hour, x, device, workers, tiny)
        yield f"modern, DataLoader baseline, {workers} workers", check
    for count in jobs:
        yield f"modern, {count} jobs", partial(trials_an_hour, images, count, *options)


def plain_speed_checks(folder: Path, device: str, jobs: list[int], tiny: bool) -> Iterator[Check]:
    """Yield checks that time LeNet-5, and a DataLoader loop of the same steps."""
    steps = 1 if tiny else STEPS
    x, classes = generated(GREY, BATCH * max(steps, 4))
    np.savez(images := folder / "grey.npz", x=x, y=classes)
    yield "plain, DataLoader baseline", partial(baseline_trials_an_hour, x, device, steps)
    sizes = {"epochs": EPOCHS, "steps": steps, "batch_size": BATCH, "positives": 0}
    options = ["--devices", device, *(f"--set={name}={value}" for name, value in sizes.items())]
    for count in () if tiny else jobs:
        yield f"plain, {count} jobs", partial(trials_an_hour, images, count, *options)


def method_checks(device: str, tiny: bool) -> Iterator[Check]:
    for backbone, (_, recipe) in list(CASES.items())[: 2 if tiny else None]:
        for method in TINY_METHODS if tiny else Registry().methods:
            check = partial(check_method, method, backbone, device, 105 if tiny else 700)
            yield f"{method} on {backbone}, {recipe.name}", check


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda:0")
    parser.add_argument("--parts", nargs="+", choices=SECONDS, default=[*SECONDS])
    parser.add_argument("--jobs", nargs="+", type=int, default=[1, 8], help="Trials at once.")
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

    def run(part: str, checks: Iterable[Check]) -> None:
        if part not in given.parts:
            return
        found = report[part] = dict[str, object]()
        for name, check in checks:
            try:
                if time.monotonic() - started > SECONDS[part] and not given.tiny:
                    raise TimeoutError("It was not reached in time.")
                found[name] = outcome = check()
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
        options = Path(folder), device, given.jobs[: 1 if given.tiny else None], given.tiny
        run("speed", chain(modern_speed_checks(*options), plain_speed_checks(*options)))
        machine.prepare(device)
        run("methods", method_checks(device, given.tiny))
        if device.startswith("cuda"):
            left = LAST_SECOND - (time.monotonic() - started)
            run("tests", [("pytest", partial(gpu_tests, left))])
    print(f"Wrote {given.out}, with {len(problems)} problems. Speeds are trials an hour.")
    sys.exit(1 if problems else 0)


if __name__ == "__main__":
    main()
