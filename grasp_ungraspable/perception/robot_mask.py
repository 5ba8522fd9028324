"""Which points are the robot's own."""

from functools import cache

import numpy as np
import open3d as o3d
from scipy.spatial import ConvexHull

from grasp_ungraspable.core import description, poses
from grasp_ungraspable.core.poses import Array


@cache
def part_vertices(name: str) -> Array:
    """The corners of a convex hull round one of `description.PARTS`."""
    mesh = o3d.io.read_triangle_mesh(str(description.collision_mesh_file(name)))
    return np.unique(np.asarray(mesh.vertices), axis=0)


@cache
def _bounds() -> tuple[Array, Array, list[Array]]:
    """Each part's bounding box, as a centre and half sizes, and the planes of its hull."""
    vertices = [part_vertices(name) for name in description.PARTS]
    low, high = np.array([(v.min(axis=0), v.max(axis=0)) for v in vertices]).swapaxes(0, 1)
    return (low + high) / 2, (high - low) / 2, [ConvexHull(v).equations for v in vertices]


class RobotMask:
    """The arm at one moment, grown by a margin, as a camera sees it."""

    def __init__(
        self, joints: Array, gripper_width: float, T_camera_base: Array, margin: float
    ) -> None:
        T_camera_parts = T_camera_base @ description.part_poses(joints, gripper_width)
        self._T_parts_camera, self._margin = poses.inverse(T_camera_parts), margin

    def covers(self, points: Array) -> Array:
        """For camera-frame points (3, n)."""
        covered = np.zeros(points.shape[1], bool)
        if not covered.size:
            return covered
        centres, halves, planes = _bounds()
        R, shift = self._T_parts_camera[:, :3, :3], self._T_parts_camera[:, :3, 3]
        low, high = points.min(axis=1), points.max(axis=1)
        reach = halves + self._margin
        apart = np.abs(R @ (low + high) / 2 + shift - centres) - np.abs(R) @ (high - low) / 2
        for part in np.flatnonzero((apart < reach).all(axis=1)):
            local = R[part] @ points + shift[part, :, None]
            boxed = np.abs(local - centres[part, :, None]) < reach[part, :, None]
            near = np.flatnonzero(boxed[0] & boxed[1] & boxed[2])
            if len(near):
                heights = planes[part][:, :3] @ local[:, near] + planes[part][:, 3:]
                covered[near[heights.max(axis=0) < self._margin]] = True
        return covered
