"""Rigid transforms as 4x4 arrays. Each function takes one pose or a batch with one leading axis.

`T_a_b` is the pose of b in a. Quaternions are xyzw, as in ROS.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.transform import Rotation

from grasp_ungraspable.core.errors import InputError

Array = NDArray[Any]
_CROSS = np.cross(np.eye(3), np.eye(3)[:, None]).reshape(3, 9)  # v -> its cross-product matrix
_EYE = np.eye(3)
_SKEW_AND_TRACE = np.vstack([_CROSS, _EYE.ravel()]).T / 2


def pose(position: ArrayLike = (0.0, 0.0, 0.0), rotation: ArrayLike | None = None) -> Array:
    """Build poses from positions (..., 3) and rotation matrices (..., 3, 3)."""
    p = np.asarray(position, float)
    R = _EYE if rotation is None else np.asarray(rotation, float)
    T = np.zeros((*np.broadcast(p[..., 0], R[..., 0, 0]).shape, 4, 4))
    T[..., :3, :3], T[..., :3, 3], T[..., 3, 3] = R, p, 1.0
    return T


def inverse(T: Array) -> Array:
    R = T[..., :3, :3].swapaxes(-1, -2)
    return pose(-rotate(R, T[..., :3, 3]), R)


def rotate(R: Array, vectors: Array) -> Array:
    """Apply each rotation (..., 3, 3) to its own vector (..., 3)."""
    return (R @ vectors[..., None])[..., 0]


def transform(T: Array, points: Array) -> Array:
    """Apply each pose (..., 4, 4) to a set of points (..., m, 3)."""
    return points @ T[..., :3, :3].swapaxes(-1, -2) + T[..., None, :3, 3]


def from_rotvec(rotvec: ArrayLike) -> Array:
    """Rodrigues' formula. On small batches SciPy's checks cost ten times the arithmetic."""
    vector = np.asarray(rotvec, float)
    angle = np.maximum(length(vector), 1e-20)[..., None]
    K = (vector @ _CROSS).reshape(*vector.shape[:-1], 3, 3) / angle
    return _EYE + np.sin(angle) * K + (1 - np.cos(angle)) * (K @ K)


def to_rotvec(R: Array) -> Array:
    parts = R[..., :3, :3].reshape(*R.shape[:-2], 9) @ _SKEW_AND_TRACE
    axis, cosine = parts[..., :3], parts[..., 3:] - 0.5
    sine = np.maximum(length(axis), 1e-20)
    rotvec = axis * (np.arctan2(sine, cosine) / sine)
    if (half_turns := cosine[..., 0] < -0.99).any():  # whose skew part has lost the axis
        rotvec[half_turns] = Rotation.from_quat(to_quaternion(R[half_turns])).as_rotvec()
    return rotvec


def from_quaternion(position: ArrayLike, xyzw: ArrayLike) -> Array:
    """Any length but zero will do."""
    q = np.asarray(xyzw, float)
    q = q / length(q)
    K = (q[..., :3] @ _CROSS).reshape(*q.shape[:-1], 3, 3)
    return pose(position, _EYE + 2 * (q[..., 3:, None] * K + K @ K))


def to_quaternion(T: Array) -> Array:
    """The quaternion, with w >= 0, of poses or of rotation matrices."""
    R = T[..., :3, :3]
    trace = R[..., 0, 0] + R[..., 1, 1] + R[..., 2, 2]
    outer = np.empty((*R.shape[:-2], 4, 4))  # 4 q q^T, whose largest row is the most exact
    outer[..., :3, :3] = R + R.swapaxes(-1, -2) + (1 - trace)[..., None, None] * _EYE
    outer[..., 3, :3] = outer[..., :3, 3] = R.reshape(*R.shape[:-2], 9) @ _CROSS.T
    outer[..., 3, 3] = 1 + trace
    flat = outer.reshape(-1, 4, 4)
    largest = flat.diagonal(0, 1, 2).argmax(axis=1)
    row = flat[np.arange(len(flat)), largest].reshape(outer.shape[:-1])
    return row / np.copysign(length(row), row[..., 3:])


# On one pose, np.linalg.norm and np.clip spend far longer on their arguments than on these.
def length(vectors: Array) -> Array:
    return np.sqrt(np.add.reduce(vectors * vectors, axis=-1, keepdims=True))


def within(values: Array, low: ArrayLike, high: ArrayLike) -> Array:
    return np.minimum(np.maximum(values, low), high)


def difference(T_from: Array, T_to: Array) -> Array:
    """The translation and rotation vector (..., 6), in the parent frame, between two poses."""
    turn = to_rotvec(T_to[..., :3, :3] @ T_from[..., :3, :3].swapaxes(-1, -2))
    return np.concatenate([T_to[..., :3, 3] - T_from[..., :3, 3], turn], axis=-1)


def displace(T: Array, delta: Array) -> Array:
    """Move poses by a `difference`."""
    return pose(T[..., :3, 3] + delta[..., :3], from_rotvec(delta[..., 3:]) @ T[..., :3, :3])


def distance(T_a: Array, T_b: Array) -> tuple[Array, Array]:
    """How far apart two poses are, in metres and in radians."""
    trace = (T_a[..., :3, :3] * T_b[..., :3, :3]).sum(axis=(-1, -2))
    metres = length(T_a[..., :3, 3] - T_b[..., :3, 3])[..., 0][()]
    return metres, np.arccos(within((trace - 1) / 2, -1, 1))


def look_at(eye: ArrayLike, target: ArrayLike) -> Array:
    """The pose of an upright optical frame (x right, y down, z forward) at eye."""
    z = np.subtract(target, eye, dtype=float)
    x = np.cross(z, (0.0, 0.0, 1.0))
    axes = np.stack([x, np.cross(z, x), z], axis=1)
    return pose(eye, axes / np.linalg.norm(axes, axis=0))


def checked_array(name: str, value: ArrayLike, shape: tuple[int, ...]) -> Array:
    """A caller's value as a new float array, or InputError unless finite and of that shape."""
    try:
        array = np.array(value, float)
    except (TypeError, ValueError):
        raise InputError(f"{name} is not an array of numbers") from None
    if array.shape != shape:
        raise InputError(f"{name} has shape {array.shape}, not {shape}")
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds a number that is not finite")
    return array


def checked_pose(name: str, value: ArrayLike) -> Array:
    """A caller's value as one pose, or InputError. Rounding to three decimals is forgiven."""
    T = checked_array(name, value, (4, 4))
    u, stretch, vt = np.linalg.svd(T[:3, :3])
    if np.abs(T[3] - (0, 0, 0, 1)).max() > 1e-6:
        raise InputError(f"{name} is not a pose: its last row is not 0 0 0 1 (is it transposed?)")
    if np.abs(stretch - 1).max() > 5e-3 or np.linalg.det(u @ vt) < 0:
        raise InputError(f"{name} is not a pose: its upper left 3x3 is not a rotation")
    return pose(T[:3, 3], u @ vt)
