"""The controller's own slow motions. Each is a generator that yields once for every tick."""

from collections.abc import Callable, Generator
from typing import Literal

import numpy as np

from grasp_ungraspable.control import guards, lift, paths
from grasp_ungraspable.control.interlock import bounded
from grasp_ungraspable.control.senses import Senses
from grasp_ungraspable.core import kinematics, panda, poses
from grasp_ungraspable.core.objects import Shape
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.core.rig import Rig

Routine = Generator[None, None, None]
Request = Literal["stop", "rest", "recover", "close", "open", "search"]

GLIDE_SPEED = 0.07  # m/s
AT_HOME = 0.07  # rad; policies are trained to start this far off
_MAX_LAG = 0.05  # a glide waits for an arm that is this far behind
_BLOCKED_SECONDS = 2.0
_ARRIVED = 0.03  # rad
_GRIPPER_SECONDS = 7.0
_WITHDRAWAL = 0.05  # along the fingers: more than they reach under an object
_HEADROOM = 0.06
_HAND_RADIUS = 0.12


class Fault(Exception):
    """Raised in a routine to stop the arm. The message names the cause."""


class Motions:
    """The node repeats whichever target is set, and makes the `requests`."""

    def __init__(self, senses: Senses, shape: Shape, rig: Rig) -> None:
        self._senses, self._shape, self._rig = senses, shape, rig
        self.T_base_target: Array | None = None
        self.joint_target: Array | None = None
        self.requests: list[Request] = []

    def aim(self, T_base_wanted: Array) -> Array:
        """Set the target, within the joint, step, workspace and virtual wall limits."""
        arm, self.joint_target = self._senses.arm, None
        self.T_base_target = bounded(
            arm.joints, arm.T_base_tcp, T_base_wanted, self.T_base_target, self._rig
        )
        return self.T_base_target

    def end(self, request: Request) -> None:
        self.T_base_target = self.joint_target = None
        self.requests.append(request)

    def pause(self, seconds: float) -> Routine:
        end = self._senses.now + seconds - 1e-3
        while self._senses.now < end:
            yield

    def until(self, done: Callable[[], bool], seconds: float, failure: str) -> Routine:
        deadline = self._senses.now + seconds
        while not done():
            if self._senses.now > deadline:
                raise Fault(f"{failure} within {seconds:.0f} s")
            yield

    def engage(self) -> Routine:
        """Have the arm track the pose that it is in, unless it is tracking one already."""
        if self.T_base_target is None:
            self.aim(self._senses.arm.T_base_tcp)
            yield
        yield from self.until(lambda: self._senses.arm_ready, 5, "the arm did not start tracking")

    def grip(self, close: bool) -> Routine:
        senses = self._senses
        self.requests.append("close" if close else "open")
        yield from self.pause(lift.CLOSE_SECONDS)
        opened = panda.GRIPPER_WIDTH - 0.002
        yield from self.until(
            lambda: not senses.gripper_moving and (close or senses.arm.gripper_width >= opened),
            _GRIPPER_SECONDS,
            f"the gripper did not {'close' if close else 'open'}",
        )

    def lift(self) -> Routine:
        assert self.T_base_target is not None
        T_base_start, began = self.T_base_target, self._senses.now
        while self._senses.now < began + lift.LIFT_SECONDS - 1e-3:
            yield
            self.aim(lift.lift_target(T_base_start, self._senses.now - began))
        yield from self.pause(lift.HOLD_SECONDS)

    def glide(self, shift: Array, to_contact: bool = False) -> Routine:
        """Move in a straight line. Being blocked is a fault, unless contact is the aim."""
        senses = self._senses
        T_base_start, length = senses.arm.T_base_tcp, float(np.linalg.norm(shift))
        yield from self.engage()
        gone, last, advanced = 0.0, senses.now, senses.now
        position = T_base_start[:3, 3]
        while gone < length:
            yield
            if np.linalg.norm(position - senses.arm.T_base_tcp[:3, 3]) < _MAX_LAG:
                gone = min(gone + GLIDE_SPEED * min(senses.now - last, 0.2), length)
                wanted = poses.pose(shift * gone / length) @ T_base_start
                position, advanced = self.aim(wanted)[:3, 3], senses.now
            elif to_contact:
                break
            elif senses.now - advanced > _BLOCKED_SECONDS:
                raise Fault("the arm is blocked: something is in its way")
            last = senses.now
        yield from self.pause(0.5)

    def move_joints(self, goal: Array) -> Routine:
        """The arm itself checks the path, sets the pace and stops on contact."""
        senses = self._senses
        self.T_base_target, self.joint_target = None, goal
        seconds = 6 + 8 * np.abs(goal - senses.arm.joints).max()
        yield from self.until(
            lambda: np.abs(goal - senses.arm.joints).max() < _ARRIVED,
            seconds,
            "the arm did not reach its joint target",
        )
        yield from self.pause(0.5)

    @property
    def at_home(self) -> bool:
        home = self._senses.home
        return home is not None and np.abs(home - self._senses.arm.joints).max() < AT_HOME

    @property
    def over_bin(self) -> bool:
        """Whether the hand could go straight down to the floor, clear of the walls."""
        (x, y), bin = self._senses.arm.T_base_tcp[:2, 3], self._rig.bin
        between = bin.wall_x - bin.length + _HAND_RADIUS < x < bin.wall_x - _WITHDRAWAL
        return bool(between and abs(y - bin.centre_y) < bin.width / 2 - _HAND_RADIUS)

    def above(self, home: Array) -> Array:
        """The joints that hold the hand over that home, clear of the bin and the object."""
        T_base_above = panda.tcp_pose(home)
        T_base_above[2, 3] = max(self._clear_z(), T_base_above[2, 3])
        return kinematics.solve_joints(T_base_above, home)

    def blocked(self, goal: Array) -> bool:
        """Whether the object, as last seen, is in the hand's way to these joints."""
        senses, vertices = self._senses, np.concatenate(self._shape.hulls)
        return paths.hand_meets(senses.arm.joints, goal, senses.T_base_object, vertices)

    def back_out(self) -> Routine:
        """Draw the fingers from under the object, and rise clear of it and the bin."""
        senses, clear_z = self._senses, self._clear_z()
        low, high = guards.workspace(self._rig.bin)
        x, y, z = senses.arm.T_base_tcp[:3, 3]
        if z < clear_z - 0.02:
            clear_x = max(self._near_edge() - 0.04, low[0] + 0.1)
            if x > clear_x and low[1] < y < high[1]:
                yield from self.glide(-_WITHDRAWAL * senses.arm.T_base_tcp[:3, 2])
                back = min(clear_x - senses.arm.T_base_tcp[0, 3], 0)
                yield from self.glide(np.array([back, 0, 0]))
            yield from self.glide(np.array([0, 0, clear_z - senses.arm.T_base_tcp[2, 3]]))

    def put_down(self, T_base_grasped: Array | None) -> Routine:
        """Lower the object to where it was grasped, or else straight down, until it touches."""
        position = self._senses.arm.T_base_tcp[:3, 3]
        if T_base_grasped is None:
            shift = np.array([0, 0, min(self._rig.bin.floor_z + 0.05 - position[2], 0)])
        else:
            shift = T_base_grasped[:3, 3] - position - (0.01, 0, 0.01)
        yield from self.glide(shift, to_contact=True)
        self.aim(self._senses.arm.T_base_tcp)  # or the arm would spring on as the fingers open

    def outline(self) -> Array:
        """The object's vertices in the base, as last seen."""
        return poses.transform(self._senses.T_base_object, np.concatenate(self._shape.hulls))

    def _clear_z(self) -> float:
        standing, bin = float(np.hypot(self._shape.size[0], self._shape.size[2])), self._rig.bin
        return bin.floor_z + max(bin.wall_height, standing) + _HEADROOM

    def _near_edge(self) -> float:
        """The least x that the object may reach once it has fallen flat."""
        flat = self._rig.bin.wall_x - self._shape.size[0]
        return min(flat, self.outline()[:, 0].min()) if self._senses.sees_object else flat
