import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import psutil
import pytest
from test_learning import TINY_FLAGS

from grasp_ungraspable import Policy
from grasp_ungraspable.cli.main import main
from grasp_ungraspable.learning import parallel

QUICK = [*TINY_FLAGS, "--steps", "80", "--episodes", "1"]


def results(folder):
    return json.loads((folder / "summary.json").read_text())["results"]


def test_a_sweep_trains_and_evaluates_every_setting_and_seed(tmp_path):
    flags = ["--vary", "learner.batch=8,12", "--seeds", "2", "--suite", "nominal"]
    assert main(["sweep", "nominal", *QUICK, *flags, "--out", str(tmp_path)]) == 0
    done = results(tmp_path)
    expected = {(f"learner.batch={batch}", seed) for batch in (8, 12) for seed in (0, 1)}
    assert {(result["setting"], result["seed"]) for result in done} == expected
    for result in done:
        assert result["setting"] in Policy.load(tmp_path / result["folder"]).spec.command
        assert result["measured"]["nominal"]["episodes"] == 1


@pytest.mark.parametrize(
    ("study", "runs"), [("generalization", 2), ("noise", 1), ("rewards", 7), ("gains", 2)]
)
def test_each_study_leaves_a_plot(study, runs, tmp_path, monkeypatch):
    # Threads here, and two-second episodes, spare the start of workers and untrained flailing.
    monkeypatch.setattr(parallel, "ProcessPoolExecutor", lambda *_: ThreadPoolExecutor(1))
    monkeypatch.setattr("grasp_ungraspable.learning.studies._SECONDS", 2.0)
    assert main(["study", study, *QUICK, "--seeds", "1", "--out", str(tmp_path)]) == 0
    assert len(results(tmp_path)) == runs
    assert "<img" in (tmp_path / "report.html").read_text()


@pytest.fixture
def cluster(monkeypatch):
    if set(psutil.net_if_stats()) - {"lo"} & {
        n for n, s in psutil.net_if_stats().items() if s.isup
    }:
        pytest.skip("Ray listens on every interface: run this in a network namespace")
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # keeps Ray on 127.0.0.1
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "object_store_memory": 100 << 20, "node_ip_address": "127.0.0.1"}
    quick = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 1000}
    head = {**node, "include_dashboard": False, "_system_config": quick}
    cluster = Cluster(initialize_head=True, head_node_args=head)
    yield cluster, partial(cluster.add_node, **node)
    cluster.shutdown()


def is_working(raylet):
    for child in raylet.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if "ray::_call" in child.name():
                return True
    return False


def test_a_sweep_on_two_ray_nodes_survives_the_death_of_one(cluster, tmp_path):
    cluster, add_node = cluster
    doomed = add_node()
    raylet = psutil.Process(doomed.all_processes["raylet"][0].process.pid)
    flags = [*QUICK, "--seeds", "3", "--ray", cluster.address, "--out", str(tmp_path)]
    command = [sys.executable, "-m", "grasp_ungraspable", "sweep", "nominal", *flags]
    with subprocess.Popen(command, env=os.environ) as sweep:
        while not is_working(raylet):
            assert sweep.poll() is None
            time.sleep(0.1)
        cluster.remove_node(doomed, allow_graceful=False)
    assert sweep.returncode == 0
    assert sorted(result["seed"] for result in results(tmp_path)) == [0, 1, 2]
