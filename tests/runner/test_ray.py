"""A real two-node cluster on loopback, with logical GPUs and a cache of its own."""

import os
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import psutil
import pytest
from helpers import manuals_forest, outcome, results_of, start, wait_until
from runner.probing import FOUR_TRIALS, is_gone, stored, trace, undisturbed

import bench
from bench.store import Store

# The head runs no trials, so that either working node can be lost.
CLUSTER = """
import sys
from ray.cluster_utils import Cluster
small = {"object_store_memory": 100 * 2**20}
head = {"num_cpus": 0, "include_dashboard": False, **small}
cluster = Cluster(initialize_head=True, head_node_args=head)
nodes = [cluster.add_node(num_cpus=1, num_gpus=1, **small) for _ in range(2)]
print("address", cluster.address, flush=True)
sys.stdin.readline()
cluster.remove_node(nodes[0], allow_graceful=False)
print("removed", flush=True)
sys.stdin.readline()
cluster.shutdown()
"""


class Sink(BaseHTTPRequestHandler):
    def do_POST(self):
        self.send_response(200)
        self.end_headers()


@pytest.fixture
def offline(here):
    """The settings that keep Ray off the network. Check them again at each Ray upgrade."""
    (here / "home").mkdir()
    (here / "home" / "ray_bootstrap_config.yaml").write_text("{}")  # or it asks cloud services
    with (
        HTTPServer(("127.0.0.1", 0), Sink) as sink,
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
    ):
        threading.Thread(target=sink.serve_forever, daemon=True).start()
        yield {
            "HOME": str(here / "home"),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": f"http://127.0.0.1:{sink.server_port}/",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # forces loopback
            "RAY_TMPDIR": scratch,  # its sockets need a short path
        }
        sink.shutdown()


def reply(process, word):
    return next(line for line in process.stdout if line.startswith(word)).split()[-1]


def test_ray_gives_the_same_records_and_survives_a_lost_node(here, offline):
    node_env = os.environ | offline | {"BENCH_CACHE_DIR": str(here / "node"), "PROBE": str(here)}
    plugin = here / "shipped.py"
    plugin.write_bytes(FOUR_TRIALS[2].read_bytes())
    (here / "hold-3").touch()
    with subprocess.Popen(
        [sys.executable, "-c", CLUSTER],
        env=node_env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as cluster:
        address = reply(cluster, "address")
        assert address.startswith("127.0.0.1:")
        command = [
            *FOUR_TRIALS[:2],
            plugin,
            *FOUR_TRIALS[3:],
            "--devices",
            "cuda",
            "--ray",
            address,
        ]
        driver = start(*command, cwd=here, env=offline)
        try:
            wait_until(lambda: sum(v.epoch == 3 for v in trace(here)) == 2 or driver.poll())
            assert driver.poll() is None, outcome(driver).err
            plugin.unlink()  # later trials can only have it by value
            print(file=cluster.stdin, flush=True)
            reply(cluster, "removed")
            held = [v.pid for v in trace(here) if v.epoch == 3]
            wait_until(
                lambda: (
                    not all(
                        psutil.pid_exists(pid) and not is_gone(psutil.Process(pid)) for pid in held
                    )
                )
            )
            (here / "hold-3").unlink()
            result = outcome(driver)
        finally:
            driver.kill()
    assert result.code == 0, result.err
    assert "Ray lost it" in result.err
    assert list((here / "node").glob("decoded-v1/*/train_x.npy"))
    if all(r.run.device == "cpu" for r in Store(here / "results" / "runs").records()):
        assert stored(here) == undisturbed()
    assert stored(here).keys() == undisturbed().keys()


GROWING = """
import sys, ray
from ray.cluster_utils import Cluster
small = {"object_store_memory": 100 * 2**20}
head = {"num_cpus": 0, "include_dashboard": False, **small}
cluster = Cluster(initialize_head=True, head_node_args=head)
print("address", cluster.address, flush=True)
from ray.autoscaler.v2.sdk import get_cluster_status
import time
demand = None
while not demand:
    time.sleep(0.2)
    demand = get_cluster_status(cluster.gcs_address).resource_demands.ray_task_actor_demand
print("wanted", demand[0].bundles_by_count[0].bundle["CPU"], flush=True)
cluster.add_node(num_cpus=1, num_gpus=1, **small)
sys.stdin.readline()
cluster.shutdown()
"""


def test_trials_wait_for_a_later_gpu_and_a_scikit_learn_method_runs_as_here(here, offline, cli):
    env = os.environ | offline | {"BENCH_CACHE_DIR": str(here / "node")}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    grid = ("--datasets", "digits", "--budget", "smoke", "--seeds", 1, "--no-mlflow")
    command = ("run", "--plugin", manuals_forest(here), "--keep", "scores", *grid)
    with subprocess.Popen([sys.executable, "-c", GROWING], env=env, **pipes) as cluster:
        on_ray = ("--methods", "nnpu,forest", "--results", "on-ray", "--ray")
        driver = start(*command, *on_ray, reply(cluster, "address"), cwd=here, env=offline)
        try:
            assert reply(cluster, "wanted") == "1.0"
            result = outcome(driver)
        finally:
            driver.kill()
    assert result.code == 0, result.err
    assert any(
        r.run.device == "cuda:0" or "its GPU cannot be used" in "".join(r.warnings)
        for r in Store(here / "on-ray").records()
    )
    assert cli(*command, "--methods", "forest", "--results", "local", "--debug").code == 0
    ((trial, local),) = results_of("local").items()
    assert results_of("on-ray")[trial] == local
    assert bench.load_scores(trial, "on-ray").equals(bench.load_scores(trial, "local"))
