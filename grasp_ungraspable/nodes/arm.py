"""The arm's topics and services. The twin and the Panda differ only in their Driver."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from grasp_ungraspable.control.arm import Driver
from grasp_ungraspable.control.interlock import MAX_STATE_AGE, STOP_REQUEST, Interlock
from grasp_ungraspable.core.errors import InputError, require_within
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.nodes import interface, messages
from grasp_ungraspable.nodes.base import GraphNode, Parameters


@dataclass(frozen=True)
class ArmParameters(Parameters):
    rate: float = 50.0  # of states and safety checks

    def __post_init__(self) -> None:
        require_within("rate", self.rate, 10, 200, "Hz")


class ArmNode(GraphNode):
    PARAMETERS = ArmParameters
    STATUS = interface.ARM_STATUS

    def __init__(self, name: str, **ros: Any) -> None:
        super().__init__(name, **ros)
        self.driver = self.connect()
        self.interlock = Interlock(self.driver, self.rig)
        self._joints = self.publisher(interface.JOINT_STATES)
        self._tcp = self.publisher(interface.TCP_POSE)
        self._wrench = self.publisher(interface.WRENCH)
        self._applied = self.publisher(interface.APPLIED_TARGET)
        self._announced: Array | None = None

        track = partial(self._obey, messages.read_pose, Interlock.track)
        move = partial(self._obey, messages.read_joints, Interlock.move)
        self.subscribe(interface.TARGET, track)
        self.subscribe(interface.JOINT_TARGET, move)
        self.serve(interface.ARM_STOP, lambda: self.interlock.trip(STOP_REQUEST))
        self.serve(interface.ARM_REST, lambda: self.interlock.rest(self.now()))
        self.serve(interface.ARM_RECOVER, lambda: self.interlock.recover(self.now()))
        self.serve(interface.ARM_GUIDE, lambda: self.interlock.guide())
        self.serve(interface.CLOSE_GRIPPER, lambda: self.interlock.grip(close=True))
        self.serve(interface.OPEN_GRIPPER, lambda: self.interlock.grip(close=False))
        self.create_timer(1 / self.parameters.rate, self.tick)

    def connect(self) -> Driver:
        """Reach the arm, moving nothing, or raise InputError saying why not."""
        raise NotImplementedError

    def tick(self) -> None:
        now, interlock = self.now(), self.interlock
        if interlock.commanded:
            self._check_publishers()
        state = interlock.update(now)
        self._announce_target()
        if state is None:
            level = messages.ERROR if interlock.fault else messages.WARN
            self.report(level, interlock.fault or "the arm has sent no state", mode=interlock.mode)
            return
        stamp = now - state.age
        self._joints.publish(
            messages.joint_states(stamp, state.joints, state.velocities, state.gripper_width)
        )
        self._tcp.publish(messages.pose(stamp, state.T_base_tcp))
        self._wrench.publish(messages.wrench(stamp, state.force))
        level, text = messages.OK, str(interlock.mode)
        if interlock.fault:
            level, text = messages.ERROR, interlock.fault
        elif state.age > MAX_STATE_AGE:
            level, text = messages.WARN, "the arm's state is stale"
        gripper = "moving" if state.gripper_moving else "still"
        self.report(level, text, mode=interlock.mode, gripper=gripper, starting=state.starting)

    def close(self) -> None:
        self.interlock.trip("the arm's node was shut down")
        self.report(messages.WARN, "shut down", mode=self.interlock.mode)
        self.driver.close()

    def _obey(self, read: Callable[..., Array], command: Callable[..., None], message: Any) -> None:
        self._check_publishers()
        try:
            target = read(message, "a target")
        except InputError as error:
            self.interlock.trip(str(error))
        else:
            command(self.interlock, self.now(), messages.stamp_of(message), target)
        self._announce_target()

    def _check_publishers(self) -> None:
        for topic in (interface.TARGET, interface.JOINT_TARGET):
            if self.publishers_of(topic) > 1:
                self.interlock.trip(f"a second publisher is on {topic.name}")

    def _announce_target(self) -> None:
        T_base_target = self.interlock.T_base_target
        if T_base_target is not None and T_base_target is not self._announced:
            self._announced = T_base_target
            self._applied.publish(messages.pose(self.now(), T_base_target))
