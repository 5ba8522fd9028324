"""All that a deployed policy may know, and the networks' inputs that are made of it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from grasp_ungraspable.core import kinematics, poses
from grasp_ungraspable.core.poses import Array

PERIOD = 0.05  # seconds between actions
ACTIONS = 7  # a shift and a turn in the TCP's frame, and the fingers' opening, each from -1 to 1
STEP = np.repeat([0.1, 0.3], 3)  # metres and radians, for an action of 1
LAGS = np.array([1, 2, 3, 4, 6, 9, 14, 20])  # how many steps ago each frame of the history was
FRAME = 10 + ACTIONS
_MIDDLE = np.array([0, 0.3, 0, -2.0, 0, 2.3, 0.4])


@dataclass(frozen=True)
class Senses:
    """One step's measurements, with a row for each robot."""

    joints: Array  # (n, 9): the arm's angles, then how far each finger is open
    velocities: Array  # (n, 9)
    T_base_tcp: Array
    T_base_object: Array  # with its origin at the centre of mass
    T_base_goal: Array  # with z down, as the hand has it
    goal_size: Array  # (n,): a task's one further number, such as the angle to turn
    depth: Array | None = None  # (n, 32, 32) in metres, from the wrist

    @cached_property
    def motion(self) -> Array:
        """The TCP's twist in its own frame, its height, and the fingers' opening and speeds."""
        J = kinematics.jacobian(kinematics.frames(self.joints[:, :7]))
        twist = poses.rotate(J, self.velocities[:, :7]).reshape(-1, 2, 3)
        twist = (twist @ self.T_base_tcp[:, :3, :3]).reshape(-1, 6) * np.repeat([8, 3], 3)
        opening = self.joints[:, 7:].sum(axis=1) * 25 - 1
        height = np.arcsinh(self.T_base_tcp[:, 2, 3] * 30) - 1.5
        return np.column_stack([np.arcsinh(twist), height, opening, self.velocities[:, 7:] * 6])


def near_and_far(offsets: Array, fine: float = 0.015, coarse: float = 0.12) -> Array:
    """Offsets at two scales. Small networks are slow to find millimetres among decimetres."""
    return np.hstack([np.tanh(offsets / fine), offsets / coarse])


def observe(senses: Senses, with_object: bool = True) -> Array:
    """The actor's input: the robot's state, and the goal and the object as the hand sees them."""
    T_tcp_base = poses.inverse(senses.T_base_tcp)
    T_tcp_goal = T_tcp_base @ senses.T_base_goal
    parts = [
        senses.joints[:, :7] - _MIDDLE,
        senses.motion,
        (senses.T_base_tcp[:, :2, 3] - (0.6, 0)) * 5,
        senses.T_base_tcp[:, 2, :2] * 5,  # the tilt
        senses.T_base_tcp[:, :2, 0],
        near_and_far(T_tcp_goal[:, :3, 3], coarse=0.2),
        near_and_far(poses.inverse(T_tcp_goal)[:, :3, 3], coarse=0.2),
        near_and_far(poses.to_rotvec(T_tcp_goal[:, :3, :3]), 0.08, 1),
        (senses.T_base_goal[:, :3, 3] - (0.6, 0, 0.2)) * 5,
        senses.goal_size,
    ]
    if with_object:
        T_tcp_object = T_tcp_base @ senses.T_base_object
        x, y = T_tcp_object[:, :2, 1].T
        parts += [
            near_and_far(T_tcp_object[:, :3, 3]),
            near_and_far(T_tcp_goal[:, :3, 3] - T_tcp_object[:, :3, 3], 0.03, 0.2),
            T_tcp_object[:, :3, :3].reshape(-1, 9),
            np.column_stack([2 * x * y, y * y - x * x]),  # the fingers are alike half a turn on
            np.arcsinh(senses.T_base_object[:, 2, 3] * 50) - 1.5,
        ]
    return np.column_stack(parts).astype(np.float32)


class History:
    """Each robot's recent motion and actions. Before an episode's start they are zero."""

    def __init__(self, n: int) -> None:
        self._frames = np.zeros((n, LAGS[-1], FRAME), np.float32)

    def clear(self, ids: Array) -> None:
        self._frames[ids] = 0

    def add(self, ids: Array, senses: Senses, actions: Array) -> None:
        self._frames[ids, 1:] = self._frames[ids, :-1]
        self._frames[ids, 0] = np.hstack([senses.motion, from_actions(actions)])

    def read(self, ids: Array) -> Array:
        return self._frames[ids[:, None], LAGS - 1].reshape(len(ids), -1)


def to_actions(outputs: Array) -> Array:
    """A network's outputs as actions. The scale is finest near zero, where precision counts."""
    actions = np.sinh(3 * np.clip(outputs, -1, 1), dtype=float) / np.sinh(3)
    actions[:, 6] = np.clip(1.5 * outputs[:, 6], -1, 1)
    return actions


def from_actions(actions: Array) -> Array:
    """The outputs that ask for these actions. The fingers' are overdriven, so that they commit."""
    return np.column_stack([np.arcsinh(actions[:, :6] * np.sinh(3)) / 3, actions[:, 6]])
