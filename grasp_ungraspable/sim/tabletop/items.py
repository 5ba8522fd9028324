"""What the robot handles: a moving body of convex parts, and perhaps a fixture beside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull

from grasp_ungraspable.core import objects, poses
from grasp_ungraspable.core.poses import Array


class Hinge(NamedTuple):
    axis: Array  # the body turns about it anticlockwise, from zero
    anchor: Array
    travel: float  # radians


class Faces(NamedTuple):
    """Convex parts as the depth camera draws them."""

    planes: Array  # (all, 4): n . p + d <= 0 inside
    ends: Array  # (parts,): where each part's planes stop
    corners: Array  # (parts, 8, 3): each part's bounding box


@dataclass(frozen=True, eq=False)
class Item:
    """In metres, before an episode's scale. The moving body's origin is its centre of mass.

    With a hinge, the body hangs from the fixture, and their frames are one at zero angle.
    """

    name: str
    category: str
    hulls: tuple[Array, ...]  # the vertices of each part
    mass: float
    fixture: tuple[Array, ...] = ()
    hinge: Hinge | None = None

    @cached_property
    def vertices(self) -> Array:
        return np.concatenate(self.hulls)

    @cached_property
    def size(self) -> Array:
        return np.ptp(self.vertices, axis=0)

    @cached_property
    def faces(self) -> Faces:
        return faces_of(self.hulls)

    @cached_property
    def fixture_faces(self) -> Faces:
        return faces_of(self.fixture)


def centred(
    name: str,
    category: str,
    hulls: Sequence[Array],
    density: float,
    volume: float | None = None,
    fixture: Sequence[Array] = (),
    hinge: Hinge | None = None,
) -> Item:
    """An item from parts in any one frame. Give the true `volume` where the parts overstate it."""
    volumes, centres = [], []
    for hull in hulls:
        middle = hull.mean(axis=0)
        cones = hull[ConvexHull(hull).simplices] - middle
        volumes.append(np.abs(np.linalg.det(cones)) / 6)
        centres.append(middle + cones.sum(axis=1) / 4)
    weights = np.concatenate(volumes)
    centre = np.average(np.concatenate(centres), axis=0, weights=weights)
    return Item(
        name,
        category,
        tuple(hull - centre for hull in hulls),
        density * (volume or float(weights.sum())),
        tuple(hull - centre for hull in fixture),
        hinge and hinge._replace(anchor=hinge.anchor - centre),
    )


def box(low: Sequence[float] | Array, high: Sequence[float] | Array) -> Array:
    return np.where(objects.CORNERS < 0, low, high)


def rod(start: Sequence[float] | Array, end: Sequence[float] | Array, *radii: float) -> Array:
    """An eight-sided prism, or with two radii a frustum."""
    along = np.subtract(end, start) / np.linalg.norm(np.subtract(end, start))
    across = np.cross(along, np.eye(3)[np.abs(along).argmin()])
    turns = poses.from_rotvec(np.outer(np.arange(8) + 0.5, along) * np.pi / 4)
    ring = turns @ across / np.linalg.norm(across)
    return np.concatenate([start + ring * radii[0], end + ring * radii[-1]])


def is_box(hull: Array) -> bool:
    """Whether these are the corners of a box that is square to the axes."""
    at_an_end = (hull == hull.min(axis=0)) | (hull == hull.max(axis=0))
    return len(hull) == 8 and bool(at_an_end.all())


def faces_of(hulls: Sequence[Array]) -> Faces:
    planes = [np.unique(ConvexHull(hull).equations.round(7), axis=0) for hull in hulls]
    return Faces(
        np.concatenate([np.empty((0, 4)), *planes]),
        np.cumsum([len(part) for part in planes], dtype=int),
        np.array([box(hull.min(axis=0), hull.max(axis=0)) for hull in hulls]).reshape(-1, 8, 3),
    )
