"""Where the arm goes to be measured: high above the bin, whose place is not yet known."""

import numpy as np

from grasp_ungraspable.control.observation import R_DOWN
from grasp_ungraspable.core import kinematics, panda, poses
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.core.rig import Bin

CLEARANCE = 0.10  # of the TCP, above the top of the wall that the rig file expects
# The TCP's x, y and height above that, then its roll, pitch and yaw, in the order of a tour.
_STOPS = np.array(
    [
        (0.45, 0.00, 0.08, 0.0, 0.0, 0.0),
        (0.38, 0.14, 0.10, -0.3, 0.1, 0.5),
        (0.36, 0.18, 0.01, 0.0, 0.2, 0.9),
        (0.47, 0.19, 0.00, 0.3, -0.2, 0.6),
        (0.52, 0.17, 0.13, 0.3, -0.4, 0.1),
        (0.60, 0.18, 0.06, -0.2, -0.4, -0.4),
        (0.62, 0.15, 0.00, 0.2, -0.3, -0.9),
        (0.56, 0.06, 0.00, -0.3, 0.0, -0.6),
        (0.62, 0.00, 0.10, 0.0, -0.5, 0.0),
        (0.56, -0.06, 0.00, 0.3, 0.0, 0.6),
        (0.62, -0.15, 0.00, -0.2, -0.3, 0.9),
        (0.60, -0.18, 0.06, 0.2, -0.4, 0.4),
        (0.52, -0.17, 0.13, -0.3, -0.4, -0.1),
        (0.47, -0.19, 0.00, -0.3, -0.2, -0.6),
        (0.36, -0.18, 0.01, 0.0, 0.2, -0.9),
        (0.38, -0.14, 0.10, 0.3, 0.1, -0.5),
    ]
)
STEP = (0.045, 0.3)  # metres and radians: a policy's full step
_SWING = np.array([1.0, 0.7, 1.0, 0.5, 1.0, 0.7])  # mostly in the plane that a policy works in


def clear_height(bin: Bin) -> float:
    return bin.floor_z + bin.wall_height + CLEARANCE


def low_height(bin: Bin) -> float:
    """At which the fingers are in the bin, and the hand's body still above its walls."""
    return bin.floor_z + max(0.08, bin.wall_height - 0.02)


def viewing_joints(bin: Bin) -> Array:
    """The joints (16, 7) at which the camera looks at the arm. The first is the middle."""
    return _joints(_STOPS[:, :3] + (0, 0, clear_height(bin)), _STOPS[:, 3:])


def low_joints(bin: Bin) -> Array:
    """Further poses, for a camera so near that the high ones are out of its range or view."""
    x, y, height = _STOPS[1:, :3].T
    x = np.interp(
        x,
        (x.min(), x.max()),
        (max(bin.wall_x - bin.length + 0.13, x.min()), min(bin.wall_x - 0.12, 0.61)),
    )
    y = bin.centre_y + y / y.max() * np.clip(bin.width / 2 - 0.11, 0, y.max())
    return _joints(np.column_stack([x, y, low_height(bin) + height / 5]), 0.6 * _STOPS[1:, 3:])


def _joints(positions: Array, turns: Array) -> Array:
    return kinematics.solve_joints(poses.pose(positions, poses.from_rotvec(turns) @ R_DOWN))


def way_up(joints: Array, bin: Bin) -> list[Array]:
    """Waypoints that take a low hand straight up, before it goes anywhere else."""
    T_base_tcp = panda.tcp_pose(joints)
    rise = clear_height(bin) - T_base_tcp[2, 3]
    waypoints = []
    for height in np.linspace(0, rise, 1 + max(int(np.ceil(rise / 0.08)), 0))[1:]:
        joints = kinematics.solve_joints(poses.pose((0, 0, height)) @ T_base_tcp, joints)
        waypoints.append(joints)
    return waypoints


def swings(count: int) -> Array:
    """Offsets (count, 6) from one pose, each about a step from the one before."""
    rng, offsets = np.random.default_rng(0), [np.zeros((2, 3))]
    while len(offsets) <= count:
        offset = (rng.normal(size=6) * _SWING).reshape(2, 3)
        offset *= 0.6 / np.linalg.norm(offset, axis=1, keepdims=True)
        lengths = np.linalg.norm(offset - offsets[-1], axis=1)
        if lengths.min() > 0.55 and lengths.max() < 1:
            offsets.append(offset)
    return np.reshape(offsets[1:], (count, 6)) * np.repeat(STEP, 3)
