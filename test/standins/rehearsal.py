"""The real launch's graph, a process for each node, against a simulated robot and camera."""

import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from grasp_ungraspable.calibrate import surface
from grasp_ungraspable.core.objects import BOX_0
from grasp_ungraspable.nodes import interface, isolation, messages, real
from grasp_ungraspable.nodes.base import GraphNode, call
from grasp_ungraspable.nodes.graph import peers
from grasp_ungraspable.nodes.pacer import Pacer
from grasp_ungraspable.sim.depth import DepthCamera
from standins import bench, interfaces

_STEP, _FRAME_RATE, _PATIENCE = 0.04, 5, 60
_PATIENT = f"""
import sys
sys.path.append({str(Path(__file__).parents[1])!r})
from standins.franky_robot import patient_client
from grasp_ungraspable.nodes.process import main
with patient_client():
    sys.exit(main(sys.argv[1], sys.argv[2:]))
"""


class FarEnd(GraphNode):
    """The robot, a Kinect's ROS driver, and the person at the keyboard."""

    def __init__(self, graph, driver, rig, seed, context, empty):
        super().__init__("far_end", context=context, cli_args=graph.ros_arguments("far_end"))
        self.robot = bench.far_end(driver, self, rig, seed=seed)
        self.controller, self.processes = messages.Status(), {}
        self._camera = DepthCamera(
            rig, None if empty else BOX_0, seed, arm=surface.solids() if empty else None
        )
        self._time = self._frame = None
        self._depth = self.publisher(interface.DEPTH)
        self._info = self.publisher(interface.DEPTH_INFO)
        self.subscribe(interface.CONTROLLER_STATUS, self._hear)
        self.create_timer(_STEP, self._advance)
        everyone = f"{peers(graph.nodes)} far_end"
        self._pacer = graph.sim_time and Pacer(self, _STEP, 1.0, everyone, _PATIENCE)
        self.join()

    @property
    def phase(self):
        return self.controller.values.get("phase")

    def run(self, seconds, until=lambda: False):
        """Spin for this long on the graph's clock, and return whether the condition came true."""
        left, deadline = seconds, time.monotonic() + _PATIENCE + 10 * seconds
        while left > 0 and not until() and time.monotonic() < deadline:
            before = self.now()
            self.executor.spin_once(timeout_sec=0.1)
            left -= min(self.now() - before, 0.5)
        return bool(until())

    def ask(self, service):
        client, answers = self.client(service), []
        assert self.run(10, client.service_is_ready)
        call(client, lambda *answer: answers.append(answer))
        assert self.run(10, lambda: answers)
        return answers[0]

    def start(self):
        """Ask until the checks pass, as the nodes come up."""
        assert self.run(30, lambda: self.phase), "the controller did not come up"
        for _ in range(40):
            started, answer = self.ask(interface.START)
            if started:
                return
            self.run(0.5)
        raise AssertionError(answer)

    def try_again(self):
        """After a miss, as a person would."""
        assert self.ask(interface.RESET)[0]
        assert self.run(5, lambda: self.phase != "idle")
        assert self.run(60, lambda: self.phase == "idle"), self.controller
        self.robot.lay_box()
        self.run(1)

    def _hear(self, message):
        self.controller = messages.read_status(message)

    def _advance(self):
        now, robot, camera = self.now(), self.robot, self._camera
        seconds, self._time = min(now - (self._time or now), 0.2), now
        robot.advance(max(seconds, 0.001))
        if int(now * _FRAME_RATE) != self._frame:
            self._frame = int(now * _FRAME_RATE)
            depth = camera.render(robot.joints, robot.gripper_width, robot.T_base_object)
            lens = camera.image_shape, camera.camera_matrix, camera.distortion
            self._info.publish(messages.camera_info(now, *lens))
            self._depth.publish(messages.depth_image(now, depth))


@contextmanager
def rehearsal(driver, folder, seed=0, wall_clock=False, truth=None, **options):
    """Unless on the wall clock, time waits for the nodes. The run's results go to folder/run.

    Beyond that the graph differs from a user's only in its ROS domain and namespace. Given the
    `truth` of the rig, the launch is for calibrating, in the namespace where `calibrate` looks.
    """
    rig = bench.rig_for(driver)
    rig.save(folder / "rig.yaml")
    if driver == "frankapy":
        interfaces.install()
    given = {"rig": str(folder / "rig.yaml"), "out": str(folder / "run"), "source": "topic"}
    given["calibrating"] = bool(truth)
    graph = replace(
        real.real_graph(real.RealOptions(**given, **bench.connection(driver), **options)),
        namespace="/" if truth else isolation.new_namespace("rehearsal"),
        environment=isolation.simulation(),
        sim_time=not wall_clock,
    )
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, graph.environment))
        context = rclpy.Context()
        rclpy.init(context=context, signal_handler_options=SignalHandlerOptions.NO)
        stack.callback(context.try_shutdown)
        far = FarEnd(graph, driver, truth or rig, seed, context, empty=bool(truth))
        stack.callback(far.destroy_node)
        stack.callback(far.robot.close)
        executor = SingleThreadedExecutor(context=context)
        executor.add_node(far)
        stack.callback(_interrupt, far.processes)
        for name in graph.nodes:
            patient = (name, driver, wall_clock) == ("panda", "franky", False)
            program = ["-c", _PATIENT] if patient else ["-m", "grasp_ungraspable.nodes.process"]
            python = graph.interpreters.get(name, sys.executable)
            command = [python, *program, name, *graph.ros_arguments(name)]
            far.processes[name] = subprocess.Popen(command)
        yield far


def _interrupt(processes):
    for process in processes.values():
        process.send_signal(signal.SIGINT)
    for process in processes.values():
        try:
            process.wait(5 * _PATIENCE)
        except subprocess.TimeoutExpired:
            process.kill()
