"""An object as the tracker needs it. Points are (n, 3), in the object's frame."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull, KDTree
from scipy.spatial.transform import Rotation

from grasp_ungraspable.core import poses
from grasp_ungraspable.core.objects import Box, Shape
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.perception import surfaces

REACH = 0.04  # how far from a guess the object's surface can be and still be matched
SIDES = np.vstack([np.eye(3), -np.eye(3)])
_TURNS = poses.pose(rotation=Rotation.create_group("O").as_matrix().round())  # those of a cube
_NEXT, _LAST = [1, 2, 0], [2, 0, 1]
_PROBES = 900
_ROUND = 0.01  # the least sensitivity of a shape that is not round
_SAME = 0.002  # edges that differ by less than this are alike


def surface_of(shape: Shape, spacing: float) -> tuple[Array, Array]:
    """Points (n, 3) and outward normals: a scan's own, or a grid on each face of a box."""
    if not isinstance(shape, Box):
        return shape.points, shape.normals
    counts = np.maximum(np.ceil(shape.size / spacing), 3).astype(int)
    ticks = [((np.arange(n) + 0.5) / n - 0.5) * e for n, e in zip(counts, shape.size, strict=True)]
    faces = []
    for side in SIDES:
        axes = [s * e / 2 if s else t for s, e, t in zip(side, shape.size, ticks, strict=True)]
        faces.append(np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 3))
    return np.concatenate(faces), np.repeat(SIDES, [len(face) for face in faces], axis=0)


def information(points: Array, normals: Array, radius: float) -> Array:
    """How much (6, 6) shifts, and turns measured at `radius`, move points along their normals."""
    turns = points[:, _NEXT] * normals[:, _LAST] - points[:, _LAST] * normals[:, _NEXT]
    rows = np.concatenate([normals, turns / radius], axis=1)
    return rows.T @ rows


class Faces(NamedTuple):
    """The surface, with a table of the nearest point that faces about each of SIDES."""

    points: Array
    normals: Array
    table: Array  # (6, x, y, z) over the cells of the space round about
    origin: Array  # (1, 3): of those cells
    cell: float


class Edges(NamedTuple):
    """Points along the convex hull's edges, where the object's outline can be."""

    points: Array
    tangents: Array
    first: Array  # the normals of the two faces that meet
    second: Array


class Template:
    def __init__(self, shape: Shape) -> None:
        self.size, self.is_box = shape.size, isinstance(shape, Box)
        self.radius = float(np.linalg.norm(self.size)) / 2
        cell = float(np.prod(self.size + 2 * REACH) / 120_000) ** (1 / 3)
        points, normals = (np.array(part, float, order="C") for part in surface_of(shape, cell))
        self.vertices = np.ascontiguousarray(np.concatenate(shape.hulls), float)
        self.faces = _faces(points, normals, self.size, cell)
        self.edges = _edges(self.vertices if self.is_box else points, self.faces, self.radius / 14)
        # Not a ledge, such as a lip, which the floor beside it would seem to carry on.
        behind = (normals @ self.vertices.T).max(axis=1) - (normals * points).sum(axis=1)
        self.outermost = behind < self.radius / 4

        # A few points for checking a pose. Any first part of them is also spread all over.
        rng, area = np.random.default_rng(0), 2 * self.size @ np.roll(self.size, 1)
        few = rng.permutation(surfaces.thin(points, np.sqrt(area / _PROBES)))
        self.probes, self.probe_normals = points[few], normals[few]
        # Where each face would be if it went on past its edge, as a floor or a wall does.
        few = np.tile(few, 4)
        along = surfaces.unit(np.cross(normals[few], rng.normal(size=(len(few), 3))))
        ghosts = points[few] + 0.4 * self.radius * along
        clear = np.isinf(KDTree(points).query(ghosts, distance_upper_bound=0.15 * self.radius)[0])
        self.ghosts, self.ghost_normals = ghosts[clear], normals[few][clear]

        # How much a motion changes the shape: not at all, for a turn about an axis of symmetry.
        self.sensitivity = information(points, normals, self.radius) / len(points)
        # The turns after which it looks the same, and nearly the same, which ICP cannot undo.
        if self.is_box:
            self.symmetries = _TURNS[_change(_TURNS, self.size) <= _SAME]
            self.lookalikes = _near_turns(self.size)
        else:
            self.symmetries = np.eye(4)[None]
            flips = _TURNS[(_change(_TURNS, self.size) < REACH) & (_TURNS.trace(0, 1, 2) < 4)]
            self.lookalikes = [*flips, *_spins(self.sensitivity, self.radius)]


@lru_cache(maxsize=4)
def template_of(shape: Shape) -> Template:
    return Template(shape)


def _faces(points: Array, normals: Array, size: Array, cell: float) -> Faces:
    origin, shape = -(size / 2 + REACH)[None], np.ceil((size + 2 * REACH) / cell).astype(int)
    cells = ((points - origin) / cell).astype(int).clip(0, shape - 1)
    tables = np.zeros((6, *shape), np.int32)
    for side, table in zip(SIDES, tables, strict=True):
        facing = normals @ side
        chosen = np.flatnonzero(facing >= min(0.4, facing.max()))
        owner = np.full(shape, -1, np.int32)
        owner[tuple(cells[chosen].T)] = chosen
        table[:] = owner[tuple(ndimage.distance_transform_edt(owner < 0, None, False, True))]
    return Faces(points, normals, tables, origin, cell)


def _edges(vertices: Array, faces: Faces, spacing: float) -> Edges:
    hull = ConvexHull(vertices)
    face, corner = np.nonzero(hull.neighbors > np.arange(len(hull.neighbors))[:, None])
    first, second = hull.equations[[face, hull.neighbors[face, corner]], :3]
    start, end = (vertices[hull.simplices[face, (corner + k) % 3]] for k in (1, 2))
    bent = (first * second).sum(axis=1) < 1 - 1e-9
    counts = np.ceil(np.linalg.norm(end - start, axis=1) / spacing).astype(int) * bent
    edge = np.repeat(np.arange(len(counts)), counts)
    along = (np.arange(len(edge)) - (np.cumsum(counts) - counts)[edge] + 0.5) / counts[edge]
    points = start[edge] + along[:, None] * (end - start)[edge]
    # An edge that bridges a hollow is no part of the object.
    gap, index = KDTree(faces.points).query(points)
    height = ((points - faces.points[index]) * faces.normals[index]).sum(axis=1)
    real = (gap < faces.cell) & (height < 0.001)
    edge = edge[real]
    return Edges(points[real], surfaces.unit(end - start)[edge], first[edge], second[edge])


def _spins(sensitivity: Array, radius: float) -> list[Array]:
    """Turns all the way round the axis of a round object. Any other object has none."""
    amounts, twists = np.linalg.eigh(sensitivity)
    shift, axis = twists[:3, 0], twists[3:, 0] / radius
    if amounts[0] > _ROUND or np.linalg.norm(shift) > 0.5:
        return []
    centre = np.cross(axis, shift) / (axis @ axis)
    turns = poses.from_rotvec(np.outer(np.arange(1, 12) * np.pi / 6, surfaces.unit(axis)))
    return list(poses.pose(centre - turns @ centre, turns))


def _change(turns: Array, size: Array) -> Array:
    """How much each turn changes the extents of a box."""
    return np.abs(np.abs(turns[:, :3, :3]) @ size - size).max(axis=1)


def _near_turns(size: Array) -> list[Array]:
    """One turn for each way of swapping edges that are nearly, but not quite, as long."""
    turns = _TURNS[np.unique(np.abs(_TURNS), axis=0, return_index=True)[1]]
    change = _change(turns, size)
    return list(turns[(change > _SAME) & (change < 1.5 * REACH)])
