"""Guesses at where the object is, from no guess at all.

Any patch of surface that is not the floor or a wall may be the middle of one of the object's sides,
at any turn about its normal. All of those poses are scored at once against the depth image.
"""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from grasp_ungraspable.core import poses
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.core.rig import Bin
from grasp_ungraspable.perception import surfaces, view
from grasp_ungraspable.perception.compiled import Image
from grasp_ungraspable.perception.quality import NO_PLANES, probe
from grasp_ungraspable.perception.surfaces import unit
from grasp_ungraspable.perception.template import SIDES, Template
from grasp_ungraspable.perception.view import Surface

RANGE = 2.0  # with no bin, how far from the camera to look
_SAMPLES = 28_000
_MOST_SEEDS = 400
_TURNS = 18
_NEAR = 0.011  # how closely a guess must explain a reading


class Scene:
    """The surfaces that could be the object's, and the large planes that cannot."""

    def __init__(
        self, image: Image, template: Template, T_base_camera: Array, bin: Bin | None
    ) -> None:
        self._image, self._template = image, template
        T_camera_space, size = np.eye(4), np.full(3, 2 * RANGE)
        if bin is not None:
            centre = (bin.wall_x - bin.length / 2, bin.centre_y, bin.floor_z + 0.19)
            T_camera_space = poses.inverse(T_base_camera) @ poses.pose(centre)
            size = np.array([bin.length + 0.1, bin.width + 0.1, 0.45])
        surface = view.sample(image, T_camera_space, size, _SAMPLES)
        self._points, self._normals, self._planes = _split(surface, 2.3 * template.radius)
        slopes = np.arccos(np.clip(self._planes[:, :3] @ T_base_camera[2, :3], -1, 1))
        # Of the most level plane, if there is one that could be a floor.
        self.floor_slope = float(min(slopes[slopes < 0.35], default=0.0))

    def guesses(self) -> Iterator[Array]:
        """Distinct poses T_camera_object, the likeliest first."""
        template, spacing = self._template, self._template.radius / 6
        if len(self._points) < 10:
            return
        while len(seeds := surfaces.thin(self._points, spacing)) > _MOST_SEEDS:
            spacing *= 1.2
        T_camera_seeds = _frames(self._points[seeds], self._normals[seeds])
        T = (T_camera_seeds[:, None] @ _placements(template)).reshape(-1, 4, 4)
        for probes, kept in ((40, len(T) // 10 + 500), (150, 500), (600, 300)):
            T = T[np.argsort(-self._score(T, probes), kind="stable")[:kept]]
        while len(T):
            yield T[0]
            shift, turn = poses.distance(T[:, None], T[0] @ template.symmetries)
            T = T[((shift > 0.3 * template.radius) | (turn > 0.5)).all(axis=1)]

    def _score(self, T: Array, count: int) -> Array:
        """The share of its near side that each pose explains, less what speaks against it."""
        template = self._template
        real = template.probes[:count], template.probe_normals[:count]
        front, _, agreed, through = probe(self._image, T, *real, _NEAR, self._planes)
        ghosts = template.ghosts[: count // 2], template.ghost_normals[: count // 2]
        beside, there, _, _ = probe(self._image, T, *ghosts, _NEAR / 2, NO_PLANES)
        return (agreed - through) / (front + 2) - there / (beside + 2)


def _split(surface: Surface, longest: float) -> tuple[Array, Array, Array]:
    """The points and normals off any flat stretch too long to be the object; and those planes."""
    points, planes = surface.points, NO_PLANES
    if not len(points):
        return points, surface.normals, planes
    normals, labels = _flat_patches(surface)
    kept = np.ones(len(points), bool)
    for label in np.flatnonzero(np.bincount(labels)[1:] >= 60) + 1:
        patch = points[labels == label]
        centre = patch.mean(axis=0)
        variances, axes = np.linalg.eigh(np.cov(patch.T))
        if np.ptp(patch @ axes[:, 2]) > longest and variances[0] < (0.004 * surface.grain) ** 2:
            normal = axes[:, 0] * -np.sign(axes[:, 0] @ centre)
            planes = np.vstack([planes, [*normal, -normal @ centre]])
            level = np.abs((points - centre) @ normal) < 0.006 * surface.grain
            kept &= ~(level & (normals @ normal > 0.8)) & (labels != label)
    return points[kept], normals[kept], planes


def _flat_patches(surface: Surface) -> tuple[Array, Array]:
    """Smoother normals, and a number for each connected flat patch: 0 where it is not flat."""
    cells = tuple(surface.cells.T)
    normals, points = np.zeros((2, *surface.cells.max(axis=0) + 2, 3))
    normals[cells], points[cells] = surface.normals, surface.points
    flat = points[..., 2] > 0
    normals = unit(ndimage.uniform_filter(normals, (3, 3, 1))) * flat[..., None]
    for axis in (0, 1):
        alike = np.einsum("rci,rci->rc", normals, np.roll(normals, -1, axis))
        rise = np.einsum("rci,rci->rc", normals, np.roll(points, -1, axis) - points)
        flat &= (alike > 0.97) & (np.abs(rise) < 0.005 * surface.grain)
    return normals[cells], ndimage.label(flat)[0][cells]


def _frames(origins: Array, z: Array) -> Array:
    x = unit(np.cross(z, np.eye(3)[np.abs(z).argmin(axis=1)]))
    return poses.pose(origins, np.stack([x, np.cross(z, x), z], axis=-1))


def _placements(template: Template) -> Array:
    """T_seed_object for each side of the object, and each turn about that side's middle."""
    sides, turns = (SIDES[:3], _TURNS // 2) if template.is_box else (SIDES, _TURNS)
    points, normals = template.faces.points, template.faces.normals
    middles, outward = [], []
    for side in sides:
        facing = normals @ side
        part = np.flatnonzero(facing >= min(0.8, facing.max()))
        offset = np.linalg.norm(points[part] - points[part].mean(axis=0), axis=1)
        central = part[np.argsort(offset)[: len(part) // 10 + 1]]
        middles.append(points[central[0]])
        outward.append(unit(normals[central].sum(axis=0)))
    spins = poses.from_rotvec(np.outer(np.arange(turns) * 2 * np.pi / _TURNS, (0, 0, 1)))
    T_side_object = poses.inverse(_frames(np.array(middles), np.array(outward)))
    return (poses.pose(rotation=spins)[:, None] @ T_side_object).reshape(-1, 4, 4)
