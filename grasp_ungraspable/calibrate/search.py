"""A rough camera pose with no first guess, good to about a centimetre.

For each of many rotations, every pair of a seen point and a point of the arm that face the same
way votes for the translation that joins them. All the views share one camera pose, so their votes
add up there and nowhere else. The best few are then polished by ICP and compared.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.spatial import ConvexHull, KDTree
from scipy.spatial.transform import Rotation

from grasp_ungraspable.calibrate.views import View
from grasp_ungraspable.core import description, poses
from grasp_ungraspable.core.poses import Array
from grasp_ungraspable.perception.robot_mask import part_vertices

_ROTATIONS, _CANDIDATES = 3000, 24
_CELL, _CELLS = 0.05, 48  # the votes' grid, centred on the arm
_VOTERS, _VOTED = 320, 160  # seen points over all views, and points of the arm in each
_ALIKE = np.cos(np.radians(30))
_FIRST_PART = 3  # the links below hardly move
_APART = 10.0  # metres between views along a fourth axis, so that one tree holds them all


@cache
def _hull_samples(part: str) -> tuple[Array, Array]:
    """Points about a centimetre apart on a part's convex hull, and their outward normals."""
    hull, rng = ConvexHull(part_vertices(part)), np.random.default_rng(0)
    corners = hull.points[hull.simplices]
    areas = np.linalg.norm(np.cross(*(corners[:, 1:] - corners[:, :1]).swapaxes(0, 1)), axis=1)
    faces = rng.choice(len(areas), round(hull.area / 0.01**2), p=areas / areas.sum())
    weights = rng.dirichlet(np.ones(3), len(faces))
    return np.einsum("nc,nci->ni", weights, corners[faces]), hull.equations[faces, :3]


def _arm_samples(view: View) -> Array:
    """Points and normals (n, 6) in the base."""
    rows = []
    for part, T in list(zip(description.PARTS, view.T_base_parts, strict=True))[_FIRST_PART:]:
        points, normals = _hull_samples(part)
        rows.append(np.hstack([poses.transform(T, points), normals @ T[:3, :3].T]))
    return np.concatenate(rows)


def _seen_samples(view: View, pixels: Array, count: int) -> Array:
    rows = np.hstack([view.points(pixels), view.normals(pixels)])
    return rows[np.isfinite(rows).all(axis=1)][:count]


def rough_pose(views: Sequence[View], pixels: Sequence[Array], rng: np.random.Generator) -> Array:
    """T_base_camera, from the pixels in each view that may be the arm."""
    arms = [rng.permutation(_arm_samples(view)) for view in views]
    seen = [_seen_samples(*pair, 80) for pair in zip(views, pixels, strict=True)]
    candidates = _vote([rows[: _VOTERS // len(views)] for rows in seen], arms, rng)
    arm, points = _in_one_space(arms), _in_one_space(seen)
    tree = KDTree(arm[:, :4])
    return max((_polish(T, points, arm, tree) for T in candidates), key=lambda fit: fit[0])[1]


def _vote(seen: list[Array], arms: list[Array], rng: np.random.Generator) -> list[Array]:
    voters = np.concatenate(seen).astype(np.float32)
    voted = np.stack([arm[:_VOTED] for arm in arms]).astype(np.float32)
    corner = voted[..., :3].mean(axis=(0, 1)) - _CELL * _CELLS / 2
    voted = np.repeat(voted, [len(rows) for rows in seen], axis=0)  # each voter's own view's
    ends, facing = (voted[..., :3] - corner).reshape(-1, 3), voted[..., 3:].copy()
    centre = np.median(voters[:, :3], axis=0)
    results = []
    for R in Rotation.from_quat(rng.normal(size=(_ROTATIONS, 4))).as_matrix().astype(np.float32):
        pairs = np.flatnonzero(facing @ (voters[:, 3:] @ R.T)[..., None] > _ALIKE)
        shifts = ends[pairs] - ((voters[:, :3] - centre) @ R.T)[pairs // _VOTED]
        cells = np.clip(shifts / _CELL, -1, _CELLS).astype(int)
        inside = ((cells > 0) & (cells < _CELLS)).all(axis=1)
        votes = np.bincount(cells[inside] @ (_CELLS**2, _CELLS, 1), minlength=1)
        best = votes.argmax()
        position = corner + _CELL * (np.array(np.unravel_index(best, (_CELLS,) * 3)) + 0.5)
        results.append((votes[best], position - R @ centre, R))
    results.sort(key=lambda result: -result[0])
    return [poses.pose(position, R) for _, position, R in results[:_CANDIDATES]]


def _in_one_space(samples: list[Array]) -> Array:
    """Rows of the view's place on the fourth axis, a point and a normal."""
    return np.concatenate([np.insert(rows, 0, _APART * i, 1) for i, rows in enumerate(samples)])


def _polish(T: Array, seen: Array, arm: Array, tree: KDTree) -> tuple[int, Array]:
    """Point-to-plane ICP that narrows its reach, and how many points it ends up explaining."""
    for reach in np.geomspace(0.1, 0.015, 12):
        points, normals = poses.transform(T, seen[:, 1:4]), seen[:, 4:] @ T[:3, :3].T
        query = np.column_stack([seen[:, 0], points])
        distance, nearest = tree.query(query, distance_upper_bound=reach, eps=0.3)
        match = arm[np.minimum(nearest, len(arm) - 1)]
        used = np.isfinite(distance) & ((normals * match[:, 4:]).sum(axis=1) > 0.5)
        p, m, n = points[used], match[used, 1:4], match[used, 4:]
        J = np.hstack([n, np.cross(p - T[:3, 3], n)])
        step = np.linalg.solve(J.T @ J + 1e-2 * np.eye(6), J.T @ ((m - p) * n).sum(axis=1))
        T = poses.displace(T, step)
    return int(used.sum()), T
