"""The twin's depth camera. It casts rays on the CPU, and only where something can move."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import open3d as o3d
from scipy.spatial import ConvexHull, KDTree

from grasp_ungraspable.core import description, objects, panda, poses
from grasp_ungraspable.core.objects import Box, Shape
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.core.rig import Bin, Rig
from grasp_ungraspable.perception.kinect_modes import MODES
from grasp_ungraspable.perception.lens import Lens
from grasp_ungraspable.perception.messages import to_metres
from grasp_ungraspable.perception.robot_mask import part_vertices
from grasp_ungraspable.sim.depth_faults import KINECT, SENSOR_LENS, Faults, Sensor

_WALL = 0.01  # thickness
_NOTHING = 20.0  # the depth of a ray that hits nothing


class Solid:
    """Triangles (n, 3, 3) to cast rays at, in their own frame."""

    def __init__(self, triangles: Array) -> None:
        vertices = triangles.reshape(-1, 3).astype(np.float32)
        self._scene = o3d.t.geometry.RaycastingScene(nthreads=1)
        self._scene.add_triangles(
            vertices, np.arange(len(vertices), dtype=np.uint32).reshape(-1, 3)
        )
        self.outline = vertices[ConvexHull(vertices).vertices]

    def cast(self, T_camera_solid: Array, rays: Array) -> tuple[Array, Array]:
        """The depth along camera-frame rays (n, 3), and the normal there in the solid's frame."""
        T = poses.inverse(T_camera_solid).astype(np.float32)
        query = np.empty((len(rays), 6), np.float32)
        query[:, :3], query[:, 3:] = T[:3, 3], rays @ T[:3, :3].T
        hits = self._scene.cast_rays(o3d.core.Tensor.from_numpy(query), nthreads=1)
        return hits["t_hit"].numpy(), hits["primitive_normals"].numpy()


def _hull_triangles(vertices: Array) -> Array:
    return vertices[ConvexHull(vertices).simplices]


def _triangles(shape: Shape) -> Array:
    """A box's faces, or a small square on each of a scan's points."""
    if isinstance(shape, Box):
        return _hull_triangles(shape.hulls[0])
    gaps = KDTree(shape.points).query(shape.points, [7])[0]
    half = np.minimum(gaps, 2 * np.median(gaps))
    u = np.cross(shape.normals, np.eye(3)[np.abs(shape.normals).argmin(axis=1)])
    u *= half / np.linalg.norm(u, axis=1, keepdims=True)
    v = np.cross(shape.normals, u)
    corners = shape.points[:, None] + np.stack([u, v, -u, -v], axis=1)
    return corners[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3, 3)


@cache
def _arm_part(name: str) -> Solid:
    return Solid(_hull_triangles(part_vertices(name)))


def _furniture(bin: Bin, walls: bool) -> list[tuple[Array, Array]]:
    """The centres and sizes of the table, the bin's floor and its four walls."""
    centre = np.array([bin.wall_x - bin.length / 2, bin.centre_y, bin.floor_z])
    outer = np.array([bin.length, bin.width, 0]) + 2 * _WALL
    table = min(0.0, bin.floor_z - _WALL)
    outer[2] = bin.floor_z - table
    boxes = [
        (np.array([0.5, 0, table - 0.02]), np.array([2.4, 2.4, 0.04])),
        (centre - (0, 0, outer[2] / 2), outer),
    ]
    for axis, sign in [(0, 1), (0, -1), (1, 1), (1, -1)] * walls:
        position, size = centre + np.array([0, 0, bin.wall_height / 2]), outer.copy()
        position[axis] += sign * (outer[axis] - _WALL) / 2
        size[axis], size[2] = _WALL, bin.wall_height
        boxes.append((position, size))
    return boxes


class DepthCamera:
    """An Azure Kinect at the rig's camera pose, in the rig's depth mode.

    `clutter` is other things that stay put, each with its pose in the base. `arm` replaces the
    arm's convex hulls, by part name, and `optics` the lens and the image's rows and columns.
    Frames follow from the
    seed and the calls made. Whoever delivers them holds each back by `faults.delay`.
    """

    def __init__(
        self,
        rig: Rig,
        shape: Shape | None,
        seed: int = 0,
        faults: Faults = KINECT,
        clutter: Sequence[tuple[Shape, Array]] = (),
        walls: bool = True,
        arm: Mapping[str, Solid] | None = None,
        optics: tuple[Lens, tuple[int, int]] | None = None,
    ) -> None:
        mode = MODES[rig.camera.mode]
        self.lens, self.image_shape = optics or (mode.lens(SENSOR_LENS), mode.shape)
        self.faults, mode = faults, replace(mode, shape=self.image_shape)
        self.camera_matrix, self.distortion = self.lens.camera_matrix, self.lens.distortion
        self.T_base_camera = rig.camera.T_base_camera
        self._T_camera_base = poses.inverse(self.T_base_camera)
        self._bin, self._walls, self._shape = rig.bin, walls, shape
        self._sensor = Sensor(mode, faults, seed, rig.camera.depth_offset)
        self._arm = arm or {name: _arm_part(name) for name in description.PARTS}
        self._rays = self.lens.rays(mode.shape).reshape(-1, 3)
        self._pixels = np.arange(len(self._rays)).reshape(mode.shape)
        self._object = None if shape is None else Solid(_triangles(shape))
        self._drawn: dict[int, tuple[Array, Array, Array]] = {}

        boxes = [centre + objects.CORNERS * size for centre, size in _furniture(rig.bin, walls)]
        others = [poses.transform(T, _triangles(thing)) for thing, T in clutter]
        fixed = Solid(np.concatenate([*map(_hull_triangles, boxes), *others]))
        depth, normals = fixed.cast(self._T_camera_base, self._rays)
        self._fixed_depth = np.minimum(depth, _NOTHING)
        self._fixed = self._respond(self._pixels.ravel(), self._fixed_depth, normals)

    def render(
        self,
        joints: Array | None,
        gripper_width: float = panda.GRIPPER_WIDTH,
        T_base_object: Array | None = None,
    ) -> Array:
        """One frame, as uint16 millimetres with 0 for no reading. None leaves a thing out."""
        response = self._fixed.copy()
        layers = []
        if self._object is not None and T_base_object is not None:
            self._reflect_object(response[0], T_base_object)
            layers.append(self._draw(-1, self._object, T_base_object))
        if joints is not None:
            T_base_parts = description.part_poses(np.asarray(joints, float), gripper_width)
            for index, name in enumerate(description.PARTS):
                layers.append(self._draw(index, self._arm[name], T_base_parts[index]))
        for pixels, layer in layers:
            nearer = layer[0] < response[0, pixels]
            shown = pixels[nearer]
            for row, values in zip(response, layer, strict=True):
                row[shown] = values[nearer]
        return self._sensor.read(response)

    def render_metres(
        self,
        joints: Array | None,
        gripper_width: float = panda.GRIPPER_WIDTH,
        T_base_object: Array | None = None,
    ) -> Array:
        return to_metres(self.render(joints, gripper_width, T_base_object))

    def _draw(self, key: int, solid: Solid, T_base_solid: Array) -> tuple[Array, Array]:
        """The pixels that a solid covers and their response, reused until it moves by 0.05 mm."""
        if key not in self._drawn or np.abs(self._drawn[key][0] - T_base_solid).max() > 5e-5:
            T_camera_solid = self._T_camera_base @ T_base_solid
            pixels = self._covered(poses.transform(T_camera_solid, solid.outline))
            depth, normals = solid.cast(T_camera_solid, self._rays.take(pixels, axis=0))
            hit = np.flatnonzero(depth < self._fixed_depth[pixels])
            normals = normals.take(hit, axis=0) @ T_base_solid[:3, :3].T.astype(np.float32)
            response = self._respond(pixels[hit], depth[hit], normals, in_bin=key < 0)
            self._drawn[key] = T_base_solid.copy(), pixels[hit], response
        return self._drawn[key][1:]

    def _covered(self, points: Array) -> Array:
        """The pixels in an octagon round these camera-frame points."""
        u, v = self.lens.project(*points.T)
        if points[:, 2].min() < 0.05:  # beside the lens, where a projection bounds nothing
            return self._pixels.ravel()[: None if points[:, 2].max() > 0 else 0]
        spans = np.stack([u, v, u + v, u - v])
        margin = 2 + 0.04 * np.ptp(spans, axis=1).max()  # the lens bends straight edges
        low, high = spans.min(axis=1) - margin, spans.max(axis=1) + margin
        rows = np.arange(max(int(low[1]), 0), min(int(high[1]) + 1, self.image_shape[0]))
        first = np.maximum(np.maximum(low[2] - rows, low[3] + rows), max(low[0], 0)).astype(int)
        last = np.minimum(np.minimum(high[2] - rows, high[3] + rows), high[0]).astype(int)
        counts = np.maximum(np.minimum(last + 1, self.image_shape[1]) - first, 0)
        starts = rows * self.image_shape[1] + first - (np.cumsum(counts) - counts)
        return np.repeat(starts, counts) + np.arange(counts.sum())

    def _respond(self, pixels: Array, depth: Array, normals: Array, in_bin: bool = True) -> Array:
        """The sensor's response to surfaces at these depths, with these normals in the base."""
        rays = self.T_base_camera[:3, :3].astype(np.float32) @ self._rays.take(pixels, axis=0).T
        facing = np.einsum("in,ni->n", rays, normals)
        cosine = np.abs(facing) / np.sqrt(np.einsum("in,in->n", rays, rays))
        if in_bin and self.faults.multipath:
            points = rays * depth + self.T_base_camera[:3, 3:].astype(np.float32)
            depth = depth + self._multipath(points, normals.T * -np.sign(facing))
        return self._sensor.respond(depth, cosine, pixels)

    def _multipath(self, points: Array, normals: Array) -> Array:
        """Light that comes by way of the floor or a wall makes points (3, n) near it read deep."""
        bin, reach = self._bin, self.faults.multipath_reach
        x, y, z = points
        across, half = y - bin.centre_y, bin.width / 2
        sides = [(z - bin.floor_z, normals[2])]
        if self._walls:
            above = np.maximum(z - bin.floor_z - bin.wall_height, 0)
            sides += [
                (bin.wall_x - x + above, -normals[0]),
                (x - bin.wall_x + bin.length + above, normals[0]),
                (half - np.abs(across) + above, -np.sign(across) * normals[1]),
            ]
        inside = np.min([gap for gap, _ in sides], axis=0) > -1e-3
        # A surface that faces the same way as a side gets none of its light.
        light = sum(np.exp(-np.abs(gap) / reach) * np.minimum(1 - same, 1) for gap, same in sides)
        return self.faults.multipath * inside * light

    def _reflect_object(self, mean: Array, T_base_object: Array) -> None:
        """Deepen the floor and walls round the object, which lights them in turn."""
        assert self._shape is not None
        size, reach = self._shape.size, self.faults.multipath_reach
        T_camera_object = self._T_camera_base @ T_base_object
        pixels = self._covered(
            poses.transform(T_camera_object, objects.CORNERS * (size + 4 * reach))
        )
        T = poses.inverse(T_camera_object).astype(np.float32)
        points = (
            T[:3, :3] @ self._rays.take(pixels, axis=0).T * self._fixed_depth[pixels] + T[:3, 3:]
        )
        outside = np.maximum(np.abs(points) - (size[:, None] / 2).astype(np.float32), 0)
        gap = np.sqrt(np.einsum("in,in->n", outside, outside))
        mean[pixels] += self.faults.multipath * np.maximum(1 - gap / (2 * reach), 0) ** 2
