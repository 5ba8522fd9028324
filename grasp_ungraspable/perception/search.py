"""Guesses at where the object is, from no guess at all.

Any patch of surface that is not the floor or a wall may be the middle of one of the object's sides,
at any turn about its normal. All of those poses are scored at once against the depth image.
"""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from grasp_ungraspable.core import objects, poses
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.core.rig import Bin
from grasp_ungraspable.perception import surfaces
from grasp_ungraspable.perception.template import SIDES, Template
from grasp_ungraspable.perception.view import Surface, View, dot, moved, unit

RANGE = 2.0  # with no bin, how far from the camera to look
_SAMPLES = 14_000
_MOST_SEEDS = 300
_TURNS = 18
_TOLERANCE = 0.012


class Scene:
    """The surfaces that could be the object's, and the large planes that cannot."""

    def __init__(
        self, view: View, template: Template, T_base_camera: Array, bin: Bin | None
    ) -> None:
        self._view, self._template = view, template
        grid, surface = _sample(view, T_base_camera, bin)
        self._surface, self._planes = _without_planes(
            grid, surface, 2.3 * template.radius, view.grain
        )
        slopes = np.arccos(np.minimum(self._planes[:, :3] @ T_base_camera[2, :3], 1))
        # Of the most level plane, if there is one that could be a floor.
        self.floor_slope = float(min(slopes[slopes < 0.35], default=0.0))

    def guesses(self) -> Iterator[Array]:
        """Distinct poses T_camera_object, the likeliest first."""
        template, points, normals = self._template, self._surface.points.T, self._surface.normals.T
        if len(points) < 10:
            return
        spacing = template.radius / 6
        while len(seeds := surfaces.thin(points, spacing)) > _MOST_SEEDS:
            spacing *= 1.2
        T = (_frames(points[seeds], normals[seeds])[:, None] @ _placements(template)).reshape(
            -1, 4, 4
        )
        for probes, kept in ((20, len(T) // 5 + 400), (60, 400), (300, 200)):
            scores = _score(self._view, template, T, probes, self._planes)
            T = T[np.argsort(-scores, kind="stable")[:kept]]
        while len(T):
            yield T[0]
            shift, turn = poses.distance(T[:, None], T[0] @ template.symmetries)
            T = T[((shift > 0.3 * template.radius) | (turn > 0.5)).all(axis=1)]


def _sample(view: View, T_base_camera: Array, bin: Bin | None) -> tuple[Array, Surface]:
    """A grid of pixels, and the surfaces on it in and above the bin."""
    if bin is None:
        grid = view.grid(None, 2 * _SAMPLES)
        return grid, view.surface(
            grid.ravel()[np.abs(view.depth(grid.ravel()) - RANGE / 2) < RANGE / 2]
        )
    size = np.array([bin.length + 0.1, bin.width + 0.1, 0.45])
    centre = np.array([bin.wall_x - bin.length / 2, bin.centre_y, bin.floor_z + 0.19])
    corners = (centre + objects.CORNERS * size).T
    grid = view.grid(moved(poses.inverse(T_base_camera), corners), 2 * _SAMPLES)
    offset = moved(T_base_camera, view.points(grid.ravel())) - centre[:, None]
    return grid, view.surface(grid.ravel()[(np.abs(offset) < size[:, None] / 2).all(axis=0)])


def _without_planes(
    grid: Array, surface: Surface, longest: float, grain: float
) -> tuple[Surface, Array]:
    """Remove flat stretches too long to be the object. Also return their planes (n, 4)."""
    planes = np.empty((0, 4))
    if not len(surface.pixels):
        return surface, planes
    cells = np.unravel_index(np.searchsorted(grid.ravel(), surface.pixels), grid.shape)
    normals, points = np.zeros((2, 3, *grid.shape))
    normals[:, cells[0], cells[1]], points[:, cells[0], cells[1]] = surface.normals, surface.points
    normals = unit(ndimage.uniform_filter(normals, (1, 3, 3))) * (points[2] > 0)
    flat = points[2] > 0
    for axis in (1, 2):
        ahead, alike = np.roll(points, -1, axis), dot(normals, np.roll(normals, -1, axis))
        flat &= (alike > 0.97) & (np.abs(dot(ahead - points, normals)) < 0.005 * grain)
    labels = ndimage.label(flat)[0][cells]
    surface = Surface(surface.points, normals[:, cells[0], cells[1]], surface.pixels)
    kept, sizes = np.ones(len(labels), bool), np.bincount(labels)
    for label in np.flatnonzero(sizes[1:] >= 60) + 1:
        patch = surface.points[:, labels == label]
        centre = patch.mean(axis=1)
        variances, axes = np.linalg.eigh(np.cov(patch))
        if np.ptp(axes[:, 2] @ patch) > longest and variances[0] < (0.004 * grain) ** 2:
            normal = axes[:, 0] * -np.sign(axes[:, 0] @ centre)
            planes = np.vstack([planes, [*normal, -normal @ centre]])
            level = np.abs(normal @ surface.points - normal @ centre) < 0.006 * grain
            kept &= ~(level & (normal @ surface.normals > 0.8)) & (labels != label)
    return surface.select(kept), planes


def _frames(origins: Array, z: Array) -> Array:
    x = np.cross(z, np.eye(3)[np.abs(z).argmin(axis=1)])
    x /= np.linalg.norm(x, axis=1, keepdims=True) + 1e-12
    return poses.pose(origins, np.stack([x, np.cross(z, x), z], axis=-1))


def _placements(template: Template) -> Array:
    """T_seed_object for each side of the object, and each turn about that side's middle."""
    sides, turns = (SIDES[:3], _TURNS // 2) if template.is_box else (SIDES, _TURNS)
    middles, normals = [], []
    for side in sides:
        facing = side @ template.normals
        part = np.flatnonzero(facing >= min(0.8, facing.max()))
        offset = template.points[:, part] - template.points[:, part].mean(axis=1, keepdims=True)
        central = part[np.argsort(dot(offset, offset))[: len(part) // 10 + 1]]
        middles.append(template.points[:, central[0]])
        normals.append(unit(template.normals[:, central].sum(axis=1)))
    spins = poses.from_rotvec(np.outer(np.arange(turns) * 2 * np.pi / _TURNS, (0, 0, 1)))
    T_side_object = poses.inverse(_frames(np.array(middles), np.array(normals)))
    return (poses.pose(rotation=spins)[:, None] @ T_side_object).reshape(-1, 4, 4)


def _score(view: View, template: Template, T: Array, count: int, planes: Array) -> Array:
    """The share of its near side that each pose explains, less what speaks against it."""
    real = template.probes[:, :count], template.probe_normals[:, :count]
    owner, cosine, points, beyond = _probe(view, T, *real)
    value = np.maximum(1 - (beyond / _TOLERANCE) ** 2, -1.0 * (beyond > 0))
    agreed = np.flatnonzero(value > 0)
    heights = planes[:, :3] @ points.take(agreed, axis=1) + planes[:, 3:]
    value[agreed[(np.abs(heights) < 0.005).any(axis=0)]] = 0
    share = np.bincount(owner, value * cosine, len(T)) / (np.bincount(owner, cosine, len(T)) + 2)

    ghosts = template.ghosts[:, : count // 2], template.ghost_normals[:, : count // 2]
    owner, cosine, _, beyond = _probe(view, T, *ghosts)
    there = np.bincount(owner, (np.abs(beyond) < _TOLERANCE / 2) * cosine, len(T))
    return share - there / (np.bincount(owner, cosine, len(T)) + 2)


def _probe(view: View, T: Array, points: Array, normals: Array) -> tuple[Array, ...]:
    """For each point that faces the camera in any pose: which pose, the cosine of incidence, the
    point that is seen there, and how far beyond the surface that is.
    """
    eyes = -np.einsum("nij,ni->nj", T[:, :3, :3], T[:, :3, 3])
    cosine = (eyes @ normals - dot(points, normals)) / np.linalg.norm(eyes, axis=1, keepdims=True)
    front = np.flatnonzero(cosine > 0.25)
    rows = T[:, :3].swapaxes(0, 1).astype(np.float32)
    placed = rows @ np.vstack([points, np.ones(points.shape[1])], dtype=np.float32)
    placed, cosine = placed.reshape(3, -1).take(front, axis=1), cosine.take(front)
    depth = view.depth(view.pixels(*view.project(placed)))
    return (
        front // points.shape[1],
        cosine,
        placed * (depth / placed[2]),
        (depth - placed[2]) * cosine,
    )
