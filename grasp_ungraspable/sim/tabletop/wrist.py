"""Depth images of convex parts. A plane's inverse depth is linear across the image."""

from functools import cache

import numba
import numpy as np

from grasp_ungraspable.control.adaptive import view
from grasp_ungraspable.core import objects, panda, poses
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.sim import scene
from grasp_ungraspable.sim.tabletop.bench import Bench
from grasp_ungraspable.sim.tabletop.items import Faces, faces_of

_RAYS = (np.arange(view.PIXELS) + 0.5 - view.PIXELS / 2) / view.FOCAL


@cache
def finger_parts() -> list[Array]:
    """The left finger's boxes, when shut, in the TCP's frame."""
    root = np.array([0, 0, panda.FINGER_OFFSET - panda.TCP_OFFSET])
    return [
        objects.CORNERS * half * 2 @ poses.from_rotvec((tilt, 0, 0)).T + centre + root
        for centre, half, tilt in scene.FINGER_BOXES.values()
    ]


@cache
def _finger_faces() -> Faces:
    return faces_of(finger_parts())


def finger_poses(openings: Array) -> Array:
    """Where `finger_parts` are (n, 2, 4, 4) in the TCP's frame."""
    shifts = (openings * (1, -1))[..., None] * (0, 1, 0)
    return poses.pose(shifts, np.array([np.eye(3), np.diag([-1, -1, 1])]))


def render(bench: Bench, ids: Array) -> Array:
    """What the wrist cameras see (n, 32, 32), in metres: the table, the item and the fingers."""
    T_base_camera = bench.T_base_tcp[ids] @ view.T_TCP_CAMERA
    T_camera_base = poses.inverse(T_base_camera)
    x, y, z, height = T_base_camera[:, 2].T[..., None, None]
    nearness = -(x * _RAYS + y * _RAYS[:, None] + z) / np.maximum(height, view.NEAR)
    T_camera_fingers = poses.inverse(view.T_TCP_CAMERA) @ finger_poses(bench.joints[ids, 7:])
    T_camera_object = T_camera_base @ bench.T_base_object[ids]
    T_camera_fixture = T_camera_base @ bench.T_base_fixture[ids]
    for row, i in enumerate(ids):
        image, item, scale = nearness[row], bench.items[i], bench.scale[i]
        draw(image, view.FOCAL, T_camera_object[row], scale, *item.faces)
        if item.fixture:
            draw(image, view.FOCAL, T_camera_fixture[row], scale, *item.fixture_faces)
        for T in T_camera_fingers[row]:
            draw(image, view.FOCAL, T, 1.0, *_finger_faces())
    return (1 / nearness.clip(1 / view.FAR, 1 / view.NEAR)).astype(np.float32)


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def draw(
    nearness: Array, focal: float, T: Array, scale: float, planes: Array, ends: Array, boxes: Array
) -> None:
    """Draw `Faces`, scaled and then at T in the camera, into a square image of inverse depths."""
    size = len(nearness)
    us, vs = np.empty(size * size, np.float32), np.empty(size * size, np.float32)
    enter, leave = np.empty(size * size, np.float32), np.empty(size * size, np.float32)
    for part in range(len(ends)):
        left, right, top, bottom = _window(boxes[part], focal, T, scale, size)
        n = 0
        for row in range(top, bottom):
            for column in range(left, right):
                us[n], vs[n] = (column + 0.5 - size / 2) / focal, (row + 0.5 - size / 2) / focal
                enter[n], leave[n], n = 1e9, 0, n + 1
        for p in range(ends[part - 1] if part else 0, ends[part] if n else 0):
            x = T[0, 0] * planes[p, 0] + T[0, 1] * planes[p, 1] + T[0, 2] * planes[p, 2]
            y = T[1, 0] * planes[p, 0] + T[1, 1] * planes[p, 1] + T[1, 2] * planes[p, 2]
            z = T[2, 0] * planes[p, 0] + T[2, 1] * planes[p, 1] + T[2, 2] * planes[p, 2]
            offset = planes[p, 3] * scale - x * T[0, 3] - y * T[1, 3] - z * T[2, 3]
            k = -1 / offset if abs(offset) > 1e-9 else 1e9
            a, b, c = np.float32(k * x), np.float32(k * y), np.float32(k * z)
            if k < 0:  # it faces the camera
                for i in range(n):
                    w = a * us[i] + b * vs[i] + c
                    enter[i] = w if w < enter[i] else enter[i]
            else:
                for i in range(n):
                    w = a * us[i] + b * vs[i] + c
                    leave[i] = w if w > leave[i] else leave[i]
        n = 0
        for row in range(top, bottom):
            for column in range(left, right):
                if enter[n] > leave[n]:
                    nearness[row, column] = max(nearness[row, column], enter[n])
                n += 1


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _window(
    corners: Array, focal: float, T: Array, scale: float, size: int
) -> tuple[int, int, int, int]:
    """The columns and rows that a box may cover."""
    left, right, top, bottom, behind = 1e9, -1e9, 1e9, -1e9, 0
    for k in range(8):
        a, b, c = corners[k, 0] * scale, corners[k, 1] * scale, corners[k, 2] * scale
        z = T[2, 0] * a + T[2, 1] * b + T[2, 2] * c + T[2, 3]
        if z < 1e-3:
            behind += 1
            continue
        u = (T[0, 0] * a + T[0, 1] * b + T[0, 2] * c + T[0, 3]) / z * focal + size / 2 + 0.5
        v = (T[1, 0] * a + T[1, 1] * b + T[1, 2] * c + T[1, 3]) / z * focal + size / 2 + 0.5
        left, right, top, bottom = min(left, u), max(right, u), min(top, v), max(bottom, v)
    if behind:
        return 0, size, 0, 0 if behind == 8 else size
    first, last = int(min(max(left, 0), size)), int(min(max(right, 0), size))
    return first, last, int(min(max(top, 0), size)), int(min(max(bottom, 0), size))
