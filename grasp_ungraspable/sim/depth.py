"""The twin's depth camera. It draws on the CPU, and for each frame only what can move."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from grasp_ungraspable.core import description, objects, panda, poses
from grasp_ungraspable.core.objects import Shape
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.core.rig import Rig
from grasp_ungraspable.perception import compiled as c
from grasp_ungraspable.perception.compiled import compiled
from grasp_ungraspable.perception.kinect_modes import MODES
from grasp_ungraspable.perception.lens import Lens
from grasp_ungraspable.perception.messages import to_metres
from grasp_ungraspable.sim import depth_faults, depth_solids
from grasp_ungraspable.sim.depth_faults import (
    KINECT,
    LOSS,
    MEAN,
    SENSOR_LENS,
    SPREAD,
    Faults,
    Sensor,
)
from grasp_ungraspable.sim.depth_solids import Solid

_NOTHING = 20.0  # the depth of a ray that hits nothing
_TRUE = 3  # after a pixel's response comes its true depth


class _Eye(NamedTuple):
    rays: Array
    optics: tuple[float, ...]
    T_base_camera: Array
    unit: Any  # the sensor's


class DepthCamera:
    """An Azure Kinect at the rig's camera pose, in the rig's depth mode.

    `clutter` is other things that stay put, each with its pose in the base. `arm` replaces the
    arm's convex hulls, by part name, and `optics` the lens and the image's rows and columns.
    Frames follow from the seed and the calls made. Whoever delivers them holds each back by
    `faults.delay`.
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
        self.camera_matrix, self.distortion = self.lens.camera_matrix, self.lens.distortion
        self.faults, self.T_base_camera = faults, rig.camera.T_base_camera
        mode = replace(mode, shape=self.image_shape)
        self._sensor = Sensor(mode, faults, seed, rig.camera.depth_offset, rig.bin, bool(walls))
        rays = self.lens.rays(mode.shape)
        self._eye = _Eye(rays, self.lens.optics, self.T_base_camera, self._sensor.unit)
        self._arm = [
            arm[name] if arm else depth_solids.arm_part(name) for name in description.PARTS
        ]
        self._object = shape and (depth_solids.of_shape(shape), shape.size)

        self._canvas = np.zeros((4, *mode.shape), np.float32)
        self._canvas[[MEAN, _TRUE]], self._canvas[LOSS] = _NOTHING, 1
        for thing, T_base_thing in clutter:
            self._draw(depth_solids.of_shape(thing), T_base_thing)
        for solid in depth_solids.furniture(rig.bin, walls):
            self._draw(solid, np.eye(4))
        self._fixed = self._canvas.copy()
        _reflect(self._canvas, self._eye, np.eye(4), np.zeros(3), np.zeros((1, 3)))  # compiles it
        self._sensor.read(self._canvas)

    def render(
        self,
        joints: Array | None,
        gripper_width: float = panda.GRIPPER_WIDTH,
        T_base_object: Array | None = None,
    ) -> Array:
        """One frame, as uint16 millimetres with 0 for no reading. None leaves a thing out."""
        np.copyto(self._canvas, self._fixed)
        if self._object and T_base_object is not None:
            solid, size = self._object
            T_camera_object = poses.inverse(self.T_base_camera) @ T_base_object
            glow = objects.CORNERS * (size + 4 * self.faults.multipath_reach)
            _reflect(self._canvas, self._eye, T_camera_object, size / 2, glow)
            self._draw(solid, T_base_object)
        if joints is not None:
            T_base_parts = description.part_poses(np.asarray(joints, float), gripper_width)
            for solid, T_base_part in zip(self._arm, T_base_parts, strict=True):
                self._draw(solid, T_base_part)
        return self._sensor.read(self._canvas)

    def render_metres(
        self,
        joints: Array | None,
        gripper_width: float = panda.GRIPPER_WIDTH,
        T_base_object: Array | None = None,
    ) -> Array:
        return to_metres(self.render(joints, gripper_width, T_base_object))

    def _draw(self, solid: Solid, T_base_solid: Array) -> None:
        T_camera_solid = c.inverse(self.T_base_camera) @ T_base_solid
        _draw(self._canvas, self._eye, T_camera_solid, solid.triangles, solid.closed)


@c.inner
def _window(rays: Array, optics: tuple[float, ...], T: Array, points: Array) -> tuple[int, ...]:
    """The range of rows and the range of columns that these points span."""
    left, top, right, bottom, nearest = np.inf, np.inf, -np.inf, -np.inf, np.inf
    sides = 0b1111  # those of the widest field of view that all the points are beyond
    for i in range(len(points)):
        x, y, z = c.moved(T, c.row(points, i))
        sides &= (x > 2 * z) + 2 * (x < -2 * z) + 4 * (y > 2 * z) + 8 * (y < -2 * z)
        u, v = c.to_pixel(x, y, z, optics)
        left, top, right, bottom = min(left, u), min(top, v), max(right, u), max(bottom, v)
        nearest = min(nearest, z)
    rows, columns = rays.shape[:2]
    if sides:
        return 0, 0, 0, 0
    if not nearest > 0.05:  # beside the lens, where a projection bounds nothing
        return 0, rows, 0, columns
    bent = 0.01 + 0.25 * max(right - left, bottom - top) ** 2 / optics[0]  # by the lens
    top, left = max(np.ceil(top - bent), 0.0), max(np.ceil(left - bent), 0.0)
    bottom, right = min(bottom + bent + 1, rows), min(right + bent + 1, columns)
    return int(top), int(bottom), int(left), int(right)


@compiled
def _draw(canvas: Array, eye: _Eye, T_camera_solid: Array, triangles: Array, closed: bool) -> None:
    """Meet each triangle with the ray of each pixel that it may cover, and keep what is nearest."""
    (rays, optics, T_base_camera, unit), T = eye, T_camera_solid
    for corners in triangles:
        a, b = c.moved(T, c.row(corners, 0)), c.moved(T, c.row(corners, 1))
        d = c.moved(T, c.row(corners, 2))
        normal = c.unit(c.cross(c.plus(b, -1.0, a), c.plus(d, -1.0, a)))
        if c.dot(normal, a) > 0:  # seen from behind
            if closed:
                continue
            b, d, normal = d, b, c.scaled(normal, -1.0)
        first, second, third = c.cross(a, b), c.cross(b, d), c.cross(d, a)
        level, outward = c.dot(normal, a), c.turned(T_base_camera, normal)
        top, bottom, left, right = _window(rays, optics, T, corners)
        for r in range(top, bottom):
            for k in range(left, right):
                ray = np.float64(rays[r, k, 0]), np.float64(rays[r, k, 1]), 1.0
                if max(c.dot(first, ray), c.dot(second, ray), c.dot(third, ray)) > 0:
                    continue
                facing = c.dot(normal, ray)
                depth = level / facing
                if 0 < depth < canvas[_TRUE, r, k]:
                    p = c.moved(T_base_camera, c.scaled(ray, depth))
                    cosine = -facing / np.sqrt(c.dot(ray, ray))
                    mean, spread, loss = depth_faults.respond(unit, depth, cosine, p, outward)
                    canvas[MEAN, r, k], canvas[SPREAD, r, k] = mean, spread
                    canvas[LOSS, r, k], canvas[_TRUE, r, k] = loss, depth


@compiled
def _reflect(canvas: Array, eye: _Eye, T_camera_object: Array, half: Array, glow: Array) -> None:
    """Deepen what is drawn within the corners `glow`, round an object of these half sizes."""
    rays, optics, _, unit = eye
    top, bottom, left, right = _window(rays, optics, T_camera_object, glow)
    T = c.inverse(T_camera_object)
    for r in range(top, bottom):
        for k in range(left, right):
            depth = np.float64(canvas[_TRUE, r, k])
            p = c.moved(T, (rays[r, k, 0] * depth, rays[r, k, 1] * depth, depth))
            canvas[MEAN, r, k] += depth_faults.reflect(unit, p, half)
