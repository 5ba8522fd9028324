"""From a scan's bare points to an object: its frame, its outward normals and its convex parts."""

from itertools import combinations

import numpy as np
import open3d as o3d
from scipy import ndimage
from scipy.spatial import ConvexHull, KDTree

from grasp_ungraspable.core import poses
from grasp_ungraspable.core.poses import Array

MAX_PARTS = 4
MAX_HULL_VERTICES = 64
_WORTH_A_CUT = 0.025  # the share of the volume that one more convex part must carve away


def thin(points: Array, spacing: float) -> Array:
    """The indices of one point in each occupied cube of this size."""
    cells = ((points - points.min(axis=0)) / spacing).astype(np.int64)
    return np.unique(np.ravel_multi_index(cells.T, cells.max(axis=0) + 1), return_index=True)[1]


def drop_strays(points: Array) -> Array:
    """Remove the specks that scanners leave floating round an object."""
    low, high = np.percentile(points, (2, 98), axis=0)
    span = float((high - low).max())
    near = points[((points >= low - span) & (points <= high + span)).all(axis=1)]
    if len(near) < 2000 or span == 0:  # too sparse to tell a speck from the surface
        return near
    cells = tuple(((near - near.min(axis=0)) / (span / 25)).astype(int).T)
    occupied = np.zeros([axis.max() + 1 for axis in cells], bool)
    occupied[cells] = True
    piece = ndimage.label(occupied, np.ones((3, 3, 3)))[0][cells]
    return near[np.bincount(piece)[piece] >= 0.01 * len(near)]


def lying_axes(points: Array) -> Array:
    """The object's axes, as columns: its principal axes, with the thinnest up.

    Up is the end nearer the file's z. A file that is already square to its object keeps its x;
    in any other, x is the shorter of the two level edges.
    """
    variances, axes = np.linalg.eigh(np.cov(points.T))
    corners = points[ConvexHull(points, qhull_options="QJ").vertices]
    for pair in [*combinations(range(3), 2)] * 2:
        if variances[pair[0]] > 0.8 * variances[pair[1]]:  # too alike for PCA to tell apart
            axes[:, pair] = _tightest(corners, axes[:, pair])
    nearest = np.abs(axes).argmax(axis=0)
    square = np.abs(axes).max(axis=0).min() > np.cos(np.radians(5))
    extents = np.ptp(corners @ axes, axis=0)
    if np.ptp(corners, axis=0).prod() <= 1.03 * extents.prod():
        axes, nearest, square, extents = np.eye(3), np.arange(3), True, np.ptp(corners, axis=0)
    up, short, long = np.argsort(extents, kind="stable")
    x = axes[:, long if square and nearest[up] == 2 and nearest[long] == 0 else short]
    z = axes[:, up]
    x, z = x * np.sign(x[np.abs(x).argmax()]), z * np.sign(z[2] or z.sum())
    return np.stack([x, np.cross(z, x), z], axis=1)


def _tightest(points: Array, pair: Array) -> Array:
    """Two axes (3, 2), turned in their plane to give the smallest bounding rectangle."""
    turns = poses.from_rotvec(np.outer(np.radians(np.arange(-45, 45, 0.25)), (0, 0, 1)))
    candidates = pair @ turns[:, :2, :2]
    return candidates[np.ptp(points @ candidates, axis=1).prod(axis=1).argmin()]


def outer_surface(points: Array, spacing: float) -> tuple[Array, Array]:
    """Evenly spread points that can be seen from outside, and their outward normals."""
    points = points[thin(points, spacing / 2)]
    cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points))
    cloud.estimate_normals(o3d.geometry.KDTreeSearchParamKNN(16))
    kept = thin(points, spacing)
    points, normals = points[kept], np.asarray(cloud.normals)[kept]
    cell = 3 * max(spacing, float(np.median(KDTree(points).query(points[::20], 4)[0][:, 3])))
    votes = np.zeros(len(points))
    for direction in sphere(60):
        view = points @ poses.look_at((0, 0, 0), direction)[:3, :3]
        column, row = ((view[:, :2] - view[:, :2].min(axis=0)) / cell).astype(int).T
        pixel = row * (column.max() + 1) + column
        front = np.full(pixel.max() + 1, np.inf)
        np.minimum.at(front, pixel, view[:, 2])
        votes -= (view[:, 2] < front[pixel] + cell / 2) * (normals @ direction)
    unseen = votes == 0  # in a crease, or inside: those beside a seen point follow it
    gap, seen = KDTree(points[~unseen]).query(points[unseen])
    outward = (normals * np.sign(votes)[:, None])[~unseen][seen]
    votes[unseen] = (gap < cell) * (normals[unseen] * outward).sum(axis=1)
    return points[votes != 0], (normals * np.sign(votes)[:, None])[votes != 0]


def unit(vectors: Array) -> Array:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-15)


def sphere(n: int) -> Array:
    """n directions, spread evenly."""
    z, angle = (2 * np.arange(n) + 1) / n - 1, np.arange(n) * np.pi * (3 - np.sqrt(5))
    return np.stack([np.sqrt(1 - z * z) * np.cos(angle), np.sqrt(1 - z * z) * np.sin(angle), z], 1)


def convex_parts(points: Array, spacing: float) -> tuple[Array, ...]:
    """A few small hulls that fill the object, cut where that carves away most, as under a lip."""
    inside = _filling(points, 3 * spacing)  # or cuts would hollow out a scan with an open side
    rough = np.vstack([points[thin(points, 2 * spacing)], inside])
    points = np.vstack([points, inside])
    worth = _WORTH_A_CUT * _volume(rough)
    whole = np.array([[-np.inf] * 3, [np.inf] * 3])
    cells = [_best_cut(rough, whole, spacing)]
    while len(cells) < MAX_PARTS and max(cell[0] for cell in cells) > worth:
        _, _, halves = cells.pop(int(np.argmax([cell[0] for cell in cells])))
        cells += [_best_cut(rough, half, spacing) for half in halves]
    return tuple(_small_hull(_within(points, bounds, spacing)) for _, bounds, _ in cells)


def _filling(points: Array, spacing: float) -> Array:
    """Points between the bottom and the top of each upright column of the object."""
    cells = ((points[:, :2] - points[:, :2].min(axis=0)) / spacing).astype(int)
    column = np.ravel_multi_index(cells.T, cells.max(axis=0) + 1)
    order = np.lexsort((points[:, 2], column))
    starts = np.flatnonzero(np.diff(column[order], prepend=-1))
    bottom, top = points[order[starts]], points[order[np.roll(starts, -1) - 1]]
    return np.linspace(bottom, top, 9)[1:-1].reshape(-1, 3)


def _within(points: Array, bounds: Array, overlap: float) -> Array:
    """The points in a cell. Those just outside move onto its sides, so that parts meet."""
    near = ((points >= bounds[0] - overlap) & (points <= bounds[1] + overlap)).all(axis=1)
    return points[near].clip(*bounds)


def _volume(points: Array) -> float:
    return ConvexHull(points, qhull_options="QJ").volume if len(points) >= 8 else np.inf


def _best_cut(points: Array, bounds: Array, overlap: float) -> tuple[float, Array, list[Array]]:
    """The volume that the best cut of a cell saves, the cell, and its two halves."""
    points = _within(points, bounds, overlap)
    volume, saved, best = _volume(points), 0.0, []
    for axis in range(3):
        for level in np.linspace(points[:, axis].min(), points[:, axis].max(), 11)[1:-1]:
            halves = [bounds.copy(), bounds.copy()]
            halves[0][1, axis] = halves[1][0, axis] = level
            parts = [_within(points, half, overlap) for half in halves]
            # A slice of a shell that has too few points on its cut would only seem to save.
            spans = [np.ptp(part[:, axis]) if len(part) else 0.0 for part in parts]
            gain = volume - sum(map(_volume, parts))
            if gain > saved and sum(spans) > np.ptp(points[:, axis]) - overlap:
                saved, best = gain, halves
    return saved, bounds, best


def _small_hull(points: Array) -> Array:
    """The extremes along each axis, then whichever vertex is furthest outside, and so on."""
    points = points[ConvexHull(points, qhull_options="QJ").vertices]
    directions = np.vstack([np.eye(3), -np.eye(3), sphere(12)])
    chosen = list(np.unique((points @ directions.T).argmax(axis=0)))
    while len(chosen) < min(MAX_HULL_VERTICES, len(points)):
        planes = ConvexHull(points[chosen], qhull_options="QJ").equations
        outside = (points @ planes[:, :3].T + planes[:, 3]).max(axis=1)
        if outside.max() < 5e-4:
            break
        chosen.append(outside.argmax())
    return points[chosen]
