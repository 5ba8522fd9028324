"""What the controller has heard from the other nodes, and whether that is enough to move on."""

from dataclasses import dataclass, field

import numpy as np

from grasp_ungraspable.control import guards
from grasp_ungraspable.control.interlock import has_object, tcp_mismatch
from grasp_ungraspable.control.status import ERROR, OK, Status
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.core.rig import Rig

# How old each thing may be, in seconds, before the arm is stopped.
MAX_ARM_AGE, MAX_POLICY_AGE, MAX_FRAME_AGE, MAX_POSE_AGE = 0.5, 0.7, 1.0, 1.1
_CAMERA_SILENCE = 0.5  # a camera node without depth would have said so by then
_LEAST_JOINT_ROOM = 0.02


@dataclass(frozen=True)
class ArmSample:
    stamp: float
    joints: Array
    T_base_tcp: Array
    gripper_width: float


@dataclass
class Senses:
    now: float = 0.0
    arm: ArmSample = field(default_factory=lambda: ArmSample(-np.inf, np.zeros(7), np.eye(4), 0.0))
    pose_stamp: float = -np.inf
    T_base_object: Array = field(default_factory=lambda: np.eye(4))
    arm_status: Status = field(default_factory=Status)
    camera_status: Status = field(default_factory=Status)
    policy_status: Status = field(default_factory=Status)
    home: Array | None = None  # the policy's, remembered so that a reset does not need it alive
    period: float = 1.0
    intruder: str = ""  # a topic with a second publisher
    missing: str = ""  # a service that nobody offers

    @property
    def sees_object(self) -> bool:
        return not self._stale(self.pose_stamp, MAX_POSE_AGE)

    @property
    def gripper_moving(self) -> bool:
        return self.arm_status.values.get("gripper") == "moving"

    @property
    def holds_object(self) -> bool:
        return has_object(self.arm.gripper_width)

    @property
    def arm_ready(self) -> bool:
        """Whether the arm is following pose targets, and no longer changing mode."""
        values = self.arm_status.values
        return values.get("mode") == "tracking" and values.get("starting") != "True"

    @property
    def arm_fault(self) -> str:
        return self.arm_status.message if self.arm_status.level == ERROR else ""

    def arm_problem(self) -> str:
        """Why no motion at all is safe; empty if it is."""
        if self.arm_fault:
            return self.arm_fault
        if age := self._stale(self.arm.stamp, MAX_ARM_AGE):
            return f"the arm's state is stale: {age}"
        if age := self._stale(self.arm_status.stamp, MAX_ARM_AGE):
            return f"the arm's status is stale: {age}"
        if self.intruder:
            return f"a second publisher is on {self.intruder}"
        return tcp_mismatch(self.arm.joints, self.arm.T_base_tcp)

    def episode_problem(self, needs_pose: bool) -> str:
        """Why the camera or the policy cannot carry an episode; empty if they can."""
        camera, policy = self.camera_status, self.policy_status
        if age := self._stale(camera.number("frame"), MAX_FRAME_AGE):
            if silence := self._stale(camera.stamp, _CAMERA_SILENCE):
                return f"the camera node is silent: {silence}"
            return f"the depth is stale: {age}" + f" ({camera.message})" * (camera.level != OK)
        if age := self._stale(policy.stamp, MAX_POLICY_AGE):
            return f"the policy is silent: {age}"
        if policy.level == ERROR:
            return f"the policy cannot go on: {policy.message}"
        if age := self._stale(policy.number("heard"), MAX_FRAME_AGE):
            return f"the policy does not hear the controller's status: {age}"
        if needs_pose and (age := self._stale(self.pose_stamp, MAX_POSE_AGE)):
            if camera.level == OK:
                return f"the object's pose is stale: {age}"
            return f"the object is lost: {camera.message}"
        return ""

    def start_problem(self, rig: Rig, simulated: bool) -> str:
        """The first check before an episode that fails; empty if none does."""
        for part in ("camera", "bin"):
            if not simulated and part not in rig.calibrated:
                return f"the rig's {part} is not calibrated: run `calibrate {part}`, and give rig:="
        if problem := self.arm_problem() or self.episode_problem(needs_pose=True):
            return problem
        if self.missing:
            return f"no node offers {self.missing}"
        room = guards.joint_room(self.arm.joints, rig.robot)
        if room.min() < _LEAST_JOINT_ROOM:
            return f"joint {room.argmin() + 1} is at its limit: guide the arm away from it by hand"
        return ""

    def _stale(self, stamp: float, limit: float) -> str:
        age = self.now - stamp
        if abs(age) <= limit:
            return ""
        if not np.isfinite(age):
            return "nothing has arrived"
        return f"the newest is stamped {abs(age):.1f} s {'ago' if age > 0 else 'ahead'}"
