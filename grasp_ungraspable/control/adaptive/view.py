"""The wrist camera, and its depth image as a few hundred numbers in metric, level coordinates.

A convolutional network would have to learn this geometry, which takes a CPU hours.
"""

import numba
import numpy as np

from grasp_ungraspable.control.adaptive.senses import Senses
from grasp_ungraspable.core import panda, poses
from grasp_ungraspable.core.poses import Array

PIXELS = 32
FOCAL = PIXELS / 2 / np.tan(1.57 / 2)
NEAR, FAR = 0.01, 10.0
T_TCP_CAMERA = poses.pose((0.0465, -0.02, 0.036 - panda.TCP_OFFSET))  # it looks along the fingers
_CELLS, _SPOKES, _MOMENTS, _COARSE = 10, 16, 11, 8
_PATCH = _CELLS**2 + _SPOKES + 2 * _MOMENTS
SIZE = 2 * _PATCH + _COARSE**2
_compiled = numba.njit(cache=True, fastmath=True, error_model="numpy")


def describe(senses: Senses, with_object: bool = True) -> Array:
    """(n, SIZE): the shape of what is round the object, and under the TCP, and the coarse image."""
    assert senses.depth is not None
    T_base_tcp, n = senses.T_base_tcp, len(senses.depth)
    yaw = np.arctan2(T_base_tcp[:, 1, 0], T_base_tcp[:, 0, 0])
    T_base_level = poses.pose(
        T_base_tcp[:, :3, 3] * (1, 1, 0), poses.from_rotvec(np.outer(yaw, (0, 0, 1)))
    )
    T_level_base = poses.inverse(T_base_level)
    focus = (T_level_base @ senses.T_base_object)[:, :3, 3] if with_object else np.zeros((n, 3))
    features = np.zeros((n, SIZE), np.float32)
    depth = np.clip(senses.depth, NEAR, FAR, dtype=np.float32)
    gaps = np.ascontiguousarray(senses.joints[:, 7:])
    _describe(depth, T_level_base @ T_base_tcp, np.ascontiguousarray(focus), gaps, features)
    blocks = np.log(depth.clip(max=1)).reshape(n, _COARSE, -1, _COARSE, PIXELS // _COARSE)
    features[:, 2 * _PATCH :] = blocks.mean(axis=(2, 4)).reshape(n, -1) * 0.7 + 1.3
    return features


@_compiled
def _describe(depth: Array, T_level_tcp: Array, focus: Array, gaps: Array, out: Array) -> None:
    points = np.empty((PIXELS**2, 3))
    for i in range(len(depth)):
        T = T_level_tcp[i]
        count = _unproject(depth[i], T, gaps[i], points)
        x, y, z = focus[i]
        _patch(points[:count], x, y, z, 0.02, out[i, :_PATCH])
        _patch(points[:count], 0.0, 0.0, T[2, 3], 0.011, out[i, _PATCH:])


@_compiled
def _unproject(depth: Array, T: Array, gaps: Array, points: Array) -> int:
    """Fill in the points that are neither the table nor a finger, and count them."""
    count = 0
    for row in range(PIXELS):
        for column in range(PIXELS):
            d = depth[row, column]
            x = (column + 0.5 - PIXELS / 2) / FOCAL * d + T_TCP_CAMERA[0, 3]
            y = (row + 0.5 - PIXELS / 2) / FOCAL * d + T_TCP_CAMERA[1, 3]
            z = d + T_TCP_CAMERA[2, 3]
            outside = y - gaps[0] if y > 0 else -y - gaps[1]
            if d > 1 or (abs(x) < 0.0115 and z < 0.0105 and -0.0065 < outside < 0.033):
                continue
            for k in range(3):
                points[count, k] = T[k, 0] * x + T[k, 1] * y + T[k, 2] * z + T[k, 3]
            count += points[count, 2] > 0.002
    return count


@_compiled
def _patch(points: Array, x0: float, y0: float, z0: float, cell: float, out: Array) -> None:
    """Round one place: a height map, how far the points reach each way, and their moments."""
    heights, weights = np.zeros((_CELLS + 2, _CELLS + 2)), np.zeros((_CELLS + 2, _CELLS + 2))
    sums, reach = np.zeros((2, 9)), out[_CELLS**2 : _CELLS**2 + _SPOKES]
    tops = np.full(2, -1.0)
    angles = np.arange(_SPOKES // 2) * 2 * np.pi / _SPOKES
    cosines, sines = np.cos(angles), np.sin(angles)
    reach[:] = -1
    for p in range(len(points)):
        x, y, z = points[p, 0] - x0, points[p, 1] - y0, points[p, 2] - z0
        u, v = x / cell + (_CELLS + 1) / 2, y / cell + (_CELLS + 1) / 2
        if 0 <= u < _CELLS + 1 and 0 <= v < _CELLS + 1:
            level = 1 + z / (0.04 + abs(z))
            for a in range(int(u), int(u) + 2):
                for b in range(int(v), int(v) + 2):
                    share = (1 - abs(u - a)) * (1 - abs(v - b))
                    heights[a, b] += share * level
                    weights[a, b] += share
        for k in range(_SPOKES // 2):
            if abs(y * cosines[k] - x * sines[k]) < 0.012 and abs(z) < 0.12:
                along = (x * cosines[k] + y * sines[k]) / cell / 2.5
                along /= 1 + abs(along) / 4
                reach[2 * k] = max(reach[2 * k], along)
                reach[2 * k + 1] = max(reach[2 * k + 1], -along)
        for k in range(2):
            radius = cell * (2.5 + 4 * k)
            w = 1 - (x * x + y * y) / radius**2
            if w > 0:
                a_, b_ = x / radius, y / radius
                terms = (1.0, a_, b_, z, a_ * a_, b_ * b_, a_ * b_, a_ * z, b_ * z)
                for j in range(9):
                    sums[k, j] += w * terms[j]
                tops[k] = max(tops[k], z)
    out[: _CELLS**2] = (heights / (weights + 0.1))[1:-1, 1:-1].ravel()
    for k in range(2):
        if sums[k, 0] > 0:
            _moments(sums[k], tops[k], out[_CELLS**2 + _SPOKES + k * _MOMENTS :])


@_compiled
def _moments(sums: Array, top: float, out: Array) -> None:
    _, x, y, z, xx, yy, xy, xz, yz = sums / sums[0]
    xx, yy, xy, xz, yz = xx - x * x, yy - y * y, xy - x * y, xz - x * z, yz - y * z
    spread = xx + yy + 0.005
    out[0], out[1], out[2] = np.log1p(sums[0]) / 3, 5 * x, 5 * y
    out[3], out[4] = np.arcsinh(50 * z), np.arcsinh(50 * top)
    out[5], out[6], out[7] = 5 * spread, 2 * (xx - yy) / spread, 4 * xy / spread
    out[8], out[9] = np.tanh(150 * xz / (xx + 0.005)), np.tanh(150 * yz / (yy + 0.005))
    out[10] = 1
