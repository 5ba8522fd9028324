"""An arm node and its far end on a simulated clock, with a commander and a listener for tests."""

import time
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest

from grasp_ungraspable.core import panda
from grasp_ungraspable.core.objects import BOX_0
from grasp_ungraspable.core.rig import Rig
from grasp_ungraspable.nodes import interface, messages
from grasp_ungraspable.nodes.graph import Graph
from grasp_ungraspable.nodes.lockstep import Lockstep
from standins import franky_robot, interfaces

TICK = 0.05


def far_end(driver, node, rig, **options):
    if driver == "franky":
        if not franky_robot.isolated():
            pytest.skip("franky-sim listens on every interface: run in a network namespace")
        return franky_robot.FrankyRobot(BOX_0, rig, **options)
    interfaces.install()
    from standins.franka_interface import FrankaInterface

    return FrankaInterface(node, BOX_0, rig, **options)


def connection(driver):
    simulator = {"address": franky_robot.ADDRESS, "realtime": False}
    return {"driver": driver, **(simulator if driver == "franky" else {})}


def rig_for(driver):
    return Rig(robot="fr3" if driver == "franky" else "panda", calibrated={"camera": 1, "bin": 1})


class Bench(Lockstep):
    """`target` and `joint_target` are repeated for as long as they are set."""

    far = target = joint_target = None

    def listen(self):
        self.node, self.heard = self._driver, {}
        self.executor.add_node(self.node)
        topics = (interface.JOINT_STATES, interface.TCP_POSE, interface.WRENCH)
        for topic in (*topics, interface.ARM_STATUS):
            self.node.subscribe(topic, lambda message, t=topic: self.heard.update({t: message}))
        self._targets = self.node.publisher(interface.TARGET)
        self._joint_targets = self.node.publisher(interface.JOINT_TARGET)

    def tick(self):
        if self.target is not None:
            self._targets.publish(messages.pose(self.now, self.target))
        if self.joint_target is not None:
            self._joint_targets.publish(messages.joint_target(self.now, self.joint_target))
        self.settle()
        if self.far:
            self.far.advance(TICK)
            self.settle()
        if isinstance(self.far, franky_robot.FrankyRobot):
            self._wait_for_threads(self.nodes["panda"].driver)
        super().tick()

    def _wait_for_threads(self, driver):
        """So that a busy computer does not look like a stale state."""
        began, deadline = self.nodes["panda"].now(), time.monotonic() + 60
        while time.monotonic() < deadline and not driver._fault:
            fresh = min(driver._sample_at, driver._width_at) >= began
            if fresh and np.abs(driver._sample.joints - self.far.joints).max() < 1e-5:
                return
            time.sleep(0.002)

    def halt(self, name):
        """Stop running a node, as if its process had died."""
        self.executor.remove_node(self.nodes[name])

    def rest(self):
        self.target = self.joint_target = None
        assert self.ask(interface.ARM_REST)[0]

    def track(self, shift=(0, 0, 0), seconds=1.5):
        """Aim this far from the TCP, once the arm is tracking."""
        self.joint_target, self.target = None, self.T_base_tcp
        self.run(2 * TICK)
        assert self.run(3, lambda: self.status.values["starting"] == "False"), self.status
        self.target = self.target.copy()
        self.target[:3, 3] += shift
        self.run(seconds)

    @property
    def status(self):
        return messages.read_status(self.heard[interface.ARM_STATUS])

    @property
    def fault(self):
        return self.status.message if self.status.level == messages.ERROR else ""

    @property
    def joints(self):
        return messages.read_joints(self.heard[interface.JOINT_STATES])

    @property
    def width(self):
        return messages.read_gripper_width(self.heard[interface.JOINT_STATES])

    @property
    def T_base_tcp(self):
        return messages.read_pose(self.heard[interface.TCP_POSE])

    @property
    def true_tcp(self):
        joints = self.far.joints if self.far else self.nodes["twin"].twin.state().joints
        return panda.tcp_pose(joints)


@contextmanager
def bench(driver, folder, rig=None, connect=True, patient=True, **far_options):
    """`driver` is frankapy, franky or twin."""
    rig = rig or rig_for(driver)
    rig.save(folder / "rig.yaml")
    common = {"rig": folder / "rig.yaml", "rate": 1 / TICK}
    nodes = {"panda": {**common, **connection(driver)}}
    if driver == "twin":
        nodes = {"twin": {**common, "frame_rate": 0}}
    with ExitStack() as stack:
        far = None
        if driver == "frankapy":
            interfaces.install()
            nodes["watchdog"] = {}
        elif driver == "franky":
            far = far_end(driver, None, rig, **far_options)
            stack.callback(far.close)
            if patient:
                stack.enter_context(franky_robot.patient_client())
        graph = Graph.isolated("bench", nodes)
        run = stack.enter_context(Bench(graph, TICK))
        run.listen()
        run.far = far
        if driver == "frankapy":
            run.far = far_end(driver, run.node, rig, **far_options)
            stack.callback(run.far.close)
        if connect:
            assert run.run(5, lambda: interface.TCP_POSE in run.heard)
            run.run(2 * TICK)  # the first sample may be from before the clock began
        yield run
