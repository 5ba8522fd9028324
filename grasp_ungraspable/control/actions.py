"""From a policy's action to the pose that it asks for."""

import numpy as np

from grasp_ungraspable.control.observation import R_DOWN, tilt_of, yaw_of
from grasp_ungraspable.control.spec import Control
from grasp_ungraspable.core import poses
from grasp_ungraspable.core.poses import Array

_SQUARING = 0.08  # metres of offset for each radian of yaw, so that pushing squares the object
_MAX_SIDESTEP = 0.04
_SWING_TILTS = (0.1, 0.7)
_MAX_ASIDE, _ASIDE_TILTS = 0.025, (0.7, 1.0)
_LOPSIDED = (0.006, 0.015)  # metres; less than the first is a scan's noise, or a crooked lid
_END_DIAGONALS = np.array([(0, 1, 1), (0, 1, -1), (0, -1, 1), (0, -1, -1)])


def pitch_of(T_base_tcp: Array) -> Array:
    """How far the hand points from straight down towards the wall."""
    return np.arctan2(T_base_tcp[..., 0, 2], -T_base_tcp[..., 2, 2])


def wanted_pose(
    control: Control,
    action: Array,
    scales: Array,
    T_base_tcp: Array,
    shortfall: Array,
    line_y: Array,
    swing: Array,
) -> Array:
    """Apply actions in [-1, 1] in the TCP's frame. `scales` (n, 2) multiplies shift and turn.

    A step grows by what is left of the last one in its direction, `shortfall` (n, 3). So the arm is
    slow in free space, and builds up force only against friction or the object.

    A planar action shifts along the fingers' opening and approach axes and pitches. The other three
    axes are steered here: the hand stays in the vertical plane at `line_y`, and leans out of it by
    `swing` about the opening axis, which leaves both fingertips where they were.
    """
    action, R = np.clip(action, -1, 1), T_base_tcp[:, :3, :3]
    if control.actions == "spatial":
        shift, turn = poses.rotate(R, action[:, :3]), action[:, 3:] / np.sqrt(3)
    else:
        R = poses.from_rotvec(np.outer(pitch_of(T_base_tcp), (0, -1, 0))) @ R_DOWN
        shift, turn = poses.rotate(R[:, :, 1:], action[:, :2]), action[:, 2:] * (1, 0, 0)
    left = (shortfall * shift).sum(axis=1) / np.maximum(np.linalg.norm(shift, axis=1), 1e-9)
    shift *= (scales[:, 0] * control.translation + control.carry * np.maximum(left, 0))[:, None]
    if control.actions == "planar":
        shift[:, 1] = np.clip(line_y - T_base_tcp[:, 1, 3], -_MAX_SIDESTEP, _MAX_SIDESTEP)
    turned = R @ poses.from_rotvec(turn * scales[:, 1:] * control.rotation)
    if control.actions == "planar":
        turned = turned @ poses.from_rotvec(np.outer(swing, (0, 1, 0)))
    return poses.pose(T_base_tcp[:, :3, 3] + shift, turned)


def thicker_side(outline: Array) -> Array:
    """How far along y to push objects (n, m, 3) that are thinner to one side. For a box, 0."""
    reach = (outline @ _END_DIAGONALS.T).max(axis=1)
    lopsided = reach[:, :2].mean(axis=1) - reach[:, 2:].mean(axis=1)
    return np.sign(lopsided) * np.interp(np.abs(lopsided), _LOPSIDED, (0, _MAX_ASIDE))


def pushing_line(T_base_object: Array, T_object_grasp: Array, aside: Array) -> Array:
    """The y at which a planar policy works. It is `aside` of the grasp until the object is up."""
    yaw = np.clip(yaw_of(T_base_object), -0.5, 0.5)
    aside = aside * np.interp(tilt_of(T_base_object), _ASIDE_TILTS, (1, 0))
    return T_base_object[:, 1, 3] + T_object_grasp[:, 1, 3] + _SQUARING * yaw + aside


def swing_for(T_base_object: Array, T_object_grasp: Array) -> Array:
    """How far a planar policy's hand leans towards a corner grasp: fully once the object is up."""
    full = np.arctan2(T_object_grasp[:, 1, 2], T_object_grasp[:, 0, 2])
    return full * np.interp(tilt_of(T_base_object), _SWING_TILTS, (0, 1))
