"""The camera model: a pinhole with OpenCV's rational distortion, as ROS and the Kinect use it."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from grasp_ungraspable.core import poses
from grasp_ungraspable.core.errors import InputError
from grasp_ungraspable.core.poses import Array

MAX_PIXELS = 4096 * 3072
_WIDEST = 2.0  # the tangent of the widest angle off the axis that a distortion model is good for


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

    @property
    def optics(self) -> tuple[float, ...]:
        """Everything that `to_pixel` needs."""
        return tuple(
            map(float, (self.fx, self.fy, self.cx, self.cy, *self.distortion, _reach(self)))
        )

    def project(self, x: Array, y: Array, z: Array) -> tuple[Array, Array]:
        """The column and row of camera-frame points, far outside any image if behind."""
        return to_pixel(x, y, z, self.optics)

    def rays(self, shape: tuple[int, ...]) -> Array:
        """Each pixel's point at a depth of 1, as read-only (rows, columns, 3)."""
        return _rays(self, shape[0], shape[1])

    def unproject(self, depth: Array) -> Array:
        """The camera-frame points (n, 3) of the pixels that have a reading."""
        valid = np.isfinite(depth) & (depth > 0)
        return self.rays(depth.shape)[valid] * depth[valid, None]

    def _tangential(self, x: Array, y: Array) -> tuple[Array, Array]:
        p1, p2 = self.distortion[2:4]
        shared, r2 = 2 * (p1 * y + p2 * x), x * x + y * y
        return shared * x + p2 * r2, shared * y + p1 * r2


def to_pixel(x: Any, y: Any, z: Any, optics: tuple[float, ...]) -> tuple[Any, Any]:
    """`Lens.project`, for arrays and, compiled, for single points."""
    fx, fy, cx, cy, k1, k2, p1, p2, k3, k4, k5, k6, reach = optics
    ahead = np.maximum(z, 1e-6)
    x, y = (x + ahead - z) / ahead, y / ahead
    r2 = np.minimum(x * x + y * y, reach)
    gain = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)))
    gain += 2 * (p1 * y + p2 * x) * (r2 < reach)
    return fx * (x * gain + p2 * r2) + cx, fy * (y * gain + p1 * r2) + cy


def _radial(lens: Lens) -> tuple[Array, Array]:
    """Radii at a depth of 1 and where they appear, up to where the distortion folds back."""
    k1, k2, _, _, *rest = lens.distortion
    r = np.linspace(1e-6, _WIDEST, 4000)
    seen, _ = to_pixel(r, 0 * r, 1.0, (1, 1, 0, 0, k1, k2, 0, 0, *rest, np.inf))
    end = np.append(np.diff(seen) > 0, False).argmin() + 1
    return r[:end], seen[:end]


@lru_cache(maxsize=8)
def _reach(lens: Lens) -> float:
    return float(_radial(lens)[0][-1] ** 2)


@lru_cache(maxsize=4)
def _rays(lens: Lens, rows: int, columns: int) -> Array:
    seen_x = ((np.arange(columns) - lens.cx) / lens.fx).astype(np.float32)
    seen_y = ((np.arange(rows)[:, None] - lens.cy) / lens.fy).astype(np.float32)
    x, y = seen_x, seen_y
    if any(lens.distortion):
        r, seen = _radial(lens)
        for _ in range(3):  # the radial part is inverted exactly, and the tangential part is small
            dx, dy = lens._tangential(x, y)
            x, y = seen_x - dx, seen_y - dy
            shrink = np.interp(x * x + y * y, seen**2, seen / r).astype(np.float32)
            x, y = x / shrink, y / shrink
    rays = np.ones((rows, columns, 3), np.float32)
    rays[..., 0], rays[..., 1] = x, y
    rays.flags.writeable = False
    return rays
