"""One depth frame, read only where it is asked. Everything is in the camera's frame."""

from typing import NamedTuple

import numpy as np

from grasp_ungraspable.core import objects
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.perception import compiled as c
from grasp_ungraspable.perception.compiled import Image, compiled
from grasp_ungraspable.perception.lens import Lens

_NORMAL_SPAN = 0.004  # a normal comes from the pixels this far to each side
# A surface that bends this much over that span has no normal. Between whole millimetres, lest the
# last bit of a reading decide.
_CREASE = 0.0085
_NOISE = 0.0013  # the standard deviation of a reading that the tracker's distances allow for


class Surface(NamedTuple):
    """Samples of smooth surfaces that are not the robot's, with normals that face the camera."""

    points: Array  # (n, 3)
    normals: Array
    cells: Array  # (n, 2): each one's row and column in the grid of samples
    grain: float  # how many times noisier the readings are than the tracker expects, from 1 to 4


def image_of(depth: Array, lens: Lens, offset: float, robot: Array) -> Image:
    depth = np.ascontiguousarray(depth, np.float32).view()
    depth.flags.writeable = False  # always, or each loop would be compiled for both kinds
    return Image(depth, lens.rays(depth.shape), float(offset), lens.optics, robot)


def is_blank(image: Image) -> bool:
    sparse = image.depth[::8, ::8]
    return not ((sparse > c.MIN_DEPTH) & (sparse < c.MAX_DEPTH)).any()


def sample(image: Image, T_camera_box: Array, size: Array, count: int) -> Surface:
    """The surfaces in a box, from a grid of about `count` pixels over it."""
    rows, columns = _grid(image, T_camera_box, objects.CORNERS * size, count)
    return Surface(*_sample(image, rows, columns, c.inverse(T_camera_box), size / 2))


@compiled
def _grid(image: Image, T: Array, corners: Array, count: int) -> tuple[Array, Array]:
    left, top, right, bottom = np.inf, np.inf, -np.inf, -np.inf
    for i in range(len(corners)):
        x, y, z = c.moved(T, c.row(corners, i))
        if z < c.MIN_DEPTH:  # beside the lens, where a projection bounds nothing
            left, top, right, bottom = -np.inf, -np.inf, np.inf, np.inf
        u, v = c.to_pixel(x, y, z, image.optics)
        left, top, right, bottom = min(left, u), min(top, v), max(right, u), max(bottom, v)
    left, right = max(left, 0.0), min(right, image.depth.shape[1] - 1.0)
    top, bottom = max(top, 0.0), min(bottom, image.depth.shape[0] - 1.0)
    step = max(1.0, np.sqrt(max(right - left, 0.0) * max(bottom - top, 0.0) / count))
    return np.arange(top, max(top, bottom), step), np.arange(left, max(left, right), step)


@c.inner
def _grain(image: Image, rows: Array, columns: Array) -> float:
    """From the median second difference of the depth, counted in half millimetres."""
    counts, total = np.zeros(40), 0
    for v in rows[::3]:
        for u in columns[::3]:
            a, z, b = c.reading(image, u - 2, v), c.reading(image, u, v), c.reading(image, u + 2, v)
            if min(a, z, b) > 0:
                counts[min(int(abs(a + b - 2 * z) / 0.0005 + 0.5), 39)] += 1
                total += 1
    median, below = 0, counts[0]
    while below < total / 2:
        median += 1
        below += counts[median]
    return min(max(median * 0.0005 / 1.65 / _NOISE, 1.0), 4.0)  # 1.65 is 0.674 sqrt(6)


@compiled
def _sample(
    image: Image, rows: Array, columns: Array, T_box_camera: Array, half: Array
) -> tuple[Array, Array, Array, float]:
    grain, most, n = _grain(image, rows, columns), len(rows) * len(columns), 0
    points, normals, cells = np.empty((most, 3)), np.empty((most, 3)), np.empty((most, 2), np.intp)
    for i, v in enumerate(rows):
        for j, u in enumerate(columns):
            z = c.reading(image, u, v)
            if z == 0:
                continue
            p = c.point(image, u, v, z)
            local = c.moved(T_box_camera, p)
            if abs(local[0]) > half[0] or abs(local[1]) > half[1] or abs(local[2]) > half[2]:
                continue
            k = max(int(_NORMAL_SPAN * grain * image.optics[0] / z + 0.5), 1)
            left, right = c.reading(image, u - k, v), c.reading(image, u + k, v)
            above, below = c.reading(image, u, v - k), c.reading(image, u, v + k)
            bend = max(abs(left + right - 2 * z), abs(above + below - 2 * z))
            if bend > _CREASE * grain or min(left, right, above, below) == 0:
                continue
            if c.is_robot(image.robot, p):
                continue
            across = c.plus(c.point(image, u + k, v, right), -1.0, c.point(image, u - k, v, left))
            down = c.plus(c.point(image, u, v + k, below), -1.0, c.point(image, u, v - k, above))
            c.put(points, n, p)
            c.put(normals, n, c.unit(c.cross(down, across)))
            cells[n, 0], cells[n, 1] = i, j
            n += 1
    return points[:n], normals[:n], cells[:n], grain
