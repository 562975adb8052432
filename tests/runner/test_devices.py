"""GPUs, on stand-ins."""

import json
import os
import subprocess
import sys

import joblib
import pytest
import torch
from helpers import ROOT, make_record

from bench.backbones import cnn
from bench.core.errors import BenchError
from bench.engine import machine, trial
from bench.engine.job import Job
from bench.runner import devices, gpu_probe
from bench.runner.devices import Placement, slot_devices, usable_devices
from bench.store import Store

TWO_BY_TWO = ["cuda:0", "cuda:0", "cuda:1", "cuda:1"]
SMOKE = (
    "run",
    "--methods",
    "nnpu",
    "--datasets",
    "digits",
    "--budget",
    "smoke",
    "--seeds",
    1,
    "--no-mlflow",
)
without_a_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="this machine's GPU works")


def job(**facts):
    return Job(make_record(), **facts)


@pytest.fixture
def gpus(monkeypatch):
    def have(*found):
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(found))
        monkeypatch.setattr(
            devices, "probe_gpus", lambda names: {n: found[int(n[-1])] for n in names}
        )

    return have


def test_a_broken_gpu_is_left_out_unless_it_was_named(gpus):
    gpus(8e9, "no kernel image is available")
    assert usable_devices([]) == usable_devices(["cuda"]) == {"cuda:0": 8e9}
    with pytest.raises(BenchError, match="cuda:1 cannot be used: no kernel image"):
        usable_devices(["cuda:0", "cuda:1"])
    with pytest.raises(BenchError, match="'cuda:2' is not available"):
        usable_devices(["cuda:2"])


@without_a_gpu
def test_a_gpu_that_only_counts_gets_one_message_and_the_cpu_trains(cli, here, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    result = cli(*SMOKE)
    assert (result.code, result.err.count("cannot be used")) == (0, 1)
    assert gpu_probe.probe("cuda:0").rstrip(".") in result.err
    assert [r.run.device for r in Store(here / "results/runs").records()] == ["cpu"]
    assert cli(*SMOKE, "--devices", "cuda:1").code == 2


@without_a_gpu
def test_a_device_that_fails_in_the_worker_leaves_its_cause(tmp_path):
    record, _ = trial.run_trial(job(), "cuda:0", tmp_path / "checkpoint.pt")
    assert (record.status, "set_device" in record.error) == ("failed", True)


def test_a_worker_that_dies_while_starting_leaves_its_cause(cli, here, monkeypatch):
    (here / "torch.py").write_text("raise ImportError('libcudnn is missing')")
    monkeypatch.setenv("PYTHONPATH", str(here))
    monkeypatch.setattr("bench.runner.pool._can_fork", lambda: False)
    assert cli(*SMOKE).code == 1
    assert "libcudnn is missing" in next(Store(here / "results/runs").records()).error


def test_mps_is_used_only_on_request(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert (list(usable_devices([])), list(usable_devices(["mps"]))) == (["cpu"], ["mps"])
    assert "MPS" in machine.hardware("mps")


def test_on_mps_pooling_takes_the_form_with_a_forward_derivative(monkeypatch):
    class OnMps(torch.Tensor):
        device = torch.device("mps")

    maps = torch.randn(2, 3, 6, 6)
    expected = cnn._max_pool(maps)
    monkeypatch.delattr(cnn.functional, "max_pool2d")
    assert torch.equal(cnn._max_pool(maps.as_subclass(OnMps)), expected)


def test_trials_share_a_gpu_as_far_as_cores_go(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 4)
    assert slot_devices(["cuda:0", "cuda:1"], None) == TWO_BY_TWO
    assert (slot_devices(["cpu"], None), slot_devices(["cuda:1"], 3)) == (
        ["cpu"] * 4,
        ["cuda:1"] * 3,
    )


def test_a_lone_trial_gets_a_whole_gpu():
    placement = Placement(TWO_BY_TWO)
    assert [placement.take(job()) for _ in range(2)] == [0, 2]
    assert placement.free_slot(job(alone=True)) is None
    placement.release(0)
    assert (placement.take(job(alone=True)), placement.take(job())) == (0, 3)
    assert placement.free_slot(job()) is None


@pytest.mark.parametrize(
    "message",
    [
        "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling cublasCreate(handle)",
        "cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED",
        "FIND was unable to find an engine to execute this computation",
    ],
)
def test_a_crowded_card_is_a_lack_of_memory(message):
    assert trial._is_out_of_memory(RuntimeError(message))
    assert not trial._is_out_of_memory(RuntimeError("shapes cannot be multiplied"))


def test_a_fit_sets_a_gpu_up_and_leaves_its_generators_and_modes(monkeypatch):
    states = {0: "first", 1: "second"}
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "set_device", lambda index: None)
    monkeypatch.setattr(torch.cuda, "get_rng_state", states.get)
    monkeypatch.setattr(torch.cuda, "set_rng_state", lambda state, gpu: states.update({gpu: state}))
    monkeypatch.setattr(torch.utils.deterministic, "fill_uninitialized_memory", True)
    with machine.isolated_torch_state("cuda:1"):
        states.update({0: "reseeded", 1: "reseeded"})
        assert torch.are_deterministic_algorithms_enabled()
        assert not torch.utils.deterministic.fill_uninitialized_memory
    assert (states, torch.are_deterministic_algorithms_enabled()) == (
        {0: "first", 1: "second"},
        False,
    )


def test_the_gpu_benchmark_runs_on_a_cpu_without_the_optional_libraries(here):
    for name in ("mlflow", "optuna", "ray"):
        (here / f"{name}.py").write_text("raise ImportError")
    command = [
        sys.executable,
        "-m",
        "benchmarks.gpu",
        "--device",
        "cpu",
        "--tiny",
        "--out",
        here / "gpu.json",
    ]
    subprocess.run(command, cwd=ROOT, env=os.environ | {"PYTHONPATH": str(here)}, check=True)
    report = json.loads((here / "gpu.json").read_text())
    assert min(report["speed"].values()) > 0
    assert report["methods"]["self_pu on lenet5"] == {
        "runs": True,
        "repeats": True,
        "resumes": True,
        "first_losses_differ_from_the_cpus_by": 0,
    }
