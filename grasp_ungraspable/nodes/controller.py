"""Checks each delta, sends the arm its targets, and runs the episode."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from grasp_ungraspable.control import guards
from grasp_ungraspable.control.senses import ArmSample, Senses
from grasp_ungraspable.control.sequencer import Sequencer
from grasp_ungraspable.core import poses
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.nodes import feeds, interface, messages
from grasp_ungraspable.nodes.base import GraphNode, Parameters, call
from grasp_ungraspable.nodes.job import ObjectOptions

PERIOD = 0.1
MAX_DELTA_AGE = 0.7
_REQUESTS = {
    "stop": interface.ARM_STOP,
    "rest": interface.ARM_REST,
    "recover": interface.ARM_RECOVER,
    "close": interface.CLOSE_GRIPPER,
    "open": interface.OPEN_GRIPPER,
    "search": interface.CAMERA_RESET,
}
_EXCLUSIVE = (
    interface.DELTA,
    interface.TARGET,
    interface.JOINT_TARGET,
    interface.OBJECT_POSE,
    interface.JOINT_STATES,
)


@dataclass(frozen=True)
class ControllerParameters(ObjectOptions, Parameters):
    simulated: bool = False  # only then will a rig that was never calibrated do
    confirm: bool = False
    peers: str = ""  # the nodes that must be connected before an episode


class ControllerNode(GraphNode):
    PARAMETERS = ControllerParameters
    STATUS = interface.CONTROLLER_STATUS

    def __init__(self, name: str, **ros: Any) -> None:
        super().__init__(name, **ros)
        given = self.parameters
        self.senses = Senses()
        self.sequencer = sequencer = Sequencer(
            self.senses, given.shape, self.rig, given.simulated, given.confirm
        )
        self._history: deque[ArmSample] = deque(maxlen=200)
        self._said = ""
        self._targets = self.publisher(interface.TARGET)
        self._joint_targets = self.publisher(interface.JOINT_TARGET)
        self._requests = {request: self.client(name) for request, name in _REQUESTS.items()}

        feeds.follow_arm(self, self._take_arm, self._distrust)
        feeds.follow_pose(self, interface.OBJECT_POSE, self._take_pose, self._distrust)
        self.subscribe(interface.ARM_STATUS, partial(self._take_status, "arm_status"))
        self.subscribe(interface.CAMERA_STATUS, partial(self._take_status, "camera_status"))
        self.subscribe(interface.POLICY_STATUS, self._take_policy)
        self.subscribe(interface.DELTA, self._take_delta)
        for service, action in (
            (interface.START, self._start),
            (interface.STOP, sequencer.stop),
            (interface.RESET, sequencer.reset),
            (interface.RELEASE, sequencer.release),
        ):
            self.serve(service, partial(self._answer, action))
        self.create_timer(PERIOD, self._tick)

    def close(self) -> None:
        if self.sequencer.busy:
            self.sequencer.trip("the controller was shut down")
            self.sequencer.outcome = ""  # an interrupted episode is neither success nor failure
            self._publish()

    def _take_arm(self, sample: ArmSample) -> None:
        self.senses.arm = sample
        self._history.append(sample)

    def _take_pose(self, stamp: float, T_base_object: Array) -> None:
        self.senses.pose_stamp, self.senses.T_base_object = stamp, T_base_object

    def _take_status(self, field: str, message: Any) -> None:
        setattr(self.senses, field, messages.read_status(message))

    def _take_policy(self, message: Any) -> None:
        status = messages.read_status(message)
        try:
            home = poses.checked_array(
                "the policy's home", status.values.get("home", "").split(), (7,)
            )
            period = poses.checked_array("the policy's period", status.number("period"), ())
        except InputError as error:
            self._distrust(str(error))
        else:
            self.senses.policy_status, self.senses.home = status, home
            self.senses.period = float(period)

    def _take_delta(self, message: Any) -> None:
        if self.sequencer.phase != "pivoting":
            return
        try:
            self.sequencer.offer(self._wanted_pose(message))
        except InputError as error:
            self._distrust(str(error))
        else:
            self._tick()

    def _wanted_pose(self, message: Any) -> Array:
        step, stamp = messages.read_delta(message, "the policy's delta"), messages.stamp_of(message)
        if abs(self.now() - stamp) > MAX_DELTA_AGE:
            raise InputError(f"the policy's delta is stale: {self.now() - stamp:.1f} s old")
        if (np.abs(step).reshape(2, 3).max(axis=1) > 2 * np.array(guards.MAX_STEP)).any():
            raise InputError("the policy's delta is over twice the largest step")
        origin = min(self._history, key=lambda sample: abs(sample.stamp - stamp))
        return poses.displace(origin.T_base_tcp, step)

    def _distrust(self, cause: str) -> None:
        if self.sequencer.busy:
            self.sequencer.trip(cause)
            self._publish()

    def _start(self) -> str:
        if absent := self.absent(self.parameters.peers):
            raise InputError(f"the {absent} node has not finished starting")
        return self.sequencer.start()

    def _answer(self, action: Callable[[], str]) -> str:
        self._look_round()
        absent = (name for r, name in _REQUESTS.items() if not self._requests[r].service_is_ready())
        self.senses.missing = next(absent, "")
        answer = action()
        self._tick()
        question = self.sequencer.question
        return answer + f"; next, on `start`: {question}" * bool(question)

    def _look_round(self) -> None:
        self.senses.now = self.now()
        self.senses.intruder = next((t.name for t in _EXCLUSIVE if self.publishers_of(t) > 1), "")

    def _tick(self) -> None:
        self._look_round()
        self.sequencer.tick()
        self._publish()

    def _publish(self) -> None:
        sequencer, motions, now = self.sequencer, self.sequencer.motions, self.now()
        if motions.T_base_target is not None:
            self._targets.publish(messages.pose(now, motions.T_base_target))
        if motions.joint_target is not None:
            self._joint_targets.publish(messages.joint_target(now, motions.joint_target))
        while motions.requests:
            call(self._requests[motions.requests.pop(0)])

        level, text = messages.OK, str(sequencer.phase)
        if sequencer.fault:
            level, text = messages.ERROR, sequencer.fault
        elif sequencer.question:
            level, text = messages.WARN, f"waiting for `robot start` to {sequencer.question}"
        self.report(
            level,
            text,
            phase=sequencer.phase,
            episode=sequencer.episode,
            step=sequencer.step,
            due=sequencer.due,
            outcome=sequencer.outcome,
            reason=sequencer.reason,
        )
        if text != self._said:
            self._said = text
            self.get_logger().info(f"stopped: {text}" if sequencer.fault else text)
