"""Shaded pictures of the arm, the bin and the object, cast on the CPU: no GPU or display."""

import io
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
import open3d as o3d
from PIL import Image, ImageDraw, ImageFilter
from scipy.spatial import ConvexHull

from grasp_ungraspable.core import description, objects, poses
from grasp_ungraspable.core.objects import Shape
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.core.rig import Bin
from grasp_ungraspable.sim import visual_meshes

SIZE = (560, 420)
_LIGHT = np.array([-0.25, -0.45, 0.857])
BACKDROP, _FLOOR, _WALL = (0.8, 0.85, 0.91), (0.66, 0.74, 0.83), (0.5, 0.61, 0.74)
_CARDBOARD, TABLE = (0.92, 0.62, 0.27), (0.86, 0.88, 0.9)
_THICKNESS = 0.01


class _Body:
    """Coloured triangles (n, 3, 3), in their own frame."""

    def __init__(self, triangles: Array, colours: Array) -> None:
        vertices = triangles.reshape(-1, 3).astype(np.float32)
        self.scene: Any = o3d.t.geometry.RaycastingScene(nthreads=1)
        indices = np.arange(len(vertices), dtype=np.uint32).reshape(-1, 3)
        self.scene.add_triangles(vertices, indices)  # type: ignore[call-overload]
        self.colours = np.broadcast_to(colours, (len(triangles), 3)).astype(np.float32)
        self.outline = vertices[ConvexHull(vertices).vertices]


@cache
def _arm_part(name: str) -> _Body:
    return _Body(*visual_meshes.faces(name))


def solid(hulls: Iterable[Array], colour: tuple[float, ...]) -> _Body:
    return _Body(np.concatenate([h[ConvexHull(h).simplices] for h in hulls]), np.array(colour))


def slab(low: tuple[float, ...], high: tuple[float, ...]) -> Array:
    return np.add(low, high) / 2 + objects.CORNERS * np.subtract(high, low)


class Studio:
    """Looks along the wall from the robot's right, with the bin's near sides left out."""

    def __init__(self, shape: Shape, bin: Bin, oversample: float = 1.0) -> None:
        self._size = width, height = round(SIZE[0] * oversample), round(SIZE[1] * oversample)
        self._focal, self._floor_z = 1.55 * width, bin.floor_z
        focus = np.array([bin.wall_x - 0.22, bin.centre_y, bin.floor_z + 0.185])
        self._T_base_eye = poses.look_at(np.add(focus, (-0.3, -1.1, 0.33)), focus)
        u, v = np.meshgrid(np.arange(width) - width / 2, np.arange(height) - height / 2)
        rays = np.stack([u, v, np.full_like(u, self._focal)], axis=-1) / self._focal
        self._rays = (rays @ self._T_base_eye[:3, :3].T).astype(np.float32)
        self._object = solid(shape.hulls, _CARDBOARD)

        x0, x1, z0, z1 = bin.wall_x - bin.length, bin.wall_x, bin.floor_z, bin.wall_height
        y0, y1, table = (
            bin.centre_y - bin.width / 2,
            bin.centre_y + bin.width / 2,
            min(0, z0 - 0.01),
        )
        walls = [
            slab((x1, y0, table), (x1 + _THICKNESS, y1 + _THICKNESS, z0 + z1)),
            slab((x0, y1, table), (x1, y1 + _THICKNESS, z0 + z1)),
        ]
        self._depth = np.full((height, width), np.inf, np.float32)
        self._colour = np.full((height, width, 3), BACKDROP, np.float32)
        for hulls, colour in (
            ([slab((-1, -1, table - 0.02), (2, 0.7, table))], TABLE),
            ([slab((x0, y0, table), (x1, y1, z0))], _FLOOR),
            (walls, _WALL),
        ):
            self._paint(solid(hulls, colour), np.eye(4), self._depth, self._colour)
        heights = self._T_base_eye[2, 3] + self._rays[..., 2] * np.minimum(self._depth, 100)
        self._on_floor = np.abs(heights - z0) < 1e-4

    def picture(self, joints: Array, gripper_width: float, T_base_object: Array) -> Image.Image:
        T_base_parts = description.part_poses(joints, gripper_width)
        bodies = [*zip(map(_arm_part, description.PARTS), T_base_parts, strict=True)]
        bodies.append((self._object, T_base_object))
        depth, colour = self._depth.copy(), self._colour * self._shadows(bodies)[..., None]
        for body, T_base_body in bodies:
            self._paint(body, T_base_body, depth, colour)
        image = Image.fromarray((colour * 255).astype(np.uint8))
        return image.resize(SIZE, Image.Resampling.LANCZOS)

    def _project(self, points: Array) -> Array:
        seen = poses.transform(poses.inverse(self._T_base_eye), points)
        return seen[:, :2] / np.maximum(seen[:, 2:], 1e-3) * self._focal + np.divide(self._size, 2)

    def _shadows(self, bodies: list[tuple[_Body, Array]]) -> Array:
        """How lit each pixel is: the bodies' outlines, dropped along the light onto the floor."""
        mask = Image.new("L", (self._size[0] // 4, self._size[1] // 4))
        for body, T_base_body in bodies[4:]:
            points = poses.transform(T_base_body, body.outline)
            pixels = (
                self._project(points - _LIGHT * (points[:, 2:] - self._floor_z) / _LIGHT[2]) / 4
            )
            ImageDraw.Draw(mask).polygon(pixels[ConvexHull(pixels).vertices].ravel().tolist(), 255)
        soft = mask.filter(ImageFilter.GaussianBlur(self._size[0] / 400))
        shade = np.asarray(soft.resize(self._size, Image.Resampling.BILINEAR), np.float32)
        return 1 - shade * self._on_floor * np.float32(0.25 / 255)

    def _paint(self, body: _Body, T_base_body: Array, depth: Array, colour: Array) -> None:
        pixels = self._project(poses.transform(T_base_body, body.outline))
        low, high = np.clip([pixels.min(axis=0), pixels.max(axis=0) + 2], 0, self._size).astype(int)
        window = np.s_[low[1] : high[1], low[0] : high[0]]
        if (low >= high).any():
            return
        T_body_base = poses.inverse(T_base_body).astype(np.float32)
        query = np.empty((*depth[window].shape, 6), np.float32)
        query[..., :3] = (T_body_base @ self._T_base_eye)[:3, 3]
        query[..., 3:] = self._rays[window] @ T_body_base[:3, :3].T
        hits = body.scene.cast_rays(o3d.core.Tensor.from_numpy(query), nthreads=1)
        shown = hits["t_hit"].numpy() < depth[window]
        normals, rays = hits["primitive_normals"].numpy()[shown], query[shown, 3:]
        facing = np.einsum("ni,ni->n", normals, rays) / np.linalg.norm(rays, axis=1)
        lit = -np.sign(facing) * (normals @ (T_body_base[:3, :3] @ _LIGHT))
        brightness = np.minimum(0.42 + 0.4 * (0.3 + 0.7 * lit).clip(0) + 0.3 * np.abs(facing), 1)
        depth[window][shown] = hits["t_hit"].numpy()[shown]
        colour[window][shown] = (
            body.colours[hits["primitive_ids"].numpy()[shown]] * brightness[:, None]
        )


def webp(pictures: list[Image.Image], seconds_each: float) -> bytes:
    """A looping animation that lingers on its last picture."""
    durations = [round(seconds_each * 1000)] * (len(pictures) - 1) + [1200]
    file = io.BytesIO()
    first, *rest = pictures
    first.save(
        file, "WEBP", save_all=True, append_images=rest, duration=durations, quality=80, method=2
    )
    return file.getvalue()
