"""The camera model: a pinhole with OpenCV's rational distortion, as ROS and the Kinect use it."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from grasp_ungraspable.core import poses
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.poses import Array

MAX_PIXELS = 4096 * 3072
_WIDEST = 2.0  # the tangent of the widest angle off the axis that a distortion model is good for
_STEPS = 8192


@dataclass(frozen=True)
class Lens:
    """Focal lengths and centre in pixels, and distortion as k1, k2, p1, p2, k3, k4, k5, k6."""

    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = (0.0,) * 8

    @classmethod
    def from_matrix(cls, camera_matrix: ArrayLike, distortion: ArrayLike | None = None) -> "Lens":
        """From a 3x3 matrix and 0, 4, 5 or 8 coefficients, or InputError."""
        K = poses.checked_array("camera_matrix", camera_matrix, (3, 3))
        if min(K[0, 0], K[1, 1]) <= 0 or np.abs(K[2] - (0, 0, 1)).max() > 1e-9:
            raise InputError(
                "camera_matrix is not [[fx, 0, cx], [0, fy, cy], [0, 0, 1]] with f > 0"
            )
        given = np.ravel(() if distortion is None else distortion)
        k = poses.checked_array("distortion", given, given.shape)
        if len(k) in (1, 2, 3, 6, 7) or k[8:].any():
            raise InputError(
                f"distortion has {len(k)} coefficients: give 4, 5 or 8 of k1 k2 p1 p2 k3 k4 k5 k6"
            )
        fx, fy, cx, cy = K[(0, 1, 0, 1), (0, 1, 2, 2)].tolist()
        return cls(fx, fy, cx, cy, (*k.tolist(), *(0.0,) * 8)[:8])

    @property
    def camera_matrix(self) -> Array:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1.0]])

    def project(self, x: Array, y: Array, z: Array) -> tuple[Array, Array]:
        """The column and row of camera-frame points, far outside any image if behind."""
        ahead = np.maximum(z, 1e-6)
        x, y = (x + (ahead - z)) / ahead, y / ahead
        if any(self.distortion):
            r2, (p1, p2) = np.fmin(x * x + y * y, _WIDEST**2), self.distortion[2:4]
            gain = _gains(self).take((r2 * _STEPS).astype(np.intp)) + 2 * p1 * y + 2 * p2 * x
            x, y = x * gain + p2 * r2, y * gain + p1 * r2
        return self.fx * x + self.cx, self.fy * y + self.cy

    def rays(self, shape: tuple[int, ...]) -> Array:
        """Each pixel's point at a depth of 1, as read-only (rows, columns, 3)."""
        return _rays(self, shape[0], shape[1])

    def unproject(self, depth: Array) -> Array:
        """The camera-frame points (n, 3) of the pixels that have a reading."""
        valid = np.isfinite(depth) & (depth > 0)
        return self.rays(depth.shape)[valid] * depth[valid, None]

    def _gain(self, r2: Array) -> Array:
        k1, k2, _, _, k3, k4, k5, k6 = self.distortion
        return (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)))

    def _tangential(self, x: Array, y: Array) -> tuple[Array, Array]:
        p1, p2 = self.distortion[2:4]
        shared, r2 = 2 * (p1 * y + p2 * x), x * x + y * y
        return shared * x + p2 * r2, shared * y + p1 * r2


@lru_cache(maxsize=8)
def _reach(lens: Lens) -> float:
    """The squared radius up to which the distortion does not fold back on itself."""
    r = np.linspace(0, _WIDEST, 2001)
    folds = np.flatnonzero(~(np.diff(r * lens._gain(r * r)) > 0))
    return float(r[folds[0] if len(folds) else -1] ** 2)


@lru_cache(maxsize=8)
def _gains(lens: Lens) -> Array:
    """The radial distortion as a table by squared radius, good to a hundredth of a pixel."""
    r2 = (np.arange(_WIDEST**2 * _STEPS + 1) + 0.5) / _STEPS
    return lens._gain(np.minimum(r2, _reach(lens))).astype(np.float32)


@lru_cache(maxsize=4)
def _rays(lens: Lens, rows: int, columns: int) -> Array:
    seen_x = ((np.arange(columns) - lens.cx) / lens.fx).astype(np.float32)
    seen_y = ((np.arange(rows)[:, None] - lens.cy) / lens.fy).astype(np.float32)
    x, y = seen_x, seen_y
    if any(lens.distortion):
        r2 = np.linspace(0, _reach(lens), 4000)
        gain = lens._gain(r2)
        for _ in range(3):  # the radial part is inverted exactly, and the tangential part is small
            dx, dy = lens._tangential(x, y)
            x, y = seen_x - dx, seen_y - dy
            shrink = np.interp(x * x + y * y, r2 * gain**2, gain).astype(np.float32)
            x, y = x / shrink, y / shrink
    rays = np.ones((rows, columns, 3), np.float32)
    rays[..., 0], rays[..., 1] = x, y
    rays.flags.writeable = False
    return rays
