"""What the compiled inner loops share: 3-vectors as tuples, and reading a depth image.

A frame costs NumPy a thousand calls on tiny arrays, so Numba compiles those loops, once, and keeps
them in `__pycache__`. It sees only the file that it compiles: after editing this one, clear them.
"""

from typing import Any, NamedTuple

import numba
import numpy as np
from numba.extending import register_jitable
from threadpoolctl import ThreadpoolController

from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.perception import lens

MIN_DEPTH, MAX_DEPTH = 0.1, 20.0  # metres; anything else is no reading
Vector = Any  # three floats: a tuple, or a row of an array

compiled: Any = numba.njit(cache=True, error_model="numpy")
# For what only compiled code calls. It needs no cache, and two nodes that filled one at the same
# time, each for other types, could corrupt it.
inner: Any = register_jitable(error_model="numpy")
# On arrays this small, BLAS threads only burn CPU while they wait for more work.
one_thread = ThreadpoolController().wrap(limits=1, user_api="blas")
to_pixel = inner(lens.to_pixel)


class Image(NamedTuple):
    depth: Array  # (rows, columns)
    rays: Array  # (rows, columns, 3)
    offset: float  # how much too deep it reads
    optics: tuple[float, ...]  # Lens.optics
    robot: Array  # (parts, planes, 4): a point below all of a part's planes is the robot's


@inner
def row(array: Array, i: int) -> Vector:
    return array[i, 0], array[i, 1], array[i, 2]


@inner
def put(array: Array, i: int, a: Vector) -> None:
    array[i, 0], array[i, 1], array[i, 2] = a


@inner
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inner
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inner
def scaled(a: Vector, k: float) -> Vector:
    return k * a[0], k * a[1], k * a[2]


@inner
def plus(a: Vector, k: float, b: Vector) -> Vector:
    """a + k b."""
    return a[0] + k * b[0], a[1] + k * b[1], a[2] + k * b[2]


@inner
def unit(a: Vector) -> Vector:
    return scaled(a, 1 / np.sqrt(dot(a, a) + 1e-30))


@inner
def turned(T: Array, a: Vector) -> Vector:
    return dot(row(T, 0), a), dot(row(T, 1), a), dot(row(T, 2), a)


@inner
def moved(T: Array, a: Vector) -> Vector:
    return plus(turned(T, a), 1.0, (T[0, 3], T[1, 3], T[2, 3]))


@compiled
def inverse(T: Array) -> Array:
    result = np.zeros((4, 4))
    for i in range(3):
        axis = T[0, i], T[1, i], T[2, i]
        put(result, i, axis)
        result[i, 3] = -dot(axis, (T[0, 3], T[1, 3], T[2, 3]))
    result[3, 3] = 1
    return result


@inner
def reading(image: Image, u: float, v: float) -> float:
    """The depth at the pixel nearest to column u and row v, or 0 if there is none."""
    rows, columns = image.depth.shape
    if not (-0.5 < u < columns - 0.5 and -0.5 < v < rows - 0.5):
        return 0.0
    depth = image.depth[int(v + 0.5), int(u + 0.5)] - image.offset
    return depth if MIN_DEPTH < depth < MAX_DEPTH else 0.0


@inner
def point(image: Image, u: float, v: float, depth: float) -> Vector:
    """At this depth along the ray of a pixel that is in the image."""
    r, c = int(v + 0.5), int(u + 0.5)
    return image.rays[r, c, 0] * depth, image.rays[r, c, 1] * depth, depth


@inner
def is_robot(planes: Array, p: Vector) -> bool:
    for part in range(len(planes)):
        for k in range(planes.shape[1]):
            normal = planes[part, k, 0], planes[part, k, 1], planes[part, k, 2]
            if dot(normal, p) > planes[part, k, 3]:
                break
        else:
            return True
    return False
