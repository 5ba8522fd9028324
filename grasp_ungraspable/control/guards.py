"""The checks between a wanted target and the arm. Training passes N rows, a node one pose."""

from enum import IntEnum
from typing import Any

import numpy as np

from grasp_ungraspable.core import kinematics, panda, poses
from grasp_ungraspable.core.poses import Array

MAX_STEP = (0.07, 0.45)  # metres and radians from the measured pose; this is what bounds speed
JOINT_MARGIN = 0.1
WALL_MARGIN = 0.012
OVERSHOOT = 1.3  # the arm is underdamped, so checks look this far along a step
# A pivot takes the wrist through a singularity. An impedance law has almost no torque along the
# singular direction and does not follow it, so neither does the damped prediction.
_DAMPING, _PREDICTIONS = 0.01, 6
# frankapy's server ends the skill when joints 2 to 7 or the flange come this near its walls.
VIRTUAL_WALLS = np.array([(-0.46, -0.47, -0.015), (0.75, 0.47, 1.25)])
WALL_DISTANCES = np.array([0.11, 0.11, 0.08, 0.08, 0.07, 0.07, 0.10])


class Verdict(IntEnum):
    PASSED = 0
    CLIPPED = 1
    JOINT_LIMIT = 2
    VIRTUAL_WALL = 3

    @property
    def reason(self) -> str:
        return (
            "",
            "the target was clipped to the step and workspace limits",
            "holding the last target: the step would take a joint too near its limit",
            "holding the last target: the step would take the arm too near a virtual wall",
        )[self]


def workspace(bin: Any, height: float = 0.45) -> Array:
    """The lower and upper corner (..., 2, 3) for the TCP's target, in a Bin or an array of them.

    It dips into the floor and the far wall, since a compliant arm pushes by aiming past a surface.
    """
    side = np.maximum(bin.width / 2 - 0.06, 0)
    low = (bin.wall_x - bin.length + 0.03, bin.centre_y - side, bin.floor_z - 0.01)
    high = (bin.wall_x + 0.01, bin.centre_y + side, bin.floor_z + height)
    return np.stack([np.stack(low, axis=-1), np.stack(high, axis=-1)], axis=-2)


def joint_room(joints: Array, robot: panda.Robot = "panda") -> Array:
    """Each joint's distance (..., 7) to its nearer limit; negative beyond it."""
    lower, upper = panda.JOINT_LIMITS[robot]
    return np.minimum(joints - lower, upper - joints)


def wall_room(T_base_frames: Array) -> Array:
    """How far (..., 7) joints 2 to 7 and the flange are from tripping a virtual wall."""
    points = T_base_frames[..., 1:8, :3, 3]
    inside = np.minimum(points - VIRTUAL_WALLS[0], VIRTUAL_WALLS[1] - points)
    return inside.min(axis=-1) - WALL_DISTANCES


def limit_step(delta: Array, limits: tuple[float, float] = MAX_STEP) -> Array:
    """Shorten the translation and the rotation of steps (..., 6), each keeping its direction."""
    parts = delta.reshape(*delta.shape[:-1], 2, 3)
    limit = np.array(limits)[:, None] * (1 - 1e-9)
    return (parts * limit / np.maximum(poses.length(parts), limit)).reshape(delta.shape)


def guard(
    joints: Array,
    T_base_tcp: Array,
    T_base_wanted: Array,
    T_base_previous: Array,
    workspace: Array,
    robot: panda.Robot = "panda",
) -> tuple[Array, Array]:
    """The target to send and its Verdict. A step that cannot be made safe keeps the last."""
    tcp, wanted = T_base_tcp[..., :3, 3], poses.difference(T_base_tcp, T_base_wanted)
    delta = limit_step(wanted)

    # Slide along the workspace's faces, and along the walls that the flange is kept from.
    # Contact can stop either the turn or the shift, so the flange must clear with and without each.
    approach = T_base_tcp[..., :3, 2]
    turned = poses.rotate(poses.from_rotvec(delta[..., 3:]), approach)
    to_flange = -panda.TCP_OFFSET * np.array([approach, turned])
    keep = WALL_DISTANCES[-1] + WALL_MARGIN
    room_low = VIRTUAL_WALLS[0] + keep - to_flange.min(axis=0) - tcp
    room_high = VIRTUAL_WALLS[1] - keep - to_flange.max(axis=0) - tcp
    shift = poses.within(delta[..., :3], workspace[..., 0, :] - tcp, workspace[..., 1, :] - tcp)
    delta[..., :3] = poses.within(shift, room_low / OVERSHOOT, room_high / OVERSHOOT)
    delta = limit_step(delta)

    # Appendix B.5: predict the joints through the Jacobian. One step of it is too rough near the
    # wrist's singularity, so take a few. A step away from a limit passes.
    now = kinematics.frames(joints)
    T_base_ahead = poses.displace(now[..., -1, :, :], OVERSHOOT * delta)
    path = kinematics.approach(joints, T_base_ahead, _DAMPING, _PREDICTIONS)
    reached, room = kinematics.frames(path[-1]), joint_room(path, robot).min(axis=0)
    least_joint = np.minimum(joint_room(joints, robot), JOINT_MARGIN)
    least_wall = np.minimum(wall_room(now), WALL_MARGIN / 2)
    at_limit = (room < least_joint).any(axis=-1)
    at_wall = (wall_room(reached) < least_wall).any(axis=-1)
    clipped = np.abs(delta - wanted).max(axis=-1) > 1e-6
    verdict = np.where(at_wall, Verdict.VIRTUAL_WALL.value, clipped * Verdict.CLIPPED.value)
    verdict = np.where(at_limit, Verdict.JOINT_LIMIT.value, verdict)
    held = (at_limit | at_wall)[..., None, None]
    return np.where(held, T_base_previous, poses.displace(T_base_tcp, delta)), verdict
