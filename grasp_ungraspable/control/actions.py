"""From a policy's action to the pose that it asks for."""

import numpy as np

from grasp_ungraspable.control.observation import R_DOWN, yaw_of
from grasp_ungraspable.control.spec import Control
from grasp_ungraspable.core import poses
from grasp_ungraspable.core.poses import Array

_SQUARING = 0.08  # metres of offset for each radian of yaw, so that pushing squares the object
_MAX_SIDESTEP = 0.04


def pitch_of(T_base_tcp: Array) -> Array:
    """How far the hand points from straight down towards the wall."""
    return np.arctan2(T_base_tcp[..., 0, 2], -T_base_tcp[..., 2, 2])


def wanted_pose(
    control: Control, action: Array, scales: Array, T_base_tcp: Array, line_y: Array
) -> Array:
    """Apply actions in [-1, 1] in the TCP's frame. `scales` (n, 2) multiplies shift and turn.

    A planar action shifts along the fingers' opening and approach axes and pitches. The other three
    axes are steered here: the hand stays in the vertical plane at `line_y`.
    """
    shift, turn = (scales * (control.translation, control.rotation)).T[:, :, None]
    action = np.clip(action, -1, 1)
    if control.actions == "spatial":
        rotation = poses.from_rotvec(action[:, 3:] * turn / np.sqrt(3))
        return T_base_tcp @ poses.pose(action[:, :3] * shift, rotation)
    upright = poses.from_rotvec(np.outer(pitch_of(T_base_tcp), (0, -1, 0))) @ R_DOWN
    position = T_base_tcp[:, :3, 3] + poses.rotate(upright[:, :, 1:], action[:, :2] * shift)
    position[:, 1] += np.clip(line_y - position[:, 1], -_MAX_SIDESTEP, _MAX_SIDESTEP)
    return poses.pose(position, upright @ poses.from_rotvec(action[:, 2:] * turn * (1, 0, 0)))


def pushing_line(T_base_object: Array, T_object_grasp: Array) -> Array:
    """The y at which a planar policy works."""
    yaw = np.clip(yaw_of(T_base_object), -0.5, 0.5)
    return T_base_object[:, 1, 3] + T_object_grasp[:, 1, 3] + _SQUARING * yaw
