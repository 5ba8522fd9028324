"""Every test stays on loopback and out of the user's own folders."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from grasp_ungraspable.nodes import isolation

sys.path.append(str(Path(__file__).parents[1] / "benchmarks"))
_HOME = tempfile.TemporaryDirectory(prefix="grasp-ungraspable-tests-")
# Before any test starts ROS: Fast DDS reads its profile once in a process.
os.environ.update(
    isolation.simulation(),
    ROS_PYTHON_CHECK_FIELDS="1",
    ROS_LOG_DIR=f"{_HOME.name}/log",
    XDG_CONFIG_HOME=f"{_HOME.name}/config",
)


@pytest.fixture(scope="session")
def binned_rig(tmp_path_factory):
    """The file of a rig whose camera has a quarter of the pixels, and so costs little."""
    from grasp_ungraspable.core.rig import Camera, Rig

    path = tmp_path_factory.mktemp("rig") / "binned.yaml"
    Rig(camera=Camera(mode="nfov_binned")).save(path)
    return str(path)


@pytest.fixture
def twin_run(tmp_path, binned_rig):
    """`twin_run(**options)` is a running Lockstep of the twin's graph, waiting for a start."""
    from grasp_ungraspable.nodes import runs
    from grasp_ungraspable.nodes.lockstep import Lockstep

    with ExitStack() as stack:

        def start(edit=lambda nodes: nodes.pop("trial"), **options):
            quiet = {"rig": binned_rig, "record": "off", "autostart": False, "episodes": 0}
            chosen = runs.TwinOptions(**{**quiet, "out": str(tmp_path / "run"), **options})
            graph = runs.twin_graph(chosen, lockstep=True)
            edit(graph.nodes)
            run = stack.enter_context(Lockstep(graph))
            run.run(0.8)
            return run

        yield start


class Processes:
    """A graph with a process for each node, as `ros2 launch` would start it."""

    def __init__(self, graph, log):
        self._log = log
        with log.open("w") as output:
            self.nodes = {
                name: subprocess.Popen(
                    [
                        sys.executable,
                        Path(__file__).parents[1] / "libexec" / name,
                        *graph.ros_arguments(name),
                    ],
                    env={**os.environ, **graph.environment},
                    stdout=output,
                    stderr=output,
                )
                for name in graph.nodes
            }

    @property
    def output(self):
        return self._log.read_text()

    def wait_for(self, text, seconds=400):
        deadline = time.monotonic() + seconds
        while text not in self.output:
            crashed = any((process.poll() or 0) > 0 for process in self.nodes.values())
            assert time.monotonic() < deadline and not crashed, f"no {text!r} in:\n{self.output}"
            time.sleep(0.05)

    def interrupt(self):
        """Ctrl-C, twice as under launch. Returns each node's exit status."""
        for _ in range(2):
            for process in self.nodes.values():
                process.send_signal(signal.SIGINT)
            time.sleep(0.05)
        return {name: process.wait(180) for name, process in self.nodes.items()}

    def kill(self):
        for process in self.nodes.values():
            process.terminate()  # a killed node leaves its shared memory behind
        for process in self.nodes.values():
            with suppress(subprocess.TimeoutExpired):
                process.wait(30)
            process.kill()
            process.wait()


@pytest.fixture
def processes(tmp_path):
    """`processes(graph)` starts a graph's nodes, and the test's end kills what is left."""
    with ExitStack() as stack:

        def start(graph):
            started = Processes(graph, tmp_path / f"{time.monotonic_ns()}.log")
            stack.callback(started.kill)
            return started

        yield start
