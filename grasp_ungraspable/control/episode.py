"""One attempt at a grasp, for a caller who has an arm and an object pose."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from grasp_ungraspable.control import guards
from grasp_ungraspable.control.observation import yaw_of
from grasp_ungraspable.control.pilot import Pilot, home_joints
from grasp_ungraspable.control.refusal import feasible
from grasp_ungraspable.control.selection import Selection, select
from grasp_ungraspable.core import panda, poses
from grasp_ungraspable.core.errors import InputError, require_within
from grasp_ungraspable.core.objects import Box, Scan, Shape
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.core.resting import is_round, without_spin
from grasp_ungraspable.core.rig import Bin, Rig

if TYPE_CHECKING:
    from grasp_ungraspable.control.policy import Policy

_ROW = np.array([0])
_MID_PIVOT = poses.from_rotvec((0, 0.6, 0))
_MAX_YAW = np.radians(50)
_MAX_PENETRATION = 0.03  # of a measured object into the floor or a wall
_MAX_FLOATING = 0.08  # of its lowest point above the floor, before anything has gripped it


@dataclass(frozen=True)
class Command:
    T_base_target: Array  # scaled and guarded
    close_gripper: bool = False  # the grasp is reached: keep this target, close, then lift
    gave_up: bool = False
    reason: str = ""  # why it gave up, held the last target, or backed off


class Episode:
    """Made by `Policy.start`. Move the arm to `home`, then call `step` every `period` seconds."""

    def __init__(
        self,
        policy: "Policy",
        shape: Shape,
        bin: Bin,
        grasp: float | Sequence[float],
        rig: Rig,
        selection: Selection,
        reselect: bool,
        seconds: float,
    ) -> None:
        if not isinstance(shape, Box | Scan):
            raise InputError(f"the object must be a Box or a Scan, not {type(shape).__name__}")
        if selection not in get_args(Selection):
            raise InputError(f"selection is {selection!r}, not one of {get_args(Selection)}")
        require_within("seconds", seconds, 1, 3600)
        self._turnable = policy.spec.control.turning and isinstance(shape, Box)
        options = feasible(policy.spec, policy.name, shape, bin, grasp)
        # From here on the object is described from the side that is to face the robot.
        shape, self.T_object_front = options[0].shape, options[0].T_object_front
        self._grasps = [option.number for option in options]
        self._candidates = (
            np.array([[option.T_front_grasp for option in options]]),
            np.array([[option.thickness for option in options]]),
        )
        self._policy, self._bin, self._selection, self._reselect = policy, bin, selection, reselect
        self._outline, self._symmetries = np.concatenate(shape.hulls), _symmetries(shape)
        self._round = policy.spec.control.resting and is_round(self._outline)
        self._pilot = pilot = Pilot(policy.spec.control, 1, rig.robot)
        T_object_grasps, thickness = self._candidates
        scales = np.full(2, rig.arm.action_scale)
        pilot.start(
            _ROW,
            bin,
            self._outline[None],
            T_object_grasps[:, 0],
            thickness[:, 0],
            scales,
            np.array([self._turnable]),
        )
        self.period = policy.spec.control.period
        self.home = home_joints(pilot.T_base_home[0])
        self.grasp = self._grasps[0]
        self._seconds, self._steps, self._started = seconds, 0, False
        self._last: Command | None = None

    @property
    def T_object_grasp(self) -> Array:
        return self.T_object_front @ self._pilot.T_object_grasp[0]

    @property
    def thickness(self) -> float:
        """Of the object between the fingers, at the chosen grasp."""
        return float(self._pilot.thickness[0])

    @property
    def verdict(self) -> guards.Verdict:
        """What the guards made of the latest action."""
        return guards.Verdict(self._pilot.verdict[0])

    def step(
        self, joints: ArrayLike, T_base_tcp: ArrayLike, T_base_object: ArrayLike | None
    ) -> Command:
        """The next command. After `close_gripper` or `gave_up` it stays the same."""
        q = poses.checked_array("joints", joints, (7,))
        tcp = poses.checked_pose("T_base_tcp", T_base_tcp)
        item = None if T_base_object is None else poses.checked_pose("T_base_object", T_base_object)
        item = None if item is None else item @ self.T_object_front
        last = self._last or Command(tcp)
        if not (last.close_gripper or last.gave_up):
            self._last = last = self._decide(q, tcp, item, last.T_base_target)
            self._steps += 1
        return replace(last, T_base_target=last.T_base_target.copy())

    def _decide(
        self, joints: Array, T_base_tcp: Array, T_base_object: Array | None, held: Array
    ) -> Command:
        pilot, out_of_time = self._pilot, self._steps * self.period >= self._seconds
        doubt = self._doubt(joints, T_base_tcp, T_base_object)
        if doubt or T_base_object is None:
            if self._started:  # the history counts this step, as it does in training
                unseen = np.array([False])
                pilot.observe(_ROW, joints[None], T_base_tcp[None], pilot.T_base_object, unseen)
            verb = "gave up" if out_of_time else "holding the last target"
            return Command(held, gave_up=out_of_time, reason=f"{verb}: {doubt}")

        T_base_object = self._upright(T_base_object)
        measured = joints[None], T_base_tcp[None], T_base_object[None]
        observation = pilot.observe(_ROW, *measured, seen=np.array([True]))
        if len(self._grasps) > 1 and (self._reselect or not self._started):
            choice = self._candidates, self._selection, self._policy.value
            best, observation = select(pilot, _ROW, observation, *choice)
            self.grasp = self._grasps[best[0]]
        if not self._started and (awkward := _awkward_start(T_base_object, self._turnable)):
            return Command(held, gave_up=True, reason=f"gave up: {awkward}")
        self._started, pilot.T_base_target[0] = True, held

        if pilot.reached(_ROW)[0]:
            return Command(held, close_gripper=True)
        if out_of_time:
            return Command(held, gave_up=True, reason=f"gave up: no grasp in {self._seconds:g} s")
        action = self._policy.act(observation)
        if not np.isfinite(action).all():
            return Command(held, gave_up=True, reason="gave up: the policy's action is not finite")
        T_base_target = pilot.act(_ROW, action)[0]
        backing = "backing off to retry: no progress" if pilot.backing_off[0] else ""
        turned = "turning the box, to face the grasp" if pilot.turning(_ROW)[0] else ""
        return Command(T_base_target, reason=self.verdict.reason or turned or backing)

    def _doubt(self, joints: Array, T_base_tcp: Array, T_base_object: Array | None) -> str:
        """Why these measurements cannot be acted on; empty if they can."""
        metres, radians = poses.distance(panda.tcp_pose(joints), T_base_tcp)
        if metres > 0.03 or radians > 0.2:
            return (
                f"T_base_tcp is {metres * 100:.0f} cm and {np.degrees(radians):.0f} degrees from "
                "where the joints put Franka's default end effector"
            )
        if T_base_object is None:
            return "the object is lost"
        points, bin = poses.transform(T_base_object, self._outline), self._bin
        lowest = points[:, 2].min() - bin.floor_z
        x, y = T_base_object[0, 3], T_base_object[1, 3] - bin.centre_y
        low_points = points[points[:, 2] < bin.floor_z + bin.wall_height, 0]
        if lowest < -_MAX_PENETRATION or lowest > _MAX_FLOATING:
            side = "below" if lowest < 0 else "above"
            return f"the object's pose puts it {abs(lowest) * 100:.0f} cm {side} the bin's floor"
        in_wall = low_points.max(initial=x) > bin.wall_x + _MAX_PENETRATION
        if in_wall or x < bin.wall_x - bin.length or abs(y) > bin.width / 2:
            return "the object's pose puts it outside the bin"
        return ""

    def _upright(self, T_base_object: Array) -> Array:
        """Of the poses that look alike, the one that a pivot from flat passes through."""
        if self._round:
            return without_spin(T_base_object)
        expected = _MID_PIVOT if self._started else _MID_PIVOT @ self.T_object_front[:3, :3]
        if self._pilot.turning(_ROW)[0]:
            expected = self._pilot.T_base_object[0, :3, :3]
        options = T_base_object @ self._symmetries
        return options[(options[:, :3, :3] * expected).sum(axis=(1, 2)).argmax()]


def _symmetries(shape: Shape) -> Array:
    if isinstance(shape, Scan):
        return np.eye(4)[None]
    turns = Rotation.create_group("O").as_matrix()
    return poses.pose(rotation=turns[np.abs(np.abs(turns) @ shape.size - shape.size).max(1) < 1e-3])


def _awkward_start(T_base_object: Array, turnable: bool) -> str:
    yaw = abs(float(yaw_of(T_base_object)))
    if yaw > _MAX_YAW and not turnable:
        return (
            f"the object is turned {np.degrees(yaw):.0f} degrees: lay its x edge towards the wall"
        )
    if abs(T_base_object[2, 1]) > 0.7:
        return "the object stands on its side: lay it flat"
    return ""
