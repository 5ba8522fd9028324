"""What the twin's depth camera can see, as triangles (n, 3, 3)."""

from functools import cache, cached_property
from typing import Any

import numpy as np
import open3d as o3d
from scipy.spatial import ConvexHull, KDTree

from grasp_ungraspable.core import objects, poses
from grasp_ungraspable.core.objects import Box, Shape
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.core.rig import Bin
from grasp_ungraspable.perception.robot_mask import part_vertices
from grasp_ungraspable.perception.surfaces import unit

_WALL = 0.01  # thickness


class Solid:
    """Triangles in their own frame. If it is `closed`, each runs anticlockwise from outside."""

    def __init__(self, triangles: Array, closed: bool = False) -> None:
        self.triangles, self.closed = np.array(triangles, float, order="C"), closed

    def cast(self, T_camera_solid: Array, rays: Array) -> tuple[Array, Array]:
        """The depth along camera-frame rays (n, 3), and the normal there in the solid's frame."""
        T = poses.inverse(T_camera_solid).astype(np.float32)
        query = np.empty((len(rays), 6), np.float32)
        query[:, :3], query[:, 3:] = T[:3, 3], rays @ T[:3, :3].T
        hits = self._scene.cast_rays(o3d.core.Tensor.from_numpy(query), nthreads=1)
        return hits["t_hit"].numpy(), hits["primitive_normals"].numpy()

    @cached_property
    def _scene(self) -> Any:
        vertices = self.triangles.reshape(-1, 3).astype(np.float32)
        scene: Any = o3d.t.geometry.RaycastingScene(nthreads=1)
        scene.add_triangles(vertices, np.arange(len(vertices), dtype=np.uint32).reshape(-1, 3))
        return scene


def convex(vertices: Array) -> Solid:
    hull = ConvexHull(vertices)
    triangles = vertices[hull.simplices]
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    inward = (normals * hull.equations[:, :3]).sum(axis=1) < 0
    triangles[inward] = triangles[inward, ::-1]
    return Solid(triangles, closed=True)


def of_shape(shape: Shape) -> Solid:
    """A box's faces, or a small square on each of a scan's points."""
    if isinstance(shape, Box):
        return convex(shape.hulls[0])
    gaps = KDTree(shape.points).query(shape.points, [7])[0]
    u = unit(np.cross(shape.normals, np.eye(3)[np.abs(shape.normals).argmin(axis=1)]))
    u *= np.minimum(gaps, 2 * np.median(gaps))
    v = np.cross(shape.normals, u)
    corners = shape.points[:, None] + np.stack([u, v, -u, -v], axis=1)
    return Solid(corners[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3, 3))


@cache
def arm_part(name: str) -> Solid:
    return convex(part_vertices(name))


def furniture(bin: Bin, walls: bool) -> list[Solid]:
    """The table, the bin's floor and its four walls, in the base."""
    centre = np.array([bin.wall_x - bin.length / 2, bin.centre_y, bin.floor_z])
    table = min(0.0, bin.floor_z - _WALL)
    outer = np.array([bin.length + 2 * _WALL, bin.width + 2 * _WALL, bin.floor_z - table])
    boxes = [
        (np.array([0.5, 0, table - 0.02]), np.array([2.4, 2.4, 0.04])),
        (centre - (0, 0, outer[2] / 2), outer),
    ]
    for axis, sign in [(0, 1), (0, -1), (1, 1), (1, -1)] * walls:
        position, size = centre + np.array([0, 0, bin.wall_height / 2]), outer.copy()
        position[axis] += sign * (outer[axis] - _WALL) / 2
        size[axis], size[2] = _WALL, bin.wall_height
        boxes.append((position, size))
    return [convex(position + objects.CORNERS * size) for position, size in boxes]
