"""The state of N episodes between steps. Training runs many rows, and `Episode` runs one."""

from typing import Any

import numpy as np

from grasp_ungraspable.control import actions, guards, observation
from grasp_ungraspable.control.spec import Control
from grasp_ungraspable.control.turning import Stage, Turner
from grasp_ungraspable.core import grasps, kinematics, panda, poses
from grasp_ungraspable.core.poses import Array

CEILING = 0.24  # above the floor, for a policy's targets
_BACK_OFF_SECONDS = 3.0
_PROGRESS = 0.01  # metres nearer the grasp, counting a radian as 10 cm
_WEDGED_SECONDS, _WEDGED_SLACK = 3.0, 0.004  # stalled this long and this near, the gripper closes


def home_pose(control: Control, bin: Any, size: Array, side: Array) -> Array:
    """Where the TCP starts: behind an object at the wall, and above one that lies anywhere."""
    if control.home == "paper":
        return np.broadcast_to(panda.tcp_pose(panda.PAPER_HOME), (*size.shape[:-1], 4, 4))
    position = (
        bin.wall_x - size[..., 0] - 0.09,
        bin.centre_y + side,
        bin.floor_z + size[..., 2] + 0.055,
    )
    return poses.pose(np.stack(np.broadcast_arrays(*position), axis=-1), observation.R_DOWN)


def home_joints(T_base_home: Array) -> Array:
    return kinematics.solve_joints(T_base_home, panda.PAPER_HOME)


def grasp_holds(
    T_object_tcp: Array,
    T_object_grasp: Array,
    thickness: Array,
    control: Control,
    slack: float | Array = 0.0,
) -> Array:
    """Whether the object is between the open fingers, with the whole of each pad over it."""
    T_grasp_tcp = poses.inverse(T_object_grasp) @ T_object_tcp
    across, up, inward = np.moveaxis(T_grasp_tcp[..., :3, 3], -1, 0)
    away, askew = poses.distance(T_grasp_tcp, np.eye(4))
    lag = thickness / 2 * np.abs(T_grasp_tcp[..., 2, 1])  # of one pad behind the TCP, once closed
    return (
        (np.abs(across) < 0.02 + slack)
        & (np.abs(up) < (panda.GRIPPER_WIDTH - thickness) / 2 + 0.008 + slack)
        & (inward - lag / 2 > grasps.PAD_HALF - grasps.DEPTH - slack)
        & (inward < 0.03 + slack)
        & (away < control.close_distance + slack)
        & (askew < control.close_angle + 10 * slack)
    )


class Pilot:
    """Call `start` for a row, then `observe` and `act` in turn."""

    def __init__(self, control: Control, n: int, robot: panda.Robot = "panda") -> None:
        self.control, self.robot = control, robot
        self.T_object_grasp, self.T_base_home, self.T_base_target = np.tile(np.eye(4), (3, n, 1, 1))
        self.T_base_tcp, self.T_base_object = np.tile(np.eye(4), (2, n, 1, 1))
        self.joints, self.thickness = np.zeros((n, 7)), np.zeros(n)
        self.verdict, self.retries = np.zeros((2, n), int)
        self.backing_off = np.zeros(n)  # seconds left
        self.seen, self._turnable = np.zeros((2, n), bool)
        self._turner = Turner(n)
        self._fresh = np.ones(n, bool)
        self.origin, self.size = np.zeros((2, n, 3))
        self._setup, self._scales = np.zeros((n, 11)), np.ones((n, 2))
        self._edges = np.zeros((n, 4, 3))
        self._workspace = np.zeros((n, 2, 3))
        self._history = np.zeros((n, observation.layout(control)["history"]))
        self._nearest, self._stalled, self._aside = np.zeros((3, n))

    def start(
        self,
        ids: Array,
        bin: Any,
        outline: Array,
        T_object_grasp: Array,
        thickness: Array,
        scales: Array,
        turnable: Array,
    ) -> None:
        """Begin episodes in the measured bin: a Bin, or an array with one for each id.

        `outline` (n, m, 3) holds each object's vertices. Only a flat top is `turnable`.
        """
        self.size[ids] = size = np.ptp(outline, axis=1)
        corners = observation.corners_of(outline)
        self._aside[ids] = actions.thicker_side(outline) * self.control.resting
        near = T_object_grasp[:, None, :3, 3] - (grasps.DEPTH, 0, 0)
        near = near + thickness[:, None, None] / 2 * [(0, 0, 1), (0, 0, -1)]
        self._edges[ids] = np.hstack([near, corners[:, 2:4]]) * (1, 0, 1)
        self.origin[ids] = np.stack([bin.wall_x, bin.centre_y, bin.floor_z], axis=-1)
        self._workspace[ids] = guards.workspace(bin, CEILING)
        self._setup[ids] = observation.setup_features(self.origin[ids], size, thickness, corners)
        self.T_base_home[ids] = home_pose(self.control, bin, size, T_object_grasp[:, 1, 3])
        self.T_object_grasp[ids], self.thickness[ids] = T_object_grasp, thickness
        self._scales[ids], self._fresh[ids], self._nearest[ids] = scales, True, np.inf
        self._turnable[ids], self._turner.stage[ids] = turnable & self.control.turning, Stage.IDLE
        self._history[ids] = self._stalled[ids] = self.backing_off[ids] = self.retries[ids] = 0

    def observe(
        self, ids: Array, joints: Array, T_base_tcp: Array, T_base_object: Array, seen: Array
    ) -> Array:
        """Take measurements and return observations. Where not `seen`, the last pose stands."""
        fresh = self._fresh[ids]
        if fresh.any():
            first = ids[fresh]
            self.T_base_target[first] = self.T_base_tcp[first] = T_base_tcp[fresh]
            self.T_base_object[first], self._fresh[first] = T_base_object[fresh], False
        T_base_object = np.where(seen[:, None, None], T_base_object, self.T_base_object[ids])
        if self.control.history:
            step = observation.step_features(
                self.control,
                poses.difference(self.T_base_tcp[ids], self.T_base_target[ids]),
                poses.difference(self.T_base_tcp[ids], T_base_tcp),
                poses.difference(self.T_base_object[ids], T_base_object),
            )
            self._history[ids] = np.hstack([step, self._history[ids, : -step.shape[1]]])
        self.joints[ids], self.seen[ids] = joints, seen
        self.T_base_tcp[ids], self.T_base_object[ids] = T_base_tcp, T_base_object
        state = observation.state_features(
            self.control, self.origin[ids], T_base_tcp, T_base_object
        )
        gaps = observation.clearance_features(
            joints, self.origin[ids], self._edges[ids], T_base_tcp, T_base_object
        )
        goal = observation.goal_features(
            self.control, self.T_object_tcp(ids), self.T_object_grasp[ids]
        )
        return np.hstack(
            [self._setup[ids], state, gaps, self._history[ids], goal], dtype=np.float32
        )

    def T_object_tcp(self, ids: Array) -> Array:
        return poses.inverse(self.T_base_object[ids]) @ self.T_base_tcp[ids]

    def reached(self, ids: Array) -> Array:
        """Whether to close the gripper, by the last measurement.

        The object's edge can wedge on a finger just short of the grasp. Most of each pad is then
        over it, and backing off would only drag it from the wall that holds it up.
        """
        grasp = self.T_object_grasp[ids], self.thickness[ids]
        slack = _WEDGED_SLACK * (self._stalled[ids] >= _WEDGED_SECONDS)
        holds = grasp_holds(self.T_object_tcp(ids), *grasp, self.control, slack)
        return self.seen[ids] & holds & (self.backing_off[ids] == 0)

    def act(self, ids: Array, action: Array) -> Array:
        """Scale and guard the actions, and return the targets. An unseen object holds the last."""
        T_base_tcp, T_base_previous = self.T_base_tcp[ids], self.T_base_target[ids]
        aim = self.T_base_object[ids], self.T_object_grasp[ids]
        steering = actions.pushing_line(*aim, self._aside[ids]), actions.swing_for(*aim)
        shortfall = (T_base_previous - T_base_tcp)[:, :3, 3]
        wanted = actions.wanted_pose(
            self.control, action, self._scales[ids], T_base_tcp, shortfall, *steering
        )
        if self.control.stall_seconds:
            backing = self._watch_for_stalls(ids)
            if backing.any():
                wanted[backing] = self._back_off(ids[backing])
        if (free := self._turnable[ids] & self.seen[ids]).any():
            wanted[free] = self._turn(ids[free], wanted[free])
        T_base_target, self.verdict[ids] = guards.guard(
            self.joints[ids], T_base_tcp, wanted, T_base_previous, self._workspace[ids], self.robot
        )
        self.T_base_target[ids] = np.where(
            self.seen[ids, None, None], T_base_target, T_base_previous
        )
        return self.T_base_target[ids]

    def turning(self, ids: Array) -> Array:
        return self._turner.stage[ids] != Stage.IDLE

    def _turn(self, ids: Array, T_base_wanted: Array) -> Array:
        arm = self.T_base_tcp[ids], self.T_base_target[ids], self.T_base_home[ids]
        box = self.T_base_object[ids], self.origin[ids], self.size[ids]
        T_base_steered = self._turner.steer(ids, *arm, *box, self.T_object_grasp[ids, 1, 3])
        busy = self.turning(ids)
        self._nearest[ids[busy]], self.backing_off[ids[busy]] = np.inf, 0
        return np.where(busy[:, None, None], T_base_steered, T_base_wanted)

    def _watch_for_stalls(self, ids: Array) -> Array:
        """An episode that is stuck, or goes round in circles, stops getting nearer than it was."""
        metres, radians = poses.distance(self.T_object_tcp(ids), self.T_object_grasp[ids])
        gap, elapsed = metres + 0.1 * radians, self.control.period * self.seen[ids]
        self.backing_off[ids] = np.maximum(self.backing_off[ids] - elapsed, 0)
        renewed = (gap < self._nearest[ids] - _PROGRESS) | (self.backing_off[ids] > 0)
        self._nearest[ids] = np.where(renewed, gap, self._nearest[ids])
        self._stalled[ids] = np.where(renewed, 0, self._stalled[ids] + elapsed)
        stuck = ids[self._stalled[ids] >= self.control.stall_seconds]
        self.backing_off[stuck], self._stalled[stuck] = _BACK_OFF_SECONDS, 0
        self.retries[stuck] += 1
        return self.backing_off[ids] > 0

    def _back_off(self, ids: Array) -> Array:
        """Head for home, at first without rising or turning, to free a finger under the box."""
        step = poses.difference(self.T_base_tcp[ids], self.T_base_home[ids])
        step[self.backing_off[ids] > _BACK_OFF_SECONDS - 1, 1:] = 0
        return poses.displace(self.T_base_tcp[ids], guards.limit_step(step, (0.05, 0.3)))
