"""Side grasps, numbered round the object as in the paper.

0 to 1 is the -y side, 1 to 2 faces the robot, 2 to 3 is the +y side and 3 to 4 faces the wall.
The middle half of each unit slides along its side, and the outer quarters turn about the corners.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import ConvexHull

from grasp_ungraspable.core import poses
from grasp_ungraspable.core.objects import Box, Shape
from grasp_ungraspable.core.poses import Array

DEFAULT_GRASP = 1.5
DEPTH = 0.02  # how far inside the object's edge the TCP goes
PAD_HALF = 0.01  # a finger pad reaches this far beyond the TCP, and to each side
_CORNERS = np.array([(1, -1), (-1, -1), (-1, 1), (1, 1), (1, -1)])
R_FRONT = np.array([[0.0, 0.0, 1.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]])


def box_grasp(size: Array, grasp: ArrayLike) -> Array:
    """T_object_grasp for sizes (..., 3) and grasp numbers (...), one finger above the other."""
    side, along = np.divmod(np.asarray(grasp, float) % 4, 1)
    slide = np.clip(2 * along - 0.5, 0, 1)
    turn = 2 * along - 0.5 - slide
    start, end = _CORNERS[side.astype(int)], _CORNERS[side.astype(int) + 1]
    xy = (start + (end - start) * slide[..., None]) * np.maximum(size[..., :2] / 2 - DEPTH, 0)
    yaw = np.pi / 2 * (1 - side - turn)
    position = np.concatenate([xy, np.zeros_like(xy[..., :1])], axis=-1)
    return poses.pose(position, poses.from_rotvec(yaw[..., None] * (0, 0, 1)) @ R_FRONT)


def locate(shape: Shape, grasp: float) -> tuple[Array, float]:
    """T_object_grasp, and how thick the object is between the fingers there.

    On a scan the grasp moves in to the real edge, and to the middle of what the pads pass over.
    """
    T_object_grasp = box_grasp(shape.size, grasp)
    if isinstance(shape, Box):
        return T_object_grasp, shape.z
    across, up, inward = poses.transform(poses.inverse(T_object_grasp), shape.points).T
    ahead = np.abs(across) <= max(PAD_HALF, float(np.abs(across).min()))
    edge = inward[ahead].min()
    covered = up[ahead & (inward <= edge + DEPTH + PAD_HALF)]
    # The convex parts bridge hollows, such as a handle's, and are what the twin's fingers meet.
    for hull in shape.hulls:
        faces = ConvexHull(poses.transform(poses.inverse(T_object_grasp), hull)).equations
        heights = np.arange(up.min(), up.max(), 0.0005)
        line = np.column_stack(np.broadcast_arrays(0, heights, edge + DEPTH, 1))
        covered = np.append(covered, heights[(line @ faces.T <= 0).all(axis=1)])
    middle = (covered.min() + covered.max()) / 2
    return T_object_grasp @ poses.pose((0, middle, edge + DEPTH)), float(np.ptp(covered))
