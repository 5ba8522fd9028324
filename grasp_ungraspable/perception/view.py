"""One depth frame, read only where it is asked. Points are columns, (3, n), in the camera frame."""

from dataclasses import dataclass

import numpy as np
from threadpoolctl import ThreadpoolController

from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.perception.lens import Lens
from grasp_ungraspable.perception.robot_mask import RobotMask

_MIN_DEPTH, MAX_DEPTH = 0.1, 20.0  # metres; anything else is no reading
_NORMAL_SPAN = 0.004  # a normal comes from the pixels this far to each side
_NOISE = 0.0013  # the standard deviation that the tracker's distances allow for
_CREASE = 0.008  # a surface that bends this much over that span has no normal
# On arrays this small, BLAS threads only burn CPU while they wait for more work.
one_thread = ThreadpoolController().wrap(limits=1, user_api="blas")


def dot(a: Array, b: Array) -> Array:
    return np.add.reduce(a * b)


def cross(a: Array, b: Array) -> Array:
    a, b = np.concatenate([a, a]), np.concatenate([b, b])
    return a[1:4] * b[2:5] - a[2:5] * b[1:4]


def unit(a: Array) -> Array:
    return a / np.sqrt(dot(a, a) + 1e-30)


def inverse(T: Array) -> Array:
    """For one pose, several times quicker than `poses.inverse`."""
    result = T.T.copy()
    result[3, :3] = 0
    result[:3, 3] = -T[:3, 3] @ T[:3, :3]
    return result


def moved(T: Array, points: Array) -> Array:
    return T[:3, :3] @ points + T[:3, 3:]


@dataclass(frozen=True)
class Surface:
    """Samples of what the camera sees, with normals that face it."""

    points: Array
    normals: Array
    pixels: Array  # flat indices into the image

    def select(self, which: Array) -> "Surface":
        index = np.flatnonzero(which)
        return Surface(self.points.take(index, 1), self.normals.take(index, 1), self.pixels[index])


class View:
    def __init__(self, depth: Array, lens: Lens, robot: RobotMask | None, offset: float) -> None:
        self.lens, self.robot, self._offset = lens, robot, offset
        self.rows, self.columns = depth.shape
        self.grain = 1.0  # how many times noisier than a Kinect the last `surface` was, from 1 to 4
        self._depth = depth.ravel()
        self._rays = lens.rays(depth.shape).reshape(-1, 3)

    def depth(self, pixels: Array) -> Array:
        """Metres, or 0 where there is no reading. Pixel -1 is outside the image."""
        depth = np.subtract(self._depth.take(pixels), self._offset, dtype=float)
        depth[~((np.abs(depth - MAX_DEPTH / 2) < MAX_DEPTH / 2 - _MIN_DEPTH) & (pixels >= 0))] = 0
        return depth

    def rays(self, pixels: Array) -> Array:
        return (
            self._rays.take(pixels.ravel(), axis=0)
            .T.astype(float, order="C")
            .reshape(3, *pixels.shape)
        )

    def project(self, points: Array) -> tuple[Array, Array]:
        return self.lens.project(*points)

    def pixels(self, column: Array, row: Array) -> Array:
        """The nearest pixels, or -1."""
        column, row = np.rint(column), np.rint(row)
        inside = (column >= 0) & (column < self.columns) & (row >= 0) & (row < self.rows)
        return np.where(inside, row * self.columns + column, -1).astype(np.intp)

    def grid(self, corners: Array | None, count: int) -> Array:
        """About `count` pixels, as a grid over the outline of these points or the whole image."""
        left, right, top, bottom = 0.0, self.columns - 1.0, 0.0, self.rows - 1.0
        if corners is not None and corners[2].min() > 0.05:
            column, row = self.project(corners)
            left, right = max(left, column.min()), min(right, column.max())
            top, bottom = max(top, row.min()), min(bottom, row.max())
        step = max(1.0, np.sqrt(max(right - left, 0) * max(bottom - top, 0) / count))
        rows = np.arange(top, max(top, bottom), step).astype(np.intp)
        return rows[:, None] * self.columns + np.arange(left, max(left, right), step).astype(
            np.intp
        )

    def points(self, pixels: Array) -> Array:
        return self.rays(pixels) * self.depth(pixels)

    def surface(self, pixels: Array, distance: float | None = None) -> Surface:
        """Those of these pixels that lie on a smooth surface which is not the robot's.

        `distance` is about how far away they all are, if that is known.
        """
        self.grain = self._grain(pixels[::4])
        away = np.maximum(self.depth(pixels) if distance is None else distance, _MIN_DEPTH)
        span = _NORMAL_SPAN * self.grain * self.lens.fx / away
        steps = np.array([0, -1, 1, -self.columns, self.columns])[:, None]
        around = pixels + steps * np.maximum(span + 0.5, 1).astype(np.intp)
        patch = self.points(np.where((around >= 0) & (around < self._depth.size), around, -1))
        z = patch[2]
        bend = np.maximum(np.abs(z[1] + z[2] - 2 * z[0]), np.abs(z[3] + z[4] - 2 * z[0]))
        normals = unit(cross(patch[:, 4] - patch[:, 3], patch[:, 2] - patch[:, 1]))
        smooth = (z.min(axis=0) > 0) & (bend < _CREASE * self.grain)
        if self.robot is not None:
            smooth[smooth] = ~self.robot.covers(patch[:, 0].compress(smooth, axis=1))
        return Surface(patch[:, 0], normals, pixels).select(smooth)

    def _grain(self, pixels: Array) -> float:
        z = self.depth(np.minimum(pixels + np.array([[-2], [0], [2]]), self._depth.size - 1))
        bends = np.sort(np.abs(z[0] + z[2] - 2 * z[1])[z.all(axis=0)])
        noise = bends[len(bends) // 2] / 1.65 if len(bends) else 0.0  # 1.65 is 0.674 sqrt(6)
        return min(max(noise / _NOISE, 1.0), 4.0)
