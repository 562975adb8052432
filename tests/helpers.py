"""What several test files share."""

import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import safetensors.numpy
import torch

from bench.core.recipe import PLAIN, Recipe
from bench.core.spec import TrialSpec
from bench.datasets.builtin import DATASETS
from bench.datasets.decoded import DecodedDataset, open_decoded
from bench.datasets.split import make_split, resolve_sizes
from bench.datasets.tasks import TASKS
from bench.engine.device_split import DeviceSplit
from bench.engine.training import Training
from bench.plugins.registry import Registry
from bench.settings import presets
from bench.store import Metadata, Record, Run, Store
from bench.userdata.benchmark.obtaining import Source

ROOT = Path(__file__).parents[1]
METHODS = list(Registry().methods)
MODERN = Recipe("modern")
PLUGIN = ROOT / "tests" / "runner" / "probe_plugin.py"
BENCH = [sys.executable, "-m", "bench"]


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


def tensor(*values):
    return torch.tensor(values, dtype=torch.float64)


def close(expected, tolerance=1e-6):
    return pytest.approx(np.asarray(expected, float), abs=tolerance)


def digits():
    return open_decoded(Source(DATASETS["digits"]).obtain().hash)


def digit_images(side=28, channels=1):
    """The digits, enlarged to bytes that a convolutional network takes."""
    data = digits()

    def enlarge(x):
        small = torch.from_numpy(np.array(x)).view(-1, 1, 8, 8) * 15
        large = torch.nn.functional.interpolate(small, side).expand(-1, channels, -1, -1)
        return large.byte().contiguous().numpy()

    test_x, test_classes = data.test_x[:40], data.test_classes[:40]
    return DecodedDataset(
        enlarge(data.train_x), data.train_classes, enlarge(test_x), test_classes, ""
    )


def device_split(data=None, labeled=None, validation=None, seed=0, device="cpu"):
    data, task = data or digits(), TASKS["digits"]
    split = make_split(data, task, *resolve_sizes(data, task, labeled, validation), seed)
    return DeviceSplit(data, split, split.true_prior, seed, device)


def training(
    name,
    on_device=None,
    budget="smoke",
    backbone=None,
    bf16=False,
    recipe=PLAIN,
    replay=True,
    may_flip=False,
    **overrides,
):
    on_device, kind = on_device or device_split(), Registry()[name]
    backbone = backbone or ("mlp6" if on_device.data.kind == "table" else "lenet5")
    settings = presets.resolve(kind, budget, (on_device.data.kind, backbone), overrides, recipe)
    evaluator = on_device.evaluator()
    # Scoring all the watched rows would take longer than a test's few steps.
    evaluator = replace(evaluator, watched=evaluator.watched.subset(slice(32)))
    return Training(kind, settings, on_device, backbone, evaluator, bf16, recipe, replay, may_flip)


def finish(run):
    while not run.finished:
        run.run_epoch()
    return run


def same_weights(first, second):
    ours, theirs = first.method.state_dict(), second.method.state_dict()
    return all(torch.equal(ours[name], theirs[name]) for name in ours)


def manuals_forest(folder):
    """Write the manual's scikit-learn method into a folder, and return the file."""
    page = (ROOT / "docs/adding-a-method.md").read_text("utf-8")
    (folder / "forest.py").write_text(page.split("```python\n")[1].split("```")[0], "utf-8")
    return folder / "forest.py"


def make_record(
    method="nnpu", dataset="fmnist1", seed=0, accuracy=0.9, *, spec=None, metadata=None, **fields
):
    """A made-up record whose second epoch is the best on validation and has `accuracy`."""
    curves = {
        "accuracy": [0.5, accuracy, accuracy - 0.1],
        "val_accuracy": [0.5, 0.9, 0.8],
        "proxy_accuracy": [0.8, 1.1, 1.2],
        "positive_rate": [0.1, 0.3, 0.2],
        "train_positive_rate": [0.1, 0.3, 0.2],
        **{name: [0.5, 0.75, 0.6] for name in ("auc", "precision", "recall")},
    }
    needs = {"nnpu": ("prior",), "lagam": ("support",), "supervised": ("labels",)}.get(method, ())
    trial_spec = {
        **{"method": method, "method_revision": 1, "core_revision": 1, "seed": seed},
        **{"settings": {"epochs": 3}, "dataset": dataset, "data_hash": "abc", "labeled": 1000},
        **{"validation": 500, "protocol": "paper", "backbone": "lenet5", "prior": "true"},
        "precision": "auto",
    }
    trial_about = {
        **{"role": "preset", "budget": "short", "title": method, "order": 1, "needs": needs},
        **{"dataset_title": dataset, "dataset_order": 0},
    }
    return Record(
        spec=TrialSpec(**trial_spec | (spec or {})),
        metadata=Metadata(**trial_about | (metadata or {})),
        **{
            "status": "ok",
            "curves": curves | fields.pop("curves", {}),
            "run": Run(finished=1.0, cpu_seconds=10 + len(method), device="cpu", hardware="a CPU"),
            **{"prior": 0.3, "true_prior": 0.3},
            **fields,
        },
    )


def results_of(folder):
    """A store's records without what legitimately differs between runs."""
    records = Store(Path(folder)).records()
    return {r.spec.id: r.model_dump(exclude={"run", "warnings", "files_read"}) for r in records}


def without_replaced_options(words):
    replaced = {
        place
        for place, word in enumerate(words)
        if word.startswith("--") and word in words[place + 1 :]
        if word not in ("--set", "--plugin", "--param") and not words[place + 1].startswith("--")
    }
    return [word for place, word in enumerate(words) if not {place, place - 1} & replaced]


def start(*arguments, cwd, env=None, **options):
    return subprocess.Popen(
        [*BENCH, *without_replaced_options(list(map(str, arguments)))],
        cwd=cwd,
        env=os.environ | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )


def outcome(process):
    try:
        out, err = process.communicate(timeout=300)
    finally:
        process.kill()
    return Outcome(process.returncode, out, err)


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


@contextmanager
def serving(folder):
    """Serve a folder on loopback, and give its address."""
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def require(found, what):
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")
    return found


def program(*names):
    return require(next(filter(None, map(shutil.which, names)), None), names[0])


def stored_model(name, target):
    """A copy of an earlier release's folder, whose weights are kept as text."""
    shutil.copytree(ROOT / "tests/stored" / name, target)
    tensors = json.loads((target / "tensors.json").read_text())
    arrays = {name: np.array(values, kind) for name, (kind, values) in tensors.items()}
    safetensors.numpy.save_file(arrays, target / "model.safetensors")
    return target
