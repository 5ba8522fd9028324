"""A calibration's station on a running graph: the arm's topics and services, and the depth."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import rclpy
from rclpy.client import Client
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import Trigger

from grasp_ungraspable.calibrate.station import Sample
from grasp_ungraspable.core import panda, poses
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.nodes import interface, messages
from grasp_ungraspable.nodes.base import GraphNode, call
from grasp_ungraspable.nodes.waiting import patiently
from grasp_ungraspable.perception.lens import Lens
from grasp_ungraspable.perception.messages import Frame, read_image

PATIENCE = 10.0  # seconds, for discovery and for a camera's first frame
_MAX_SILENCE = 1.0  # of an arm that has been heard
_REPEAT = 0.1
_HINT = "is `real.launch.py calibrating:=true` running, with the same ROS_DOMAIN_ID?"


class RosStation(GraphNode):
    """`spin` runs this node's callbacks for a moment. Nothing is sent between calls to it, so if
    this process stalls or dies, the arm stops by itself.
    """

    def __init__(self, name: str, spin: Callable[[], object], **ros: Any) -> None:
        super().__init__(name, **ros)
        self._spin = spin
        self._samples: list[Sample] = []
        self._newest: dict[interface.Topic, Any] = {}
        self._arm = messages.Status()
        self._heard: float | None = None
        self._command: Callable[[], None] | None = None
        self._sent = -np.inf
        self._targets = self.publisher(interface.TARGET)
        self._joint_targets = self.publisher(interface.JOINT_TARGET)
        services = interface.ARM_REST, interface.ARM_GUIDE, interface.ARM_RECOVER
        self._rest, self._guide, self._recover = map(self.client, services)
        for topic in (interface.TCP_POSE, interface.DEPTH_INFO, interface.DEPTH):
            self.subscribe(topic, partial(self._keep, topic))
        self.subscribe(interface.JOINT_STATES, self._on_joints)
        self.subscribe(interface.ARM_STATUS, self._on_status)

    def connect(self, confirm: Callable[[str], None]) -> None:
        """Wait for the arm, moving nothing. A latched fault is cleared only if a person agrees."""
        self._await(
            lambda: self._samples and self._arm.stamp > 0 and self._rest.service_is_ready(),
            f"no arm answers on {self.resolve_topic_name(interface.JOINT_STATES.name)}: {_HINT}",
        )
        if any(self.publishers_of(t) > 1 for t in (interface.TARGET, interface.JOINT_TARGET)):
            raise InputError(f"another node commands the arm: {_HINT}")
        if self._arm.level == messages.ERROR:
            confirm(f"The arm is stopped: {self._arm.message}. The fault will be cleared.")
            call(self._recover)
            self._await(lambda: self._arm.level != messages.ERROR, "the arm's fault does not clear")

    def move(self, joints: Array) -> None:
        self._order(lambda: self._joint_targets.publish(messages.joint_target(self._sent, joints)))

    def track(self, T_base_target: Array) -> float:
        self._order(lambda: self._targets.publish(messages.pose(self._sent, T_base_target)))
        return self._sent

    def guide(self) -> None:
        if refusal := self._ask(self._guide):
            raise InputError(f"the arm cannot be guided: {refusal}")

    def rest(self) -> None:
        self._command = None
        self._ask(self._rest)  # if this is lost, the arm stops for want of targets

    def _ask(self, service: Client) -> str:
        """Why the service refused; empty if it did not."""
        answer, began = service.call_async(Trigger.Request()), self.now()
        while not answer.done() and self.now() - began < _MAX_SILENCE:
            self._spin()
        response: Any = answer.result()
        return (
            "it does not answer"
            if response is None
            else ""
            if response.success
            else response.message
        )

    def watch(self, seconds: float) -> list[Sample]:
        began, self._samples = self.now(), []
        self._heard = began
        while True:
            self._step()
            fresh = [sample for sample in self._samples if sample.stamp >= began - _REPEAT]
            if fresh and self.now() - began >= seconds:
                return fresh
            if self.now() - began > seconds + PATIENCE:
                raise InputError("the arm's joint states are stamped in the past")

    def look(self, count: int) -> tuple[list[Array], Lens]:
        frames: list[Frame] = []
        self._heard = seen = began = self.now()
        while len(frames) < count:
            self._step()
            image, info = (
                self._newest.pop(interface.DEPTH, None),
                self._newest.get(interface.DEPTH_INFO),
            )
            if image and info and messages.stamp_of(image) >= began:
                frames.append(read_image(image, info))
                seen = self.now()
            if self.now() - seen > PATIENCE:
                topic = self.resolve_topic_name(interface.DEPTH.name)
                raise InputError(f"no fresh depth with camera info on {topic}: run `doctor`")
        return [frame.depth for frame in frames], frames[-1].lens

    def _order(self, command: Callable[[], None]) -> None:
        self._command, self._sent = command, self.now()
        command()

    def _step(self) -> None:
        if self._command and self.now() - self._sent >= _REPEAT:
            self._order(self._command)
        self._spin()
        if self._arm.level == messages.ERROR:
            raise InputError(f"the arm stopped: {self._arm.message}")
        if self._heard is not None and self.now() - self._heard > _MAX_SILENCE:
            raise InputError("the arm's joint states have stopped")

    def _await(self, condition: Callable[[], object], problem: str) -> None:
        for _ in patiently(PATIENCE):
            if condition():
                return
            self._spin()
        raise InputError(problem)

    def _keep(self, topic: interface.Topic, message: Any) -> None:
        self._newest[topic] = message

    def _on_status(self, message: Any) -> None:
        self._arm = messages.read_status(message)

    def _on_joints(self, message: Any) -> None:
        if interface.TCP_POSE not in self._newest:
            return
        joints, self._heard = messages.read_joints(message), self.now()
        speeds = dict(zip(message.name, message.velocity, strict=False))
        velocities = [speeds.get(name, np.nan) for name in panda.JOINT_NAMES]
        self._samples.append(
            Sample(
                messages.stamp_of(message),
                joints,
                poses.checked_array("the joint state's velocity", velocities, (7,)),
                messages.read_pose(self._newest[interface.TCP_POSE], "the arm's TCP pose"),
                messages.read_gripper_width(message),
            )
        )


@contextmanager
def join() -> Iterator[RosStation]:
    """The real arm's graph, in the environment that the caller has set."""
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    try:
        executor = SingleThreadedExecutor()
        station = RosStation(f"calibrate_{os.getpid()}", lambda: executor.spin_once(0.01))
        executor.add_node(station)
        yield station
    finally:
        rclpy.try_shutdown()
