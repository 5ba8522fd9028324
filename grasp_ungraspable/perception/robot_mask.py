"""Which points are the robot's own."""

from functools import cache
from itertools import product

import numpy as np
import open3d as o3d

from grasp_ungraspable.core import description
from grasp_ungraspable.core.poses import Array

# Each part is bounded by a plane in each of these directions, in its own frame.
_DIRECTIONS = np.array([d for d in product((-1.0, 0.0, 1.0), repeat=3) if any(d)])
_DIRECTIONS /= np.linalg.norm(_DIRECTIONS, axis=1, keepdims=True)


@cache
def part_vertices(name: str) -> Array:
    """The corners of a convex hull round one of `description.PARTS`."""
    mesh = o3d.io.read_triangle_mesh(str(description.collision_mesh_file(name)))
    return np.unique(np.asarray(mesh.vertices), axis=0)


@cache
def _extents() -> Array:
    """How far each part reaches in each direction: (parts, directions, 1)."""
    reach = [(part_vertices(name) @ _DIRECTIONS.T).max(axis=0) for name in description.PARTS]
    return np.array(reach)[..., None]


class RobotMask:
    """The arm at one moment, grown by a margin, as a camera sees it."""

    def __init__(
        self, joints: Array, gripper_width: float, T_camera_base: Array, margin: float
    ) -> None:
        T = T_camera_base @ description.part_poses(joints, gripper_width)
        normals = _DIRECTIONS @ T[:, :3, :3].swapaxes(1, 2)
        self._normals = normals.astype(np.float32)
        self._limits = (normals @ T[:, :3, 3:] + _extents() + margin).astype(np.float32)

    def covers(self, points: Array) -> Array:
        """For camera-frame points (3, n)."""
        if not points.size:
            return np.zeros(0, bool)
        points = points.astype(np.float32)
        low, high = points.min(axis=1, keepdims=True), points.max(axis=1, keepdims=True)
        least = self._normals @ (low + high) - np.abs(self._normals) @ (high - low)
        near = (least < 2 * self._limits).all(axis=(1, 2))  # the parts that reach the points' box
        inside = self._normals[near].reshape(-1, 3) @ points < self._limits[near].reshape(-1, 1)
        return inside.reshape(-1, len(_DIRECTIONS), points.shape[1]).all(axis=1).any(axis=0)
