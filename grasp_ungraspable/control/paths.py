"""Moving in joint space: whether a straight path is clear, and how to follow it slowly."""

from itertools import product

import numpy as np

from grasp_ungraspable.control import guards
from grasp_ungraspable.core import kinematics, poses
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.core.rig import Bin, Rig

SPEED = 0.4  # rad/s, of the joint that has furthest to go
_ACCELERATION = 0.8
# How far a target may lead each joint. The wrist's servos are softer, and so trail further.
_MAX_LEAD = np.array([0.05, 0.05, 0.05, 0.05, 0.1, 0.12, 0.15])
_CLEARANCE = 0.02
_WALL_BAND = 0.03  # a bin wall counts as this thick, each side of its inner face
_LINK_RADIUS = 0.09
_HAND_POINTS = np.array(
    [
        *product((-0.03, 0.03), np.linspace(-0.105, 0.105, 11), (-0.03, 0.066)),
        *product((-0.01, 0.01), (-0.055, 0.0, 0.055), (0.113,)),
    ]
)


def bin_room(T_base_frames: Array, bin: Bin) -> Array:
    """The least height (...) of the hand, wrist and elbow above the bin's floor and walls."""
    links = T_base_frames[..., 3:7, :3, 3] - (0, 0, _LINK_RADIUS)
    hand = poses.transform(T_base_frames[..., 7, :, :], _HAND_POINTS)
    x, y, z = np.moveaxis(np.concatenate([links, hand], axis=-2), -1, 0)
    outside = np.maximum(
        np.abs(x - bin.wall_x + bin.length / 2) - bin.length / 2,
        np.abs(y - bin.centre_y) - bin.width / 2,
    )
    return (z - bin.floor_z - bin.wall_height * (np.abs(outside) < _WALL_BAND)).min(axis=-1)


def obstacle(start: Array, goal: Array, rig: Rig) -> str:
    """What the straight path would come too near; empty if nothing. It may always move away."""
    if (np.abs(goal) > 2 * np.pi).any():
        return "a joint limit"
    path = _straight(start, goal)
    chain = kinematics.frames(path)
    for name, room, margin in (
        ("a joint limit", guards.joint_room(path, rig.robot), guards.JOINT_MARGIN),
        ("a virtual wall", guards.wall_room(chain), guards.WALL_MARGIN),
        ("the bin", bin_room(chain, rig.bin), _CLEARANCE),
    ):
        if (room < np.minimum(room[0] - margin / 10, margin)).any():
            return name
    return ""


def hand_meets(start: Array, goal: Array, T_base_object: Array, vertices: Array) -> bool:
    """Whether the straight path takes the hand into the box round an object's vertices."""
    T_object_hand = poses.inverse(T_base_object) @ kinematics.frames(_straight(start, goal))[:, 7]
    points = poses.transform(T_object_hand, _HAND_POINTS)
    inside = (vertices.min(axis=0) < points) & (points < vertices.max(axis=0))
    return bool(inside.all(axis=-1).any())


def _straight(start: Array, goal: Array) -> Array:
    return np.linspace(start, goal, 2 + int(np.abs(goal - start).max() / 0.02))


class JointRamp:
    """Targets along a straight path. It slows as the arm falls behind, and never runs away."""

    def __init__(self, start: Array, goal: Array) -> None:
        self.goal, self.joints, self._speed = goal, start, 0.0

    def advance(self, seconds: float, measured: Array) -> Array:
        remaining = self.goal - self.joints
        furthest = float(np.abs(remaining).max())
        slack = np.clip(1.5 * (1 - np.abs(self.joints - measured) / _MAX_LEAD).min(), 0, 1)
        self._speed = min(
            SPEED * slack,
            self._speed + _ACCELERATION * seconds,
            np.sqrt(2 * _ACCELERATION * furthest),
        )
        self.joints = self.joints + remaining * min(self._speed * seconds / (furthest + 1e-12), 1)
        return self.joints
