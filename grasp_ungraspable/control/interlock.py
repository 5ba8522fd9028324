"""What every arm enforces, whoever commands it. The twin and the real arm run this same code."""

from typing import Literal

import numpy as np

from grasp_ungraspable.control import guards, paths
from grasp_ungraspable.control.arm import ArmState, Driver
from grasp_ungraspable.core import kinematics, panda, poses
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.core.rig import Rig

Mode = Literal["resting", "tracking", "moving", "guided"]  # a pose is tracked, joints are moved

STOP_REQUEST = "a stop request"
MAX_SILENCE = 0.5  # seconds without a target, and the age of one that is refused
MAX_STATE_AGE = 0.3
MAX_FORCE = 60.0  # newtons, while tracking; the largest step pushes with 21
CONTACT_FORCE = 20.0  # while moving in joint space, where nothing should be touched
_FORCE_SECONDS = 0.05  # an impact's spike is shorter
_RECOVERY_SECONDS = 5.0
_SLOW = 0.03  # m/s, from which the arm stops within a few millimetres
_MAX_SAG = 0.03  # of the hand under 0.9 kg
_LEAST_JOINT_ROOM, _LEAST_WALL_ROOM = 0.02, 0.001


def has_object(gripper_width: float) -> bool:
    """Whether fingers that have stopped this far apart may have something between them."""
    return 0.003 < gripper_width < panda.GRIPPER_WIDTH - 0.002


class Interlock:
    """Stands between commands and a Driver. Call `update` ten times a second or more.

    A fault holds the arm where it is, keeps the grip, and stays until `recover`.
    """

    def __init__(self, driver: Driver, rig: Rig) -> None:
        self._driver, self._rig = driver, rig
        self.mode: Mode = "resting"
        self.fault = ""
        self.state: ArmState | None = None
        self.T_base_target: Array | None = None  # the last pose that the driver was given
        self._asked: Array | None = None
        self._braking: Array | None = None  # the TCP's velocity when it was told to hold
        self._ramp: paths.JointRamp | None = None
        self._heard = self._updated = self._rested = self._recover_until = -np.inf
        self._pressed_since = np.inf
        self._least_rooms = (np.zeros(7), np.zeros(7))

    @property
    def commanded(self) -> bool:
        return self.mode in ("tracking", "moving")

    def update(self, now: float) -> ArmState | None:
        """Check the arm, and return its state if there is one that can be published."""
        seconds, self._updated = min(now - self._updated, 0.1), now
        cause = self._sense()
        if not cause and now < self._recover_until:
            self.fault, self._recover_until = "", -np.inf
        if not cause and self.state and self.commanded:
            cause = self._check_motion(now, self.state)
        if self._braking is not None:
            self._end_braking(self._braking, None if cause else self.state)
        if cause and not self.fault:
            self.trip(cause)
        elif self.mode == "moving" and self._ramp and self.state and not self.state.starting:
            self._driver.set_joint_target(self._ramp.advance(seconds, self.state.joints))
        return self.state

    def track(self, now: float, stamp: float, T_base_wanted: Array) -> None:
        """Take a pose target, bounded in step and workspace. A repeat only keeps it alive."""
        state = self._admit(now, stamp, "tracking", T_base_wanted)
        if state is None:
            return
        if mismatch := tcp_mismatch(state.joints, state.T_base_tcp):
            self.trip(mismatch)
            return
        last = self.T_base_target if self.mode == "tracking" else None
        self.mode = "tracking"
        self._send(bounded(state.joints, state.T_base_tcp, T_base_wanted, last, self._rig))

    def move(self, now: float, stamp: float, goal: Array) -> None:
        """Take a goal in joint space, and go there slowly if the way is clear."""
        state = self._admit(now, stamp, "moving", goal)
        if state is None:
            return
        if obstacle := paths.obstacle(state.joints, goal, self._rig):
            self.trip(f"the path to the joint target passes too near {obstacle}")
            return
        start = self._ramp.joints if self._ramp and self.mode == "moving" else state.joints
        self.mode, self._ramp = "moving", paths.JointRamp(start, goal)
        self._driver.set_joint_target(start)

    def trip(self, cause: str) -> None:
        """Hold still, in the mode that the arm is in, and latch the first cause."""
        self.fault, self._recover_until = self.fault or cause, -np.inf
        if self.mode == "resting":
            return
        doubt, mode, self.mode = self._sense(), self.mode, "resting"
        if doubt or self.state is None or mode == "guided":
            self._driver.rest()  # a pose from a state that is in doubt could be anywhere
        elif mode == "moving":
            self._driver.set_joint_target(self.state.joints)
        else:
            self._send(self._standstill(self.state))
            velocity = _tcp_velocity(self.state)
            if np.linalg.norm(velocity) > _SLOW and not has_object(self.state.gripper_width):
                self._braking = velocity

    def rest(self, now: float) -> None:
        """Expect no more targets. With an object in hand the last one stays in force."""
        carrying = self.state and has_object(self.state.gripper_width)
        if self.mode in ("moving", "guided") or not carrying:
            self._driver.rest()
        self.mode, self._rested, self._braking = "resting", now, None

    def guide(self) -> None:
        self._require_no_fault()
        if self.commanded:
            raise InputError("the arm is following targets")
        self.mode = "guided"
        self._driver.guide()

    def grip(self, close: bool) -> None:
        self._require_no_fault()
        self._driver.grip(close)

    def recover(self, now: float) -> None:
        """Clear the fault as soon as the robot is well, if that is soon. Nothing moves."""
        if self.fault:
            self._recover_until, self._rested = now + _RECOVERY_SECONDS, now
            self._driver.recover()

    def _require_no_fault(self) -> None:
        if self.fault:
            raise InputError(f"the arm is stopped until reset: {self.fault}")

    def _end_braking(self, velocity: Array, state: ArmState | None) -> None:
        """A moving arm overshoots its hold. Hold it where it turns, or it would spring back."""
        if state is None or not self.fault:
            self._braking = None
        elif _tcp_velocity(state) @ velocity < 0.1 * velocity @ velocity:
            self._braking = None
            if not tcp_mismatch(state.joints, state.T_base_tcp):
                self._send(state.T_base_tcp)

    def _standstill(self, state: ArmState) -> Array:
        """The measured pose, raised by as much as is carrying an object's weight."""
        if self.T_base_target is None or not has_object(state.gripper_width):
            return state.T_base_tcp
        sag = np.clip(self.T_base_target[2, 3] - state.T_base_tcp[2, 3], 0, _MAX_SAG)
        return poses.pose((0, 0, sag)) @ state.T_base_tcp

    def _send(self, T_base_target: Array) -> None:
        self.T_base_target = T_base_target
        self._driver.set_target(T_base_target)

    def _admit(self, now: float, stamp: float, mode: Mode, asked: Array) -> ArmState | None:
        """The state to act from, if this command is new and may be obeyed."""
        if self.fault or self._rested - MAX_SILENCE < stamp <= self._rested:
            return None  # the second was on its way when its sender finished
        if abs(now - stamp) > MAX_SILENCE:
            self.trip(f"a target is stale: it is stamped {stamp - now:+.2f} s from now")
            return None
        self._heard = min(now, stamp)
        if self.mode == mode and self._asked is not None and np.array_equal(asked, self._asked):
            return None
        cause = self._sense(needed=True)
        if cause or self.state is None:
            self.trip(cause)
            return None
        if not self.commanded:  # an arm that starts too near a limit may stay, but not go nearer
            joints, walls = self._rooms(self.state)
            self._least_rooms = (
                np.minimum(joints - 0.01, _LEAST_JOINT_ROOM),
                np.minimum(walls - 0.003, _LEAST_WALL_ROOM),
            )
        self._asked = asked
        return self.state

    def _sense(self, needed: bool = False) -> str:
        """Read the driver into `state`, and say what is wrong with the arm."""
        self.state = state = self._driver.state()
        needed = needed or self.mode != "resting" or bool(self.fault)
        if state is None:
            return "the arm has sent no state" if needed else ""
        numbers = (state.joints, state.velocities, state.T_base_tcp.ravel(), state.force)
        if not np.isfinite(np.hstack([*numbers, state.gripper_width, state.age])).all():
            self.state = None
            return state.fault or "the arm's state holds a number that is not finite"
        if state.fault or not needed:
            return state.fault
        if state.age > MAX_STATE_AGE:
            return f"the arm's state is stale: {state.age:.2f} s old"
        return tcp_mismatch(state.joints, state.T_base_tcp) if self.mode == "tracking" else ""

    def _rooms(self, state: ArmState) -> tuple[Array, Array]:
        walls = guards.wall_room(kinematics.frames(state.joints))
        return guards.joint_room(state.joints, self._rig.robot), walls

    def _check_motion(self, now: float, state: ArmState) -> str:
        if now - self._heard > MAX_SILENCE:
            return f"the controller is silent: no target for {now - self._heard:.2f} s"
        force = float(np.linalg.norm(state.force))
        limit = MAX_FORCE if self.mode == "tracking" else CONTACT_FORCE
        self._pressed_since = min(self._pressed_since, now) if force > limit else np.inf
        if now - self._pressed_since >= _FORCE_SECONDS or force > 2.5 * limit:
            self._pressed_since = np.inf
            return f"excess force: {force:.0f} N, over the limit of {limit:.0f} N"
        (joints, walls), (least_joints, least_walls) = self._rooms(state), self._least_rooms
        if (joints < least_joints).any():
            i = int((joints - least_joints).argmin())
            return f"joint {i + 1} is {joints[i]:.3f} rad from its limit"
        if (walls < least_walls).any():
            i = int((walls - least_walls).argmin())
            return f"{'the flange' if i == 6 else f'joint {i + 2}'} has reached a virtual wall"
        return ""


def _tcp_velocity(state: ArmState) -> Array:
    return kinematics.jacobian(kinematics.frames(state.joints))[:3] @ state.velocities


def bounded(
    joints: Array, T_base_tcp: Array, T_base_wanted: Array, T_base_last: Array | None, rig: Rig
) -> Array:
    """The guarded target. An arm that is outside the workspace is not pulled in unasked."""
    (low, high), tcp = guards.workspace(rig.bin), T_base_tcp[:3, 3]
    space = np.stack([np.minimum(low, tcp), np.maximum(high, tcp)])
    last = T_base_tcp if T_base_last is None else T_base_last
    return guards.guard(joints, T_base_tcp, T_base_wanted, last, space, rig.robot)[0]


def tcp_mismatch(joints: Array, T_base_tcp: Array) -> str:
    """Why a reported TCP is not the one that these joints give; empty if it is."""
    metres, radians = poses.distance(panda.tcp_pose(joints), T_base_tcp)
    if metres < 0.005 and radians < 0.03:
        return ""
    return (
        f"the arm's TCP is {metres * 1000:.0f} mm and {np.degrees(radians):.0f} degrees from where "
        "its joints put the Franka Hand's: select the default end effector in Desk"
    )
