"""A scan as it comes to rest: on the floor, and pushed against the wall.

Its own frame comes from its principal axes, and can be 10 degrees from that in roll and yaw. A hand
that squares up that frame pushes the object onto one corner, about which it then rolls. A round
object has no side to square up, and a tracker cannot tell how far it has spun.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from grasp_ungraspable.core import poses
from grasp_ungraspable.core.objects import Scan
from grasp_ungraspable.core.poses import Array

_MOST = np.radians(20)  # an oval would roll on until it faced another way
_ROUND = 1.08  # the most that a round outline's radius varies by


@lru_cache(maxsize=1024)
def at_rest(scan: Scan) -> tuple[Scan, Array]:
    """The scan in the frame of its bounding box at rest, and T_object_rest."""
    vertices, down = np.concatenate(scan.hulls), np.array([0.0, 0.0, -1.0])
    R = Rotation.align_vectors(_support(vertices, down), down)[0].as_matrix()
    if not is_round(vertices @ R):
        x, y = _support((vertices @ R)[:, :2], np.array([1.0, 0.0]))
        R = R @ poses.from_rotvec((0, 0, np.arctan2(y, x)))
    centre = ((vertices @ R).min(axis=0) + (vertices @ R).max(axis=0)) / 2
    rested = replace(
        scan,
        points=scan.points @ R - centre,
        normals=scan.normals @ R,
        hulls=tuple(hull @ R - centre for hull in scan.hulls),
    )
    return rested, poses.pose(R @ centre, R)


def is_round(vertices: Array) -> bool:
    """Whether these vertices look like a circle from above."""
    outline = vertices[:, :2] - (vertices.min(axis=0) + vertices.max(axis=0))[:2] / 2
    inscribed = -ConvexHull(outline).equations[:, -1].max()
    return bool(np.linalg.norm(outline, axis=1).max() < _ROUND * inscribed)


def without_spin(T_base_object: Array) -> Array:
    """Round objects' poses (..., 4, 4), each turned about its own z until its x faces the wall."""
    R = T_base_object[..., :3, :3]
    spin = np.arctan2(-R[..., 1, 0], R[..., 1, 1])
    return T_base_object @ poses.pose(rotation=poses.from_rotvec(spin[..., None] * (0, 0, 1)))


def _support(points: Array, pressed: Array) -> Array:
    """The normal of the face that points settle on, when pressed this way through their origin."""
    faces, normal = ConvexHull(points).equations, pressed
    for _ in faces:
        under = faces[(faces[:, :-1] @ normal / -faces[:, -1]).argmax(), :-1]
        if np.allclose(under, normal) or under @ pressed < np.cos(_MOST):
            break
        normal = under
    return normal
