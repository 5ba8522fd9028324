"""An object as the tracker needs it. Points are columns, (3, n), in the object's frame."""

from functools import lru_cache

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull, KDTree
from scipy.spatial.transform import Rotation

from grasp_ungraspable.core import objects, poses
from grasp_ungraspable.core.objects import Box, Shape
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.perception import surfaces
from grasp_ungraspable.perception.view import cross, unit

REACH = 0.04  # how far from a guess the object's surface can be and still be matched
SIDES = np.vstack([np.eye(3), -np.eye(3)])
_TURNS = poses.pose(rotation=Rotation.create_group("O").as_matrix().round())  # those of a cube
_PROBES = 600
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


def plane_rows(points: Array, normals: Array, radius: float) -> Array:
    """How far (6, n) a shift, or a turn measured at `radius`, moves points along their normals."""
    return np.vstack([normals, cross(points, normals) / radius])


class Template:
    def __init__(self, shape: Shape) -> None:
        self.size, self.is_box = shape.size, isinstance(shape, Box)
        self.radius = float(np.linalg.norm(self.size)) / 2
        self.cell = float(np.prod(self.size + 2 * REACH) / 120_000) ** (1 / 3)
        points, normals = surface_of(shape, self.cell)
        self.surface = np.array([points.T, normals.T])
        self.points, self.normals = self.surface
        self.corners = (objects.CORNERS * self.size).T
        self.symmetries = (
            _TURNS[_change(_TURNS, self.size) <= _SAME] if self.is_box else np.eye(4)[None]
        )
        self.vertices = np.concatenate(shape.hulls).T
        # Not a ledge, such as a lip, which the floor beside it would seem to carry on.
        behind = (normals @ self.vertices).max(axis=1) - (normals * points).sum(axis=1)
        self.outermost = behind < self.radius / 4
        self._index_surface()
        self._sample_edges(shape)

        # A few points for checking a pose. Any first part of them is also spread all over.
        area = 2 * self.size @ np.roll(self.size, 1)
        few = np.random.default_rng(0).permutation(surfaces.thin(points, np.sqrt(area / _PROBES)))
        self.probes, self.probe_normals = self.points[:, few], self.normals[:, few]
        self._sample_ghosts(points)
        rows = plane_rows(self.points, self.normals, self.radius)
        # How much a motion changes the shape: not at all, for a turn about an axis of symmetry.
        self.sensitivity = rows @ rows.T / len(points)
        # Turns after which the object looks nearly the same, and which ICP cannot undo.
        self.lookalikes = (
            _near_turns(self.size) if self.is_box else _spins(self.sensitivity, self.radius)
        )

    def nearest(self, points: Array, normals: Array) -> Array:
        """For each point, the index of the nearest template point that faces about the same way."""
        cells = ((points - self._origin) / self.cell).astype(np.intp)
        side = (normals.T @ SIDES.T).argmax(axis=1)
        return self._table.take(np.ravel_multi_index((side, *cells), self._table.shape, "clip"))

    def _index_surface(self) -> None:
        """A table of the nearest point for each side and each cell of the space round about."""
        self._origin = -(self.size / 2 + REACH)[:, None]
        cells = ((self.points - self._origin) / self.cell).astype(int)
        shape = np.ceil((self.size + 2 * REACH) / self.cell).astype(int)
        self._table = np.zeros((6, *shape), np.int32)
        for side, table in zip(SIDES, self._table, strict=True):
            facing = side @ self.normals
            chosen = np.flatnonzero(facing >= min(0.4, facing.max()))
            owner = np.full(shape, -1, np.int32)
            owner[tuple(cells[:, chosen])] = chosen
            closest = ndimage.distance_transform_edt(owner < 0, None, False, True)
            table[:] = owner[tuple(closest)]

    def _sample_ghosts(self, points: Array) -> None:
        """Where each face would be if it went on past its edge, as a floor or a wall does."""
        starts, normals = np.tile(self.probes, 4), np.tile(self.probe_normals, 4)
        along = unit(cross(normals, np.random.default_rng(0).normal(size=normals.shape)))
        ghosts = starts + 0.4 * self.radius * along
        clear = KDTree(points).query(ghosts.T, distance_upper_bound=0.15 * self.radius)[0] == np.inf
        self.ghosts, self.ghost_normals = ghosts[:, clear], normals[:, clear]

    def _sample_edges(self, shape: Shape) -> None:
        """Points along the convex hull's edges, where the object's outline can be."""
        vertices = shape.hulls[0] if self.is_box else self.points.T
        hull = ConvexHull(vertices)
        face, corner = np.nonzero(hull.neighbors > np.arange(len(hull.neighbors))[:, None])
        sides = hull.equations[[face, hull.neighbors[face, corner]], :3]
        start, end = (vertices[hull.simplices[face, (corner + k) % 3]] for k in (1, 2))
        lengths = np.linalg.norm(end - start, axis=1)
        bent = (sides[0] * sides[1]).sum(axis=1) < 1 - 1e-9
        counts = np.ceil(lengths / (self.radius / 14)).astype(int) * bent
        edge = np.repeat(np.arange(len(counts)), counts)
        along = (np.arange(len(edge)) - (np.cumsum(counts) - counts)[edge] + 0.5) / counts[edge]
        points = start[edge] + along[:, None] * (end - start)[edge]
        if not self.is_box:  # an edge that bridges a hollow is no part of the object
            gap, index = KDTree(vertices).query(points)
            height = ((points - vertices[index]) * self.normals.T[index]).sum(axis=1)
            real = (gap < self.cell) & (height < 0.001)
            points, edge = points[real], edge[real]
        self.edge_points = points.T.copy()
        self.edge_tangents = ((end - start) / lengths[:, None])[edge].T.copy()
        self.edge_sides = sides[:, edge]  # (2, n, 3): the normals of the two faces that meet
        self.edge_offsets = (self.edge_sides * points).sum(axis=-1)


@lru_cache(maxsize=4)
def template_of(shape: Shape) -> Template:
    return Template(shape)


def _spins(sensitivity: Array, radius: float) -> list[Array]:
    """Turns all the way round the axis of a round object. Any other object has none."""
    amounts, twists = np.linalg.eigh(sensitivity)
    shift, axis = twists[:3, 0], twists[3:, 0] / radius
    if amounts[0] > _ROUND or np.linalg.norm(shift) > 0.5:
        return []
    centre = np.cross(axis, shift) / (axis @ axis)
    turns = poses.from_rotvec(np.outer(np.arange(1, 12) * np.pi / 6, unit(axis)))
    return list(poses.pose(centre - turns @ centre, turns))


def _change(turns: Array, size: Array) -> Array:
    """How much each turn changes the extents of a box."""
    return np.abs(np.abs(turns[:, :3, :3]) @ size - size).max(axis=1)


def _near_turns(size: Array) -> list[Array]:
    """One turn for each way of swapping edges that are nearly, but not quite, as long."""
    turns = _TURNS[np.unique(np.abs(_TURNS), axis=0, return_index=True)[1]]
    change = _change(turns, size)
    return list(turns[(change > _SAME) & (change < REACH)])
