"""The arm's kinematics, which the Panda and the FR3 share. Each function takes a pose or a batch.

They are compiled, because three nodes guard every step and NumPy is slow on so few numbers.
Importing this module compiles or loads them, so that no motion ever waits for it.
"""

import numba
import numpy as np
from numba.extending import register_jitable

from grasp_ungraspable.core import panda, poses
from grasp_ungraspable.core.poses import Array

_T_PARENT_LINK = np.array([*panda.T_PARENT_JOINT, panda.T_LINK7_HAND, panda.T_HAND_TCP])
_inner = register_jitable(error_model="numpy")


def frames(joints: Array) -> Array:
    """Poses in the base (..., 9, 4, 4) of links 1 to 7, the hand (at the flange) and the TCP."""
    return _frames(_rows(joints, 7)).reshape(*joints.shape[:-1], 9, 4, 4)


def jacobian(T_base_frames: Array) -> Array:
    """The TCP's Jacobian (..., 6, 7) from `frames`: in the base frame, linear rows first."""
    return _jacobians(_rows(T_base_frames, 9, 4, 4)).reshape(*T_base_frames.shape[:-3], 6, 7)


def joint_step(T_base_frames: Array, delta: Array, damping: float = 1e-6) -> Array:
    """The smallest joint motion that moves the TCP by delta (..., 6), to first order."""
    steps = _joint_steps(_rows(T_base_frames, 9, 4, 4), _rows(delta, 6), damping)
    return steps.reshape(*delta.shape[:-1], 7)


def approach(joints: Array, T_base_tcp: Array, damping: float, steps: int) -> Array:
    """The joints (steps, ..., 7) after each `joint_step` to a pose under a half turn away."""
    path = _approaches(_rows(joints, 7), _rows(T_base_tcp, 4, 4), damping, steps)
    return path.reshape(steps, *joints.shape)


def solve_joints(T_base_tcp: Array, start: Array = panda.PAPER_HOME, iterations: int = 20) -> Array:
    """Inverse kinematics, near `start`. The caller checks the result's limits and reach."""
    joints = np.broadcast_to(start, (*T_base_tcp.shape[:-2], 7))
    for _ in range(iterations):
        chain = frames(joints)
        step = joint_step(chain, poses.difference(chain[..., -1, :, :], T_base_tcp))
        size = np.abs(step).max(axis=-1, keepdims=True)
        joints = joints + step * 0.5 / np.maximum(size, 0.5)
        if size.max() < 1e-4:
            break
    return joints


def _rows(array: Array, *shape: int) -> Array:
    """A plain copy with one leading axis: the one type that the kernels are compiled for."""
    return np.array(array, float, order="C").reshape(-1, *shape)


@_inner
def _fill_frames(joints: Array, T: Array) -> None:
    for link in range(9):
        local = _T_PARENT_LINK[link]
        cos, sin = (np.cos(joints[link]), np.sin(joints[link])) if link < 7 else (1.0, 0.0)
        for i in range(4):
            for j in range(4):
                T[link, i, j] = 0.0 if link else local[i, j]
                for k in range(4 if link else 0):
                    T[link, i, j] += T[link - 1, i, k] * local[k, j]
            x, y = T[link, i, 0], T[link, i, 1]
            T[link, i, 0], T[link, i, 1] = cos * x + sin * y, cos * y - sin * x


@_inner
def _fill_jacobian(T: Array, J: Array) -> None:
    for link in range(7):
        for i in range(3):
            j, k = (i + 1) % 3, (i + 2) % 3
            J[i, link] = T[link, j, 2] * (T[8, k, 3] - T[link, k, 3])
            J[i, link] -= T[link, k, 2] * (T[8, j, 3] - T[link, j, 3])
            J[3 + i, link] = T[link, i, 2]


@_inner
def _add_step(T: Array, delta: Array, damping: float, joints: Array) -> None:
    """J^T (J J^T + damping I)^-1 delta. The matrix is positive definite, so no pivot is zero."""
    J, system = np.empty((6, 7)), np.zeros((6, 7))
    _fill_jacobian(T, J)
    for i in range(6):
        system[i, i], system[i, 6] = damping, delta[i]
        for j in range(6):
            for k in range(7):
                system[i, j] += J[i, k] * J[j, k]
    for pivot in range(6):
        for i in range(6):
            share = system[i, pivot] / system[pivot, pivot] if i != pivot else 0.0
            for j in range(pivot, 7):
                system[i, j] -= share * system[pivot, j]
    for i in range(6):
        for k in range(7):
            joints[k] += J[i, k] * system[i, 6] / system[i, i]


@_inner
def _fill_difference(T_from: Array, T_to: Array, delta: Array) -> None:
    """`poses.difference`, short of a half turn."""
    cosine = -0.5
    for i in range(3):
        j, k = (i + 1) % 3, (i + 2) % 3
        delta[i], delta[3 + i] = T_to[i, 3] - T_from[i, 3], 0.0
        for axis in range(3):
            delta[3 + i] += (T_from[j, axis] * T_to[k, axis] - T_from[k, axis] * T_to[j, axis]) / 2
            cosine += T_from[i, axis] * T_to[i, axis] / 2
    sine = max(np.sqrt(delta[3] ** 2 + delta[4] ** 2 + delta[5] ** 2), 1e-20)
    for i in range(3, 6):
        delta[i] *= np.arctan2(sine, cosine) / sine


@numba.njit("f8[:, :, :, ::1](f8[:, ::1])", cache=True)
def _frames(joints: Array) -> Array:
    T = np.empty((len(joints), 9, 4, 4))
    for row in range(len(joints)):
        _fill_frames(joints[row], T[row])
    return T


@numba.njit("f8[:, :, ::1](f8[:, :, :, ::1])", cache=True)
def _jacobians(T: Array) -> Array:
    J = np.empty((len(T), 6, 7))
    for row in range(len(T)):
        _fill_jacobian(T[row], J[row])
    return J


@numba.njit("f8[:, ::1](f8[:, :, :, ::1], f8[:, ::1], f8)", cache=True)
def _joint_steps(T: Array, delta: Array, damping: float) -> Array:
    assert len(T) == len(delta)
    steps = np.zeros((len(T), 7))
    for row in range(len(T)):
        _add_step(T[row], delta[row], damping, steps[row])
    return steps


@numba.njit("f8[:, :, ::1](f8[:, ::1], f8[:, :, ::1], f8, i8)", cache=True)
def _approaches(joints: Array, goals: Array, damping: float, steps: int) -> Array:
    assert len(joints) == len(goals)
    path, T, missing = np.empty((steps, len(joints), 7)), np.empty((9, 4, 4)), np.empty(6)
    for row in range(len(joints)):
        for step in range(steps):
            _fill_frames(joints[row], T)
            _fill_difference(T[8], goals[row], missing)
            _add_step(T, missing, damping, joints[row])
            for k in range(7):
                path[step, row, k] = joints[row, k]
    return path
