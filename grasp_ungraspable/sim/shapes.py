"""Generated objects, so that policies meet more than boxes: tubs, pillows, bags and bottles."""

from functools import cache
from typing import Literal

import numpy as np
from scipy.spatial import ConvexHull

from grasp_ungraspable.control.refusal import MAX_THICKNESS
from grasp_ungraspable.core import grasps, poses
from grasp_ungraspable.core.objects import Scan
from grasp_ungraspable.core.poses import Array

Kind = Literal["tub", "pillow", "bag", "bottle"]
_SIDES = 24


@cache
def generated_shapes(kinds: tuple[Kind, ...] = ("tub", "pillow")) -> tuple[Scan, ...]:
    """Always the same shapes, a block of each kind, all thin enough at the default grasp."""
    rng, shapes = np.random.default_rng(0), list[Scan]()
    makers = {"tub": _tub, "pillow": _pillow, "bag": _bag, "bottle": _bottle}
    while len(shapes) < max(160, 40 * len(kinds)):
        parts = makers[kinds[len(shapes) % len(kinds)]](rng)
        shape = _solid(f"generated-{len(shapes)}", parts, rng)
        if grasps.locate(shape, grasps.DEFAULT_GRASP)[1] <= MAX_THICKNESS:
            shapes.append(shape)
    return tuple(shape for kind in range(len(kinds)) for shape in shapes[kind :: len(kinds)])


def _rings(rng: np.random.Generator, squareness: float, scales: Array, heights: Array) -> Array:
    """Stacked outlines (rings, sides, 3), between a circle at `squareness` 1 and a square at 0."""
    angles = (np.arange(_SIDES) + rng.random()) * 2 * np.pi / _SIDES
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    outline = np.sign(circle) * np.abs(circle) ** squareness
    return np.dstack([outline * scales[:, None, None], heights[:, None].repeat(_SIDES, axis=1)])


def _tub(rng: np.random.Generator) -> list[Array]:
    """A tapered body under an overhanging lid, either way up. The lid may sit a little askew."""
    radius, height = rng.uniform(0.068, 0.085), rng.triangular(0.05, 0.075, 0.077)
    lid, neck = height - rng.uniform(0.008, 0.024), radius - rng.uniform(0.001, 0.009)
    radii = np.array([neck * rng.uniform(0.78, 0.95), neck, radius, radius - rng.uniform(0, 0.004)])
    squareness = 1 if rng.random() < 0.7 else rng.uniform(0.2, 1)
    rings = _rings(rng, squareness, radii, np.array([0, lid, lid, height]))
    rings[..., 2] *= rng.choice([-1, 1])
    rings[2:, :, 2] += rings[2:, :, :2] @ rng.uniform(-0.03, 0.03, 2)
    return [rings[:2].reshape(-1, 3), rings[2:].reshape(-1, 3)]


def _pillow(rng: np.random.Generator) -> list[Array]:
    """From a soft-edged box to a bottle on its side, a little wider and longer at one end."""
    inset, waist = rng.uniform(0.45, 0.98), rng.uniform(0.2, 0.6)
    scales = np.array([inset, 1, 1, min(inset * rng.uniform(0.9, 1.1), 1)])
    rings = _rings(rng, rng.uniform(0.1, 0.7), scales, np.array([-1, -waist, waist, 1]))
    rings[..., :2] *= 1 + rng.uniform(-0.15, 0.15, 2) * rings[..., 1::-1]
    height = rng.uniform(0.05, 0.076) + 0.018 * (inset < 0.7)
    size = rng.uniform(0.14, 0.175), rng.uniform(0.13, 0.3), height
    lean = poses.from_rotvec(rng.uniform(-1, 1, 3) * (0.025 / size[1], 0.05, 0))  # as in a scan
    return [rings.reshape(-1, 3) * size / np.ptp(rings, axis=(0, 1)) @ lean]


def _bag(rng: np.random.Generator) -> list[Array]:
    """A stuffed box: bulging, thinner towards one side, and with one end propped up on lumps."""
    inset, waist = rng.uniform(0.86, 1, 2), rng.uniform(0.3, 0.75)
    scales, heights = np.array([inset[0], 1, 1, inset[1]]), np.array([-1, -waist, waist, 1])
    points = _rings(rng, rng.uniform(0.05, 0.3), scales, heights).reshape(-1, 3)
    x, y, _ = points.T * rng.choice([-1, 1], (3, 1))
    points[:, 2] *= 1 - rng.uniform(0, 0.35) * np.maximum(y, 0) ** 2 - rng.uniform(0, 0.1) * x**2
    size = rng.uniform(0.14, 0.17), rng.uniform(0.12, 0.2), rng.uniform(0.048, 0.064)
    points = points * size / np.ptp(points, axis=0) + rng.uniform(-0.0025, 0.0025, points.shape)
    end = int(rng.choice([-1, 1], p=[0.25, 0.75]))  # raised at the wall, it jams there for longer
    lumps = rng.uniform((0.08, -0.3, -0.5), (0.25, 0.3, -0.5), (3, 3)) * size * (end, 1, 1)
    points[:, 2] += rng.triangular(0, 0.012, 0.016) * (0.5 + end * points[:, 0] / size[0])
    points[:, 0] += rng.uniform(-0.04, 0.12) * end * points[:, 2]
    points = np.vstack([points, lumps])
    return [points @ poses.from_rotvec(rng.uniform(-1, 1, 3) * (0.18, 0.05, 0.18))]


def _bottle(rng: np.random.Generator) -> list[Array]:
    """A flask on its side, with an oval section, that narrows from its base to its neck."""
    along = np.array([-1, -0.6, -0.1, 0.75, 1])
    rings = _rings(rng, rng.uniform(0.55, 1.1), np.ones(len(along)), along)[:, ::2]
    to_neck = np.maximum(0.75 - along[:, None], 0) / 1.75
    narrowing = rng.uniform(0.3, 0.8) * to_neck ** rng.uniform(1.8, 3.5)
    x = rings[..., 0] * (1 - narrowing) + narrowing * rng.uniform(-0.5, 0.5)
    z = rings[..., 1] * (1 - rng.uniform(0.15, 0.55) * to_neck)
    points = np.dstack([x, rings[..., 2] * rng.choice([-1, 1]), z]).reshape(-1, 3)
    size = rng.uniform(0.145, 0.172), rng.uniform(0.22, 0.3), rng.uniform(0.065, 0.094)
    return [points * size / np.ptp(points, axis=0) + rng.uniform(-0.001, 0.001, points.shape)]


def _solid(name: str, parts: list[Array], rng: np.random.Generator) -> Scan:
    vertices = np.concatenate(parts)
    hulls = [ConvexHull(part - (vertices.min(axis=0) + vertices.max(axis=0)) / 2) for part in parts]
    corners = np.concatenate([hull.points[hull.simplices] for hull in hulls])
    normals = np.concatenate([hull.equations[:, :3] for hull in hulls])
    areas = np.linalg.norm(np.cross(*(corners[:, 1:] - corners[:, :1]).swapaxes(0, 1)), axis=1)
    faces = rng.choice(len(areas), 6000, p=areas / areas.sum())
    points = (rng.dirichlet(np.ones(3), len(faces))[..., None] * corners[faces]).sum(axis=1)
    return Scan(name, points, normals[faces], tuple(hull.points[hull.vertices] for hull in hulls))
