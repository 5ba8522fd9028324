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
NO_ROBOT = np.empty((0, len(_DIRECTIONS), 4))


@cache
def part_vertices(name: str) -> Array:
    """The corners of a convex hull round one of `description.PARTS`."""
    mesh = o3d.io.read_triangle_mesh(description.collision_mesh_file(name))
    return np.unique(np.asarray(mesh.vertices), axis=0)


@cache
def _extents() -> Array:
    """How far each part reaches in each direction: (parts, directions, 1)."""
    reach = [(part_vertices(name) @ _DIRECTIONS.T).max(axis=0) for name in description.PARTS]
    return np.array(reach)[..., None]


def planes(joints: Array, gripper_width: float, T_camera_base: Array, margin: float) -> Array:
    """The arm, grown by a margin, as `Image.robot` holds it."""
    T = T_camera_base @ description.part_poses(joints, gripper_width)
    normals = _DIRECTIONS @ T[:, :3, :3].swapaxes(1, 2)
    return np.concatenate([normals, normals @ T[:, :3, 3:] + _extents() + margin], axis=2)
