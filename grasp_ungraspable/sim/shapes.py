"""Generated convex objects, so that policies meet more than boxes: tubs, pillows and bottles."""

from functools import cache

import numpy as np
from scipy.spatial import ConvexHull

from grasp_ungraspable.control.refusal import MAX_THICKNESS
from grasp_ungraspable.core import grasps
from grasp_ungraspable.core.objects import Scan
from grasp_ungraspable.core.poses import Array

_SIDES = 12


@cache
def generated_shapes(count: int = 64) -> tuple[Scan, ...]:
    """Always the same shapes, each thin enough at the default grasp."""
    rng, shapes = np.random.default_rng(0), list[Scan]()
    while len(shapes) < count:
        shape = _solid(f"generated-{len(shapes)}", _vertices(rng), rng)
        if grasps.locate(shape, grasps.DEFAULT_GRASP)[1] <= MAX_THICKNESS:
            shapes.append(shape)
    return tuple(shapes)


def _vertices(rng: np.random.Generator) -> Array:
    """Three stacked outlines, each between an ellipse and a rectangle."""
    length, height = rng.uniform(0.135, 0.175), rng.uniform(0.05, 0.08)
    angles = (np.arange(_SIDES) + rng.random()) * 2 * np.pi / _SIDES
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    kind = rng.choice(["tub", "lid", "pillow"], p=(0.3, 0.3, 0.4))
    inset = rng.uniform(0.72, 0.95)
    if kind == "pillow":
        inset = rng.uniform(0.45, 0.95)
        scales, squareness = (inset, 1, inset * rng.uniform(0.9, 1.05)), rng.uniform(0.1, 0.7)
        size = length, rng.uniform(0.14, 0.3), height + 0.02 * (inset < 0.65)
    else:
        scales = (inset, 1, 1) if kind == "tub" else (1, 1, inset)
        squareness, size = rng.choice([1, rng.uniform(0.2, 1)]), (length, length, height)
    middle = {"tub": 0.8, "lid": -0.8, "pillow": rng.uniform(-0.3, 0.3)}[kind]
    outline = np.sign(circle) * np.abs(circle) ** squareness
    rings = [
        np.column_stack([outline * scale, np.full(_SIDES, z)])
        for scale, z in zip(scales, (-1, middle, 1), strict=True)
    ]
    vertices = np.concatenate(rings)
    return ((vertices - vertices.min(axis=0)) / np.ptp(vertices, axis=0) - 0.5) * size


def _solid(name: str, vertices: Array, rng: np.random.Generator) -> Scan:
    hull = ConvexHull(vertices)
    corners = vertices[hull.simplices]
    areas = np.linalg.norm(np.cross(*(corners[:, 1:] - corners[:, :1]).swapaxes(0, 1)), axis=1)
    faces = rng.choice(len(areas), 6000, p=areas / areas.sum())
    points = (rng.dirichlet(np.ones(3), len(faces))[..., None] * corners[faces]).sum(axis=1)
    return Scan(name, points, hull.equations[faces, :3], (vertices[hull.vertices],))
