"""Turning a box on the floor, so that any side of it can face the robot for the pivot.

The bin's walls and the wrist's limits keep the hand from the other sides of a raised box. But two
fingertips, pressed on its top, grip it far better than the floor does, and can drag it round.
"""

from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike

from grasp_ungraspable.control import guards
from grasp_ungraspable.control.observation import R_DOWN, yaw_of
from grasp_ungraspable.core import grasps, poses
from grasp_ungraspable.core.poses import Array

_PUSHABLE_YAW = 0.6  # up to here, pushing the middle of the near side squares a box by itself
_OFF_CENTRE, _SQUARE_YAW, _NEAR_WALL = 0.025, 0.15, 0.03  # a push elsewhere needs it in place
_HOVER, _PRESS = 0.03, -0.045  # the fingertips' target above the top: it presses with 13 N
_STEP = (0.06, 0.42)
_OVERRUN = 0.3  # a stroke ends this far past a quarter turn, and another follows if need be
_HAND_HALF = np.array([0.105, 0.035])  # along and across the fingers' opening
_FURTHEST = guards.VIRTUAL_WALLS[1, 0] - guards.WALL_DISTANCES[-1] - 2 * guards.WALL_MARGIN


class Stage(IntEnum):
    IDLE = 0
    REACH = 1
    PRESS = 2
    DRAG = 3
    RELEASE = 4
    RETURN = 5


def facing(size: Array, grasp: ArrayLike) -> tuple[Array, Array, Array]:
    """The same boxes and grasps, described from the grasp's side: yaw, size and grasp number."""
    number = np.asarray(grasp, float)
    quarters = np.where(number == 2, 0, 1 - np.floor(number % 4))
    turned = np.where(quarters[..., None] % 2, size[..., [1, 0, 2]], size)
    return quarters * np.pi / 2, turned, number % 4 + quarters


class Turner:
    """Takes over a row's arm while its box lies flat and too far turned to be pivoted."""

    def __init__(self, n: int) -> None:
        self.stage, self._sense = np.zeros(n, int), np.ones(n)

    def steer(
        self,
        ids: Array,
        T_base_tcp: Array,
        T_base_previous: Array,
        T_base_home: Array,
        T_base_object: Array,
        origin: Array,
        size: Array,
        grasp_y: Array,
    ) -> Array:
        """Advance these rows' stages, and return the poses that those not IDLE want."""
        stage, yaw = self.stage[ids], yaw_of(T_base_object)
        tcp, centre, wall = T_base_tcp[:, :3, 3], T_base_object[:, :3, 3], origin[:, 0]
        heading = np.arctan2(T_base_tcp[:, 1, 1], T_base_tcp[:, 0, 1])
        top = centre[:, 2] + size[:, 2] / 2 + grasps.PAD_HALF
        gap = wall - centre[:, 0] - _reach(size[:, :2] / 2, yaw)
        misplaced = (np.abs(yaw) > _PUSHABLE_YAW) | (
            (np.abs(grasp_y) > _OFF_CENTRE) & ((np.abs(yaw) > _SQUARE_YAW) | (gap > _NEAR_WALL))
        )
        choosing = (stage == Stage.IDLE) | (stage == Stage.RELEASE)
        self._sense[ids] = sense = np.where(choosing, np.copysign(1, yaw), self._sense[ids])
        yaw = np.where(yaw * sense < -np.pi / 2, yaw + 2 * np.pi * sense, yaw)

        # The hand comes down side-on to the wall, since the palm may be lower than the wall's top.
        above = np.column_stack([np.minimum(centre[:, 0], _FURTHEST), centre[:, 1], top + _HOVER])
        T_base_above = _upright(above, sense * np.pi / 2)
        turn = np.clip(-yaw, -_STEP[1], _STEP[1])
        lever = poses.rotate(poses.from_rotvec(np.outer(turn, (0, 0, 1))), tcp - centre)
        clear = np.maximum(*(_reach(size[:, :2] / 2, yaw + turn * share) for share in (1, 1.5)))
        x = np.minimum(wall - clear + lever[:, 0], wall - _reach(_HAND_HALF, heading + turn))
        dragged = np.column_stack([x - 0.005, origin[:, 1] + lever[:, 1], top + _PRESS])
        T_base_dragged = _upright(dragged, heading + turn)

        def at(T_base_goal: Array, metres: float, radians: float) -> Array:
            missing = poses.difference(T_base_tcp, T_base_goal)
            return (np.abs(missing[:, :2]).max(axis=1) < metres) & (np.abs(missing[:, 5]) < radians)

        finished = [
            misplaced & (T_base_object[:, 2, 2] > np.cos(0.1)),
            at(T_base_above, 0.015, 0.25),
            tcp[:, 2] < top + 0.008,
            at(T_base_dragged, 0.02, 0.06) | (heading * sense < -_OVERRUN),
            tcp[:, 2] > top + 0.005,
            at(T_base_home, 0.03, 0.1),
        ]
        stage = (stage + np.choose(stage, finished)) % len(Stage)
        self.stage[ids] = stage = np.where(
            (stage == Stage.RETURN) & finished[0], Stage.REACH, stage
        )

        T_base_pressed, T_base_raised = T_base_above.copy(), _upright(tcp, heading)
        T_base_pressed[:, 2, 3], T_base_raised[:, 2, 3] = top + _PRESS, top + _HOVER + 0.015
        goals = (
            T_base_tcp,
            T_base_above,
            T_base_pressed,
            T_base_dragged,
            T_base_raised,
            T_base_home,
        )
        step = poses.difference(T_base_tcp, np.stack(goals)[stage, np.arange(len(ids))])
        # Joint friction stops the arm short, so add what the last step left over.
        carried = ~np.isin(stage, (Stage.PRESS, Stage.RELEASE))[:, None]
        step[:, :2] += 0.7 * carried * (T_base_previous - T_base_tcp)[:, :2, 3]
        step[:, 2] = np.where(stage == Stage.PRESS, np.maximum(step[:, 2], -0.035), step[:, 2])
        beside = (stage == Stage.REACH) & (tcp[:, 2] < top + 0.005)
        step[beside] = (-0.03, 0, 0.05, 0, 0, 0)
        # Sideways distance must not take from the push on the box, nor from the hover over it.
        flat = guards.limit_step(step * (1, 1, 0, 1, 1, 1), _STEP)
        return poses.displace(T_base_tcp, flat + step * (0, 0, 1, 0, 0, 0))


def _reach(half: Array, yaw: Array) -> Array:
    """How far a turned rectangle with these half sizes reaches along x."""
    return half[..., 0] * np.abs(np.cos(yaw)) + half[..., 1] * np.abs(np.sin(yaw))


def _upright(position: Array, heading: Array) -> Array:
    return poses.pose(position, poses.from_rotvec(np.outer(heading, (0, 0, 1))) @ R_DOWN)
